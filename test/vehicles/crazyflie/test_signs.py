import math

import numpy as np
import pytest

pytest.importorskip("cflib")

from ocp_ros.quadrotor.signals import State
from ocp_ros.vehicles.crazyflie import signs


@pytest.fixture
def rig(make_rig):
    without_propellers = {"plant.thrust_scale": 0, "plant.heading": 3.1}
    rig = make_rig(plant=without_propellers, settings={"crazyflie.watchdog": False})
    rig.controller_alive = False
    rig.until(lambda: rig.connection.feed.states)
    return rig


def check_motors(rig):
    return list(signs.check_motors(rig.gate, rig.connection, print))


def test_the_motor_check_passes_and_finds_an_inverted_pitch(rig, monkeypatch):
    assert [check.ok for check in check_motors(rig)] == [True, True, True]
    commander = rig.connection.link.cf.commander
    send = commander.send_setpoint
    monkeypatch.setattr(commander, "send_setpoint", lambda roll, pitch, *rest: send(roll, -pitch, *rest))
    assert [check.ok for check in check_motors(rig)] == [True, False, True]


def test_speeds_that_do_not_arrive_are_blamed_on_the_link_and_the_motors_stop(rig):
    checks = signs.check_motors(rig.gate, rig.connection, print)
    assert next(checks).ok
    advance = rig.emulator.advance

    def lose_the_downlink_once_the_motors_run():
        if rig.gate and rig.gate.flying:
            rig.emulator.inject("downlink", 0.1)
        advance()

    rig.emulator.advance = lose_the_downlink_once_the_motors_run
    check = next(checks)
    assert not check.ok
    assert "move the radio closer" in check.message
    rig.until(lambda: max(rig.cf.motors) == 0)


class Hand:
    """Does what it is told, out and back, on a vehicle that faces +y. Each look advances its time."""

    def __init__(self, pose_signs, rate_signs):
        self.pose_signs, self.rate_signs = pose_signs, rate_signs
        self.time, self.axes = 0.0, iter([0, 1, 2, 5, 3, 4])

    def hear(self, _):
        self.direction, self.began = np.eye(6)[next(self.axes)], self.time + 0.5

    def latest(self):
        from scipy.spatial.transform import Rotation

        self.time += 0.5
        phase, facing = self.time - self.began, Rotation.from_euler("z", math.pi / 2)
        pose = 0.3 * (1 - math.cos(phase)) * self.direction * self.pose_signs
        rate = 0.3 * math.sin(phase) * self.direction * self.rate_signs
        attitude = (facing * Rotation.from_rotvec(pose[:3])).as_quat()
        return State(self.time, facing.apply(pose[3:]), facing.apply(rate[3:]), attitude, rate[:3])


@pytest.mark.parametrize(
    ("pose_signs", "rate_signs", "failed"),
    [
        (1, 1, []),
        (1, [1, -1, 1, 1, -1, 1], ["tip the nose down", "carry it 30 cm to its left"]),
        ([1, 1, -1, 1, 1, -1], [1, 1, -1, 1, 1, -1], ["turn the nose left", "lift it by 30 cm"]),
    ],
)
def test_the_check_by_hand_finds_any_inverted_sign(pose_signs, rate_signs, failed):
    hand = Hand(pose_signs, rate_signs)
    checks = list(signs.check_by_hand(hand.latest, hand.hear, located=True))
    assert len(checks) == 6
    assert [check.name for check in checks if not check.ok] == failed


def test_the_check_by_hand_gives_up_on_a_vehicle_that_is_left_alone(monkeypatch):
    monkeypatch.setattr(signs, "PATIENCE", 0.05)
    [check] = signs.check_by_hand(lambda: State(0, (0, 0, 0)), print, located=False)
    assert not check.ok and "no such movement" in check.message
