"""The `reference` topic: targets that the user streams, in the world's frame or the vehicle's."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message
from trajectory_msgs.msg import MultiDOFJointTrajectory

from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import geometry, messages, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.control_loop import ControlLoop
from ocp_ros.nodes.frames import BASE_LINK, WORLD, Frames
from ocp_ros.quadrotor.mission import Flight
from ocp_ros.quadrotor.mission.motion import heading_of
from ocp_ros.quadrotor.signals import Reference, State
from ocp_ros.quadrotor.trajectories.stream import MAX_POINTS
from ocp_ros.quadrotor.trajectories.waypoints import Waypoints
from ocp_ros.settings import InputError

_Target = tuple[Reference | Waypoints, float]  # With its time, on the flight's clock.

_LARGEST = 1e4  # Of any number, in SI units: no room is this large, and no vehicle this fast.
_POINT_BYTES = 200  # A point with a transform, a velocity and an acceleration takes a little less.
_QUICK_POINTS = 30  # So many are read within a millisecond. A longer message is read on another thread.
_ANOTHER_CLOCK = 3600.0  # s: a stamp further from now was left at zero, or is not ROS time.


class ReferenceListener:
    """Hands each message to the flight. One that cannot be understood is refused, with an event."""

    def __init__(self, node: SettingsNode, flight: Flight, loop: ControlLoop) -> None:
        self._node = node
        self._flight = flight
        self._loop = loop
        self._body_frames = {BASE_LINK, Frames.of(node.get_namespace()).body}
        self._reader = ThreadPoolExecutor(1, "reference")
        self._reading: deque[Future[_Target | None]] = deque()  # The one being read, and the newest.
        node.listen(topics.REFERENCE, self._on_message, raw=True)

    def tick(self) -> None:
        """Follow the long messages that have been read."""
        while self._reading and self._reading[0].done():
            try:
                self._follow(self._reading.popleft().result())
            except InputError as error:
                self._node.refuse(topics.REFERENCE, error)

    def _on_message(self, raw: bytes) -> None:
        if not self._loop.has_state:
            return
        if len(raw) > MAX_POINTS * _POINT_BYTES:
            raise InputError(f"it has over {MAX_POINTS:,} points")
        arguments = (raw, self._flight.controller.estimate, self._loop.now(), self._node.now())
        if self._reading and self._reading[-1].cancel():
            self._reading.pop()
        if len(raw) > _QUICK_POINTS * _POINT_BYTES:
            self._reading.append(self._reader.submit(self._read, *arguments))
        else:
            self._reading.clear()
            self._follow(self._read(*arguments))

    def _follow(self, target: _Target | None) -> None:
        if target and not self._node.interrupts:
            self._flight.follow(*target)

    def _read(self, raw: bytes, estimate: State | None, arrival: float, ros_time: float) -> _Target | None:
        """`arrival` is on the flight's clock, and `ros_time` is the same moment."""
        message = deserialize_message(raw, MultiDOFJointTrajectory)
        if not message.points:
            return None
        points = _Points(message.points, *self._frame(message.header.frame_id.lstrip("/"), estimate))
        if len(points.times) == 1 and points.times[0] <= 0:
            return points.first(), arrival
        stamp = messages.from_stamp(message.header.stamp)
        is_stamped = stamp != 0 and abs(stamp - ros_time) < _ANOTHER_CLOCK
        waypoints = Waypoints(
            points.times, points.positions, points.headings, points.velocities, points.accelerations
        )
        return waypoints, (arrival + stamp - ros_time if is_stamped else arrival)

    def _frame(self, name: str, estimate: State | None) -> tuple[Sequence[float], float]:
        """Return a frame's origin and heading. The vehicle's is taken as level, since it tilts to move."""
        if name in ("", WORLD):
            return (0.0, 0.0, 0.0), 0.0
        if name not in self._body_frames:
            raise InputError(f"its frame is {name!r}, and only {WORLD} and {BASE_LINK} are understood")
        if estimate is None:
            raise InputError(f"there is no usable state to place {name} by")
        return estimate.position, heading_of(estimate.quaternion_xyzw)


class _Points:
    """A message's points in the world frame. Velocities and accelerations count if every point has them."""

    def __init__(self, points: Sequence[Any], origin: Sequence[float], turn: float) -> None:
        if not all(point.transforms for point in points):
            raise InputError("each point needs a transform")
        cos = math.cos(turn)
        sin = math.sin(turn)
        self._to_world = np.array([[cos, sin, 0.0], [-sin, cos, 0.0], [0.0, 0.0, 1.0]])  # For rows.
        self.times = np.array([messages.from_stamp(point.time_from_start) for point in points])
        self.positions = origin + self._vectors([point.transforms[0].translation for point in points])
        self.headings = [turn + geometry.heading_of(point.transforms[0].rotation) for point in points]
        self.velocities: Array | None = None
        self.accelerations: Array | None = None
        self.heading_rate = 0.0  # At the first point.
        if all(point.velocities for point in points):
            self.velocities = self._vectors([point.velocities[0].linear for point in points])
            self.heading_rate = self._vectors([points[0].velocities[0].angular])[0, 2]
        if all(point.accelerations for point in points):
            self.accelerations = self._vectors([point.accelerations[0].linear for point in points])

    def first(self) -> Reference:
        """Return the first point, as a target for the present."""
        reference = Reference(self.positions[0], heading=self.headings[0], heading_rate=self.heading_rate)
        if self.velocities is not None:
            reference.velocity = self.velocities[0]
        if self.accelerations is not None:
            reference.acceleration = self.accelerations[0]
        return reference

    def _vectors(self, vectors: Sequence[Any]) -> Array:
        values = np.array([geometry.xyz(vector) for vector in vectors])
        if not np.abs(values).max() < _LARGEST:
            raise InputError(f"it holds a number that is not finite, or is over {_LARGEST:g}")
        return values @ self._to_world
