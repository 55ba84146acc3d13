"""The best state that can be had: from poses while they come, and else from the vehicle's reports."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.estimation import timing
from ocp_ros.quadrotor.estimation.samples import ESTIMATE, POSE, REPORT
from ocp_ros.quadrotor.estimation.step import SETUP, estimation_kernel
from ocp_ros.quadrotor.records import Source
from ocp_ros.quadrotor.signals import Pose, State, check_shapes
from ocp_ros.settings import Config

GYRO_FILTER_LAG = 0.0028  # s: the firmware's second-order 80 Hz low-pass.
_POSES_LOST = 0.5  # s without a pose, after which the vehicle's own estimate is the better one.
_ACCELEROMETER_LOST = 0.05  # s for which its last reading stands in for a missing one.
_OLDEST_POSE = 0.1  # s: an older one cannot be carried forward to the state's time.
_MOST_POSES = 256  # That may wait for the states of a stalled radio.
_MOVING = 0.1  # m/s: at more than this, a position that repeats itself is that of a lost body.
_NO_ORIENTATION = (0.0, 0.0, 0.0, 0.0)


class StateEstimator:
    """Call `observe` with each pose and `step` with each state. `estimate` is laid out as `ESTIMATE`."""

    def __init__(self, config: Config) -> None:
        self._kernels = {source: estimation_kernel(source).copy() for source in Source}
        self._period = 1 / config["nominal.rate"]
        gyro_lag = GYRO_FILTER_LAG if config["nominal.rate_loop"] == "firmware" else 0.0
        reported = self._kernels[Source.REPORTED]
        reported["setup"][:] = SETUP.pack(period=self._period, gyro_lag=gyro_lag)
        self._waiting: deque[tuple[float, ...]] = deque(maxlen=_MOST_POSES)
        self._last_position: tuple[float, ...] = ()
        self._last_felt = -math.inf
        self._source = Source.REPORTED
        reported["first"][0] = 1

        # Both kernels work on the same buffers.
        shared = {name: reported[name] for name in ("report", "pose", "setup", "model", "estimate")}
        self._kernels[Source.POSES].share(**shared)
        self.report: Array = shared["report"]
        self.pose: Array = shared["pose"]
        self.model: Array = shared["model"]
        self.estimate: Array = shared["estimate"]
        self._run = self._kernels[self._source].run
        names = ("position", "velocity", "quaternion_xyzw", "body_rates", "specific_force")
        self._fields = tuple(self.report[getattr(REPORT, name)] for name in names)

    def observe(self, pose: Pose) -> None:
        """Keep a pose until the state of its time comes. One that is not finite is dropped."""
        try:
            x, y, z = _numbers(pose.position)
            orientation = _orientation(pose.quaternion_xyzw)
        except (TypeError, ValueError):
            check_shapes(pose)
            raise
        position = (x, y, z)
        if not (math.hypot(x, y, z) < timing.LARGEST_VALUE and abs(pose.time) < timing.LATEST_TIME):
            return
        if position == self._last_position and math.hypot(*self.estimate[ESTIMATE.velocity]) > _MOVING:
            return
        self._last_position = position
        self._waiting.append((pose.time, x, y, z, *orientation, 1.0))

    def step(self, state: State, airborne: bool) -> None:
        """Estimate the state at the time of a reported one."""
        report = self.report
        position, velocity, attitude, rates, specific_force = self._fields
        try:
            position[...] = state.position
            velocity[...] = state.velocity
            attitude[...] = state.quaternion_xyzw
            rates[...] = state.body_rates
            if state.specific_force is not None:
                specific_force[...] = state.specific_force
                self._last_felt = state.time
            elif not abs(state.time - self._last_felt) < _ACCELEROMETER_LOST:
                specific_force.fill(0.0)
        except ValueError:
            check_shapes(state)
            raise
        report[REPORT.time] = state.time
        report[REPORT.airborne] = airborne
        if self._waiting or self._source is Source.POSES:
            self._take_pose(state.time)
        self._run()

    @property
    def state(self) -> State:
        """The latest estimate."""
        values = self.estimate.tolist()
        return State(
            values[ESTIMATE.time],
            values[ESTIMATE.position],
            values[ESTIMATE.velocity],
            values[ESTIMATE.quaternion_xyzw],
            values[ESTIMATE.body_rates],
        )

    def _take_pose(self, time: float) -> None:
        """Hand the kernels the newest pose that was taken by `time`, and choose between them."""
        waiting = self._waiting
        latest = time + self.estimate.item(ESTIMATE.pose_latency) + self._period
        newest = None
        # One from far in the future is from before a jump of the clock, and must not hold up the rest.
        while waiting and not latest < waiting[0][0] < latest + 2 * _POSES_LOST:
            newest = waiting.popleft()
        if newest is not None and latest - self._period - _OLDEST_POSE < newest[0] <= latest:
            self.pose[:] = newest
            self._use(Source.POSES)
        else:
            self.pose[POSE.new] = 0.0
            if abs(time - self.pose.item(POSE.time)) > _POSES_LOST:
                self._use(Source.REPORTED)

    def _use(self, source: Source) -> None:
        if source is not self._source:
            self._source = source
            self._kernels[source]["first"][0] = 1
            self._run = self._kernels[source].run


def _numbers(vector: object) -> list[float]:
    return vector.tolist() if isinstance(vector, np.ndarray) else vector  # type: ignore[return-value]


def _orientation(quaternion_xyzw: object) -> tuple[float, ...]:
    """Return a unit quaternion, or zeros if there is none. Motion capture gives NaN for a single marker."""
    if quaternion_xyzw is None:
        return _NO_ORIENTATION
    x, y, z, w = _numbers(quaternion_xyzw)
    length = math.hypot(x, y, z, w)
    if not timing.LEAST_QUATERNION < length < 10:
        return _NO_ORIENTATION
    return (x / length, y / length, z / length, w / length)
