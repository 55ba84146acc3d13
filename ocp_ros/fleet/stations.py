"""Shares the room out: which vehicles fly at once, and about which point each flies its path."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ocp_ros.fleet.keep_out import MEASURED, ROUNDING, KeepOut, nearest_on_floor
from ocp_ros.fleet.moves import assign
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission.fence import Fence

_SLACK = 1e-4  # m kept from the edge of the fence's reach, lest rounding put a station beyond it.


@dataclass(frozen=True)
class Footprint:
    """The floor that a path needs, as x and y about its station, in m.

    `least_size` is the share of that to which it can shrink. With `in_step`, all fly it as one, so their
    footprints may overlap.
    """

    low: Array
    high: Array
    least_size: float = 1.0
    in_step: bool = False


@dataclass(frozen=True)
class Turn:
    """Vehicles that fly at once, each about its station's x and y."""

    stations: dict[str, Array]
    low: Array  # Each one's room, about its station.
    high: Array
    apart: bool  # Whether the rooms are clear of one another, so that one can stop while the others go on.


def plan_turns(
    homes: Mapping[str, Array],
    footprint: Footprint,
    fence: Fence,
    keep_out: KeepOut,
    may_fly: Callable[[Sequence[str]], bool],
) -> list[Turn]:
    """Return the turns in which all fly. Each vehicle joins the first one that has room for it."""

    def arrange(names: list[str]) -> Turn | None:
        places = np.array([homes[name][:2] for name in names])
        if len(names) > 1 and not (may_fly(names) and can_take_off_together(places, keep_out)):
            return None
        above_homes = _above_homes(names, places, footprint, fence, keep_out)
        return above_homes or _on_grid(names, places, footprint, fence, keep_out)

    if everyone := arrange(list(homes)):
        return [everyone]
    turns: list[Turn] = []
    for name in homes:
        for index, turn in enumerate(turns):
            if larger := arrange([*turn.stations, name]):
                turns[index] = larger
                break
        else:
            alone = Turn({name: np.array(fence.base[:2])}, footprint.low, footprint.high, apart=True)
            turns.append(arrange([name]) or alone)
    return turns


def can_take_off_together(places: Array, keep_out: KeepOut) -> bool:
    """Return whether vehicles stand far enough apart to climb side by side."""
    return nearest_on_floor(places)[0] >= MEASURED * keep_out.gap


def _above_homes(
    names: list[str], places: Array, footprint: Footprint, fence: Fence, keep_out: KeepOut
) -> Turn | None:
    """Keep the vehicles above their take-off points, or as near to them as the fence allows."""
    low = fence.reach_low[:2] - footprint.low + _SLACK
    high = fence.reach_high[:2] - footprint.high - _SLACK
    if (low > high).any():
        return None
    stations = np.clip(places, low, high)
    offsets = np.abs(stations[:, None] - stations[None])
    between_rooms = np.linalg.norm(np.maximum(offsets - (footprint.high - footprint.low), 0.0), axis=-1)
    np.fill_diagonal(between_rooms, np.inf)
    apart = bool(between_rooms.min() >= keep_out.gap * (1 - ROUNDING))
    if apart or (footprint.in_step and can_take_off_together(stations, keep_out)):
        return Turn(dict(zip(names, stations, strict=True)), footprint.low, footprint.high, apart)
    return None


def _on_grid(
    names: list[str], places: Array, footprint: Footprint, fence: Fence, keep_out: KeepOut
) -> Turn | None:
    """Lay rooms out in rows and columns about the middle of the fence, as large as can be."""
    floor = (fence.reach_high - fence.reach_low)[:2] - 2 * _SLACK
    full = footprint.high - footprint.low
    grids = [np.array([columns, math.ceil(len(names) / columns)]) for columns in range(1, len(names) + 1)]
    grids.sort(key=lambda grid: np.linalg.norm((grid - 1) * (full + keep_out.gap)))  # Compact ones first.

    def size(grid: Array) -> float:
        """Return the share of its full size that a room of this grid has."""
        room = (floor - (grid - 1) * keep_out.gap) / grid
        return min(float((room / np.maximum(full, _SLACK)).min()), 1.0)

    def overlapping_pitch(grid: Array) -> Array:
        return np.minimum((floor - full) / np.maximum(grid - 1, 1e-9), 2 * keep_out.gap)

    grid = max(grids, key=size)
    scale = size(grid)
    apart = scale >= footprint.least_size
    if apart:
        pitch = scale * full + keep_out.gap
    else:
        scale = 1.0
        grid = max(grids, key=lambda grid: overlapping_pitch(grid).min())
        pitch = overlapping_pitch(grid)
        if not (footprint.in_step and pitch.min() >= keep_out.gap):
            return None
    cells = np.array(list(itertools.product(*map(range, grid)))) - (grid - 1) / 2
    middle = fence.base[:2] - scale * (footprint.low + footprint.high) / 2
    stations = assign(places, middle + cells * pitch)
    return Turn(dict(zip(names, stations, strict=True)), scale * footprint.low, scale * footprint.high, apart)
