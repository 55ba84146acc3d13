"""Lists of waypoints as people keep them: x, y and z, perhaps with times and headings, or TUM's poses."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories.path import LARGEST_VALUE
from ocp_ros.settings import InputError
from ocp_ros.settings.tables import Table

MAX_POINTS = 400_000  # An hour at 100 Hz, and a little more.

_TUM = ("timestamp", "tx", "ty", "tz", "qx", "qy", "qz", "qw")
_QUATERNION = _TUM[4:]
_POSITIONS = tuple(tuple(f"{prefix}{axis}" for axis in "xyz") for prefix in ("", "t", "p", "pos", "position"))
_TIMES = ("t", "time", "timestamp", "stamp", "times", "seconds", "sec", "secs")
_HEADINGS = ("yaw", "heading", "psi")
_FIRST_WORD = re.compile(r"[a-z]+")
_CLEARLY_LONGER = 2.0  # Of two rising columns, the one that spans this many times the other is the time.


class Points(NamedTuple):
    """What a file of waypoints holds."""

    times: Array | None
    points: Array  # Rows of x, y, z and heading.
    notes: list[str]  # What was assumed.


def name_columns(table: Table) -> tuple[tuple[str, ...], list[str]]:
    """Return names for the numbered columns of a file that has no header, and what was assumed."""
    width = table.width
    if width == len(_TUM):
        return _TUM, []
    if width == 3:
        return ("x", "y", "z"), []
    if width not in (4, 5):
        raise InputError(
            f"{table.path} has {width} columns and no header: it needs x, y and z, named in line 1"
        )
    columns = table.columns(list(table)[:width])
    first_rises, last_rises = (bool((np.diff(column) > 0).all()) for column in columns.T[[0, -1]])
    if width == 4 and first_rises and last_rises:
        first_span, last_span = np.ptp(columns[:, [0, -1]], axis=0)
        first_rises = first_span >= _CLEARLY_LONGER * last_span
        last_rises = last_span >= _CLEARLY_LONGER * first_span
    if first_rises:
        names = ("t", "x", "y", "z", "yaw")[:width]
    elif width == 4 and last_rises:
        names = ("x", "y", "z", "t")
    else:
        raise InputError(
            f"{table.path} has {width} columns and no header, and no column is clearly a rising time: "
            "name them in a first line, such as t,x,y,z or x,y,z,yaw"
        )
    return names, [f"{table.path} has no header, so its columns were read as {', '.join(names)}."]


def read_points(table: Table) -> Points:
    """Return the waypoints in a table whose columns have names."""
    if table.rows > MAX_POINTS:
        raise InputError(f"{table.path} has {table.rows:,} points; the limit is {MAX_POINTS:,}")
    names = next((names for names in _POSITIONS if names[0] in table), None)
    if names is None:
        raise InputError(
            f"{table.path} needs columns x, y and z in metres, or Crazyswarm's duration, x^0 and so on; "
            f"it has {', '.join(list(table)[:12])}"
        )
    points = np.column_stack([table.columns(names), _headings(table)])
    too_large = np.flatnonzero(np.abs(points).max(axis=1) > LARGEST_VALUE)
    if too_large.size:
        raise InputError(f"{table.path}, line {table.line(too_large[0])}: a value is over {LARGEST_VALUE:g}")
    rows, notes = _rows_of_one_vehicle(table)
    if len(rows) < 2:
        raise InputError(f"{table.path} has one point, and a path needs at least two")
    return Points(_times(table, rows), points[rows], notes)


def _rows_of_one_vehicle(table: Table) -> tuple[np.ndarray, list[str]]:
    """Crazyswarm's waypoint files hold several vehicles, by an id that repeats. Others number their rows."""
    rows = np.arange(table.rows)
    if "id" not in table:
        return rows, []
    try:
        ids = table["id"]
    except InputError:  # The points have names.
        return rows, []
    first = rows[ids == ids[0]]
    if len(first) in (0, 1, table.rows):
        return rows, []
    return first, [f"{table.path} has waypoints for several vehicles. Those with id {ids[0]:g} are flown."]


def _column_for(table: Table, names: tuple[str, ...], unit: str) -> str | None:
    """Return which of `names` the table has. One in another unit is refused, where it would be overlooked."""
    for name in names:
        if name in table:
            return name
    for name in table:
        word = _FIRST_WORD.match(name)
        if word and word[0] in names:
            raise InputError(f"{table.path}: give {name!r} in {unit}, and call it {word[0]!r}")
    return None


def _times(table: Table, rows: np.ndarray) -> Array | None:
    name = _column_for(table, (*_TIMES, "duration"), "seconds")
    if name is None:
        return None
    times = table.columns([name])[rows, 0]
    if name == "duration":  # Of the move to each point.
        times = np.cumsum(times)
    stalled = np.flatnonzero(np.diff(times) <= 0)
    if stalled.size:
        line = table.line(rows[stalled[0] + 1])
        raise InputError(f"{table.path}, line {line}: the time is not later than the point before it")
    return times - times[0]


def _headings(table: Table) -> Array:
    name = _column_for(table, _HEADINGS, "radians")
    if name is not None:
        headings = table.columns([name])[:, 0]
        # A heading may wind up over many turns, but not by more than a turn from one point to the next.
        leaps = np.flatnonzero(np.abs(np.diff(headings, prepend=0)) > math.tau + 0.01)
        if leaps.size:
            where = f"{table.path}, line {table.line(leaps[0])}"
            raise InputError(f"{where}: {name} = {headings[leaps[0]]:g} looks like degrees: give radians")
        return headings
    if _QUATERNION[0] not in table:
        return np.zeros(table.rows)
    x, y, z, w = table.columns(_QUATERNION).T
    return np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
