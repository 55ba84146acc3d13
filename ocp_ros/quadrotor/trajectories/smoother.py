"""The smooth curve nearest to some samples, within convex limits on its derivatives.

For samples of r(t), it finds the p(t) that minimises

    ∫ |p − r|² + |p⁽⁵⁾|² / ω¹⁰ dt      subject to      |A d(t) + b| ≤ c·d(t) + e  for each limit,

where d is p with its first four derivatives. Where no limit binds this is the zero-phase filter
1 / (1 + (w/ω)¹⁰), which leaves anything well below the bandwidth ω untouched. The fifth derivative, crackle,
is the one to keep small, since it is what a quadcopter's lagging motors are asked for.

The curve is a uniform B-spline of degree five, so it is continuous through snap, and the Hessian is banded.
The limits are imposed at the knots by a quadratic penalty, which Newton's method minimises and which is
raised until they hold. So a start that is already beyond a limit still has a solution.
"""

from __future__ import annotations

import functools
import importlib
import math
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ocp_ros.kernels.layout import Array

DEGREE = 5  # It is also how many control points fix the five derivatives d at a knot.
SAMPLES_PER_PIECE = 4  # Samples of r, at the middles of equal parts of each piece.

# Limits are scaled to read as accelerations, so the penalty's weight is in s⁴.
_TOLERANCE = 0.03  # m/s² by which a limit may be passed: 0.3% of the weight.
_FIRST_PENALTY = 1e-4  # s⁴: about 1/ω⁴ for the slowest bandwidth, where the penalty first has an effect.
_LAST_PENALTY = 1e5  # s⁴: holds the limits against errors of kilometres, and is still well conditioned.
_PENALTY_GROWTH = 10.0  # Small enough that Newton's method settles again in a step or two.
_SETTLED = 0.02  # A Newton step that promises less than this share of the cost ends work on one penalty.
_MOST_STEPS = 150  # Several times what the hardest paths in the tests take.
_SHORTEST_STEP = 1e-4  # Share of a Newton step at which the line search gives up.

_SMOOTH_ENOUGH = 0.002  # m: samples that the filter moves by less are smooth already.
_NEIGHBOURS = 8  # Knots on each side that must be smooth and within too: about a period at the bandwidth.
# For each of the first knots, the share of the last curve's excess that is allowed: all of it for about a
# period at the bandwidth, and then less and less.
_HAND_OVER = np.concatenate([np.ones(10), np.linspace(1, 0, 14)])

# One piece in ascending powers of its own unit time, from the six control points that act on it.
_PIECE_MATRIX = np.array(
    [
        [1, 26, 66, 26, 1, 0],
        [-5, -50, 0, 50, 5, 0],
        [10, 20, -60, 20, 10, 0],
        [-10, 20, 0, -20, 10, 0],
        [5, -20, 30, -20, 5, 0],
        [-1, 5, -10, 10, -5, 1],
    ]
) / math.factorial(DEGREE)
_POWERS = np.arange(DEGREE + 1)
_FRACTIONS = (np.arange(SAMPLES_PER_PIECE) + 0.5) / SAMPLES_PER_PIECE
_SAMPLE_MATRIX = _FRACTIONS[:, None] ** _POWERS @ _PIECE_MATRIX


class Limits(NamedTuple):
    """Second-order cones. Row 0 of each is the bound, and the length of its other rows must not exceed it."""

    weights: Array  # [limit, row, order, axis]: of the derivatives d.
    offsets: Array  # [limit, row]


class Leeway(NamedTuple):
    """Where a curve may pass its limits."""

    # Wherever the samples are smooth already, and within these, the limits widen to what they need.
    outer: Limits | None = None
    # The control points of the curve that this one takes over from, from that moment on. What it needed is
    # allowed for a while, since getting back within the limits at once would take a jolt.
    taken_over: Array | None = None


_NO_LEEWAY = Leeway()


@functools.cache
def linear_algebra() -> ModuleType:
    """Return `scipy.linalg`, loading it on first use. That takes 0.1 s, which most flights are spared."""
    return importlib.import_module("scipy.linalg")


def prepare() -> None:
    """Load the solvers now, so that the first plan does not hold up a flight."""
    linear_algebra()


def sample_times(pieces: int, spacing: float) -> Array:
    """Return the times at which `smooth` takes its samples, from the curve's start."""
    return (np.arange(pieces * SAMPLES_PER_PIECE) + 0.5) * (spacing / SAMPLES_PER_PIECE)


