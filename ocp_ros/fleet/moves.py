"""Gets vehicles from some places to others, in straight legs that keep them apart."""

from __future__ import annotations

import math
from collections import deque

import numpy as np
from scipy.optimize import linear_sum_assignment

from ocp_ros.fleet.keep_out import PLANNED, KeepOut
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.settings import InputError

_ARRIVED = 0.005  # m: a shorter move is not flown.
# A goal's move of 1 m in 1 s, from rest to rest, peaks at this speed and this acceleration.
_PEAK_SPEED = 2.19
_PEAK_ACCELERATION = 7.52
_SPEED = 1.0  # m/s: the monitor can stop two vehicles that meet at this speed.
_ACCELERATION = 2.0  # m/s²: 12° of tilt, which soft gains follow within the plans' margin.
_THRUST_SHARE = 0.5  # Of the weakest vehicle's spare thrust. The rest is for feedback.
_LEAST_ACCELERATION = 0.05  # m/s²: keeps the time finite for a vehicle that can barely hover.
_SHORTEST_LEG = 1.0  # s: keeps the jerk of a short move gentle.


def assign(positions: Array, places: Array) -> Array:
    """Return a place for each position, with the least sum of squared distances.

    Straight moves in step to such places keep at least 0.71 of the least distance at their start and end.
    """
    _, chosen = linear_sum_assignment(((positions[:, None] - places[None]) ** 2).sum(axis=-1))
    return places[chosen]


def leg_duration(distance: float, thrust_to_weight: float) -> float:
    """Return the time in which a vehicle with this much thrust moves so far gently, in s."""
    spare = _THRUST_SHARE * GRAVITY * (thrust_to_weight - 1)
    acceleration = max(min(_ACCELERATION, spare), _LEAST_ACCELERATION)
    accelerating = math.sqrt(_PEAK_ACCELERATION * distance / acceleration)
    return max(accelerating, _PEAK_SPEED * distance / _SPEED, _SHORTEST_LEG)


def plan_legs(names: list[str], starts: Array, ends: Array, keep_out: KeepOut, ceiling: float) -> list[Array]:
    """Return where every vehicle is after each leg, or raise InputError.

    As many as can move at once do. Where all that are left block one another, one climbs over the others.
    """
    here = starts.copy()
    routes = [
        deque([end] if math.dist(start, end) > _ARRIVED else [])
        for start, end in zip(starts, ends, strict=True)
    ]
    upper_level = ends[:, 2].max() + PLANNED * keep_out.height
    may_climb = [index for index, route in enumerate(routes) if route] if upper_level <= ceiling else []
    legs = []
    while any(routes):
        wanted = np.array([route[0] if route else place for route, place in zip(routes, here, strict=True)])
        moving = _free_to_move(here, wanted, np.array([bool(route) for route in routes]), keep_out)
        may_climb = [index for index in may_climb if routes[index]]
        if moving.any():
            here = np.where(moving[:, None], wanted, here)
            legs.append(here)
            for index in np.flatnonzero(moving):
                routes[index].popleft()
        elif may_climb:
            index = may_climb.pop()
            above = [np.array([*place[:2], upper_level]) for place in (here[index], ends[index])]
            routes[index] = deque([*above, ends[index]])
        else:
            blocked = ", ".join(name for name, route in zip(names, routes, strict=True) if route)
            raise InputError(
                f"there is no way for {blocked} that keeps {keep_out.gap:.2g} m from the others: "
                "give places further apart, or more height to pass over one another"
            )
    return legs


def _free_to_move(here: Array, wanted: Array, pending: Array, keep_out: KeepOut) -> Array:
    """Return which of the `pending` vehicles can move together while the others stay."""

    def conflicts(moving: Array) -> Array:
        return keep_out.conflicts(here, np.where(moving[:, None], wanted, here)).sum(axis=1) * moving

    moving = pending.copy()
    while (counts := conflicts(moving)).any():
        moving[counts.argmax()] = False
    # Some were held back for the sake of others that were then held back themselves.
    for index in np.flatnonzero(pending & ~moving):
        moving[index] = True
        moving[index] = not conflicts(moving).any()
    return moving
