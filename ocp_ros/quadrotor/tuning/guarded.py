"""The guarded tuner's step: Gauss-Newton through delay and lag, projected onto the stability margins."""

from __future__ import annotations

import functools
import math
from collections import deque

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.gauss_newton import GaussNewton
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.law import CASCADE, Law
from ocp_ros.quadrotor.tuning.margins import Loops, Margins
from ocp_ros.quadrotor.tuning.models import INPUTS, lagged_problem
from ocp_ros.settings.catalog.controller import GAIN_NAMES

INTERVAL = 0.1  # s between steps.
COST_WEIGHTS = {"position": 1.0, "velocity": 1e-3, "rate": 1.5e-4, "thrust": 1e-5, "torque": 1e-9}

_MEMORY = 1.5  # s that the cost is averaged over.
_FRACTION = 0.25  # Of the Gauss-Newton step, each interval.

# These three are in proportion to the cost, so that they mean the same at a millimetre as at a metre.
_DAMPING = 0.4  # A gain that barely changes the cost moves slowly,
_PRIOR = 0.004  # and stays near where it started.
_GUSTS = 3.0  # Until the flight has shown its own disturbances, gains should resist broadband ones.
_GUSTS_FADE = 4.0  # s
_GUSTS_LEFT = 0.5  # And a little after that, lest they fit this one trajectory only.
_FLOOR = 0.5e-3**2  # m²: a cost below this is not worth tuning for.

_SETTLED, _SETTLED_STEPS = 0.15, 30  # A change of log gain, over so many steps, that counts as converged.
_MATTERING = gains.mask(GAIN_NAMES[2:])  # Beside an estimator, the integral gains hardly do.

# Making a cascade λ times faster multiplies its position, velocity and attitude gains by about λ², λ and λ.
# That way is made cheap: one gain at a time, the cost has ridges that take many laps to get around.
_FASTER = np.array([[0, 0, 2, 0, 1, 0, 0.8, 0, 0.8, 0], [0, 0, 0, 2, 0, 1, 0, 0, 0, 0]])
_METRIC = np.linalg.inv(np.eye(len(GAIN_NAMES)) + 4.0 * _FASTER.T @ _FASTER)
_POSITION, _FADE = GAIN_NAMES.index("position_xy"), 0.4  # A rise of its logarithm that ends an inheritance.
_LOST = 6.0  # Beyond this peak sensitivity, a margin's slope may point deeper into instability.
# For each of the loops, innermost first, the way out of instability.
_SLOWER = np.array(
    [
        [0, 0, 0, 0, 0, 0, 0.5, 0, 0, 0],
        [0, 0, 0, 0, 0, 0, 0, 0.5, 0, 0],
        [1, 0, 1, 0, 0.4, 0, 0, 0, 0, 0],
        [0, 1, 0, 1, 0, 0.4, 0, 0, 0, 0],
    ]
)


@functools.cache
def _template(law: Law) -> GaussNewton:
    return GaussNewton(lagged_problem(law))


class GuardedStep:
    """Holds the sensitivity and the running quadratic model of the cost."""

    def __init__(self, law: Law = CASCADE) -> None:
        self.learner, self._limit = _template(law).copy(), law.largest_step
        self._anchor = np.zeros(len(GAIN_NAMES))
        self._path: deque[Array] = deque(maxlen=_SETTLED_STEPS)
        self._gusts, self._trust = _GUSTS, 1.0

    def restart(self, log_gains: Array) -> None:
        """Start from these gains, which the prior now pulls towards."""
        self.learner.forget()
        self.learner.parameters[:] = self._anchor[:] = log_gains
        self._path.clear()

    def distrust(self) -> None:
        """If the gains that oscillated were this step's own, keep wider margins from now on."""
        if self._path:
            self.widen_margins()

    def widen_margins(self) -> None:
        """Keep wider margins from now on."""
        self._trust = max(0.7 * self._trust, 0.4)

    def observe(self, dt: float, counts: bool) -> None:
        """Advance the sensitivity over the record in the learner's inputs, and count its cost or not."""
        blend, share = self.learner.blend, counts * dt / _MEMORY
        blend[0], blend[1] = 1 - share, share
        self.learner.run()

    def step(self, loops: Loops, margins: Margins, max_sensitivity: float) -> None:
        """Move the gains, keeping each loop under `max_sensitivity` to first order, or bringing it nearer."""
        learner = self.learner
        can_slow = _SLOWER @ (learner.parameters > learner.lower) > 0
        if (lost := can_slow & (margins.peak_sensitivities > _LOST)).any():
            moved = learner.parameters - self._limit * _SLOWER[lost.argmax()]
            learner.parameters[:] = np.clip(moved, learner.lower, learner.upper)
            return
        scale = 2 * learner.cost[0] + _FLOOR
        pull = _PRIOR * _METRIC @ (learner.parameters - self._anchor)
        steady = not (learner.inputs[INPUTS.estimating] and loops.law.uses_estimate)
        pull += self._gusts * loops.gust_slopes(learner.parameters, steady).mean(axis=0)
        self._gusts += INTERVAL / _GUSTS_FADE * (_GUSTS_LEFT - self._gusts)
        learner.descend(
            fraction=_FRACTION,
            limit=self._limit,
            damping=_DAMPING * scale * _METRIC,
            pull=scale * pull,
            slopes=margins.slopes.reshape(margins.distances.size, -1),
            needs=0.5 * (self._least_margins(loops, max_sensitivity) - margins.distances).ravel(),
        )
        self._path.append(learner.parameters * _MATTERING)

    def _least_margins(self, loops: Loops, max_sensitivity: float) -> Array | float:
        """Return the margin to keep in each band of each loop.

        A law may inherit a smaller one from its starting gains: to stay as stiff, and not to get stiffer.
        """
        least = 1 / (1 + self._trust * (max_sensitivity - 1))
        if not any(loops.law.inherited):
            return least
        start = loops.margins(tuple(self._anchor.tolist()))
        most = np.maximum(max_sensitivity * np.array(loops.law.inherited), 1)[:, None]
        lacking = np.maximum(least - np.maximum(start.distances * start.stable[:, None], 1 / most), 0)
        stiffer = (self.learner.parameters - self._anchor)[_POSITION] / _FADE
        return least - lacking * np.clip(1 - stiffer, 0, 1)

    @property
    def converged(self) -> bool:
        """Whether the gains that matter have stopped moving."""
        return len(self._path) == _SETTLED_STEPS and np.abs(self._path[-1] - self._path[0]).max() < _SETTLED

    @property
    def diverging(self) -> bool:
        """Whether the sensitivity has grown far beyond the error that it explains, as in an unstable loop."""
        largest, cost = self.learner.curvature.diagonal().max(), self.learner.cost[0]
        return not (math.isfinite(self.learner.gradient.sum()) and largest < 400 * (cost + _FLOOR))
