"""Whether motion capture still sees the vehicle."""

from __future__ import annotations

import math

from ocp_ros.quadrotor.estimation.integrity.layouts import Positioning
from ocp_ros.quadrotor.estimation.pose_gate import PoseGate
from ocp_ros.quadrotor.signals import Pose, Vector

_SPEED_TIME = 0.12  # s: within the time for which a take-off's checks watch the vehicle.


class PoseWatch:
    """Counts the time since the last pose that could be believed. Poses are expected once one has come."""

    def __init__(self) -> None:
        self._gate = PoseGate()
        self.expected = False
        self.missing_for = 0.0  # s since a pose passed the gate.
        self.flipped_for = 0.0  # s for which the orientation of those that did has not.
        self.arriving = False  # Whether poses came meanwhile, which did not pass.
        self.positioning = Positioning.MARKER
        self.position: Vector | None = None  # Of the last pose that passed.
        self.speed = 0.0  # m/s, lately.
        self._mark = Pose(-math.inf, (0.0, 0.0, 0.0))  # The pose that the next speed is measured from.
        self._flipped = False

    def observe(self, pose: Pose) -> None:
        """Take a raw pose."""
        self.expected = True
        believed = self._gate.check(pose)
        self.arriving = believed is None
        if believed is None:
            return
        self.missing_for = 0.0
        self.position = believed.position
        if not 0 <= pose.time - self._mark.time < _SPEED_TIME:
            self.speed = math.dist(pose.position, self._mark.position) / (pose.time - self._mark.time)
            self._mark = Pose(pose.time, tuple(pose.position))
        if believed.quaternion_xyzw is not None:
            self.positioning = Positioning.BODY
            self.flipped_for = 0.0
            self._flipped = False
        elif pose.quaternion_xyzw is None or math.isnan(pose.quaternion_xyzw[0]):
            self.positioning = Positioning.MARKER
        else:
            self._flipped = True

    def report_age(self, age: float) -> None:
        """Take the age of the last pose as the vehicle's node has seen it, if poses do not come here."""
        if not self.expected:
            self.missing_for = age

    def wait(self, dt: float) -> None:
        """Let time pass."""
        if self.expected:
            self.missing_for += dt
            self.flipped_for += dt * self._flipped
