import numpy as np
import pytest
from fixtures.onboard import onboard_config

from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.laws import LAWS
from ocp_ros.quadrotor.onboard.own_gains_guard import OwnGainsGuard
from ocp_ros.quadrotor.onboard.setpoint_controller import SetpointController
from ocp_ros.quadrotor.signals import Reference, State


def guard_and_start(controller):
    law = LAWS[controller]
    start = law.starting_log_gains(onboard_config(controller))
    return OwnGainsGuard(start, law.limits), start


@pytest.mark.parametrize("tilt", [True, False])
def test_any_alarm_undoes_all_stiffening_and_raises_no_gain(onboard, tilt):
    guard, start = guard_and_start(onboard)
    softer = 0.3 * gains.mask(["velocity_z"])
    tuned = start + 0.5 * gains.mask(["position_xy", "position_z"]) - softer
    for _ in range(20):
        guard.look(tuned, oscillation=0.0, airborne=True)
    rollback = guard.retreat(tuned, tilt=tilt, thrust=not tilt, may_back_off=True)
    np.testing.assert_allclose(rollback.log_gains, start - softer)


def test_an_alarm_of_the_thrust_on_the_starting_gains_lowers_the_yaw_too(onboard):
    guard, start = guard_and_start(onboard)
    change = gains.by_name(guard.retreat(start, tilt=False, thrust=True, may_back_off=True).log_gains - start)
    assert change["attitude_z"] < 0.8
    assert change["position_z"] < 0.8
    assert change["attitude_xy"] == 1


@pytest.mark.parametrize(("rise", "undone"), [(0.4, True), (0.0, False)])
def test_one_large_jolt_undoes_stiffening_and_leaves_the_starting_gains_alone(onboard, rise, undone):
    controller = SetpointController(onboard_config(onboard))
    hover = Reference(position=(0, 0, 1))

    def step(time, tilt):
        attitude = (np.sin(tilt / 2), 0, 0, np.cos(tilt / 2))
        controller.step(State(time, (0, 0, 1), (0, 0, 0), attitude, (0, 0, 0)), hover)

    controller.set_gains({"position_xy": controller.gains["position_xy"] * np.exp(rise)})
    for time in np.arange(0, 3, 0.01):
        step(time, tilt=0.0)
    for time in (3.0, 3.01, 3.02):
        step(time, tilt=0.7)
    assert [event.kind for event in controller.events] == ["rollback"] * undone
