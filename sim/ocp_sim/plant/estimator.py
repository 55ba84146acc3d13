"""The firmware's Kalman filter at work: 100 cycles a second on the IMU and a deck, and poses as they come."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import GRAVITY, Pose
from ocp_sim.plant import kalman
from ocp_sim.plant.attitude import heading, to_world
from ocp_sim.plant.body import BODY
from ocp_sim.plant.chance import Occlusion, draws, generator, normal_rows
from ocp_sim.plant.decks import DECK, DECKS, DRAWS, deck_constants
from ocp_sim.plant.kalman import CYCLE, MEMORY, PARAMETERS, TUNING, KalmanFilter
from ocp_sim.plant.sensing import ESTIMATE, IMU, SENSORS, reported

_SETTLING_CYCLES = 200  # About as long as a preflight waits for the filter.
_FLYING_AFTER_THRUST = 2.0  # s for which the firmware's supervisor still says "flying".

_OF_THE_VEHICLE = {
    "body": BODY.size,
    "imu": IMU.size,
    "sensors": SENSORS.size,
    "onboard": ESTIMATE.size,
}
_OF_THE_FILTER = {
    "memory": MEMORY.size,
    "tuning": TUNING.size,
    "deck": DECK.size,
    "draws": DRAWS,
    "count": 1,
    "visible": 1,
    "chance": 1,  # Uniform between 0 and 1, drawn anew in each cycle.
    "staleness": 1,  # The share of a cycle by which the logged estimate is older than its time stamp.
    "pose": 7,
}


class OnboardEstimator:
    """Writes the position, velocity and attitude into the buffers of `vehicle`, the vehicle's kernel.

    Like the real filter, it starts at heading zero whatever the truth. A Flow deck knows no frame but the
    one that it starts in, so there the room's frame is taken for that one. `memory` is laid out as MEMORY.
    """

    def __init__(self, config: Mapping[str, Any], seed: int, vehicle: Kernel, period: float) -> None:
        self._buffers = {name: vehicle[name] for name in (*_OF_THE_VEHICLE, "estimate")}
        self._buffers |= {name: np.zeros(size) for name, size in _OF_THE_FILTER.items()}
        self.memory = self._buffers["memory"]
        self._tuning = self._buffers["tuning"]
        self._pose = self._buffers["pose"]
        self._buffers["deck"][:] = deck_constants(config, seed)
        self._period = period
        self._periods_per_cycle = max(1, round(CYCLE / period))
        if self._periods_per_cycle == 1:  # With shorter periods, the estimate grows stale by itself.
            self._buffers["staleness"][0] = generator(seed, "log phase").random()
        self._has_deck = config["plant.sensing"] in DECKS
        self._noise = normal_rows(seed, "deck", DRAWS)
        self._chance = draws(generator(seed, "dropped sweeps").random)
        self.occlusion = Occlusion(seed)
        self._cycle = self._bound(_cycle_kernel(config["plant.sensing"]))
        self._corrections: dict[bool, Kernel] = {}
        if not self._has_deck:  # Compiled now, and not at the first pose.
            self._correction(config["plant.markers"] == "body")
        self._tuning[:] = list(PARAMETERS.values())
        self._configured: dict[str, float] = {}
        self.configure(config)
        self._tuning[TUNING.start] = self._buffers["body"][BODY.position]
        if config["plant.sensing"] == "flow":
            self._tuning[TUNING.start_heading] = config["plant.heading"]
        self.reset()

    def configure(self, config: Mapping[str, Any]) -> None:
        """Take up changed settings. A written parameter keeps its value until its setting changes."""
        values = (
            config["plant.filter_position_std"],
            config["plant.filter_attitude_std"],
            *config["plant.filter_noise"],
            *config["plant.filter_drag"],
        )
        for name, value in zip(PARAMETERS, values, strict=False):
            if self._configured.get(name) != value:
                self._configured[name] = value
                self.write(name, value)
        self.occlusion.configure(config)

    @property
    def parameters(self) -> dict[str, float]:
        """The parameters by the firmware's names."""
        return dict(zip(PARAMETERS, self._tuning.tolist(), strict=True))

    @property
    def position_variances(self) -> Array:
        """How unsure the filter is of the position along each axis, in m²."""
        return self.memory[kalman.POSITION_VARIANCES]

    def write(self, name: str, value: float) -> None:
        """Set one of `parameters`."""
        self._tuning[list(PARAMETERS).index(name)] = value

    def reset(self) -> None:
        """Start afresh, where the parameters `kalman.initial*` say."""
        self.memory[:] = kalman.first_memory(TUNING.split(self._tuning)).full().ravel()
        self._buffers["imu"][IMU.span("turn", "elapsed")] = 0
        for name in ("onboard", "estimate"):
            motion = ESTIMATE.span("position", "quaternion_xyzw")
            self._buffers[name][motion] = self.memory[motion]

    def settle(self, pose: Pose | None) -> None:
        """Converge on a standing vehicle, as during a preflight. `pose` is what motion capture sees of it.

        A ground station tells the filter a rigid body's heading. A single marker has none to tell.
        """
        if pose and pose.quaternion_xyzw:
            self.write("kalman.initialYaw", float(heading(ca.DM(pose.quaternion_xyzw))))
        self.reset()
        standing = IMU.pack(velocity_change=(0, 0, GRAVITY * CYCLE), elapsed=CYCLE, idle=math.inf)
        self._buffers["visible"][0] = True
        self._buffers["chance"][0] = 0
        for _ in range(_SETTLING_CYCLES):
            if pose:
                self.correct(pose.position, pose.quaternion_xyzw)
            self._buffers["imu"][:] = standing
            self._cycle.run()

    def advance(self, steps: int) -> None:
        """Run a cycle if one is due, now that the vehicle has flown `period` this many times."""
        if steps % self._periods_per_cycle:
            return
        if self._has_deck:
            self._buffers["draws"][:] = next(self._noise)
            self._buffers["chance"][0] = next(self._chance)
            interval = self._periods_per_cycle * self._period
            self._buffers["visible"][0] = not self.occlusion.hides(steps * self._period, interval)
        self._cycle.run()

    def correct(self, position: Sequence[float], quaternion_xyzw: Sequence[float] | None = None) -> None:
        """Take a position or a pose that came by radio. The firmware takes each for the present."""
        if quaternion_xyzw is None:
            self._pose[:3] = position
        else:
            self._pose[:] = (*position, *quaternion_xyzw)
        self._correction(quaternion_xyzw is not None).run()

    def _correction(self, with_attitude: bool) -> Kernel:
        if with_attitude not in self._corrections:
            self._corrections[with_attitude] = self._bound(_pose_kernel(with_attitude))
        return self._corrections[with_attitude]

    def _bound(self, kernel: Kernel) -> Kernel:
        """Return a copy of `kernel` that works on this vehicle's buffers."""
        twin = kernel.copy()
        twin.share(**self._buffers)
        return twin


