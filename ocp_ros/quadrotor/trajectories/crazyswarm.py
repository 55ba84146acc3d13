"""Crazyswarm's trajectory files: in each row a duration, then eight ascending coefficients for each axis."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories.spline import (
    HEADING,
    JERK,
    ORDERS,
    POSITION,
    POWERS,
    XYZ,
    Spline,
    hermite,
)
from ocp_ros.settings import InputError
from ocp_ros.settings.files import user_path
from ocp_ros.settings.tables import read_table

COLUMNS = ("duration", *(f"{axis}^{power}" for axis in ("x", "y", "z", "yaw") for power in POWERS))
MAX_PIECES = 20_000
MAX_BYTES = 20_000_000
MAX_BYTES_IN_FLIGHT = 500_000  # There a file is read between two control steps, so it must not take long.
_DURATIONS = (1e-4, 86_400.0)  # s
_LARGEST = 1e15  # Keeps every power of a coefficient finite.
MAX_GAP = 0.5  # m, between one piece's end and the next one's start.
# Steps in position, velocity, acceleration and jerk that are too large to leave to the controller.
_HARSH = np.array([[0.005], [0.1], [1.0], [math.inf]])
_MILD_JERK = 0.005  # m/s³: a step over the time left to blend it, in the units of a jerk.


def read_crazyswarm(
    path: str | Path, time_scale: float = 1.0, size: float = 1.0
) -> tuple[Spline, str | None]:
    """Return the file's path, scaled and without jumps, and a note if it had any."""
    table = read_table(path, MAX_BYTES, names=COLUMNS)
    if table.rows > MAX_PIECES:
        raise InputError(f"{path} has {table.rows:,} pieces; the limit is {MAX_PIECES:,}")
    values = table.columns(COLUMNS)
    durations = values[:, 0]
    if (bad := np.flatnonzero((durations < _DURATIONS[0]) | (durations > _DURATIONS[1]))).size:
        limits = "{:g} to {:g} s".format(*_DURATIONS)
        raise InputError(f"{path}, line {table.line(bad[0])}: duration {durations[bad[0]]:g} is not {limits}")
    if (bad := np.flatnonzero(np.abs(values).max(axis=1) > _LARGEST)).size:
        raise InputError(f"{path}, line {table.line(bad[0])}: a coefficient is over {_LARGEST:g}")
    spline = Spline(durations, values[:, 1:].reshape(-1, 4, POWERS.size)).scaled(time_scale, size)

    steps = _steps(spline)
    gaps = np.linalg.norm(steps[:, POSITION, XYZ], axis=1)
    widest, note = int(gaps.argmax()), None
    if gaps[widest] > _HARSH[POSITION, 0]:
        where = f"{path}, line {table.line(widest + 1)}: the path jumps by {gaps[widest]:.2g} m"
        if gaps[widest] > MAX_GAP:
            raise InputError(f"{where}; the pieces must meet, to within {MAX_GAP:g} m")
        note = f"{where}. Each jump is blended into the piece before it."
    return _mended(spline, steps), note


def check_quick_to_read(path: str | Path) -> None:
    """Refuse a file that would hold up the controller of a flying vehicle."""
    if (file := user_path(path)).is_file() and (size := file.stat().st_size) > MAX_BYTES_IN_FLIGHT:
        raise InputError(
            f"{path} has {size:,} bytes; in flight the limit is {MAX_BYTES_IN_FLIGHT:,}: land first"
        )


def _steps(spline: Spline) -> Array:
    """Take whole turns out of the yaw, and return the jet from each piece's end to the next one's start."""
    _, jets = spline.sample(2)
    steps = np.zeros_like(jets[:, 0])
    steps[:-1] = jets[1:, 0] - jets[:-1, 1]
    turns = math.tau * np.round(steps[:, POSITION, HEADING] / math.tau)
    spline.coefficients[1:, HEADING, 0] -= np.cumsum(turns[:-1])
    steps[:, POSITION, HEADING] -= turns
    return steps


def _mended(spline: Spline, steps: Array) -> Spline:
    """Bend each piece to meet the next. Rounding is left alone in pieces so short that they would shake."""
    mild = np.abs(steps) < _MILD_JERK * spline.durations[:, None, None] ** (JERK - ORDERS[:, None])
    blend = hermite(np.zeros_like(steps), steps * (mild | (np.abs(steps) > _HARSH)), spline.durations)
    return Spline(spline.durations, spline.coefficients + blend)
