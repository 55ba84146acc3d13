"""The default tuner for any robot: Gauss-Newton steps behind the guards that need no knowledge of it."""

from __future__ import annotations

from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.learning.gauss_newton import GaussNewton
from ocp_ros.learning.layout import Array
from ocp_ros.learning.problem import Problem

_STEPS_PER_MEMORY = 20  # Parameter steps within one memory.
_DAMPING = 0.01  # Of the mean curvature: parameters that barely matter barely move.
_GROWTH = 100.0  # Of the sensitivity over its usual size: the loop is taken to be unstable.


class Guarded(GaussNewton):
    """Needs no learning rate. `memory` is the number of steps that the cost is averaged over.

    A parameter stays in its bounds and moves by at most its own scale in one memory. Samples that are not
    finite are skipped. When the sensitivity blows up, the parameters of a memory or two ago come back.
    """

    def __init__(self, problem: Problem, memory: int = 200) -> None:
        super().__init__(problem)
        width = problem.upper - problem.lower
        self._scale = np.minimum(np.maximum(np.abs(problem.initial), 1.0), np.where(width > 0, width, 1.0))
        self._interval = max(memory // _STEPS_PER_MEMORY, 1)
        self._history = deque([self.parameters.copy()], maxlen=2 * _STEPS_PER_MEMORY)
        self._steps, self._usual = 0, np.inf
        self.rollbacks = 0
        self.blend[:] = 1 - 1 / memory, 1 / memory

    def step(self, state: ArrayLike, inputs: ArrayLike | None = None) -> Array:
        super().step(state, inputs)
        self._steps += 1
        if self._steps % self._interval == 0:
            self._update()
        return self.parameters

    def _update(self) -> None:
        size = float(np.abs(self.kernel["sensitivity"] * self._scale).max())
        if not np.isfinite(size + self.gradient.sum()):
            self.forget()
        elif size > _GROWTH * self._usual:
            self.forget()
            self.parameters[:] = self._history[0]
            self.rollbacks += 1
            self._usual *= 2
        else:
            if len(self._history) >= _STEPS_PER_MEMORY and size > 0:
                self._usual = (
                    size if np.isinf(self._usual) else max(0.99 * self._usual, min(size, 1.05 * self._usual))
                )
            damping = _DAMPING * np.mean(np.abs(self.curvature.diagonal()) * self._scale**2) / self._scale**2
            self.descend(
                fraction=1 / _STEPS_PER_MEMORY, limit=self._scale / _STEPS_PER_MEMORY, damping=damping
            )
            self._history.append(self.parameters.copy())
