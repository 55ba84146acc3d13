import math
from dataclasses import replace

import numpy as np
import pytest

from ocp_ros import Pose, State, load_config
from ocp_ros.quadrotor.estimation.state_estimator import StateEstimator
from ocp_ros.quadrotor.records import RECORD, Source
from ocp_sim.lockstep import Simulation
from ocp_sim.scenarios import load_scenario

MOCAP = {"plant.sensing": "mocap"}


def rms(vectors):
    return math.sqrt(np.mean(np.sum(np.square(vectors), axis=1)))


def flown(settings, corrupt=None):
    """Fly three laps, and return the last two's records with the true position and velocity."""
    log = Simulation(load_scenario(overrides={"flight.duration": 12, **settings}), 3, corrupt).run()
    assert not log.failure
    steps = RECORD.split(log.steps[log.tracking][-800:].T)
    times = log.truth[:, 0]
    positions = log.truth[:, 1:]
    true = [
        np.array([np.interp(steps.time, times, axis) for axis in values.T])
        for values in (positions, np.gradient(positions, times, axis=0))
    ]
    return steps, *true


@pytest.mark.parametrize("accelerometer", [True, False])
@pytest.mark.parametrize("latency", [0.003, 0.025])
def test_a_planted_latency_and_marker_tilt_are_learned(latency, accelerometer):
    planted = {"plant.pose_latency": latency, "plant.marker_tilt": 0.04, "plant.accelerometer": accelerometer}
    steps, position, velocity = flown(MOCAP | planted)
    assert steps.pose_latency[-1] == pytest.approx(latency, abs=0.0015)
    assert np.linalg.norm(steps.marker_tilt[:, -1]) == pytest.approx(0.04, abs=0.012)
    assert rms((steps.position - position).T) < 0.002
    assert rms((steps.velocity - velocity).T) < 0.1 * rms((steps.reported_velocity - velocity).T)


@pytest.mark.parametrize("heading", [0.0, 1.05, 3.1])
def test_a_single_marker_s_heading_is_found_from_its_motion(airborne, heading):
    flight = airborne(MOCAP | {"plant.markers": "single", "plant.heading": heading})
    flight.fly(8)
    assert flight.fly(4).rms < 0.01


def test_outliers_and_stalls_hardly_show():
    random = np.random.default_rng(0)

    def reflections(sample):
        if isinstance(sample, Pose) and sample.time > 5 and random.random() < 0.02:
            return replace(sample, position=sample.position + random.normal(0, 0.5, 3))
        return sample

    steps, position, _ = flown(MOCAP | {"plant.stall_rate": 0.9}, reflections)
    assert rms((position - steps.target_position).T) < 0.004


def test_when_poses_stop_the_reports_take_over(airborne):
    flight = airborne(MOCAP)
    assert flight.fly(3).steps.source[-1] == Source.POSES
    flight.pilot.observe = lambda pose: None
    assert flight.fly(3).steps.source[-1] == Source.REPORTED
    assert flight.fly(3).rms < 0.15


@pytest.mark.parametrize("accelerometer", [True, False])
@pytest.mark.parametrize(("sensing", "most"), [("clean", 0.6), ("lighthouse", 0.7), ("flow", 1.1)])
def test_without_poses_the_velocity_is_corrected_and_never_harmed(sensing, most, accelerometer):
    settings = {"plant.sensing": sensing, "plant.accelerometer": accelerometer, "onboard.tune_filter": False}
    steps, _, velocity = flown(settings)
    assert rms((steps.velocity - velocity).T) < most * rms((steps.reported_velocity - velocity).T)


@pytest.mark.parametrize("name", ["B2_circle_fast_rep1", "B3_figure8_medium_rep1"])
def test_a_real_crazyflie_s_stalling_reports_and_rough_gyro_do_not_lead_it_astray(shared_data, name):
    log = np.genfromtxt(shared_data / "nanobench" / f"{name}.csv", delimiter=",", names=True)

    def columns(prefix, axes="xyz"):
        return np.column_stack([log[prefix + axis] for axis in axes])

    reported = [columns("est_stateEstimate_"), columns("est_stateEstimate_v")]
    sensors = [columns("att_stateEstimate_q", "xyzw"), columns("imu_gyro_"), 9.81 * columns("imu_acc_")]
    estimator = StateEstimator(load_config())
    estimates = []
    for time, height, *fields in zip(log["t"], log["pz"], *reported, *sensors, strict=True):
        estimator.step(State(time, *fields), airborne=height > 0.08)
        estimates.append([estimator.state.position, estimator.state.velocity])
    aloft = log["pz"] > log["pz"].max() / 2
    truths = [columns("p"), columns("v")]
    position, velocity = (
        rms((estimate - truth)[aloft]) / rms((report - truth)[aloft])
        for estimate, report, truth in zip(np.swapaxes(estimates, 0, 1), reported, truths, strict=True)
    )
    assert position < 1.25
    assert velocity < 2  # The log's gyro is interpolated across stalls, so its velocity is no better.