def _symbols() -> dict[str, Any]:
    return {name: ca.SX.sym(name, size) for name, size in (_OF_THE_VEHICLE | _OF_THE_FILTER).items()}


@functools.cache
def _cycle_kernel(sensing: str) -> Kernel:
    """Return a prediction on the IMU's means since the last one, followed by the deck's measurements."""
    symbols = _symbols()
    imu = IMU.split(symbols["imu"])
    sensors = SENSORS.split(symbols["sensors"])
    gyro = imu.turn / imu.elapsed
    accelerometer = imu.velocity_change / imu.elapsed
    flying = imu.idle < _FLYING_AFTER_THRUST

    estimator = KalmanFilter(symbols["memory"], TUNING.split(symbols["tuning"]))
    # The Lighthouse deck measures the heading, so its driver switches the reversion off.
    estimator.predict(gyro, accelerometer, flying, imu.elapsed, reverting=sensing != "lighthouse")
    offset = 0  # Motion capture's error of position is in its poses.
    if sensing in DECKS:
        cycle = SimpleNamespace(
            count=symbols["count"],
            visible=symbols["visible"],
            chance=symbols["chance"],
            dt=imu.elapsed,
            gyro=gyro,
        )
        noise = sensors.noise * symbols["draws"]
        DECKS[sensing](estimator, BODY.split(symbols["body"]), DECK.split(symbols["deck"]), cycle, noise)
        offset = sensors.position_offset
    outputs = _published(estimator, symbols, offset)
    # The log is not in step with the filter: it catches the estimate somewhere between two cycles.
    logged = ESTIMATE.split(
        outputs["onboard"] + symbols["staleness"] * (symbols["onboard"] - outputs["onboard"])
    )
    logged.quaternion_xyzw /= ca.norm_2(logged.quaternion_xyzw)
    outputs["estimate"] = reported(logged, sensors)
    outputs["imu"] = IMU.join(idle=imu.idle)
    outputs["count"] = symbols["count"] + 1
    return Kernel(f"kalman_{sensing}", symbols, outputs)


@functools.cache
def _pose_kernel(with_attitude: bool) -> Kernel:
    """Return the correction by a position or a pose."""
    symbols = _symbols()
    tuning = TUNING.split(symbols["tuning"])
    estimator = KalmanFilter(symbols["memory"], tuning)
    estimator.correct_position(symbols["pose"][:3], tuning.position_std)
    if with_attitude:
        estimator.correct_attitude(symbols["pose"][3:], tuning.attitude_std)
    name = "kalman_pose" if with_attitude else "kalman_position"
    return Kernel(name, symbols, _published(estimator, symbols, 0))


def _published(estimator: KalmanFilter, symbols: Mapping[str, Any], offset: Any) -> dict[str, Any]:
    """Return the filter's memory, and the estimate as the firmware flies on it and as it reports it."""
    memory = estimator.finish()
    fields = MEMORY.split(memory)
    estimate = SimpleNamespace(
        position=fields.position + offset,
        velocity=to_world(fields.quaternion_xyzw, fields.velocity),
        quaternion_xyzw=fields.quaternion_xyzw,
        body_rates=symbols["onboard"][ESTIMATE.body_rates],
    )
    return {
        "memory": memory,
        "onboard": ESTIMATE.join(**vars(estimate)),
        "estimate": reported(estimate, SENSORS.split(symbols["sensors"])),
    }
