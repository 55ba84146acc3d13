import numpy as np
import pytest

from ocp_ros import Reference
from ocp_ros.quadrotor.records import UPDATE, Activity


@pytest.mark.parametrize(
    ("delay", "lag", "velocity_lag"),
    [(0.01, 0.035, 0.0), (0.02, 0.072, 0.04), (0.04, 0.145, 0.02), (0.07, 0.05, 0.01)],
)
def test_planted_delay_and_lags_are_recovered(airborne, delay, lag, velocity_lag):
    planted = {"plant.delay": delay, "plant.motor_lag": lag, "plant.velocity_lag": velocity_lag}
    flight = airborne({**planted, "tuner.method": "fixed"})
    flight.fly(12)
    found = UPDATE.split(flight.pilot.tuner.update)
    assert found.delay == pytest.approx(delay, rel=0.08, abs=0.002)
    assert found.motor_lag == pytest.approx(lag, rel=0.1)
    assert found.velocity_lag == pytest.approx(velocity_lag, rel=0.25, abs=0.003)
    assert not found.probe


@pytest.mark.parametrize(("lag", "rate_pid"), [(0.14, (250, 0, 10)), (0.1, (100, 0, 6))])
def test_the_motors_lag_is_found_behind_a_rate_loop_unlike_the_profile_s(airborne, lag, rate_pid):
    flight = airborne({"plant.motor_lag": lag, "plant.rate_pid": rate_pid, "tuner.method": "fixed"})
    flight.fly(12)
    assert flight.pilot.tuner.update[UPDATE.motor_lag] == pytest.approx(lag, rel=0.15)


def test_a_dead_tuners_probe_stops(airborne):
    flight = airborne()
    flight.fly(2)
    assert flight.pilot.tuner.update[UPDATE.probe]
    flight.pilot.tuner.step = lambda record: None
    probed = flight.fly(0.8).steps.body_rates[:2]
    flight.fly(3.2)
    quiet = flight.fly(0.8).steps.body_rates[:2]
    roughness = [abs(rates[:, 2:] - 2 * rates[:, 1:-1] + rates[:, :-2]).mean() for rates in (probed, quiet)]
    assert roughness[1] < 0.7 * roughness[0]


def test_a_vibrating_gyro_on_a_gentle_path_does_not_keep_the_tuner_from_starting(airborne):
    def gentle(time, heading=0.0):
        rate = 0.5
        parts = [0.3 * rate**n * np.cos(rate * time + n * np.pi / 2) * np.array([1, 0, 0]) for n in range(4)]
        return Reference(airborne.still(0).position + parts[0] - (0.3, 0, 0), *parts[1:])

    def vibrate(state):
        state.body_rates = state.body_rates + random.normal(0, 0.15, 3)

    flight, random = airborne({"plant.delay": 0.035}, path=gentle), np.random.default_rng(0)
    assert Activity.LEARNING in flight.fly(10, vibrate).activities
    assert flight.pilot.tuner.update[UPDATE.delay] == pytest.approx(0.035, abs=0.008)
    assert not flight.rollbacks
