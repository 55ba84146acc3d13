"""Crazyswarm's trajectory files: in each row a duration, then eight ascending coefficients for each axis."""

from __future__ import annotations

import math

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories.spline import (
    HEADING,
    JERK,
    ORDERS,
    POSITION,
    POWERS,
    VELOCITY,
    XYZ,
    Spline,
    hermite,
)
from ocp_ros.settings import InputError
from ocp_ros.settings.tables import Table

COLUMNS = ("duration", *(f"{axis}^{power}" for axis in ("x", "y", "z", "yaw") for power in POWERS))
MAX_PIECES = 20_000  # A Crazyflie's own memory holds 31.
MAX_GAP = 0.5  # m, between one piece's end and the next one's start. More is a mistake in the file.

_SHORTEST_PIECE = 1e-4  # s
_LONGEST_PIECE = 86_400.0  # s
_LARGEST_COEFFICIENT = 1e15  # Keeps every power of a coefficient finite.
# Steps in position (m), velocity (m/s), acceleration (m/s²) and jerk that are too large to leave to feedback.
_HARSH = np.array([[0.005], [0.1], [1.0], [math.inf]])
_MILD_JERK = 0.005  # m/s³: a step over the time left to blend it, in the units of a jerk.


def read_pieces(table: Table) -> Spline:
    """Return a table's polynomials as they are written."""
    if table.rows > MAX_PIECES:
        raise InputError(f"{table.path} has {table.rows:,} pieces; the limit is {MAX_PIECES:,}")
    values = table.columns(COLUMNS)
    durations = values[:, 0]
    bad = np.flatnonzero((durations < _SHORTEST_PIECE) | (durations > _LONGEST_PIECE))
    if bad.size:
        raise InputError(
            f"{table.path}, line {table.line(bad[0])}: "
            f"duration {durations[bad[0]]:g} is not {_SHORTEST_PIECE:g} to {_LONGEST_PIECE:g} s"
        )
    bad = np.flatnonzero(np.abs(values).max(axis=1) > _LARGEST_COEFFICIENT)
    if bad.size:
        raise InputError(
            f"{table.path}, line {table.line(bad[0])}: a coefficient is over {_LARGEST_COEFFICIENT:g}"
        )
    return Spline(durations, values[:, 1:].reshape(-1, 4, POWERS.size))


def mended(pieces: Spline, table: Table, blend_corners: bool) -> tuple[Spline, list[str]]:
    """Return the pieces of `table`, each bent to meet the next, and a note if the path jumped.

    Corners are left unless `blend_corners`. So is rounding, in pieces so short that bending would shake them.
    """
    pieces = _unwrapped(pieces)
    steps = _steps(pieces)
    gaps = np.linalg.norm(steps[:, POSITION, XYZ], axis=1)
    widest = int(gaps.argmax())
    notes = []
    if gaps[widest] > _HARSH[POSITION, 0]:
        where = f"{table.path}, line {table.line(widest + 1)}: the path jumps by {gaps[widest]:.2g} m"
        if gaps[widest] > MAX_GAP:
            raise InputError(f"{where}; the pieces must meet, to within {MAX_GAP:g} m")
        notes.append(f"{where}. Each jump is blended into the piece before it.")
    mild = np.abs(steps) < _MILD_JERK * pieces.durations[:, None, None] ** (JERK - ORDERS[:, None])
    harsh = np.abs(steps) > _HARSH
    harsh[:, VELOCITY:] &= blend_corners
    blend = hermite(np.zeros_like(steps), steps * (mild | harsh), pieces.durations)
    return Spline(pieces.durations, pieces.coefficients + blend), notes


def has_corners(path: Spline) -> bool:
    """Return whether the velocity or the acceleration steps between two pieces, by more than rounding."""
    return bool((np.abs(_steps(path)) > _HARSH).any())


def _steps(path: Spline) -> Array:
    """Return the jet from each piece's end to the next one's start. The last is zero."""
    _, jets = path.sample(2)
    steps = np.zeros_like(jets[:, 0])
    steps[:-1] = jets[1:, 0] - jets[:-1, 1]
    return steps


def _unwrapped(path: Spline) -> Spline:
    """Return the path with no whole turn of the heading between one piece and the next."""
    turns = np.round(_steps(path)[:-1, POSITION, HEADING] / math.tau)
    coefficients = path.coefficients.copy()
    coefficients[1:, HEADING, 0] -= math.tau * np.cumsum(turns)
    return Spline(path.durations, coefficients)
