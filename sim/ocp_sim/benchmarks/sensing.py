"""The errors of the simulated onboard filter, beside those of real Crazyflies in $NANOBENCH.

`logged` is what the real filter made of each flight. `replayed` is this model of the filter, on the same
flight's IMU and motion capture. `simulated` are whole flights of the simulator. Figures are medians.
"""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any, NamedTuple

import casadi as ca
import numpy as np
from scipy.spatial.transform import Rotation

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.signals import GRAVITY, Pose, State
from ocp_sim.lockstep import Simulation
from ocp_sim.plant import kalman
from ocp_sim.scenarios import load_scenario

MOTION = Layout(position=3, velocity=3, quaternion_xyzw=4)

_AIRBORNE = 0.3  # m: errors count above this height.
# The logs state neither of these two. They are the values that give the logged errors of position.
_REPLAY_DELAY = 3  # Rows of 10 ms by which a pose reaches the filter late.
_REPLAY_POSITION_STD = 0.001  # m: `locSrv.extPosStdDev`, as Crazyswarm2's configuration sets it.
_SEEDS = (1, 2, 3)
_LAP = 7.0  # s: the figure-8 at about the speed of NanoBench's flights.
_SIMULATED: dict[str, dict[str, Any]] = {
    "single_marker": {"plant.markers": "single"},  # NanoBench's errors of tilt are those of positions alone.
    "rigid_body": {},
    "lighthouse_with_warp": {"plant.sensing": "lighthouse", "plant.lighthouse_warp": 0.02},
    "flow": {"plant.sensing": "flow"},
}
_SAMPLE = Layout(dt=1, flying=1, gyro=3, accelerometer=3, position=3)


class RealFlight(NamedTuple):
    """One of NanoBench's flights, a row to a sample."""

    truth: Array  # MOTION
    logged: Array  # MOTION
    samples: Array  # What the filter was given.


def run() -> dict[str, Any]:
    simulated = {
        name: _medians([simulated_errors(settings, seed) for seed in _SEEDS])
        for name, settings in _SIMULATED.items()
    }
    paths = sorted(Path(os.environ["NANOBENCH"]).glob("*.csv")) if os.environ.get("NANOBENCH") else []
    if not paths:
        return {"nanobench": "set NANOBENCH to a folder of its CSV files", "simulated": simulated}
    flights = [flight for flight in map(read_flight, paths) if _airborne(flight.truth).any()]
    nanobench = {
        "flights": len(flights),
        "logged": _medians([errors(flight.logged, flight.truth) for flight in flights]),
        "replayed": _medians([errors(replay(flight), flight.truth) for flight in flights]),
    }
    return {"nanobench": nanobench, "simulated": simulated}


def errors(estimate: Array, truth: Array) -> dict[str, float]:
    """Return the RMS errors of an estimate in flight. Both are rows of MOTION."""
    airborne = _airborne(truth)
    estimate = estimate[airborne]
    truth = truth[airborne]
    velocity = truth[:, MOTION.velocity]
    offset = estimate[:, MOTION.position] - truth[:, MOTION.position]
    direction = velocity / np.maximum(np.linalg.norm(velocity, axis=1, keepdims=True), 1e-9)
    true_attitude = Rotation.from_quat(truth[:, MOTION.quaternion_xyzw])
    tilt = (true_attitude.inv() * Rotation.from_quat(estimate[:, MOTION.quaternion_xyzw])).as_rotvec()[:, :2]
    return {
        "speed_m_s": _rms(velocity),
        "position_mm": 1000 * _rms(offset),
        "across_track_mm": 1000 * _rms(np.cross(offset, direction)),
        "velocity_mm_s": 1000 * _rms(estimate[:, MOTION.velocity] - velocity),
        "tilt_bias_mrad": 1000 * float(np.linalg.norm(tilt.mean(axis=0))),
        "tilt_varying_mrad": 1000 * _rms(tilt - tilt.mean(axis=0)),
    }


def simulated_errors(settings: dict[str, Any], seed: int) -> dict[str, float]:
    """Return the errors of what a simulated vehicle reports on the figure-8."""
    reported: list[State] = []

    def keep(sample: State | Pose) -> State | Pose:
        if isinstance(sample, State):
            reported.append(sample)
        return sample

    untuned = {"onboard.tune_filter": False}  # As on the vehicles that made the real logs.
    config = load_scenario("figure8", overrides={"trajectory.period": _LAP, **untuned, **settings})
    simulation = Simulation(config, seed, keep)
    truths = []
    while simulation.plant.time < config["flight.duration"]:
        simulation.advance(simulation.plant.period)
        truths.append(simulation.plant.truth)
    return errors(_rows(reported), _rows(truths[: len(reported)]))  # The link loses nothing here.


def read_flight(path: Path) -> RealFlight:
    """Read one of NanoBench's CSV files, whose accelerometer is in g."""
    table = np.genfromtxt(path, delimiter=",", names=True)

    def columns(prefix: str, axes: str = "xyz") -> Array:
        return np.column_stack([table[prefix + axis] for axis in axes])

    position = columns("p")
    late = position[np.maximum(np.arange(len(table)) - _REPLAY_DELAY, 0)]
    intervals = np.diff(table["t"], prepend=table["t"][0] - kalman.CYCLE)
    flying = np.maximum.accumulate(table["motor_motor_m1"] > 0)
    logged = [columns("est_stateEstimate_"), columns("est_stateEstimate_v")]
    return RealFlight(
        truth=np.hstack([position, columns("v"), columns("q", "xyzw")]),
        logged=np.hstack([*logged, columns("att_stateEstimate_q", "xyzw")]),
        samples=np.column_stack(
            [intervals, flying, columns("imu_gyro_"), GRAVITY * columns("imu_acc_"), late]
        ),
    )


def replay(flight: RealFlight) -> Array:
    """Return the rows of MOTION that the model of the filter makes of a real flight's measurements."""
    kernel = _replay_kernel().copy()
    kernel["memory"][:] = kalman.first_memory(_default_tuning()).full().ravel()
    rows = np.empty_like(flight.truth)
    for row, sample in zip(rows, flight.samples, strict=True):
        kernel["sample"][:] = sample
        kernel.run()
        row[:] = kernel["memory"][: MOTION.size]
    attitude = Rotation.from_quat(rows[:, MOTION.quaternion_xyzw])
    rows[:, MOTION.velocity] = attitude.apply(rows[:, MOTION.velocity])
    return rows


@functools.cache
def _replay_kernel() -> Kernel:
    symbols = {"memory": ca.SX.sym("memory", kalman.MEMORY.size), "sample": ca.SX.sym("sample", _SAMPLE.size)}
    sample = _SAMPLE.split(symbols["sample"])
    estimator = kalman.KalmanFilter(symbols["memory"], _default_tuning())
    estimator.predict(sample.gyro, sample.accelerometer, sample.flying, sample.dt)
    estimator.correct_position(sample.position, _REPLAY_POSITION_STD)
    return Kernel("kalman_replay", symbols, {"memory": estimator.finish()})


def _default_tuning() -> Any:
    return kalman.TUNING.split(ca.DM(list(kalman.PARAMETERS.values())))


def _airborne(truth: Array) -> Any:
    return truth[:, MOTION.position][:, 2] > _AIRBORNE


def _rows(states: list[State]) -> Array:
    return np.array([[*state.position, *state.velocity, *state.quaternion_xyzw] for state in states])


def _rms(vectors: Array) -> float:
    return float(np.sqrt(np.mean(np.sum(vectors**2, axis=1))))


def _medians(flights: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.median([flight[name] for flight in flights])) for name in flights[0]}
