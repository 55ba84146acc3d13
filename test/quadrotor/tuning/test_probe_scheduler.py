import numpy as np
import pytest

from ocp_ros.quadrotor.records import UPDATE, Activity


def test_the_probe_shakes_fast_motors_hardly_more_than_usual_ones(airborne):
    shaking = []
    for lag in (0.035, 0.07):
        flight = airborne({"plant.motor_lag": lag, "tuner.method": "fixed"})
        flight.fly(3.8)
        steps = flight.fly(1.2).steps
        assert flight.pilot.tuner.update[UPDATE.probe]
        tone = np.exp(2j * np.pi * 2.5 * steps.time) * np.hanning(steps.time.size)
        shaking.append(abs(steps.velocity_error[2] @ tone))
    assert shaking[0] < 1.2 * shaking[1]


def test_the_loop_is_measured_again_before_a_lighter_vehicle_s_gains_move(airborne):
    flight = airborne({"plant.payload": 0.012, "plant.payload_drop": 14.0})
    flight.fly(14)
    assert flight.pilot.tuner.activity is not Activity.IDENTIFYING
    for _ in range(20):  # The change must have lasted, to be told from a gust.
        if Activity.IDENTIFYING in flight.fly(0.1).activities:
            break
    gains = flight.pilot.gains
    assert flight.fly(1.5).activities == {Activity.IDENTIFYING}
    assert flight.pilot.gains["position_xy"] < 1.1 * gains["position_xy"]
    assert flight.fly(3).activities & {Activity.LEARNING, Activity.CONVERGED}
    assert not flight.rollbacks


def test_an_ideal_profile_that_proves_wrong_is_measured_and_tuned(airborne):
    flight = airborne({"plant.delay": 0.05}, "ideal")
    flight.fly(16)
    rollbacks = len(flight.rollbacks)
    assert flight.fly(6).rms < 0.01
    assert len(flight.rollbacks) == rollbacks > 0
    assert flight.pilot.tuner.update[UPDATE.delay] == pytest.approx(0.05, abs=0.01)


def test_a_delay_that_grows_in_flight_is_measured_again_without_an_oscillation(airborne):
    flight = airborne({"plant.gust": 0.7})
    flight.fly(12)
    flight.change({"plant.delay": 0.05})
    flight.fly(20)
    assert flight.pilot.tuner.update[UPDATE.delay] == pytest.approx(0.05, abs=0.008)
    assert flight.fly(4).rms < 0.01
