"""Prediction power over a finite horizon, from many independent runs: Algorithms 4 and 5 of the thesis.

A forecast's power is the expected cost that the best controller saves by having it. For one long
recording, see `series_power`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import floats
from ocp_ros.predictive.linear import LinearSystem, Stage, backward_pass
from ocp_ros.settings import InputError

# Takes training inputs and targets, and returns the function that it fitted.
Regressor = Callable[[Array, Array], Callable[[Array], Array]]
MIN_RUNS = 50  # Fewer give no useful interval.


def closed_form_power(system: LinearSystem, explained: ArrayLike) -> float:
    """Return Theorem 4.3.1's power per step, for independent disturbances each forecast one step ahead.

    `explained` is `Cov[E[w | forecast]]`, and the power is `Tr(explained · EᵀP B M⁻¹ Bᵀ P E)`.
    """
    lqr = system.lqr
    gain = lqr.G @ lqr.PE
    return float(np.trace(gain.T @ lqr.M @ gain @ np.atleast_2d(explained)))


def surrogate_actions(stages: Sequence[Stage], disturbances: Array) -> Array:
    """Return equation 4.11: what to add to `−K x` if the whole future is known; runs × steps × actions."""
    actions = []
    carried = np.zeros(len(stages[0].P))
    for step in reversed(range(len(stages))):
        stage = stages[step]
        costate = disturbances[:, step] @ stage.PE.T + carried
        actions.append(-costate @ stage.G.T)
        carried = costate @ stage.F
    return np.stack(actions[::-1], axis=1)


def least_squares(inputs: Array, targets: Array) -> Callable[[Array], Array]:
    """Fit an affine function: the exact form of a conditional expectation when all is Gaussian."""
    centre = inputs.mean(axis=0)
    offset = targets.mean(axis=0)
    spread = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), np.inf)
    scaled = (inputs - centre) / spread
    slope = np.linalg.pinv(scaled.T @ scaled, 1e-12, hermitian=True) @ scaled.T @ (targets - offset)
    return lambda new: (new - centre) / spread @ slope + offset


def conditional_covariance(
    candidates: Sequence[Array], targets: Array, regressor: Regressor = least_squares
) -> Array:
    """Algorithm 5: estimate `E[Cov[target | input]]` from the errors of a regressor on unseen runs.

    Of the `candidates`, which are ever longer histories, validation picks the one that overfits least.
    The three parts of the data take each role in turn, so that every run is tested once.
    """
    parts = np.array_split(np.arange(len(targets)), 3)
    fits = [[regressor(inputs[part], targets[part]) for inputs in candidates] for part in parts]
    errors = []
    for turn, test in enumerate(parts):
        validation = parts[turn - 1]
        losses = [
            np.square(fit(inputs[validation]) - targets[validation]).sum()
            for fit, inputs in zip(fits[turn - 2], candidates, strict=True)
        ]
        inputs = candidates[int(np.argmin(losses))]
        rest = np.concatenate([parts[turn - 2], validation])
        errors.append(targets[test] - regressor(inputs[rest], targets[rest])(inputs[test]))
    error = np.concatenate(errors)
    return error.T @ error / len(error)


def prediction_power(
    system: LinearSystem | Sequence[LinearSystem],
    disturbances: ArrayLike,
    forecasts: ArrayLike,
    *,
    terminal: ArrayLike | None = None,
    memory: int = 8,
    regressor: Regressor = least_squares,
) -> Array:
    """Algorithm 4: return the cost that the forecast saves at each step. The power is their sum.

    Both arrays are runs × steps × columns, and step t's forecast is known before step t's disturbance
    acts. `system` may be one for each step. Controllers remember up to `memory` steps.
    """
    w = _runs("disturbances", disturbances)
    v = _runs("forecasts", forecasts)
    runs, steps, columns = w.shape
    systems = [system] * steps if isinstance(system, LinearSystem) else list(system)
    if v.shape[:2] != (runs, steps):
        raise InputError(f"forecasts must cover {runs} runs of {steps} steps, not {v.shape[:2]}")
    if len(systems) != steps:
        raise InputError(f"system must be one system or {steps}, not {len(systems)}")
    if columns != systems[0].disturbances:
        raise InputError(f"disturbances has {columns} columns; the system takes {systems[0].disturbances}")
    stages = backward_pass(systems, terminal)
    actions = surrogate_actions(stages, w)
    saved = np.zeros(steps)
    for t, stage in enumerate(stages):
        starts = {max(t - memory // 2**halvings, 0) for halvings in range(memory.bit_length() + 1)}
        past = [w[:, start:t].reshape(runs, -1) for start in sorted(starts)]
        told = [v[:, start : t + 1].reshape(runs, -1) for start in sorted(starts)]
        both = [np.hstack(pair) for pair in zip(past, told, strict=True)]
        without, with_it = (conditional_covariance(known, actions[:, t], regressor) for known in (past, both))
        saved[t] = np.trace((without - with_it) @ stage.M)
    return saved


def _runs(name: str, value: ArrayLike) -> Array:
    array = floats(name, value)
    if array.ndim not in (2, 3) or len(array) < MIN_RUNS or not np.isfinite(array).all():
        raise InputError(
            f"{name} must be finite, and {MIN_RUNS} or more runs × steps × columns, not {array.shape}"
        )
    return np.atleast_3d(array)
