"""Where vehicles may be over the next second and a half, and how near that brings them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ocp_ros.fleet.keep_out import KeepOut
from ocp_ros.fleet.member import Member
from ocp_ros.kernels.layout import Array

TIMES = np.linspace(0.0, 1.5, 11)  # s from now: time enough to stop, and then to get a metre away.
REACTION = 0.2  # s from a threat until braking bites: a step of the monitor, the delay and the lag.
_EASING = 0.2  # s of its present acceleration that a smooth stop still adds to the speed.
_DECELERATION = 4.0  # m/s²: the mean of a smooth stop, with a heavy payload.
# How fast a failing vehicle may stray from a straight line, sideways and upwards: a gust of 1.5 m/s, or a
# tilt of 3°, and 3% too much thrust.
_STRAY = np.array([0.6, 0.3])  # m/s²
_LONGEST_STRAY = 2.0  # s: by then its motors are off, or it is sinking and drag has capped its drift.


@dataclass(frozen=True)
class Column:
    """Where a failing vehicle may be at each of `TIMES`: in a disc, and anywhere below its top."""

    centres: Array  # (times, 2)
    radii: Array
    tops: Array

    @classmethod
    def of(cls, member: Member, now: float) -> Column:
        """Return the column of a vehicle that goes on from its last fix, or stops, or anything between."""
        fix = member.fix
        elapsed = np.minimum(now - fix.time + TIMES, _LONGEST_STRAY)
        stray = np.zeros(2) if member.landing_gently else _STRAY
        half_way = np.outer(elapsed / 2, fix.velocity[:2])
        sideways, upwards = np.outer(stray / 2, elapsed**2)
        return cls(
            fix.position[:2] + half_way,
            np.linalg.norm(half_way, axis=1) + sideways,
            fix.position[2] + max(fix.velocity[2], 0.0) * elapsed + upwards,
        )

    def distance(self, paths: Array, keep_out: KeepOut) -> Array:
        """Return how far paths of shape (..., times, 3) are from it, in keep-outs. Inside, it is negative."""
        beside = (np.linalg.norm(paths[..., :2] - self.centres, axis=-1) - self.radii) / keep_out.radius
        above = (paths[..., 2] - self.tops) / keep_out.height
        outside = np.hypot(np.maximum(beside, 0.0), np.maximum(above, 0.0))
        return outside + np.minimum(np.maximum(beside, above), 0.0)


def braking_paths(members: Sequence[Member], now: float) -> Array:
    """Return where each would be at `TIMES` if it were told to brake now, with shape (members, times, 3)."""
    positions = np.array([member.fix.position for member in members])
    velocities = np.array([member.fix.velocity for member in members])
    accelerations = np.array([member.fix.acceleration for member in members])
    ages = np.array([[now - member.fix.time] for member in members])
    velocities += (ages + _EASING) * accelerations
    stopping_time = np.maximum(np.linalg.norm(velocities, axis=1, keepdims=True) / _DECELERATION, 1e-9)
    braking = np.clip(TIMES - REACTION, 0.0, stopping_time)
    # The time that each distance would take at the present speed.
    travel = ages + np.minimum(TIMES, REACTION) + braking - braking**2 / (2 * stopping_time)
    return positions[:, None] + travel[..., None] * velocities[:, None]
