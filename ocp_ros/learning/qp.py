"""The small dense quadratic program behind a projected step."""

from __future__ import annotations

import functools
import threading

import casadi as ca
import numpy as np

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array

_SHORTFALL_PRICE = 1e3  # On the scaled problem: far above any gradient, so that a need comes first.
_REACH = 0.5  # Of the most that the box allows a row.


def solve_qp(hessian: Array, gradient: Array, low: Array, high: Array, slopes: Array, needs: Array) -> Array:
    """Minimise ½ dᵀ·hessian·d + gradientᵀd with low ≤ d ≤ high and, as nearly as can be, slopes·d ≥ needs.

    A program that is not finite, or that the solver gives up on, yields the smallest step in the box.
    """
    solver = _solver(gradient.size, needs.size, threading.get_ident())
    return solver.solve(hessian, gradient, low, high, slopes, needs)


def prepare_qp(size: int, rows: int) -> None:
    """Build this thread's solver now. That takes some milliseconds, which a control loop cannot spare."""
    _solver(size, rows, threading.get_ident())


def positive(matrix: Array) -> Array:
    """Return a symmetric matrix with its eigenvalues' signs dropped, so that a step goes downhill."""
    sizes = np.sqrt(np.abs(matrix.diagonal()))
    sizes[sizes == 0] = 1.0
    units = sizes * sizes[:, None]
    values, vectors = np.linalg.eigh(matrix / units)
    return vectors * np.abs(values) @ vectors.T * units


class _Solver:
    """DAQP between two kernels, which scale the program and its solution, all on shared buffers.

    The kernels are small enough to be interpreted, so that no size of program waits for a compiler.
    DAQP's last variable is the shortfall that all rows share.
    """

    def __init__(self, size: int, rows: int) -> None:
        self._scale = _scaling_kernel(size, rows)
        self._unscale = _unscaling_kernel(size)
        self._unscale.share(**{name: self._scale[name] for name in ("low", "high", "scale")})
        self._program = (
            self._scale["hessian"].reshape(size, size),
            self._scale["gradient"],
            self._scale["low"],
            self._scale["high"],
            self._scale["slopes"].reshape(rows, size),
            self._scale["needs"],
        )

        shapes = {"h": ca.Sparsity.dense(size + 1, size + 1), "a": ca.Sparsity.dense(rows, size + 1)}
        daqp = ca.conic("step", "daqp", shapes, {"error_on_fail": False})
        self._buffer, self._run = daqp.buffer()
        for name in ("h", "g", "a", "lba", "uba", "lbx", "ubx"):
            self._buffer.set_arg(daqp.index_in(name), self._scale[name].reshape(-1, order="F").data)
        self._buffer.set_res(daqp.index_out("x"), self._unscale["x"].data)

    def solve(self, *program: Array) -> Array:
        for buffer, value in zip(self._program, program, strict=True):
            buffer[...] = value
        self._scale.run()
        self._run()
        if not self._buffer.stats()["success"]:
            self._unscale["x"].fill(0.0)
        self._unscale.run()
        return self._unscale["step"].copy()


def _scaling_kernel(size: int, rows: int) -> Kernel:
    """Give the solver a unit diagonal, whatever the units. A variable that cannot move gets a scale of 0."""
    hessian = ca.SX.sym("hessian", size, size)
    gradient = ca.SX.sym("gradient", size)
    low = ca.SX.sym("low", size)
    high = ca.SX.sym("high", size)
    slopes = ca.SX.sym("slopes", rows, size)
    needs = ca.SX.sym("needs", rows)
    finite = ca.fabs(ca.sum1(ca.veccat(hessian, gradient, slopes, needs))) < ca.inf

    diagonal = ca.diag(hessian)
    free = finite * (high > low) * (diagonal > 0)
    largest = ca.mmax(ca.if_else(free, diagonal, 0))
    scale = ca.if_else(free, ca.sqrt(largest / diagonal), 0)
    scaled_hessian = ca.diag(scale) @ hessian @ ca.diag(scale) / largest
    scaled_hessian = ca.if_else(ca.mmax(free), scaled_hessian, 0) + ca.diag(1 - free)
    scaled_slopes = ca.if_else(finite, slopes @ ca.diag(scale), 0)
    scaled_low = ca.if_else(free, low / scale, -1)
    scaled_high = ca.if_else(free, high / scale, 1)
    # A row that is out of reach asks only for what it can get, or its shortfall would loosen all the others.
    at_best = ca.fmax(scaled_slopes @ ca.diag(scaled_low), scaled_slopes @ ca.diag(scaled_high))
    reach = ca.sum2(ca.if_else(scaled_slopes != 0, at_best, 0))
    inputs = {
        "hessian": hessian,
        "gradient": gradient,
        "low": low,
        "high": high,
        "slopes": slopes,
        "needs": needs,
    }
    outputs = {
        "scale": scale,
        "h": ca.diagcat(scaled_hessian, 1),
        "g": ca.vertcat(ca.if_else(free, scale * gradient / largest, 0), _SHORTFALL_PRICE),
        "a": ca.horzcat(scaled_slopes, ca.DM.ones(rows, 1)),
        "lba": ca.if_else(finite, ca.fmin(needs, _REACH * reach), 0),
        "uba": ca.SX(ca.inf * ca.DM.ones(rows, 1)),
        "lbx": ca.vertcat(scaled_low, 0),
        "ubx": ca.vertcat(scaled_high, ca.inf),
    }
    return Kernel("scale_qp", inputs, outputs, compile=False)


def _unscaling_kernel(size: int) -> Kernel:
    """Return the step in the caller's units, inside the box."""
    inputs = {name: ca.SX.sym(name, size) for name in ("low", "high", "scale")}
    inputs["x"] = ca.SX.sym("x", size + 1)
    step = inputs["scale"] * inputs["x"][:size]
    step = ca.if_else(ca.fabs(ca.sum1(step)) < ca.inf, step, 0)
    step = ca.fmin(ca.fmax(step, inputs["low"]), inputs["high"])
    return Kernel("unscale_qp", inputs, {"step": step}, compile=False)


@functools.cache
def _solver(size: int, rows: int, thread: int) -> _Solver:
    """Return the solver of this size that one `thread` uses."""
    return _Solver(size, rows)
