import numpy as np
import pytest

FIXED = {"tuner.method": "fixed", "plant.thrust_fade": 0}


@pytest.mark.parametrize(("method", "seconds"), [("kalman", 12), ("gradient", 40)])
def test_planted_mass_wind_and_drag_are_recovered(airborne, method, seconds):
    planted = {"plant.payload": 0.008, "plant.wind": (2, -1, 0), "plant.drag": (0.028, 0.028, 0.028)}
    flight = airborne({**FIXED, **planted, "estimator.method": method})
    flight.fly(seconds)
    steps, drag = flight.fly(4).steps, 0.028 / 0.047
    assert steps.thrust_scale.mean() == pytest.approx(0.039 / 0.047, rel=0.02)
    assert steps.drag.mean() == pytest.approx(drag, rel=0.1)
    assert steps.bias[:2].mean(axis=1) == pytest.approx([2 * drag, -drag], abs=0.06)


def test_a_long_hover_leaves_the_drag_alone_and_counts_a_payload_as_mass(airborne):
    flight = airborne({**FIXED, "plant.sensing": "realistic"}, path=airborne.still)
    flight.fly(5)
    flight.change({"plant.payload": 0.01})
    steps = flight.fly(90).steps
    assert steps.thrust_scale[-500:].mean() == pytest.approx(0.039 / 0.049, rel=0.03)
    assert 0 <= steps.drag.min() <= steps.drag.max() < 1.2


def test_the_integrator_does_not_fight_the_estimator(airborne):
    flight = airborne(FIXED, path=airborne.still)
    flight.fly(5)
    flight.change({"plant.payload": 0.015, "plant.wind": (3, 0, 0)})
    flight.fly(4)
    settled = flight.fly(4)
    assert settled.rms < 0.006
    assert np.abs(settled.steps.integral).max() < 0.05


def test_a_jump_of_the_estimate_is_not_taken_for_a_force(airborne):
    flight = airborne(FIXED, path=airborne.still)
    flight.fly(6)
    flight.change({"plant.position_offset": (0.3, 0, 0)})
    steps = flight.fly(0.1).steps
    assert steps.jumped.any()
    assert np.abs(steps.bias[0]).max() < 0.1


def test_the_thrust_s_curve_is_learned(airborne):
    bends = []
    for curve in (0.0, 0.5):
        flight = airborne({**FIXED, "plant.flaws": "all", "plant.thrust_curve": curve})
        bends.append(flight.fly(14).steps.thrust_bend[-1])
    assert abs(bends[0]) < 0.1
    assert 0.25 < bends[1] < 0.6


def test_the_estimate_hurries_in_gusts_and_rests_in_still_air(airborne):
    bandwidths = []
    for gust in (0.0, 1.5):
        flight = airborne({**FIXED, "plant.gust": gust}, path=airborne.still)
        flight.fly(8)
        bandwidths.append(flight.fly(4).steps.force_bandwidth[0].mean())
    assert bandwidths[0] < 8 < 25 < bandwidths[1]


def test_a_loop_far_slower_than_the_profile_says_is_not_rung_by_the_estimator(airborne):
    slow = {"plant.delay": 0.04, "plant.motor_lag": 0.11, "plant.velocity_lag": 0.04}
    flight = airborne({**FIXED, **slow, "controller.gain_scale": 1.3}, path=airborne.still)
    flight.fly(8)
    assert np.ptp(flight.fly(4).steps.thrust) < 1


def test_a_real_crazyflie_s_velocity_errors_are_not_taken_for_gusts(airborne, shared_data):
    log = np.genfromtxt(shared_data / "nanobench" / "B3_figure8_medium_rep1.csv", delimiter=",", names=True)
    log = log[log["pz"] > log["pz"].max() / 2]
    errors = iter(np.column_stack([log[f"est_stateEstimate_v{axis}"] - log[f"v{axis}"] for axis in "xyz"]))

    def roughen(state):
        state.velocity = state.velocity + next(errors)

    flight = airborne(FIXED)
    flight.fly(8)
    flight.fly(4, roughen)
    assert flight.fly(10, roughen).steps.bias[:2].std(axis=1).max() < 0.15


def test_a_wind_is_met_at_once_although_the_loop_is_not_yet_known(airborne):
    flight = airborne({**FIXED, "plant.wind": (3, 0, 0)}, path=airborne.still)
    assert abs(flight.fly(4).steps.position_error[0]).max() < 0.07
