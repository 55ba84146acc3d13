"""Motion capture: noisy poses of a tilted marker frame, which reach the ground station late and unevenly."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Mapping
from typing import Any

import casadi as ca

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.signals import Pose
from ocp_sim.plant.attitude import turned
from ocp_sim.plant.body import BODY
from ocp_sim.plant.chance import Occlusion, draws, generator, normal_rows

# Standard deviations at `plant.noise` = 1.
POSITION_NOISE = 0.0002  # m: a calibrated system's jitter.
ATTITUDE_NOISE = 0.003  # rad: that jitter, over markers a few centimetres apart.

_CAMERAS = Layout(noise=1, position_offset=3, marker_rotation=3)
_DRAWS = Layout(position=3, attitude=3)


class MotionCapture:
    """Cameras that watch `body`, a view of the truth. Their frames are not in step with the vehicle."""

    def __init__(self, config: Mapping[str, Any], seed: int, body: Array) -> None:
        self._kernel = _kernel().copy()
        self._kernel.share(body=body)
        self._age = self._kernel["age"]
        self._draws = self._kernel["draws"]
        self._pose = self._kernel["pose"]
        self._noise = normal_rows(seed, "poses", _DRAWS.size)
        self._lateness = draws(generator(seed, "pose jitter").standard_exponential)
        self.occlusion = Occlusion(seed)
        self._interval = 1 / config["plant.pose_rate"]
        self._has_attitude = config["plant.markers"] == "body"
        self._next_frame = self._interval * generator(seed, "frames").random()
        self._last_arrival = 0.0
        self._on_the_way: deque[Pose] = deque()
        self.configure(config)

    def configure(self, config: Mapping[str, Any]) -> None:
        """Take up changed settings, as `individual` returns them."""
        self._jitter = min(config["plant.pose_jitter"], config["plant.pose_latency"])
        self._least_latency = config["plant.pose_latency"] - self._jitter
        self._kernel["cameras"][:] = _CAMERAS.pack(
            **{name: config[f"plant.{name}"] for name in _CAMERAS.sizes}
        )
        self.occlusion.configure(config)

    def arrivals(self, now: float) -> list[Pose]:
        """Take the frames that are due, and return the poses that have arrived. The body is at time `now`."""
        while self._next_frame <= now:
            if not self.occlusion.hides(self._next_frame, self._interval):
                self._capture(self._next_frame, now)
            self._next_frame += self._interval
        poses = []
        while self._on_the_way and self._on_the_way[0].time <= now:
            poses.append(self._on_the_way.popleft())
        return poses

    def look(self, arrival: float, age: float = 0.0) -> Pose:
        """Return the pose in a frame that was taken `age` seconds ago."""
        self._age[0] = age
        self._draws[:] = next(self._noise)
        self._kernel.run()
        seen = self._pose.tolist()
        return Pose(arrival, seen[:3], seen[3:] if self._has_attitude else None)

    def _capture(self, frame_time: float, now: float) -> None:
        arrival = frame_time + self._least_latency + self._jitter * next(self._lateness)
        self._last_arrival = max(arrival, self._last_arrival)
        self._on_the_way.append(self.look(self._last_arrival, now - frame_time))


@functools.cache
def _kernel() -> Kernel:
    """Return the pose that the cameras saw `age` seconds ago, which is at most one control period."""
    sizes = {"body": BODY.size, "cameras": _CAMERAS.size, "draws": _DRAWS.size, "age": 1}
    symbols = {name: ca.SX.sym(name, size) for name, size in sizes.items()}
    body = BODY.split(symbols["body"])
    cameras = _CAMERAS.split(symbols["cameras"])
    noise = _DRAWS.split(cameras.noise * symbols["draws"])
    age = symbols["age"]

    airborne_acceleration = (1 - body.grounded) * body.acceleration
    position = body.marker_position - age * (body.marker_velocity - age / 2 * airborne_acceleration)
    position += cameras.position_offset + POSITION_NOISE * noise.position
    attitude = turned(body.quaternion_xyzw, -age * body.body_rates)
    attitude = turned(attitude, cameras.marker_rotation + ATTITUDE_NOISE * noise.attitude)
    return Kernel("motion_capture", symbols, {"pose": ca.vertcat(position, attitude)})
