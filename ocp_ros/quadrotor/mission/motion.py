"""The few facts about the vehicle's motion that phases and failsafes need, as plain numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ocp_ros.kernels.layout import Array


def body_axes(quaternion_xyzw: Sequence[float]) -> Array:
    """Return the body's x, y and z axes in the world frame, as rows."""
    x, y, z, w = quaternion_xyzw
    halves = (
        (-y * y - z * z, x * y + w * z, x * z - w * y),
        (x * y - w * z, -x * x - z * z, y * z + w * x),
        (x * z + w * y, y * z - w * x, -x * x - y * y),
    )
    return np.eye(3) + 2 * np.array(halves) / (x * x + y * y + z * z + w * w)


def heading_of(quaternion_xyzw: Sequence[float]) -> float:
    """Return the z-y-x Euler yaw, in rad."""
    x, y, z, w = quaternion_xyzw
    return math.atan2(2 * (x * y + w * z), w * w + x * x - y * y - z * z)


class Motion:
    """The latest state, and how it follows from the one before."""

    __slots__ = ("attitude", "climb", "climb_change", "dt", "position", "surprise", "upright", "velocity")

    def __init__(self) -> None:
        self.position: Sequence[float] = (0.0, 0.0, 0.0)
        self.velocity: Sequence[float] = (0.0, 0.0, 0.0)
        self.attitude: Sequence[float] = (0.0, 0.0, 0.0, 1.0)
        self.dt = 0.0
        self.climb = self.climb_change = 0.0  # m/s upwards, and that speed's change in this step.
        self.upright = 1.0  # The cosine of the tilt.
        self.surprise = (0.0, 0.0, 0.0)  # m: the part of the last move that the velocity does not explain.

    def update(
        self, dt: float, position: Sequence[float], velocity: Sequence[float], attitude_xyzw: Sequence[float]
    ) -> None:
        """Take a state with a unit quaternion, `dt` seconds after the last."""
        (x, y, z), (u, v, w), (qx, qy, _, _) = position, velocity, attitude_xyzw
        (x0, y0, z0), (u0, v0, w0), half = self.position, self.velocity, dt / 2
        self.surprise = (x - x0 - half * (u + u0), y - y0 - half * (v + v0), z - z0 - half * (w + w0))
        self.dt, self.climb, self.climb_change = dt, w, w - w0
        self.position, self.velocity, self.attitude = position, velocity, attitude_xyzw
        self.upright = 1 - 2 * (qx * qx + qy * qy)

    @property
    def heading(self) -> float:
        return heading_of(self.attitude)

    @property
    def tilt(self) -> float:
        """The angle between the thrust and the vertical, in rad."""
        return math.acos(max(min(self.upright, 1.0), -1.0))
