import pytest

from ocp_sim.benchmarks import sensing


def test_on_a_real_flights_measurements_the_model_errs_about_as_the_real_filter_did(shared_data):
    flight = sensing.read_flight(shared_data / "nanobench" / "B3_figure8_medium_rep1.csv")
    real = sensing.errors(flight.logged, flight.truth)
    model = sensing.errors(sensing.replay(flight), flight.truth)
    assert real["velocity_mm_s"] == pytest.approx(75, abs=1)
    for name in ("position_mm", "across_track_mm", "velocity_mm_s", "tilt_bias_mrad", "tilt_varying_mrad"):
        assert 0.45 < model[name] / real[name] < 2
