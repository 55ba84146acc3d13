"""Fewer points that draw the same picture, so that a report's size does not grow with its flight."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ocp_ros.kernels.layout import Array

BUCKETS = 900  # About one to a pixel.
PATH_RATE = 40.0  # Hz: a few centimetres between points.
PATH_POINTS = 8000  # Of a path: more only paint over each other.
PATH_STRETCH = 400  # Points in a row, of a long flight: 10 s, which is a few laps.


def extremes(x: Array, y: Array, buckets: int = BUCKETS) -> tuple[Array, Array]:
    """Return the ends, and the lowest and highest point in each of so many runs. No spike is lost."""
    if len(y) <= 2 * buckets:
        return x, y
    width = -(-len(y) // buckets)
    runs = np.pad(y, (0, -len(y) % width), mode="edge").reshape(-1, width)
    lowest = np.where(np.isnan(runs), np.inf, runs).argmin(axis=1)
    highest = np.where(np.isnan(runs), -np.inf, runs).argmax(axis=1)
    starts = width * np.arange(len(runs))
    kept = np.unique(
        np.concatenate([[0, len(y) - 1], starts + lowest, starts + highest]).clip(max=len(y) - 1)
    )
    return x[kept], y[kept]


def path_rows(time: Array) -> NDArray[np.intp]:
    """Return the rows of a path to draw. A long flight keeps evenly spaced stretches, and both ends.

    Taking every n-th point instead would cut the corners of every lap.
    """
    rows = np.unique(np.floor(time * PATH_RATE), return_index=True)[1]
    if len(rows) <= PATH_POINTS:
        return rows
    starts = np.linspace(0, len(rows) - PATH_STRETCH, PATH_POINTS // PATH_STRETCH).astype(int)
    return rows[(starts[:, None] + np.arange(PATH_STRETCH)).ravel()]