def smooth(
    samples: Array,
    spacing: float,
    bandwidth: float,
    limits: Limits,
    start: Array | None = None,
    end: Array | None = None,
    leeway: Leeway = _NO_LEEWAY,
) -> Array:
    """Return the control points [point, axis] of the curve nearest to `samples` [sample, axis].

    `spacing` is the knots' (s) and `bandwidth` is ω (rad/s). `start` and `end` fix the derivatives
    [order, axis] there; an end that is not given is free.
    """
    origin = samples[0]  # Working about it keeps the rounding small far from the world's origin.
    problem = _Problem(samples - origin, spacing, bandwidth, limits)
    points = np.zeros((problem.pieces + DEGREE, samples.shape[1]))
    if leeway.outer is not None:
        problem.widen(samples - origin, _Cones(leeway.outer, spacing, problem.pieces))
    if leeway.taken_over is not None and len(leeway.taken_over) >= DEGREE + len(_HAND_OVER) - 1:
        problem.take_over(leeway.taken_over - origin, _Cones(limits, spacing, len(_HAND_OVER) - 1))
    to_points = np.linalg.inv(_knot_matrix(spacing))
    first = 0
    last = len(points)
    if start is not None:
        points[:DEGREE] = to_points @ start - origin
        first += DEGREE
    if end is not None:
        points[-DEGREE:] = to_points @ end - origin
        last -= DEGREE
    return problem.solve(points, first, last) + origin


def polynomials(points: Array, spacing: float) -> Array:
    """Return each piece's ascending coefficients, indexed [piece, axis, power], from the control points."""
    return sliding_window_view(points, DEGREE + 1, axis=0) @ _PIECE_MATRIX.T / spacing**_POWERS


def derivatives_at(points: Array, knot: int, spacing: float) -> Array:
    """Return the five derivatives [order, axis] at a knot."""
    return _knot_matrix(spacing) @ points[knot : knot + DEGREE]


@functools.lru_cache(maxsize=4)
def _knot_matrix(spacing: float) -> Array:
    """Return the map from five control points to the five derivatives at their knot."""
    factors = [math.factorial(order) / spacing**order for order in range(DEGREE)]
    return np.array(factors)[:, None] * _PIECE_MATRIX[:DEGREE, :DEGREE]


@functools.lru_cache(maxsize=4)
def _fit_hessian(pieces: int, axes: int, spacing: float, bandwidth: float) -> Array:
    """Return the Hessian of the cost without limits, as LAPACK stores a lower band. Axes are interleaved."""
    crackle = math.factorial(DEGREE) * _PIECE_MATRIX[DEGREE] / (spacing * bandwidth) ** DEGREE
    of_one_piece = _SAMPLE_MATRIX.T @ _SAMPLE_MATRIX / SAMPLES_PER_PIECE + np.outer(crackle, crackle)
    band = np.zeros((axes * DEGREE + 1, axes * (pieces + DEGREE)), order="F")
    for row, column in zip(*np.tril_indices(DEGREE + 1), strict=True):
        band[axes * (row - column), axes * column : axes * (column + pieces)] += of_one_piece[row, column]
    return band


class _Cones:
    """Limits at every knot, as functions of the control points x, flattened with the axes interleaved."""

    def __init__(self, limits: Limits, spacing: float, pieces: int) -> None:
        axes = limits.weights.shape[-1]
        # Each knot's places in x, and the limits' weights on the control points there.
        self.unknowns = axes * np.arange(pieces + 1)[:, None] + np.arange(axes * DEGREE)
        self.weights = (_knot_matrix(spacing).T @ limits.weights).reshape(*limits.offsets.shape, -1)
        self.allowance = np.zeros((pieces + 1, len(limits.offsets)))  # Added to each bound.
        self._offsets = limits.offsets

    def excess(self, x: Array) -> tuple[Array, Array]:
        """Return the cones' rows [knot, limit, row], and by how much each is passed [knot, limit]."""
        flat = x[self.unknowns] @ self.weights.reshape(self._offsets.size, -1).T
        rows = flat.reshape(-1, *self._offsets.shape) + self._offsets
        lengths = np.sqrt(np.einsum("klr,klr->kl", rows[..., 1:], rows[..., 1:]))
        return rows, np.maximum(lengths - rows[..., 0] - self.allowance, 0)


