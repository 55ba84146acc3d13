import math

import numpy as np
import pytest

from ocp_ros.quadrotor.estimation.pose_gate import PoseGate
from ocp_ros.quadrotor.signals import Pose


def circling(time, arrival=None, offset=0.0, turn=0.0):
    """A body that circles at 3 m/s and yaws at 3 rad/s."""
    half = (3 * time + turn) / 2
    position = (math.cos(3 * time) + offset, math.sin(3 * time), 1.0)
    return Pose(time if arrival is None else arrival, position, (0.0, 0.0, math.sin(half), math.cos(half)))


def warmed():
    gate = PoseGate()
    for time in np.arange(0, 1, 0.01):
        gate.check(circling(time))
    return gate


def test_fast_flight_passes_through_gaps_backlogs_and_either_sign():
    gate = PoseGate()
    for step, time in enumerate(np.arange(0, 8, 0.01)):
        if 3 < time < 3.5:
            continue
        pose = circling(time, arrival=math.ceil(time / 0.1) * 0.1)
        pose.quaternion_xyzw = np.array(pose.quaternion_xyzw) * (-1) ** step
        assert gate.check(pose) is pose


@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e200])
def test_numbers_that_cannot_be_are_dropped(bad):
    gate, good = warmed(), circling(1.0)
    assert gate.check(Pose(1.0, (bad, 0.0, 1.0))) is None
    assert gate.check(Pose(1.0, good.position, (bad, 0.0, 0.0, 1.0))).quaternion_xyzw is None
    assert gate.check(good) is good


def test_an_outlier_costs_one_pose():
    gate = warmed()
    assert gate.check(circling(1.0, offset=0.5)) is None
    assert gate.check(circling(1.01)) is not None


def test_a_lasting_jump_is_believed_only_after_the_recovery_time():
    gate = warmed()
    passed = [time for time in np.arange(1, 7.5, 0.01) if gate.check(circling(time, offset=0.5))]
    assert passed[0] == pytest.approx(6.0, abs=0.02)
    assert len(passed) > 145


def test_a_flipped_orientation_is_stripped_until_it_flips_back():
    gate = warmed()
    for time in np.arange(1, 1.2, 0.01):
        forwarded = gate.check(circling(time, turn=math.pi))
        assert forwarded.position == circling(time).position
        assert forwarded.quaternion_xyzw is None
    assert gate.check(circling(1.2)).quaternion_xyzw is not None


def test_a_body_that_is_upside_down_from_the_start_has_no_orientation():
    assert PoseGate().check(Pose(0.0, (0, 0, 0), (1.0, 0.0, 0.0, 0.0))).quaternion_xyzw is None
