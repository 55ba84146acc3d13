"""Least squares on a time series, with uncertainties that allow for correlated errors."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from ocp_ros.kernels.layout import Array

_BLOCK = 0.5  # s, at least: errors further apart are taken as independent.
_LEAST_BLOCKS = 4  # With fewer, their scatter says nothing.
_MOST_BLOCKS = 60  # Enough to know the scatter to 10%. A long log then gets longer blocks, which is safer.


class Estimate(NamedTuple):
    """A value and its standard error."""

    value: float
    error: float = math.inf


class Unknown(NamedTuple):
    """A parameter's first guess and its bounds."""

    guess: float
    low: float
    high: float


def fit(residuals: Callable[..., Array], unknowns: Mapping[str, Unknown], dt: float) -> dict[str, Estimate]:
    """Minimise `residuals(**values)`, whose rows are `dt` apart. Errors come from a jackknife over blocks."""
    guess, low, high = np.array(list(unknowns.values())).T
    result = least_squares(
        lambda values: residuals(**dict(zip(unknowns, values, strict=True))).ravel(),
        np.clip(guess, low, high),
        bounds=(low, high),
        x_scale=high - low,
        xtol=1e-5,
        ftol=1e-6,
        max_nfev=40,
    )
    rows = len(residuals(**dict(zip(unknowns, result.x, strict=True))))
    count = min(max(int(rows * dt / _BLOCK), _LEAST_BLOCKS), _MOST_BLOCKS)
    # In units of each range, with a faint prior: what the data does not show comes out as very uncertain.
    blocks = list(
        zip(np.array_split(result.jac * (high - low), count), np.array_split(result.fun, count), strict=True)
    )
    curvatures = np.array([jacobian.T @ jacobian for jacobian, _ in blocks])
    slopes = np.array([jacobian.T @ residual for jacobian, residual in blocks])
    variance = np.mean(result.fun**2) + 1e-12
    total = curvatures.sum(axis=0) + variance * np.eye(len(guess))
    moves = np.linalg.solve(total - curvatures, slopes[..., None])[..., 0]
    spread = np.maximum((count - 1) * moves.var(axis=0), variance * np.diag(np.linalg.inv(total)))
    errors = np.sqrt(spread) * (high - low)
    return {name: Estimate(float(x), float(e)) for name, x, e in zip(unknowns, result.x, errors, strict=True)}
