"""Least squares on a long series and its lags, from second moments that are summed once."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular

from ocp_ros.kernels.layout import Array

Columns = NDArray[np.intp]
# Of each column's variance. It lets columns repeat one another, as a perfect forecast does.
RIDGE = 1e-11


def lagged_products(series: Array, lags: int, start: int, stop: int) -> Array:
    """Return `Σ r_t r_tᵀ` over `start ≤ t < stop`, where `r_t` joins rows t, t − 1, …, t − lags.

    Only the first row of blocks passes over the data. Each other block is the one above and to its
    left, with one product entering the sum and one leaving.
    """
    width = series.shape[1]
    products = np.empty((width * (lags + 1),) * 2)
    now = series[start:stop].T
    products[:width] = np.hstack([now @ series[start - lag : stop - lag] for lag in range(lags + 1)])
    products[:, :width] = products[:width].T
    entering, leaving = (series[edge - lags : edge][::-1].ravel() for edge in (start, stop))
    change = np.outer(entering, entering) - np.outer(leaving, leaving)
    for row in range(0, width * lags, width):
        above = slice(row, row + width)
        products[row + width : row + 2 * width, width:] = products[above, :-width] + change[above]
    return products


class Regression:
    """Projection onto the `inputs` among some variables whose second `moments` are known."""

    def __init__(self, moments: Array, inputs: Columns) -> None:
        self._cross = moments[inputs]
        self._root = cholesky(
            self._cross[:, inputs] + RIDGE * np.eye(len(inputs)), lower=True, check_finite=False
        )

    def scores(self, targets: Array) -> Array:
        """Return what each input adds, beyond those before it, to each target: inputs × targets.

        A target is a row of weights on the variables. The covariance explained is `scoresᵀ scores`.
        """
        return solve_triangular(self._root, self._cross @ targets.T, lower=True, check_finite=False)

    def slopes(self, targets: Array) -> Array:
        """Return the least-squares coefficients: targets × inputs."""
        return solve_triangular(self._root.T, self.scores(targets), check_finite=False).T

    def explained(self, targets: Array) -> float:
        """Return the sum over the targets of the variance that the inputs explain."""
        return float(np.square(self.scores(targets)).sum())


def filtered(transition: Array, drive: Array) -> Array:
    """Return `y_t = transition · y_{t−1} + drive_t` from rest, in log-many passes over the rows."""
    result = drive.copy()
    power = transition.T
    shift = 1
    while shift < len(result) and np.abs(power).max() > 1e-12:
        result[shift:] += result[:-shift] @ power
        power = power @ power
        shift = 2 * shift
    return result
