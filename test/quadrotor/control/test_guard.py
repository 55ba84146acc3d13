import pytest

from ocp_ros import load_config
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.control.guard import Guard
from ocp_ros.quadrotor.laws import CASCADE
from ocp_ros.quadrotor.records import Activity


@pytest.mark.parametrize("method", ["guarded", "fixed", "mgaps"])
@pytest.mark.parametrize(
    ("values", "what"), [({"attitude_xy": 9000}, "tilt"), ({"position_z": 150, "velocity_z": 4}, "thrust")]
)
def test_unstable_gains_set_by_hand_are_rolled_back(airborne, method, values, what):
    flight = airborne({"tuner.method": method, "tuner.paused": True, "plant.gust": 0.3})
    flight.fly(8)
    flight.pilot.controller.set_gains(values)
    flight.fly(10)
    assert what in flight.rollbacks[0]
    assert "flew well" in flight.rollbacks[0]
    assert flight.pilot.gains == flight.pilot.controller.start_gains
    assert flight.fly(4).rms < 0.02


def test_starting_gains_that_oscillate_are_backed_off_even_in_a_hover(airborne):
    flight = airborne({"gains.attitude_xy": 6000}, path=airborne.still)
    flight.fly(15)
    assert "lower gains" in flight.rollbacks[0]
    assert flight.fly(4).steps.oscillation.max() < 1
    assert not flight.plant.crashed


def test_a_loop_that_worsens_under_tuned_gains_is_caught_and_measured_again(airborne):
    flight = airborne()
    flight.fly(12)
    flight.change({"plant.delay": 0.075})
    assert Activity.OVERRULED in flight.fly(30).activities
    settled = flight.fly(8)
    assert flight.rollbacks
    assert settled.rms < 0.02
    assert settled.steps.oscillation.max() < 1


def test_a_fast_growing_oscillation_is_caught_before_it_throws_the_vehicle(airborne):
    flight = airborne({"plant.sensing": "realistic", "plant.motor_lag": 0.04, "plant.gust": 0.3}, seed=11)
    flight.fly(14)
    flight.change({"plant.delay": 0.09})
    assert abs(flight.fly(10).steps.position_error).max() < 0.6


def test_gusts_gaps_and_a_dropped_payload_are_not_oscillation(airborne):
    flight = airborne(
        {"plant.gust": 1, "plant.gap_rate": 0.1, "plant.payload": 0.01, "plant.payload_drop": 15}
    )
    flight.fly(30)
    assert not flight.rollbacks


def test_the_guard_does_not_return_to_gains_that_are_stiffer_than_the_tuner_s():
    stiff = gains.starting(load_config()) + gains.mask(["position_xy", "velocity_xy", "attitude_xy"])
    guard = Guard(stiff, CASCADE.limits)
    for _ in range(20):
        guard.look(stiff, oscillation=0, airborne=True)
    guard.forget_stiffer(stiff + 0.5)
    assert guard.good is not None
    guard.forget_stiffer(stiff - 0.5)
    assert guard.good is None