class _Problem:
    """One fit. Its unknown x is the control points, flattened with the axes interleaved."""

    def __init__(self, samples: Array, spacing: float, bandwidth: float, limits: Limits) -> None:
        self.pieces = len(samples) // SAMPLES_PER_PIECE
        self._axes = samples.shape[1]
        self._hessian = _fit_hessian(self.pieces, self._axes, spacing, bandwidth)
        by_piece = _SAMPLE_MATRIX.T @ samples.reshape(self.pieces, SAMPLES_PER_PIECE, self._axes)
        pull = np.zeros((self.pieces + DEGREE, self._axes))
        for point in range(DEGREE + 1):
            pull[point : point + self.pieces] += by_piece[:, point]
        # The cost without limits is ½ xᵀHx − pull·x + constant.
        self._pull = pull.ravel() / SAMPLES_PER_PIECE
        self._constant = np.sum(samples**2) / (2 * SAMPLES_PER_PIECE)
        self._cones = _Cones(limits, spacing, self.pieces)

    def widen(self, samples: Array, outer: _Cones) -> None:
        """Allow what the samples themselves need, where they are smooth and within the `outer` limits."""
        x = _newton_step(self._hessian, -self._pull, slice(None))
        fitted = sliding_window_view(x.reshape(-1, self._axes), DEGREE + 1, axis=0) @ _SAMPLE_MATRIX.T
        moved = fitted.transpose(0, 2, 1).reshape(self.pieces, -1) - samples.reshape(self.pieces, -1)
        unfit = outer.excess(x)[1].max(axis=1) > _TOLERANCE
        unfit[:-1] |= np.abs(moved).max(axis=1) > _SMOOTH_ENOUGH
        near_unfit = np.convolve(unfit, np.ones(2 * _NEIGHBOURS + 1), "same") > 0
        self._cones.allowance = self._cones.excess(x)[1] * ~near_unfit[:, None]

    def take_over(self, points: Array, first_knots: _Cones) -> None:
        """Allow at first what the curve with these control points needs at the `first_knots`."""
        needed = first_knots.excess(points.ravel())[1] * _HAND_OVER[:, None]
        needed[1:] = np.maximum(needed[1:], needed[:-1])  # Its knots come up to one spacing before these.
        needed[:-1] = np.maximum(needed[:-1], needed[1:])
        allowance = self._cones.allowance[: len(needed)]
        np.maximum(allowance, needed[: len(allowance)], out=allowance)

    def solve(self, points: Array, first: int, last: int) -> Array:
        """Return the control points with those from `first` to before `last` chosen, and the rest kept."""
        free = slice(self._axes * first, self._axes * last)
        x = points.flatten()
        x += _newton_step(self._hessian, self._fit_gradient(x), free)
        # Knots that share a fixed control point may be beyond a limit whatever the others do.
        judged = slice(first, last - DEGREE + 1)
        penalty = _FIRST_PENALTY
        rows, excess = self._cones.excess(x)
        for _ in range(_MOST_STEPS if excess[judged].max(initial=0) > _TOLERANCE else 0):
            gradient, hessian = self._penalty_derivatives(rows, excess)
            gradient = self._fit_gradient(x) + penalty * gradient
            step = _newton_step(self._hessian + penalty * hessian, gradient, free)
            cost = self._cost(x, excess, penalty)
            x, rows, excess = self._line_search(x, step, cost, penalty)
            if -gradient @ step < _SETTLED * cost:
                if excess[judged].max() <= _TOLERANCE or penalty >= _LAST_PENALTY:
                    break
                penalty *= _PENALTY_GROWTH
        return x.reshape(points.shape)

    def _fit_gradient(self, x: Array) -> Array:
        return (
            linear_algebra().blas.dsbmv(len(self._hessian) - 1, 1.0, self._hessian, x, lower=1) - self._pull
        )

    def _cost(self, x: Array, excess: Array, penalty: float) -> float:
        fit = x @ (self._fit_gradient(x) - self._pull) / 2 + self._constant
        return fit + penalty * np.vdot(excess, excess) / 2

    def _penalty_derivatives(self, rows: Array, excess: Array) -> tuple[Array, Array]:
        """Return the gradient and the banded Hessian of ½ Σ excess²."""
        knots, limits = np.nonzero(excess)
        passed = excess[knots, limits, None]
        vectors = rows[knots, limits, 1:]
        weights = self._cones.weights[limits]
        lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), _TOLERANCE)
        along = ((vectors / lengths)[:, None] @ weights[:, 1:])[:, 0]
        slopes = along - weights[:, 0]
        # A length curves across its own vector. These factors F give each knot's Hessian as FᵀF.
        across = weights[:, 1:] - (vectors / lengths)[:, :, None] * along[:, None]
        factors = np.concatenate([slopes[:, None], np.sqrt(passed / lengths)[:, None] * across], axis=1)
        blocks = factors.transpose(0, 2, 1) @ factors

        height, size = self._hessian.shape
        unknowns = self._cones.unknowns[knots]
        row, column = _lower_triangle(unknowns.shape[1])
        places = height * unknowns[:, column] + (row - column)
        band = np.bincount(places.ravel(), blocks[:, row, column].ravel(), height * size)
        gradient = np.bincount(unknowns.ravel(), (passed * slopes).ravel(), size)
        return np.asarray(gradient, float), np.asarray(band, float).reshape(size, height).T

    def _line_search(self, x: Array, step: Array, cost: float, penalty: float) -> tuple[Array, Array, Array]:
        """Halve `step` until it lowers the cost. Return the new x, with its cones' rows and excess."""
        share = 1.0
        while True:
            moved = x + share * step
            rows, excess = self._cones.excess(moved)
            if self._cost(moved, excess, penalty) <= cost or share < _SHORTEST_STEP:
                return moved, rows, excess
            share /= 2


_lower_triangle = functools.cache(np.tril_indices)


def _newton_step(hessian: Array, gradient: Array, free: slice) -> Array:
    step = np.zeros_like(gradient)
    _, solution, failed = linear_algebra().lapack.dpbsv(hessian[:, free], gradient[free], lower=1)
    if not failed:  # Rounding can spoil the Hessian under the largest penalty, and the plan then stands.
        step[free] = -solution
    return step
