"""Learns how wrong the model is from its prediction errors: each action's gain, lag and delay.

The prediction error of a step says what action the robot seems to have received. That is fitted as

    received = gain · lag or delay (commanded) + disturbance

over a grid of gains, lags and delays. In a closed loop the command follows the disturbance, so a disturbance
with a memory of its own would pass for a lag. Each point of the grid therefore also fits the disturbance as
an autoregression, of whichever order the data support (the direct prediction-error method).

An action that cancels a measured disturbance, which the model leaves out, seems to have no effect. So where
the policy may feed one forward, an action that seems weak is not believed.
"""

from __future__ import annotations

from dataclasses import replace

import casadi as ca
import numpy as np
from scipy.signal import lfilter

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.safe.actuator import Actuator, lag_pole

# The grid. Each value is about 1.4 times the last: an error of half that moves a margin little.
_LAGS = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64])  # Steps.
_DELAYS = np.array([1, 2, 3, 4, 5, 6, 8, 11, 15, 20, 27, 36])  # Steps.
_GAINS = 2 ** np.linspace(-1, 1, 13)
_LATENESS = np.concatenate([_LAGS, _DELAYS])
_BY_LATENESS = np.argsort(_LATENESS, kind="stable")
# The disturbance is predicted from moving averages of its past with these poles, taken in this order.
_NOISE_POLES = (0.0, 0.85, 0.5, 0.97)
_ORDERS = len(_NOISE_POLES) + 1

_PRIOR_ON_TIME = 0.8  # The probability that the model lacks no lag or delay.
_PRIOR_GAIN_SPREAD = 0.2  # The standard deviation of the gain's logarithm.
_SPAN = 15  # A lag or delay is considered once this many times its length has been seen.
_SUSPECTED_DELAY = 4  # Steps. Margins allow for this much until enough has been seen to rule it out.
_TEMPERING = 0.5  # Of the log likelihood, since no disturbance is quite an autoregression.
_FORGETTING = 4000  # Steps: a robot that wears, or takes a load, is followed at this pace.
_WORST_QUANTILE = 0.85  # Of the lateness and the gain, for the actuator that margins also allow for.
_EVIDENCE_TO_CHANGE = 3.0  # Log odds of a new estimate against the old one. Each change costs a replay.
_CANCELLING_GAIN = 0.75  # Below it, the fit of an action that feeds forward is put down to that alone.
_JITTER = 1e-9  # Of a signal's energy: keeps the covariances positive definite through rounding.

