"""How much better some laps tracked than others, with an interval from the scatter of laps.

Laps flown on the same gains differ by 5% in still air and by a factor of two in gusts, so no fixed
threshold can tell an improvement from luck. This is Student's two-sample interval for the logarithm of
the RMS error. Two or three laps say little about their own scatter, so it is also measured on their
quarters, each against the same quarter of the other laps, and the larger of the two counts.
With one lap on each side, the scatter is that of their parts, each against the same part of the other lap.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ocp_ros.kernels.layout import Array

CONFIDENCE = 0.95  # Two-sided.
_PARTS = 4  # Of a lap: about a second each, which is how long a gust's error lasts.
# Degrees of freedom that one more lap adds. Neighbouring quarters are correlated, so it is less than _PARTS.
_FREEDOM_PER_LAP = 2
_INDEPENDENT_PARTS = 2.5  # For the same reason, a lap averages out only as much as so many independent parts.
_PAIRED_SECONDS = 2.0  # s in a part of a long lap that was flown once a side: twice a gust's error.
_LEAST_SCATTER = 0.04  # Of a lap's RMS error: what the battery and the estimator drift by, unseen in 2 laps.
_LEAST_ERROR = 1e-5  # m: keeps the logarithm of a perfect lap finite.


@dataclass(frozen=True)
class Improvement:
    """The RMS error before over the one after, and the ends of its interval. Above 1 is better."""

    ratio: float
    low: float
    high: float

    @property
    def better(self) -> bool:
        return self.low > 1

    @property
    def worse(self) -> bool:
        return self.high < 1

    def scaled(self, factor: float) -> Improvement:
        """Return the improvement over an error before that is `factor` times as large."""
        return Improvement(factor * self.ratio, factor * self.low, factor * self.high)

    def inverse(self) -> Improvement:
        """Return how many times worse the laps after were."""
        return Improvement(1 / self.ratio, 1 / self.high, 1 / self.low)

    @property
    def interval_text(self) -> str:
        digits = 2 if self.high < 1.5 or 0.95 < self.low < 1.05 else 1
        return f"{CONFIDENCE:.0%} interval {self.low:.{digits}f} to {self.high:.{digits}f}"


def improvement(before: Sequence[Array], after: Sequence[Array], lap_seconds: float = 4.0) -> Improvement:
    """Compare two groups of laps of one path. A lap is its distance from the target at each step, in m."""
    repeats = len(before) + len(after) - 2
    parts = _PARTS if repeats else max(_PARTS, int(lap_seconds / _PAIRED_SECONDS))
    groups = [np.array([_mean_squares(lap, parts) for lap in laps]) for laps in (before, after)]
    ratio = math.sqrt(groups[0].mean() / groups[1].mean())
    if repeats:
        between_laps = sum(_squared_deviations(np.log(group.mean(axis=1)) / 2) for group in groups)
        between_parts = sum(_variance_from_parts(group) * (len(group) - 1) for group in groups)
        variance = max(between_laps, between_parts) / repeats
        freedom = max(_FREEDOM_PER_LAP * repeats, _PARTS - 1)
    else:
        variance = _variance_from_pairs(groups[0][0], groups[1][0])
        freedom = parts - 1
    standard_error = math.sqrt((variance + _LEAST_SCATTER**2) * (1 / len(before) + 1 / len(after)))
    factor = math.exp(student_quantile(freedom) * standard_error)
    return Improvement(ratio, ratio / factor, ratio * factor)


def student_quantile(freedom: int) -> float:
    """Return the half-width of Student's `CONFIDENCE` interval, to 1% from 3 degrees of freedom up.

    This is Abramowitz and Stegun's 26.7.5. SciPy would take longer to import than a flight to simulate.
    """
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    first = (z**3 + z) / 4
    second = (5 * z**5 + 16 * z**3 + 3 * z) / 96
    third = (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384
    return z + first / freedom + second / freedom**2 + third / freedom**3


def _mean_squares(errors: Array, parts: int) -> list[float]:
    """Return the mean squared error of each part of a lap."""
    squares = np.maximum(errors, _LEAST_ERROR) ** 2
    if len(squares) < parts:
        return [float(squares.mean())] * parts
    return [float(part.mean()) for part in np.array_split(squares, parts)]


def _squared_deviations(values: Array) -> float:
    return float(np.sum((values - values.mean()) ** 2))


def _variance_from_pairs(before: Array, after: Array) -> float:
    """Return the variance of a lap's log RMS error, from the mean squares of the parts of just two laps.

    A part that is hard on both sides cancels. Whatever else varies along the path is taken for chance.
    """
    differences = before / before.mean() - after / after.mean()
    variance_of_mean_square = differences.var(ddof=1) / 2 / len(differences)
    return float(variance_of_mean_square * (_PARTS / _INDEPENDENT_PARTS) / 4)


def _variance_from_parts(laps: Array) -> float:
    """Return the variance of a lap's log RMS error, from the scatter of its parts."""
    if len(laps) < 2:
        return 0.0
    variance_of_mean_square = laps.var(axis=0, ddof=1).mean() / _INDEPENDENT_PARTS
    return float(variance_of_mean_square / (2 * laps.mean()) ** 2)
