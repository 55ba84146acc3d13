"""Full-state setpoints as a Crazyswarm2 script streams them: a flight with none of our control in it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.quadrotor.trajectories.guide import Guide
from ocp_ros.quadrotor.trajectories.spline import POSITION, XYZ, Spline, at_rest

PERIOD = 0.01  # s: the rate of Crazyswarm2's full-state examples.

_HOVER_POINT = np.array([0.0, 0.0, 1.2, 0.0])  # x, y and z in m, and heading.
_CLIMB = 3.0  # s: slow enough for any stock controller.
_RAMP = 2.0  # s to speed up along the path. As long again is left for the error to settle.


class FullState(NamedTuple):
    """One setpoint, at a heading of zero."""

    position: Array
    velocity: Array
    acceleration: Array
    body_rates: Array
    measured: bool  # Whether it is on the laps that count.


def full_states(path: Spline, laps: int) -> Iterator[FullState]:
    """Climb from the origin, speed up along a closed path, and fly it."""
    guide = Guide()
    start = at_rest(_HOVER_POINT + path.start[POSITION])
    guide.play(Spline.through([at_rest(0.0), start], [_CLIMB]))
    yield from _follow(guide, _CLIMB, measured=False)
    guide.play(path, _HOVER_POINT, loop=True, rate=0.0)
    guide.ramp(1.0, _RAMP)
    yield from _follow(guide, 2 * _RAMP, measured=False)
    yield from _follow(guide, laps * path.duration, measured=True)


def _follow(guide: Guide, seconds: float, measured: bool) -> Iterator[FullState]:
    for _ in range(round(seconds / PERIOD)):
        guide.advance(PERIOD)
        position, velocity, acceleration, jerk = guide.jet[:, XYZ].copy()
        # By differential flatness, the body's z axis is along the force, and turns with the jerk.
        force = acceleration + np.array([0, 0, GRAVITY])
        up = force / np.linalg.norm(force)
        left = np.array([0, up[2], -up[1]]) / np.hypot(up[1], up[2])
        rates = np.array([-jerk @ left, jerk @ np.cross(left, up), 0]) / np.linalg.norm(force)
        yield FullState(position, velocity, acceleration, rates, measured)
