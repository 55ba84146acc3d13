"""The small dense quadratic program behind a projected step."""

from __future__ import annotations

import functools
import threading
from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.kernels.layout import Array

_SHORTFALL_PRICE = 1e3
_REACH = 0.5  # Of the most that the box allows a row.


def solve_qp(hessian: Array, gradient: Array, low: Array, high: Array, slopes: Array, needs: Array) -> Array:
    """Minimise ½ dᵀ·hessian·d + gradientᵀd with low ≤ d ≤ high and, as nearly as can be, slopes·d ≥ needs.

    A program that is not finite, or that the solver gives up on, yields the smallest step in the box.
    """
    smallest = np.minimum(np.maximum(0.0, low), high)
    (free,) = np.nonzero((high > low) & (hessian.diagonal() > 0))
    if not free.size or not np.isfinite(hessian.sum() + gradient.sum() + slopes.sum() + needs.sum()):
        return smallest
    diagonal = hessian.diagonal()[free]
    norm = 1 / diagonal.max()
    scale = (norm * diagonal) ** -0.5  # The solver sees a unit diagonal, whatever the units.
    data, buffer, solve = _solver(free.size, needs.size, threading.get_ident())
    data["h"][:-1, :-1] = hessian[free[:, None], free] * (norm * scale) * scale[:, None]
    data["g"][:-1] = norm * scale * gradient[free]
    data["lbx"][:-1], data["ubx"][:-1] = low[free] / scale, high[free] / scale
    rows = slopes[:, free]
    # A row that is out of reach asks only for what it can get, or its shortfall would loosen all the others.
    reach = np.maximum(rows * low[free], rows * high[free]).sum(axis=1)
    data["a"][:, :-1], data["lba"][:] = rows * scale, np.minimum(needs, _REACH * reach)
    solve()
    if buffer.stats()["success"]:
        smallest[free] = np.minimum(np.maximum(scale * data["x"][:-1], low[free]), high[free])
    return smallest


def positive(matrix: Array) -> Array:
    """Return a symmetric matrix with its eigenvalues' signs dropped, so that a step goes downhill."""
    sizes = np.sqrt(np.abs(matrix.diagonal()))
    sizes[sizes == 0] = 1.0
    units = sizes * sizes[:, None]
    values, vectors = np.linalg.eigh(matrix / units)
    return vectors * np.abs(values) @ vectors.T * units


@functools.cache
def _solver(size: int, rows: int, thread: int) -> tuple[dict[str, Array], Any, Any]:
    """Return DAQP on its buffers. The last variable is the shortfall that all rows share."""
    size += 1
    shapes = {"h": ca.Sparsity.dense(size, size), "a": ca.Sparsity.dense(rows, size)}
    solver = ca.conic("step", "daqp", shapes, {"error_on_fail": False})
    data = {
        "h": np.eye(size, order="F"),
        "g": np.full(size, _SHORTFALL_PRICE),
        "a": np.ones((rows, size), order="F"),
        "lba": np.zeros(rows),
        "uba": np.full(rows, np.inf),
        "lbx": np.zeros(size),
        "ubx": np.full(size, np.inf),
    }
    buffer, solve = solver.buffer()
    for name, array in data.items():
        buffer.set_arg(solver.index_in(name), array.reshape(-1, order="F").data)
    data["x"] = np.zeros(size)
    buffer.set_res(solver.index_out("x"), data["x"].data)
    return data, buffer, solve
