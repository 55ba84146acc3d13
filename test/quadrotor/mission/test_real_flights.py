"""The thresholds, against the onboard estimate of two real Crazyflie flights."""

import numpy as np
import pytest

from ocp_ros import State, load_config
from ocp_ros.quadrotor.mission.checks import check_vehicle
from ocp_ros.quadrotor.mission.failsafes import Failsafes
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.motion import Motion, Scale
from ocp_ros.quadrotor.mission.touchdown import Touchdown


@pytest.fixture(scope="module", params=["B2_circle_fast_rep1", "B3_figure8_medium_rep1"])
def flight(request, shared_data):
    """Each row's state, thrust in counts, and voltage."""
    table = np.genfromtxt(shared_data / "nanobench" / f"{request.param}.csv", delimiter=",", names=True)

    def columns(prefix, axes):
        return np.column_stack([table[prefix + axis] for axis in axes]).tolist()

    fields = (
        table["t"],
        columns("est_stateEstimate_", "xyz"),
        columns("est_stateEstimate_v", "xyz"),
        columns("att_stateEstimate_q", "xyzw"),
        columns("imu_gyro_", "xyz"),
    )
    states = [State(*row) for row in zip(*fields, strict=True)]
    return states, table["pid_controller_cmd_thrust"], table["pwr_pm_vbat"]


def replay(states):
    motion = Motion()
    motion.update(0.0, states[0].position, states[0].velocity, states[0].quaternion_xyzw)
    for state in states:
        motion.update(0.01, state.position, state.velocity, state.quaternion_xyzw)
        yield motion


def test_the_standing_vehicle_passes_preflight(flight):
    states, _, volts = flight
    assert all(check.ok for check in check_vehicle(load_config("cf21"), states[:50], volts[0]))


def test_no_failsafe_and_no_touchdown_is_seen_in_the_air(flight):
    states, counts, volts = flight
    config, floor = load_config("cf21", {"safety.space": (5, 5, 3)}), states[0].position[2]
    failsafes, touchdown = Failsafes(config, Fence(config)), Touchdown(np.median(counts[counts > 0]))
    for row, motion in enumerate(replay(states)):
        assert not failsafes.check_motion(motion, motion.position, grounded=False)
        assert not failsafes.check_vehicle(states[row].time, volts[row], None)
        if (height := motion.position[2] - floor) > 0.05:
            assert not touchdown.step(motion.dt, height, motion.climb, counts[row])
    assert any(touchdown.step(0.01, s.position[2] - floor, s.velocity[2], 0.0) for s in states[-50:])


def test_the_weight_stays_steady_along_the_laps(flight):
    states, counts, _ = flight
    aloft = np.flatnonzero([state.position[2] > 0.5 for state in states])
    scale, weights = Scale(counts[aloft[0]], lag=0.15), []
    for thrust, motion in zip(counts[aloft], replay([states[row] for row in aloft]), strict=True):
        scale.update(thrust, motion)
        weights.append(scale.hover)
    assert weights[300:] == pytest.approx([np.median(weights)] * len(weights[300:]), rel=0.035)
