"""The guarded tuner's step: Gauss-Newton through delay and lag, projected onto the stability margins."""

from __future__ import annotations

import functools
import math
from collections import deque

import numpy as np

from ocp_ros.learning.gauss_newton import GaussNewton
from ocp_ros.learning.layout import Array
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.tuning.models import lagged_problem
from ocp_ros.settings.catalog.controller import GAIN_NAMES

INTERVAL = 0.1  # s between steps.
COST_WEIGHTS = {"position": 1.0, "velocity": 1e-3, "rate": 1e-4, "thrust": 1e-5, "torque": 1e-9}

_MEMORY = 2.0  # s that the cost is averaged over.
_FRACTION = 0.1  # Of the Gauss-Newton step, each interval.
_LIMIT = 0.08  # Largest change of a log gain, each interval.
_DAMPING = 0.05  # Of the cost: a gain that barely changes the cost moves slowly.
_PRIOR = 0.004  # Of the cost: and it goes back to where it started.
_FLOOR = 0.5e-3**2  # m²: a cost below this is not worth tuning for.
_SETTLED = 0.1  # Largest change of a log gain, over `_SETTLED_STEPS`, that counts as converged.
_SETTLED_STEPS = 40
_MATTERING = gains.mask(GAIN_NAMES[2:])  # Beside an estimator, the integral gains hardly do.
# The direction in which every loop gets slower, and so more stable.
_SLOWER = -_LIMIT * np.repeat([1.0, 1.0, 0.5, 0.3, 0.0], 2)
_LOOP_GAINS = np.array(
    [gains.mask(names) for names in (GAIN_NAMES[6:7], GAIN_NAMES[7:8], GAIN_NAMES[0:6:2], GAIN_NAMES[1:6:2])]
)


@functools.cache
def _template() -> GaussNewton:
    return GaussNewton(lagged_problem())


class GuardedStep:
    """Holds the sensitivity and the running quadratic model of the cost."""

    def __init__(self) -> None:
        self.learner = _template().copy()
        self._anchor = np.zeros(len(GAIN_NAMES))
        self._path: deque[Array] = deque(maxlen=_SETTLED_STEPS)

    def restart(self, log_gains: Array) -> None:
        """Start from these gains, which the prior now pulls towards."""
        self.learner.forget()
        self.learner.parameters[:] = self._anchor[:] = log_gains
        self._path.clear()

    def observe(self, dt: float, counts: bool) -> None:
        """Advance the sensitivity over the record in the learner's inputs, and count its cost or not."""
        blend, share = self.learner.blend, counts * dt / _MEMORY
        blend[0], blend[1] = 1 - share, share
        self.learner.run()

    def step(self, margins: Array, slopes: Array, stable: Array, least_margin: float) -> None:
        """Move the gains, keeping each margin above `least_margin` to first order, or making it better."""
        learner = self.learner
        if not stable.all():  # A margin's slope would point deeper into instability.
            moved = learner.parameters + _SLOWER * np.minimum(~stable @ _LOOP_GAINS, 1)
            learner.parameters[:] = np.clip(moved, learner.lower, learner.upper)
            return
        scale = 2 * learner.cost[0] + _FLOOR
        learner.descend(
            fraction=_FRACTION,
            limit=_LIMIT,
            damping=_DAMPING * scale,
            prior=_PRIOR * scale,
            anchor=self._anchor,
            slopes=slopes.reshape(margins.size, -1),
            needs=0.5 * (least_margin - margins.ravel()),
        )
        self._path.append(learner.parameters * _MATTERING)

    @property
    def converged(self) -> bool:
        """Whether the gains that matter have stopped moving."""
        return len(self._path) == _SETTLED_STEPS and np.abs(self._path[-1] - self._path[0]).max() < _SETTLED

    @property
    def diverging(self) -> bool:
        """Whether the sensitivity has grown far beyond the error that it explains, as in an unstable loop."""
        largest = self.learner.curvature.diagonal().max()
        return not (
            math.isfinite(self.learner.gradient.sum()) and largest < 400 * (self.learner.cost[0] + _FLOOR)
        )
