"""The few facts about the vehicle's motion that phases and failsafes need, as plain numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import State


def body_axes(quaternion_xyzw: Sequence[float] | Array) -> Array:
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


def upright_of(quaternion_xyzw: Sequence[float]) -> float:
    """Return the cosine of the tilt, for a unit quaternion."""
    x, y, _, _ = quaternion_xyzw
    return 1 - 2 * (x * x + y * y)


class Motion:
    """The latest state, and how it follows from the one before."""

    __slots__ = ("_before", "climb", "climb_change", "dt", "position", "state", "upright", "velocity")

    def __init__(self) -> None:
        self.state = State(math.nan, (0.0, 0.0, 0.0))
        self.dt = 0.0
        self.climb = 0.0
        self.update(0.0, self.state)

    def update(self, dt: float, state: State) -> None:
        """Take a state with a unit quaternion, `dt` seconds after the last."""
        self._before = self.state
        self.state = state
        self.dt = dt
        self.position = state.position
        self.velocity = state.velocity
        self.climb_change = state.velocity[2] - self.climb  # m/s, in this step.
        self.climb = state.velocity[2]  # m/s upwards.
        self.upright = upright_of(state.quaternion_xyzw)

    @property
    def heading(self) -> float:
        """The z-y-x Euler yaw, in rad."""
        return heading_of(self.state.quaternion_xyzw)

    @property
    def tilt(self) -> float:
        """The angle between the thrust and the vertical, in rad."""
        return math.acos(max(min(self.upright, 1.0), -1.0))

    @property
    def unexplained_move(self) -> Array:
        """The part of the last move that the velocity does not explain, in m."""
        before = self._before
        return (
            np.subtract(self.position, before.position) - self.dt * np.add(self.velocity, before.velocity) / 2
        )
