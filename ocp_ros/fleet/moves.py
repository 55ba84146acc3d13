"""Gets vehicles from some places to others, in straight legs that keep them apart."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from ocp_ros.fleet.keep_out import PLANNED, ROUNDING, KeepOut
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.settings import InputError

Mask = NDArray[np.bool_]  # One for each vehicle.

_ARRIVED = 0.005  # m: a shorter move is not flown.
# A goal's move of 1 m in 1 s, from rest to rest, peaks at this speed and this acceleration.
_PEAK_SPEED = 2.19  # m/s
_PEAK_ACCELERATION = 7.52  # m/s²
_SPEED = 1.0  # m/s: the monitor can stop two vehicles that meet at this speed.
_ACCELERATION = 2.0  # m/s²: 12° of tilt, which soft gains follow within the plans' margin.
_THRUST_SHARE = 0.5  # Of the weakest vehicle's spare thrust. The rest is for feedback.
_LEAST_ACCELERATION = 0.05  # m/s²: keeps the time finite for a vehicle that can barely hover.
_LATTICE = np.linspace(-4, 4, 17)  # Gaps from the straight way, at which a corner of a detour may lie.
_MOST_LEGS = 30  # They take about a minute, which is a sixth of a battery.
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


def plan_legs(names: list[str], starts: Array, ends: Array, keep_out: KeepOut, fence: Fence) -> list[Array]:
    """Return where every vehicle is after each leg, or raise InputError.

    As many as can go straight to their ends at once do. When all that are left block one another, one goes
    round or over the others; and if every end is taken, as when two swap, one steps aside.
    """
    places = [starts]
    while (pending := np.linalg.norm(ends - places[-1], axis=1) > _ARRIVED).any():
        if len(places) > _MOST_LEGS:
            raise InputError(
                f"the ways cross so often that they need over {_MOST_LEGS} legs: move fewer at once"
            )
        here = places[-1]
        moving = _free_to_move(here, ends, pending, keep_out)
        if moving.any():
            places.append(np.where(moving[:, None], ends, here))
            continue
        blocked = np.flatnonzero(pending).tolist()
        ways = (
            (index, way)
            for find in (_detour, _step_aside)
            for index in blocked
            if (way := find(index, here, ends, keep_out, fence))
        )
        if (found := next(ways, None)) is None:
            raise InputError(
                f"there is no way for {', '.join(names[index] for index in blocked)} that keeps "
                f"{keep_out.gap:.2g} m from the others: give places further apart, or more room"
            )
        index, way = found
        for point in way:
            places.append(places[-1].copy())
            places[-1][index] = point
    return _merged(places, keep_out)[1:]


def _free_to_move(here: Array, wanted: Array, pending: Mask, keep_out: KeepOut) -> Mask:
    """Return which of the `pending` vehicles can move together while the others stay."""
    if_both_move = keep_out.conflicts(here, wanted)
    if_other_stays = keep_out.too_near(here[:, None] - here, wanted[:, None] - here)

    def conflicts(moving: Mask) -> Array:
        return np.where(moving, if_both_move, if_other_stays).sum(axis=1) * moving

    moving = pending.copy()
    while (counts := conflicts(moving)).any():
        moving[counts.argmax()] = False
    # Some were held back for the sake of others that were then held back themselves.
    for index in np.flatnonzero(pending & ~moving):
        moving[index] = True
        moving[index] = not conflicts(moving).any()
    return moving


def _detour(index: int, here: Array, ends: Array, keep_out: KeepOut, fence: Fence) -> list[Array]:
    """Return the points of a way to one vehicle's end while the others stay, or none."""
    start = here[index]
    end = ends[index]
    others = np.delete(here, index, axis=0)
    corners = _points_about((start + end) / 2, keep_out, fence)
    clear = corners[keep_out.passes(start, corners, others) & keep_out.passes(corners, end, others)]
    if len(clear):
        lengths = np.linalg.norm(clear - start, axis=1) + np.linalg.norm(clear - end, axis=1)
        return [clear[lengths.argmin()], end]
    level = min(max(others[:, 2].max() + PLANNED * keep_out.height, start[2]), fence.reach_high[2])
    over = np.array([start, [*start[:2], level], [*end[:2], level], end])
    return list(over[1:]) if keep_out.passes(over[:-1], over[1:], others).all() else []


def _step_aside(index: int, here: Array, ends: Array, keep_out: KeepOut, fence: Fence) -> list[Array]:
    """Return the nearest point at which a vehicle no longer stands on another's end, or none."""
    start = here[index]
    others_ends = np.delete(ends, index, axis=0)
    if keep_out.distance(others_ends - start).min() >= PLANNED:
        return []
    points = _points_about(start, keep_out, fence)
    off_every_end = keep_out.distance(points[:, None] - others_ends).min(axis=1) >= PLANNED
    clear = points[off_every_end & keep_out.passes(start, points, np.delete(here, index, axis=0))]
    return [clear[np.linalg.norm(clear - start, axis=1).argmin()]] if len(clear) else []


def _points_about(centre: Array, keep_out: KeepOut, fence: Fence) -> Array:
    """Return a lattice inside the fence, at the centre's level and high enough above it to pass over."""
    steps = keep_out.gap * _LATTICE
    levels = (1 + ROUNDING) * PLANNED * keep_out.height * np.arange(2)
    offsets = np.stack(np.meshgrid(steps, steps, levels), axis=-1).reshape(-1, 3)
    return np.clip(centre + offsets, fence.reach_low, fence.reach_high)


def _merged(places: list[Array], keep_out: KeepOut) -> list[Array]:
    """Leave out each stop between two legs that are just as clear when they are flown as one."""
    kept = places[:1]
    for place in places[1:]:
        if len(kept) > 1 and not keep_out.conflicts(kept[-2], place).any():
            kept.pop()
        kept.append(place)
    return kept
