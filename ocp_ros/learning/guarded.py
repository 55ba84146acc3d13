"""The default tuner for any robot: Gauss-Newton steps behind the guards that need no knowledge of it."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.learning.checks import whole
from ocp_ros.learning.loop_margin import LoopMargin
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.qp import solve_qp
from ocp_ros.learning.rollback import Rollback
from ocp_ros.learning.sampler import Sample, Sampler
from ocp_ros.learning.timescale import Timescale
from ocp_ros.settings import InputError

MAX_SENSITIVITY = 2.5
# In steps.
_BLOCK = 10  # Between looks at the cost.
_MIN_MEMORY = 50
_LONGEST_WARM_UP = 1000  # A young sensitivity sees what an action costs, but not yet what it brings.
# In one memory.
_UPDATES = 5
_SLEW = 0.6  # Of a parameter's scale.
_APPROACHES = 2.0  # Time constants of the approach to the quadratic model's minimum.
_JUDGEMENTS = 0.125  # Time constants of the steps' agreement.

_DAMPING = 1e-3  # Of the mean curvature: parameters that barely matter barely move.
_LEAST_PACE = 0.05
_LEAST_SCALE = 0.2  # Of a parameter's starting size, so that it can pass through zero.


class Guarded(Sampler):
    """Needs no learning rate, and works in any units.

    It keeps a quadratic model of the cost over a `memory` of steps, by default the time in which the loop
    forgets a disturbance, and moves towards the model's minimum: within the bounds, by less than their own
    `scale` in one memory, and never to a peak sensitivity above `max_sensitivity`. While successive steps
    disagree, as noise makes them, the `pace` drops and it averages longer. `Rollback` watches the cost.
    """

    def __init__(self, problem: Problem, memory: int = 0, max_sensitivity: float = MAX_SENSITIVITY) -> None:
        if max_sensitivity and not max_sensitivity > 1:
            raise InputError(f"max_sensitivity must be above 1, or 0 for any, not {max_sensitivity}")
        self.max_sensitivity, self.rollbacks = max_sensitivity, 0
        self._given_memory = memory and whole("memory", memory, _BLOCK)
        self.memory = self._given_memory or _MIN_MEMORY
        self._timescale, self._margin = Timescale(), LoopMargin(problem)
        self._doubt = 0.0  # Steps of delay that would explain the last rollback.
        super().__init__(problem)
        self.reset(problem.initial)

    def _attach(self, kernel: Kernel) -> None:
        super()._attach(kernel)
        self._margin.kernel.share(state=self.state, inputs=self.inputs, parameters=self.parameters)

    def reset(self, parameters: ArrayLike | None = None) -> None:
        super().reset(parameters)
        self._timescale.restart()
        if parameters is not None:
            self._take()
            self._ready = bool(self._given_memory)
            self._rollback, self._floor = Rollback(self.parameters), _LEAST_SCALE * np.abs(self.parameters)
            self._forget(pace=1.0)
            self._rescale()

    def _forget(self, pace: float) -> None:
        size = self.parameters.size
        self.gradient, self._curvature, self._magnitude = np.zeros(size), np.zeros((size, size)), 0.0
        self._mean_step, self._mean_square = np.zeros(size), np.zeros((size, size))
        self.pace, self._weight = pace, 1 - pace

    def _learn(self) -> None:
        super()._learn()
        if not self._steps % _BLOCK:
            self._watch()
            if self._steps >= max(self.memory / _UPDATES, 2 * self._stride):
                self._update()

    def _watch(self) -> None:
        guard, cost = self._rollback, self._recent_cost()
        recovering = guard.recovering
        if cost is not None and guard.watch(
            self._ready * _BLOCK / self.memory, cost, self.parameters, self.scale
        ):
            if not recovering:
                self._doubt = self._margin.delay_margin()
            self.parameters[:] = np.clip(guard.safer, self.lower, self.upper)
            self.rollbacks += 1
        if recovering and not guard.recovering:
            self._forget(_LEAST_PACE if guard.wary else 1.0)

    def _update(self) -> None:
        steps, timescale, sample = self._steps, self._timescale, self._take()
        if sample is None or self._rollback.recovering:
            self.reset()
            return
        spent = timescale.add(steps, sample.probe_energy)
        if timescale.diverged:
            self.reset()
            return
        share = min(steps / self.memory, 1 / _APPROACHES)
        self.memory = self._given_memory or max(_MIN_MEMORY, round(timescale.steps))
        self._blend(self.pace * share, sample)
        self._rescale()
        self._ready = self._ready or timescale.known or timescale.steps > _LONGEST_WARM_UP
        if self._ready:
            self._descend(share)
        if spent:
            self._launch_probe(self.scale)
            timescale.restart()

    def _blend(self, share: float, sample: Sample) -> None:
        self.gradient += share * (sample.gradient - self.gradient)
        self._curvature += share * (sample.curvature - self._curvature)
        self._magnitude += share * (sample.magnitude - self._magnitude)

    def _rescale(self) -> None:
        """Find each parameter's size. For one that began at zero, it is the change that doubles the cost."""
        floor = self._floor
        if not floor.all():
            with np.errstate(all="ignore"):
                doubling = np.sqrt(2 * self._magnitude / self._curvature.diagonal())
            natural = np.minimum(np.where(np.isfinite(doubling), doubling, 0), self.upper - self.lower)
            floor = np.where(floor > 0, floor, np.where(natural > 0, natural, 1.0))
        self.scale = np.maximum(np.abs(self.parameters), floor)

    def _descend(self, share: float) -> None:
        """Move towards the model's constrained minimum. The program is in units of `scale`."""
        theta, scale = self.parameters, self.scale
        hessian = self._curvature * scale * scale[:, None]
        hessian.flat[:: scale.size + 1] += _DAMPING * hessian.trace() / scale.size
        reach = _SLEW * math.sqrt(self.pace) / _APPROACHES
        low = np.maximum((self.lower - theta) / scale, -reach)
        high = np.minimum((self.upper - theta) / scale, reach)
        doubt = self._doubt if self._rollback.wary else 0.0
        slopes, needs = self._margin.constraints(self.max_sensitivity, doubt)
        newton = solve_qp(hessian, self.gradient * scale, low, high, slopes * scale, needs)
        step = _APPROACHES * share * scale * newton
        theta[:] = np.minimum(np.maximum(theta + step, self.lower), self.upper)
        self.gradient += self._curvature @ step  # The model's gradient where the parameters now are.

        # The squared mean of the steps over their mean square: 1 if they agree, and near 0 for noise.
        blend, newton = _JUDGEMENTS * share, newton / self.pace
        self._weight += blend * (1 - self._weight)
        self._mean_step += blend * (newton - self._mean_step)
        self._mean_square += blend * (newton * newton[:, None] - self._mean_square)
        if (spread := np.vdot(hessian, self._mean_square) * self._weight) > 0:
            self.pace = min(max(self._mean_step @ hessian @ self._mean_step / spread, _LEAST_PACE), 1.0)
