from dataclasses import replace

import pytest

from ocp_ros.flights.identify.trace import Trace
from ocp_ros.flights.identify.vehicle_fit import identify
from ocp_ros.settings import InputError
from ocp_sim.benchmarks.identify import cross_predict
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario


def flown(scenario="figure8", nominal=None, **plant):
    config = load_scenario(
        scenario,
        overrides={
            "flight.duration": 16,
            "plant": {"motor_lag": 0.072, "flaws": "none"} | plant,
            "nominal": nominal or {},
        },
    )
    return Trace.from_flight(fly(config)), config.without("plant")


@pytest.mark.parametrize(
    ("lag", "delay", "scale", "drag", "more"),
    [
        (0.035, 0.01, 1.2, 0.2, {}),
        (0.14, 0.035, 0.85, 0.7, {}),
        (0.09, 0.02, 1.0, 0.4, {"wind": (2, 1, 0), "gust": 0.3, "gap_rate": 0.2, "heading": 2.0}),
    ],
)
def test_planted_values_are_recovered_within_their_errors(lag, delay, scale, drag, more):
    planted = {"motor_lag": lag, "delay": delay, "thrust_scale": scale}
    result = identify(*flown(sensing="realistic", drag=[0.039 * drag] * 3, **planted, **more))
    for name, truth in (planted | {"drag": drag}).items():
        value, error = result.found[name]
        assert value == pytest.approx(truth, rel=0.12) and abs(value - truth) < 3 * error, name


@pytest.mark.parametrize("sensing", ["mocap", "flow"])
def test_a_curved_thrust_does_not_pass_for_quick_motors(sensing):
    trace, vehicle = flown(flaws="all", sensing=sensing, motor_lag=0.11, delay=0.03)
    found = identify(replace(trace, rates=None), vehicle).found
    lag, error = found["motor_lag"]
    assert lag == pytest.approx(0.11, rel=0.12) and abs(lag - 0.11) < 2 * error
    assert found["delay"].value == pytest.approx(0.03, abs=0.004)


def test_an_announced_payload_is_not_taken_for_weak_motors():
    result = identify(*flown(nominal={"payload": 0.01}, payload=0.01))
    assert result.found["thrust_scale"].value == pytest.approx(1, abs=0.02)


def test_a_hover_gives_delay_and_lag_but_no_drag():
    result = identify(*flown("hover", motor_lag=0.1, delay=0.03, sensing="realistic"))
    assert result.found["motor_lag"].value == pytest.approx(0.1, rel=0.12)
    assert result.found["delay"].value == pytest.approx(0.03, abs=0.002)
    assert "drag" not in result.found and "livelier" in result.undetermined["drag"]


def test_without_a_gyro_the_thrust_gives_the_lag():
    trace, vehicle = flown(motor_lag=0.11)
    result = identify(replace(trace, rates=None), vehicle)
    assert result.found["motor_lag"].value == pytest.approx(0.11, rel=0.15)
    assert "gyro" in result.undetermined["rate_gain"]


def test_gusts_skew_the_thrusts_timing_no_more_than_its_errors_say():
    trace, vehicle = flown(gust=0.7)
    assert identify(trace, vehicle).found["motor_lag"].value == pytest.approx(0.072, rel=0.1)
    value, error = identify(replace(trace, rates=None), vehicle).found["motor_lag"]
    assert abs(value - 0.072) < 3 * error


def test_a_retuned_rate_loop_does_not_pass_for_slow_motors():
    result = identify(*flown(rate_pid=(250, 500, 1.8)))
    assert result.found["motor_lag"].value == pytest.approx(0.072, rel=0.12)
    assert "nominal.rate_damping" in result.undetermined["rate_gain"]


def test_wrong_units_are_refused():
    trace, vehicle = flown()
    with pytest.raises(InputError, match="no quadrotor fits"):
        identify(replace(trace, position=1000 * trace.position, specific_force=None), vehicle)
    with pytest.raises(InputError, match="thrust's unit"):
        identify(replace(trace, thrust=5 * trace.thrust), vehicle)


def test_each_real_flight_predicts_the_other_better_than_the_stock_profile(shared_data):
    results = cross_predict(shared_data / "nanobench")
    assert len(results) == 2
    for result in results.values():
        assert result["fitted_error_m_s2"] < min(0.5, result["stock_error_m_s2"] / 5)
        assert 0.35 < result["drag"] < 0.45 and 0.06 < result["motor_lag"] < 0.1
        assert "thrust_scale" not in result and "delay" not in result
