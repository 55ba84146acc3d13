"""Prediction power from one long, stationary recording.

Theorem 4.3.1: the power is the variance, weighted by M, of the part of the surrogate action ū* (4.11) that
the forecast reveals and past disturbances do not. It is estimated in two ways:

* `regression` is Algorithm 4. It regresses ū* on the history with and without the forecast. It assumes
  little, but ū* holds the noise of every coming disturbance.
* `autoregression` fits disturbance and forecast one step ahead, and takes E[ū* | history] from that
  model. It is several times less noisy, and is reported unless the two disagree.

A jackknife over stretches of the recording stands in for Algorithm 5's test set: it takes out what
overfitting adds, and gives the interval.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.learning.checks import floats, instance, whole
from ocp_ros.predictive.lagged import RIDGE, Columns, Regression, filtered, lagged_products
from ocp_ros.predictive.linear import LinearSystem, preview_gains
from ocp_ros.settings import InputError

CONFIDENCE = 0.95  # Of the reported interval.
MEMORY = 64  # Rows of history, at most, that a prediction uses.
STRETCHES = 20  # Of the series, which the jackknife leaves out in turn.
MAX_COLUMNS = 200  # The regression takes time cubic in them.
MAX_INPUTS = 1000  # Columns times lags, in one regression.
ROWS_PER_INPUT = 20  # Fewer would overfit beyond what the jackknife removes.
MIN_ROWS = 100  # Five for each stretch.
# The two estimates disagree when they are further apart than chance puts them. Their gap has a long
# tail, hence so high a level.
_AGREEMENT = 0.9999


@dataclass(frozen=True)
class Power:
    """What a forecast is worth, in the cost's own unit per step."""

    power_per_step: float
    interval: tuple[float, float]  # At `CONFIDENCE`.
    cost_per_step: float  # Of the best controller that has no forecast.
    mse: float  # Per column of the disturbance, once the forecast is corrected for bias, scale and history.
    raw_mse: float | None  # Of the forecast as it stands, if it has the disturbance's columns.
    mse_without: float  # From past disturbances alone.
    method: str
    memory: int  # Steps of history that were searched.


def series_power(
    system: LinearSystem, disturbance: ArrayLike, forecast: ArrayLike, memory: int = MEMORY
) -> Power:
    """Return the cost that the best linear use of `forecast` saves, with or without bias or scale.

    Both are rows × columns, and row t's forecast is known before row t's disturbance acts. The controller
    that it is set against knows the disturbance's mean and its last `memory` values.
    """
    w = _series("disturbance", disturbance)
    v = _series("forecast", forecast)
    lags = _lags(instance("system", system, LinearSystem), w, v, whole("memory", memory, 1))
    lqr = system.lqr
    mean = w.mean(axis=0)
    # Beyond the end the disturbance is taken to stay at its mean.
    action = -filtered(lqr.F.T, (w - mean)[::-1] @ lqr.PE.T)[::-1] @ lqr.G.T
    history = _History(system, w, v, action, lags)

    estimates = np.array([history.estimate(moments) for moments in history.leave_one_out()])
    pseudo = STRETCHES * history.estimate(history.moments) - (STRETCHES - 1) * estimates
    gap, slack = _mean_and_margin(pseudo[:, _ESTIMATES.regression] - pseudo[:, _ESTIMATES.model], _AGREEMENT)
    rounding = 100 * RIDGE * float(np.sum(action @ lqr.M * action)) / len(action)
    agree = abs(gap) <= slack + rounding
    power, margin = _mean_and_margin(pseudo[:, _ESTIMATES.model if agree else _ESTIMATES.regression])
    power = max(power, 0.0)
    margin = margin + rounding
    # The power is a variance, so an estimate that falls short also has too small a margin.
    skew = margin**2 / (2 * power + margin) if margin else 0.0
    others = _ESTIMATES.split(np.maximum(pseudo.mean(axis=0), 0))
    return Power(
        power_per_step=power,
        interval=(max(power - margin, 0.0), power + margin + skew),
        cost_per_step=_clairvoyant_cost(system, w - mean, mean, action) + float(others.unforeseen),
        mse=float(others.mse),
        raw_mse=float(np.square(w - v).mean()) if w.shape == v.shape else None,
        mse_without=float(others.mse_without),
        method="autoregression" if agree else "regression",
        memory=lags,
    )


_ESTIMATES = Layout(model=1, regression=1, unforeseen=1, mse=1, mse_without=1)