_LOG_PRIOR = np.add.outer(
    np.log(np.where(_LATENESS == 0, _PRIOR_ON_TIME, (1 - _PRIOR_ON_TIME) / (_LATENESS.size - 1))),
    -0.5 * (np.log(_GAINS) / _PRIOR_GAIN_SPREAD) ** 2,
)
_IDEAL = (0, _GAINS.size // 2)


class ActuatorFit:
    """`likely` is the most probable actuator, and `worst` a late and strong one that the data still allow."""

    def __init__(self, actions: int, feeds_forward: bool = False) -> None:
        self._feeds_forward = feeds_forward
        self.likely = Actuator.ideal(actions)
        self.worst = replace(self.likely, delay=(float(_SUSPECTED_DELAY),) * actions)
        self._chosen = [_IDEAL] * actions  # Places on the grid.
        self._trim: Array | None = None
        self._commands = np.zeros((actions, _DELAYS[-1]))
        self._lag_memory = np.zeros((_LAGS.size, actions, 1))
        # Signals are the received action, then the command through each lag and each delay.
        signals = 1 + _LATENESS.size
        self._noise_memory = np.zeros((len(_NOISE_POLES), actions, signals, 1))
        self._own = np.zeros((actions, signals, _ORDERS, _ORDERS))  # Each signal's products with itself,
        self._cross = np.zeros_like(self._own)  # and with the received action.
        self._samples = 0.0

    def update(self, commanded: Array, received: Array) -> None:
        """Take more steps, as arrays of steps × actions, and estimate anew."""
        if self._trim is None:
            self._trim = commanded[0].copy()  # So that the filters start at rest.
        regressors = self._with_past(self._signals((commanded - self._trim).T, (received - self._trim).T))
        keep = np.exp(-len(commanded) / _FORGETTING)
        transposed = regressors.swapaxes(-1, -2)
        self._own = keep * self._own + regressors @ transposed
        self._cross = keep * self._cross + regressors @ transposed[:, :1]
        self._samples = keep * self._samples + len(commanded)
        if not np.isfinite(self._own).all():
            vars(self).update(vars(ActuatorFit(len(self._chosen), self._feeds_forward)))
            return
        worst = []
        for action, log_posterior in enumerate(self._log_posterior()):
            best = divmod(int(log_posterior.argmax()), _GAINS.size)
            if log_posterior[best] > log_posterior[self._chosen[action]] + _EVIDENCE_TO_CHANGE:
                self._chosen[action] = best
            lateness, gain = _pessimistic(np.exp(log_posterior - log_posterior[best]))
            if self._samples < _SPAN * _SUSPECTED_DELAY and _LATENESS[lateness] < _SUSPECTED_DELAY:
                lateness = _LAGS.size + int(np.searchsorted(_DELAYS, _SUSPECTED_DELAY))
            worst.append((lateness, gain))
        likely = list(self._chosen)
        for action, (lateness, gain) in enumerate(likely):
            if self._feeds_forward and _GAINS[gain] < _CANCELLING_GAIN:
                likely[action] = worst[action] = _IDEAL
            elif self._feeds_forward:
                likely[action] = (lateness, max(gain, _IDEAL[1]))
        self.likely = _actuator(likely)
        self.worst = _actuator(worst)

    def _signals(self, commanded: Array, received: Array) -> Array:
        """Return actions × signals × steps."""
        actions, steps = commanded.shape
        signals = np.empty((actions, 1 + _LATENESS.size, steps))
        signals[:, 0] = received
        for index, pole in enumerate(lag_pole(_LAGS)):
            signals[:, 1 + index], self._lag_memory[index] = lfilter(
                [1 - pole], [1, -pole], commanded, zi=self._lag_memory[index]
            )
        commands = np.concatenate([self._commands, commanded], axis=1)
        for index, delay in enumerate(_DELAYS):
            signals[:, 1 + _LAGS.size + index] = commands[:, -delay - steps : -delay]
        self._commands = commands[:, steps:]
        return signals

    def _with_past(self, signals: Array) -> Array:
        """Return actions × signals × (each moving average of the past, then the present) × steps."""
        regressors = np.empty((*signals.shape[:2], _ORDERS, signals.shape[2]))
        regressors[:, :, -1] = signals
        for index, pole in enumerate(_NOISE_POLES):
            regressors[:, :, index], self._noise_memory[index] = lfilter(
                [0, 1 - pole], [1, -pole], signals, zi=self._noise_memory[index]
            )
        return regressors

    def _log_posterior(self) -> Array:
        """Return actions × lateness × gains, less a constant."""
        gain = _GAINS[:, None, None]
        received = self._own[:, :1, None]
        cross = self._cross[:, 1:, None]
        energy = received + gain**2 * self._own[:, 1:, None]
        covariance = energy - gain * (cross + cross.swapaxes(-1, -2))
        covariance += (_JITTER * energy[..., -1:, -1:] + np.finfo(float).tiny) * np.eye(_ORDERS)
        # The last row of the Cholesky factor holds what each further order explains, then what is left.
        explained = np.linalg.cholesky(covariance)[..., -1, :] ** 2
        unexplained = np.cumsum(explained[..., ::-1], axis=-1)[..., ::-1]
        samples = _TEMPERING * self._samples
        by_order = -0.5 * (samples * np.log(unexplained) + np.arange(_ORDERS) * np.log(1 + samples))  # BIC.
        log_posterior: Array = by_order.max(axis=-1) + _LOG_PRIOR
        log_posterior[:, self._samples < _LATENESS * _SPAN] = -np.inf
        return log_posterior


def may_feed_forward(problem: Problem) -> bool:
    """Say whether the policy acts on an input that neither the dynamics nor the cost knows of."""
    modelled = ca.vertcat(problem.dynamics, problem.cost)
    return any(
        ca.depends_on(problem.policy, symbol) and not ca.depends_on(modelled, symbol)
        for symbol in ca.vertsplit(problem.inputs)
    )


def _pessimistic(probability: Array) -> tuple[int, int]:
    """Return the place on the grid of a high quantile of the lateness, and one of the gain."""
    by_lateness = np.cumsum(probability.sum(axis=1)[_BY_LATENESS])
    lateness = _BY_LATENESS[np.searchsorted(by_lateness, _WORST_QUANTILE * by_lateness[-1])]
    by_gain = np.cumsum(probability[lateness])
    return int(lateness), int(np.searchsorted(by_gain, _WORST_QUANTILE * by_gain[-1]))


def _actuator(places: list[tuple[int, int]]) -> Actuator:
    return Actuator(
        gain=tuple(float(_GAINS[gain]) for _, gain in places),
        lag=tuple(float(_LATENESS[index]) if index < _LAGS.size else 0.0 for index, _ in places),
        delay=tuple(float(_LATENESS[index]) if index >= _LAGS.size else 0.0 for index, _ in places),
    )
