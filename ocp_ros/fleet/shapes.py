"""The shapes of formations, and which vehicles in them are neighbours."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ocp_ros.fleet.keep_out import ROUNDING, KeepOut, nearest_on_floor
from ocp_ros.kernels.layout import Array
from ocp_ros.settings import InputError, Setting
from ocp_ros.settings.errors import suggestion

_SPACING = Setting("the spacing", 0.7, "", "m", 0.1, 100)
_WEDGE_ANGLE = math.radians(45)  # Between each arm and the x axis, along which the wedge points.
_SAME_LENGTH = 1e-6  # m


def _line(count: int) -> Array:
    return np.column_stack([np.zeros(count), np.arange(count)])


def _circle(count: int) -> Array:
    angles = np.arange(count) * math.tau / count
    radius = 0.5 / math.sin(math.pi / max(count, 2))
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def _grid(count: int) -> Array:
    return np.column_stack(np.divmod(np.arange(count), math.ceil(math.sqrt(count))))


def _wedge(count: int) -> Array:
    along_arm = np.arange(count) - count // 2
    return np.column_stack([-np.abs(along_arm) * math.cos(_WEDGE_ANGLE), along_arm * math.sin(_WEDGE_ANGLE)])


# Each gives x and y of so many places, with neighbours 1 apart.
SHAPES: dict[str, Callable[[int], Array]] = {"line": _line, "circle": _circle, "grid": _grid, "wedge": _wedge}


def places(shape: Any, count: int, spacing: float, keep_out: KeepOut) -> Array:
    """Return the offsets of `count` places from the shape's centre, or raise InputError.

    Of a user's own places, those nearest to their middle are taken, so the shape closes as vehicles leave.
    No place may be above another: any vehicle must be able to come down at any time.
    """
    if isinstance(shape, str):
        offsets = _SPACING.check(spacing) * _built_in(shape, count)
    else:
        offsets = _own(shape, count)
    distance, _, _ = nearest_on_floor(offsets)
    if distance < keep_out.gap * (1 - ROUNDING):
        raise InputError(
            f"seen from above, two places of the shape are {distance:.2f} m apart, "
            f"and they need {keep_out.gap:.2f} m"
        )
    return offsets


def neighbours(offsets: Array) -> list[tuple[int, int]]:
    """Return the pairs of places that have no third one nearer to both.

    This is the relative neighbourhood graph. It is connected, and in a plane has under 3 edges a place.
    """
    distances = np.linalg.norm(offsets[:, None] - offsets[None], axis=-1)
    edges = []
    for first, row in enumerate(distances):
        by_a_third = np.maximum(row, distances).min(axis=1)
        linked = np.flatnonzero(row <= by_a_third + _SAME_LENGTH)
        edges += [(first, int(second)) for second in linked if second > first]
    return edges


def _built_in(name: str, count: int) -> Array:
    word = name.strip().lower()
    if word not in SHAPES:
        raise InputError(f"the shape {name!r} is none of {', '.join(SHAPES)}{suggestion(word, SHAPES)}")
    flat = SHAPES[word](count)
    middle = (flat.min(axis=0) + flat.max(axis=0)) / 2
    return np.column_stack([flat - middle, np.zeros(count)])


def _own(shape: Any, count: int) -> Array:
    try:
        rows = np.array(shape, dtype=float)
        rows = rows.reshape(-1, 3) if rows.ndim == 1 else rows
    except (TypeError, ValueError):
        rows = np.empty(0)
    if rows.ndim != 2 or rows.shape[1] != 3 or not np.isfinite(rows).all():
        raise InputError(f"a shape is one of {', '.join(SHAPES)}, or a row of finite x, y, z for each place")
    if len(rows) < count:
        raise InputError(f"the shape has {len(rows)} places for {count} vehicles")
    inner_first = np.argsort(np.linalg.norm(rows - rows.mean(axis=0), axis=1), kind="stable")
    return rows[np.sort(inner_first[:count])]
