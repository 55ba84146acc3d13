"""How far to trust a forecast, learned by the same recursion as the gains."""

from __future__ import annotations

import functools
import math

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.gauss_newton import GaussNewton
from ocp_ros.quadrotor.tuning.models import confidence_problem

_MEMORY = 3.0  # s that the cost is averaged over: most of a lap.
_LARGEST_STEP = 0.2  # Of a confidence, in one interval.
_FRACTION = 0.25  # Of the Gauss-Newton step, each interval.
_DOUBT = 0.05  # Of the cost: a forecast must save about this much to be used at all.


@functools.cache
def _template() -> GaussNewton:
    return GaussNewton(confidence_problem())


class ConfidenceStep:
    """The cost is quadratic in the confidences, so they settle within a second or two. They start at zero."""

    def __init__(self) -> None:
        self.learner = _template().copy()

    def observe(self, inputs: Array, dt: float, step: bool) -> None:
        """Take one record's model inputs, which count for `dt`, and with `step` move the confidences."""
        learner = self.learner
        learner.inputs[...] = inputs
        learner.blend[0] = 1 - dt / _MEMORY
        learner.blend[1] = dt / _MEMORY
        learner.run()
        if not step:
            return
        if not math.isfinite(learner.gradient.sum()):
            learner.forget()
        doubt = _DOUBT * learner.cost[0]
        learner.descend(
            fraction=_FRACTION, limit=_LARGEST_STEP, damping=doubt + 1e-12, pull=np.full(2, doubt)
        )