class _History:
    """Second moments of the rows (w_t, v_{t+1}, ū*_t) and their lags, each column scaled to unit variance.

    The forecast is one row early so that lags 1, 2, … hold exactly what is known when action t is chosen.
    """

    def __init__(self, system: LinearSystem, w: Array, v: Array, action: Array, lags: int) -> None:
        self._lqr = system.lqr
        self._root = np.linalg.cholesky(system.lqr.M).T
        series = np.hstack([w[:-1], v[1:], action[:-1] @ self._root.T])
        scale = np.where(np.ptp(series, axis=0) > 0, series.std(axis=0), 0)
        series = (series - series.mean(axis=0)) / np.where(scale > 0, scale, np.inf)
        edges = np.linspace(lags, len(series), STRETCHES + 1).astype(int)
        self._sums = [(lagged_products(series, lags, *ends), ends[1] - ends[0]) for ends in pairwise(edges)]
        self._rows = len(series) - lags
        self.moments: Array = sum((products for products, _ in self._sums), np.zeros(1)) / self._rows

        index = np.arange(len(self.moments)).reshape(lags + 1, -1)
        self._width = w.shape[1] + v.shape[1]
        self._past = index[1:, : w.shape[1]].ravel()
        self._known = index[1:, : self._width].ravel()
        now = np.eye(len(scale), len(self.moments))
        self._next = now[: self._width]
        self._disturbance, _, self._action = np.split(scale[:, None] * now, [w.shape[1], self._width])
        self._recent = self._choose_order()
        self._reach = _reach(system, self._rows)

    def leave_one_out(self) -> list[Array]:
        """Return the moments without each stretch in turn."""
        return [(self.moments * self._rows - part) / (self._rows - rows) for part, rows in self._sums]

    def estimate(self, moments: Array) -> Array:
        """Return `_ESTIMATES`, as fitted to `moments` and judged on the same."""
        past, known, recent = (
            Regression(moments, inputs) for inputs in (self._past, self._known, self._recent)
        )
        expected = self._expected_action(recent.slopes(self._next))
        action, disturbance, foreseen = (
            np.sum(rows @ moments * rows) for rows in (self._action, self._disturbance, expected)
        )
        return _ESTIMATES.pack(
            model=foreseen - past.explained(expected),
            regression=known.explained(self._action) - past.explained(self._action),
            unforeseen=action - past.explained(self._action),
            mse=(disturbance - recent.explained(self._disturbance)) / len(self._disturbance),
            mse_without=(disturbance - past.explained(self._disturbance)) / len(self._disturbance),
        )

    def _choose_order(self) -> Columns:
        """Return the inputs of the autoregression whose number of lags Akaike's criterion prefers."""
        width = self._width
        scores = Regression(self.moments, self._known).scores(self._next).reshape(-1, width, width)
        errors = self.moments[:width, :width] - np.cumsum(scores.transpose(0, 2, 1) @ scores, axis=0)
        inputs = width * np.arange(1, len(errors) + 1)
        misfit = np.log(np.maximum(np.linalg.eigvalsh(errors), 100 * RIDGE)).sum(axis=1)
        return self._known[: inputs[np.argmin(misfit + 2 * width * inputs / (self._rows - inputs - width))]]

    def _expected_action(self, slopes: Array) -> Array:
        """Return M^½ E[ū* | history] as weights on the variables, by running the autoregression forward."""
        width, size = slopes.shape
        # The action's weights on coming rows, last first. Each is replaced by its own prediction.
        weights = np.zeros((len(self._root), len(self._reach) * width + size))
        on_next = self._root @ self._reach @ self._disturbance[:, :width]
        weights[:, :-size] = np.hstack(list(on_next[::-1]))
        for start in range(0, len(self._reach) * width, width):
            end = start + width
            weights[:, end : end + size] += weights[:, start:end] @ slopes
        expected = np.zeros_like(self._action)
        expected[:, self._recent] = weights[:, -size:]
        return expected


def _reach(system: LinearSystem, rows: int) -> Array:
    """Return the preview gains as far ahead as they matter, or as the recording can speak for."""
    steps = system.states + math.log(1e-4) / math.log(max(system.decay, 1e-4))
    return preview_gains([system.lqr] * math.ceil(min(steps, rows / 4)))


def _clairvoyant_cost(system: LinearSystem, varying: Array, mean: Array, action: Array) -> float:
    """Return the cost per step of knowing every disturbance: that of their variation plus their mean's."""
    lqr = system.lqr
    identity = np.eye(system.states)
    steady_action = -lqr.G @ np.linalg.solve(identity - lqr.F.T, lqr.PE @ mean)
    steady = np.linalg.solve(identity - lqr.F, system.B @ steady_action + system.E @ mean)
    x = filtered(lqr.F, action @ system.B.T + varying @ system.E.T)[:-1] + steady
    u = action[1:] + steady_action - x @ lqr.K.T
    return float((np.sum(x @ system.Q * x) + np.sum(u @ system.R * u)) / len(x))


def _mean_and_margin(samples: Array, confidence: float = CONFIDENCE) -> tuple[float, float]:
    quantile = stdtrit(len(samples) - 1, (1 + confidence) / 2)
    return float(samples.mean()), float(quantile * samples.std(ddof=1) / math.sqrt(len(samples)))


def _series(name: str, value: ArrayLike) -> Array:
    array = floats(f"the {name}", value)
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"the {name} must be rows × columns, not {array.shape}")
    array = array.reshape(len(array), -1)
    if not (good := (np.abs(array) < 1e100).all(axis=1)).all():
        raise InputError(f"the {name} is missing or not finite in row {np.argmin(good) + 1} of the data")
    return array


def _lags(system: LinearSystem, w: Array, v: Array, memory: int) -> int:
    """Check the sizes, and return as much of `memory` as the data can support."""
    width = w.shape[1] + v.shape[1]
    if w.shape[1] != system.disturbances:
        raise InputError(
            f"the disturbance has {w.shape[1]} columns, but the system takes {system.disturbances}"
        )
    if len(v) != len(w):
        raise InputError(f"the forecast has {len(v)} rows, but the disturbance has {len(w)}")
    if width > MAX_COLUMNS:
        raise InputError(f"disturbance and forecast have {width} columns; the limit is {MAX_COLUMNS}")
    if len(w) < (needed := max(MIN_ROWS, ROWS_PER_INPUT * width)):
        raise InputError(f"{len(w)} rows are too few to judge a forecast; these columns need {needed}")
    return min(memory, len(w) // (ROWS_PER_INPUT * width), MAX_INPUTS // width)
