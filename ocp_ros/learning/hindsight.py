"""The best fixed parameters in hindsight, on a plant that can only be run: the yardstick of regret."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.qp import positive, solve_qp

_TOLERANCE = 1e-4  # Of the cost: a step that promises less ends the search.
_ITERATIONS = 40  # Of the search. Each costs a whole run.
_NUDGE = 1e-4  # Of a parameter's scale, for differences.

# Runs fixed parameters. Returns the plant's total cost, and the model's gradient and curvature of it.
Trial = Callable[[Array], tuple[float, Array, Array]]


def best_fixed(trial: Trial, starts: Iterable[Array], lower: Array, upper: Array) -> Array:
    """Descend from the best of `starts` to a minimum of the plant's cost.

    The model's curvature shapes the steps, and BFGS corrects it. The model's gradient costs nothing, so it
    is followed while it leads downhill. Then, unless the plant confirms it, differences take its place.
    """
    theta, (cost, gradient, hessian) = min(((start, trial(start)) for start in starts), key=lambda s: s[1][0])
    if not np.isfinite(cost):
        return theta
    differences = False
    reach = 1.0
    scale = np.where(
        theta != 0, np.abs(theta), np.where((upper > lower) & (upper - lower < 1), upper - lower, 1.0)
    )
    hessian = _definite(hessian, gradient, scale)
    for _ in range(_ITERATIONS):
        scale = np.maximum(scale, np.abs(theta))
        low = np.maximum(lower - theta, -reach * scale)
        high = np.minimum(upper - theta, reach * scale)
        unconstrained = np.zeros((0, theta.size)), np.zeros(0)
        step = scale * solve_qp(
            hessian * np.outer(scale, scale), gradient * scale, low / scale, high / scale, *unconstrained
        )
        if -gradient @ step > _TOLERANCE * abs(cost):
            moved = np.clip(theta + step, lower, upper)
            new_cost, new_gradient, _ = trial(moved)
            if new_cost < cost:
                if differences:
                    new_gradient = _differences(trial, moved, new_cost, scale, lower, upper)
                hessian = _bfgs(hessian, step, new_gradient - gradient)
                theta = moved
                cost = new_cost
                gradient = new_gradient
                reach = min(2 * reach, 1.0)
                continue
            reach = np.max(np.abs(step) / scale) / 4
            if differences or reach > 0.05:
                continue
        if differences:
            break
        if _confirmed(trial, theta, cost, gradient, scale, lower, upper) and reach > 0.05:
            break
        differences = True
        reach = 1.0
        gradient = _differences(trial, theta, cost, scale, lower, upper)
    return theta


def _nudges(theta: Array, scale: Array, lower: Array, upper: Array) -> Array:
    """Return a small step for each parameter, towards its further bound."""
    wanted = np.where(upper - theta >= theta - lower, _NUDGE, -_NUDGE) * scale
    return np.clip(theta + wanted, lower, upper) - theta


def _confirmed(
    trial: Trial, theta: Array, cost: float, gradient: Array, scale: Array, lower: Array, upper: Array
) -> bool:
    """Say whether the plant agrees with the model's gradient along two random directions."""
    for weights in np.random.default_rng(0).uniform(size=(2, theta.size)):
        nudge = weights * _nudges(theta, scale, lower, upper)
        new_cost, new_gradient, _ = trial(theta + nudge)
        if not abs(new_cost - cost - (gradient + new_gradient) @ nudge / 2) <= 1e-4 * _NUDGE * abs(cost):
            return False
    return True


def _differences(trial: Trial, theta: Array, cost: float, scale: Array, lower: Array, upper: Array) -> Array:
    nudges = _nudges(theta, scale, lower, upper)
    gradient = np.zeros(theta.size)
    for index in np.flatnonzero(nudges):
        gradient[index] = (trial(theta + nudges * (np.arange(theta.size) == index))[0] - cost) / nudges[index]
    return np.where(np.isfinite(gradient), gradient, 0.0)


def _definite(hessian: Array, gradient: Array, scale: Array) -> Array:
    """Return a positive definite start for BFGS, even where the model shows no curvature."""
    curved = positive(np.nan_to_num(hessian, posinf=0.0, neginf=0.0))
    least = max(1e-6 * (curved.diagonal() @ scale**2), 1e-2 * np.abs(np.nan_to_num(gradient) * scale).sum())
    return curved + np.diag((least or 1.0) / scale**2)


def _bfgs(hessian: Array, step: Array, change: Array) -> Array:
    """Return the update with Powell's damping, which keeps the matrix positive definite."""
    pushed = hessian @ step
    expected = step @ pushed
    found = step @ change
    if not np.isfinite(found):
        return hessian
    if found < 0.2 * expected:
        share = 0.8 * expected / (expected - found)
        change = share * change + (1 - share) * pushed
    return hessian - np.outer(pushed, pushed) / expected + np.outer(change, change) / (step @ change)
