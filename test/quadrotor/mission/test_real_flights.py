"""The thresholds, against the sensors and the onboard estimate of two real Crazyflie flights."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from ocp_ros import Command, Pose, Reference, State, load_config
from ocp_ros.quadrotor.control.controller import Controller
from ocp_ros.quadrotor.estimation.integrity.layouts import ALARMS, TRUST, Footing, Positioning
from ocp_ros.quadrotor.estimation.integrity.navigator import Navigator
from ocp_ros.quadrotor.mission.checks import check_vehicle
from ocp_ros.quadrotor.mission.failsafes import Failsafes
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.motion import Motion
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.status import Status
from ocp_ros.quadrotor.mission.touchdown import Touchdown
from ocp_ros.quadrotor.mission.weighing import HoverThrustEstimator
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import GRAVITY, Mode

PERIOD = 0.01


@pytest.fixture(scope="module", params=["B2_circle_fast_rep1", "B3_figure8_medium_rep1"])
def flight(request, shared_data):
    table = np.genfromtxt(shared_data / "nanobench" / f"{request.param}.csv", delimiter=",", names=True)

    def columns(prefix, axes, scale=1.0):
        return (scale * np.column_stack([table[prefix + axis] for axis in axes])).tolist()

    times = table["t"] - table["t"][0]
    fields = (
        times,
        columns("est_stateEstimate_", "xyz"),
        columns("est_stateEstimate_v", "xyz"),
        columns("att_stateEstimate_q", "xyzw"),
        columns("imu_gyro_", "xyz"),
        columns("imu_acc_", "xyz", GRAVITY),
    )
    states = [State(*row) for row in zip(*fields, strict=True)]
    return SimpleNamespace(
        # The fast circle's sensors are logged up to 0.1 s out of step with its poses, and raise alarms.
        highest_alarm=1.6 if "fast" in request.param else 1.0,
        states=states,
        poses=[Pose(*row) for row in zip(times, columns("p", "xyz"), columns("q", "xyzw"), strict=True)],
        counts=table["pid_controller_cmd_thrust"],
        volts=table["pwr_pm_vbat"],
        aloft=np.flatnonzero([state.position[2] > 0.5 for state in states]),
    )


def replay(states):
    motion = Motion()
    motion.update(0.0, states[0])
    for state in states:
        motion.update(PERIOD, state)
        yield motion


def alarms(flight, with_poses, corrupt=lambda sample: sample):
    """Return the alarm levels in the air. The log has no commanded rates, so those checks are off."""
    config = load_config("cf21")
    controller = Controller(config)
    navigator = Navigator(config)
    navigator.trust[TRUST.follows_rates] = 0
    thrusts = GRAVITY * flight.counts / np.median(flight.counts[flight.aloft])
    floor = flight.states[0].position[2]
    levels = []
    for row in range(flight.aloft[-1]):
        state = corrupt(flight.states[row])
        pose = corrupt(flight.poses[row]) if with_poses else None
        command = Command(thrusts[row])
        if pose:
            controller.observe(pose)
        controller.step(state, Reference(state.position), Mode(state.position[2] > floor + 0.03))
        controller.annotate(Phase.TRAJECTORY, 0.0, command)
        if row < flight.aloft[0]:
            continue
        navigator.step(
            PERIOD,
            controller.estimate,
            state,
            command,
            (GRAVITY, 0.38, 0.0),
            Footing.FLYING,
            Positioning.BODY if pose else Positioning.REPORTS,
            jumped=controller.record[RECORD.jumped],
            pose_position=pose and pose.position,
        )
        levels.append(navigator.alarms.copy())
    return np.array(levels)


def test_the_standing_vehicle_passes_preflight(flight):
    checks = check_vehicle(load_config("cf21"), flight.states[:50], flight.volts[0])
    assert [check.message for check in checks if not check.ok] == []


def test_no_failsafe_and_no_touchdown_is_seen_in_the_air(flight):
    config = load_config("cf21", {"safety.space": (5, 5, 3)})
    floor = flight.states[0].position[2]
    status = Status(Fence(config), [])
    failsafes = Failsafes(config, status)
    touchdown = Touchdown(np.median(flight.counts[flight.aloft]))
    for row, motion in enumerate(replay(flight.states)):
        status.time += PERIOD
        assert not failsafes.check_motion(motion, motion.position)
        assert not failsafes.check_battery(flight.volts[row])
        if (height := motion.position[2] - floor) > 0.05:
            assert not touchdown.step(PERIOD, height, motion.climb, flight.counts[row])
    last = flight.states[-50:]
    assert any(touchdown.step(PERIOD, state.position[2] - floor, state.velocity[2], 0.0) for state in last)


def test_the_weight_stays_steady_along_the_laps(flight):
    weight = HoverThrustEstimator(flight.counts[flight.aloft[0]], lag=0.15)
    hovers = []
    for row, motion in zip(flight.aloft, replay([flight.states[row] for row in flight.aloft]), strict=True):
        weight.update(flight.counts[row], motion)
        hovers.append(weight.hover)
    assert hovers[300:] == pytest.approx([np.median(hovers)] * len(hovers[300:]), rel=0.035)


@pytest.mark.parametrize("with_poses", [False, True])
def test_real_sensors_keep_to_the_limits(flight, with_poses):
    highest = vars(ALARMS.split(alarms(flight, with_poses).max(axis=0)))
    assert {name: level for name, level in highest.items() if level >= flight.highest_alarm} == {}


@pytest.mark.parametrize("with_poses", [False, True])
def test_a_real_position_that_freezes_raises_an_alarm(flight, with_poses):
    middle = len(flight.aloft) // 2
    frozen = flight.states[flight.aloft[middle]]

    def freeze(sample):
        return replace(sample, position=frozen.position) if sample.time > frozen.time else sample

    after = alarms(flight, with_poses, freeze)[middle:]
    assert after[: round(1.5 / PERIOD)].max() > 1.0


@pytest.mark.parametrize("with_poses", [False, True])
def test_the_estimate_is_near_the_truth_beside_the_reports(flight, with_poses):
    controller = Controller(load_config("cf21"))
    estimated = []
    for state, pose in zip(flight.states, flight.poses, strict=True):
        if with_poses:
            controller.observe(pose)
        controller.step(state, Reference(state.position), Mode(state.position[2] > 0.1))
        estimated.append(controller.estimate.position)

    def rms_error(positions):
        errors = np.subtract(positions, [pose.position for pose in flight.poses])[flight.aloft]
        return np.sqrt((errors**2).sum(axis=1).mean())

    assert rms_error(estimated) < (0.6 if with_poses else 1.6) * rms_error(
        [state.position for state in flight.states]
    )
