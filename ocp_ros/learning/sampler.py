"""Sums of the cost, its gradient and its curvature over the steps since they were last taken."""

from __future__ import annotations

import math
from typing import NamedTuple

import casadi as ca
import numpy as np

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.learning.learner import Learner
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.sensitivity import Sensitivity
from ocp_ros.learning.timescale import with_probe

# Curvature costs parameters² a step, so with many parameters it is taken only every few steps.
_PARAMETERS_PER_STRIDE = 8


class Sample(NamedTuple):
    """Means over some steps."""

    gradient: Array
    curvature: Array
    magnitude: float  # Of the cost, without its sign.
    probe_energy: float


class Sampler(Learner):
    """Runs the sensitivity recursion with a probe in it, and never moves the parameters itself.

    A step that is not finite is left out.
    """

    def __init__(self, problem: Problem) -> None:
        size = problem.parameters.numel() + 1
        self._fields = Layout(gradient=size, cost=1, magnitude=1, count=1)
        self._stride = 1 + size // _PARAMETERS_PER_STRIDE
        self._steps, self._reported = 0, (0.0, 0.0)

        step = Sensitivity(with_probe(problem))
        sums, curvature = step.symbol("sums", self._fields.size), step.symbol("curvature", size, size)
        sample = ca.vertcat(step.gradient, step.cost, ca.fabs(step.cost), 1)
        finite = ca.fabs(ca.sum1(sample) + ca.sum1(ca.vec(step.advanced["sensitivity"]))) < ca.inf
        step.advanced = {
            name: ca.if_else(finite, new, step.inputs[name]) for name, new in step.advanced.items()
        }
        self._shared = list(step.inputs)
        curved = curvature + ca.if_else(ca.fabs(ca.sum1(sample)) < ca.inf, step.curvature(), 0)
        self._curving = Kernel("curvature", {**step.inputs, "curvature": curvature}, {"curvature": curved})
        super().__init__(problem, step, {"sums": sums}, {"sums": sums + ca.if_else(finite, sample, 0)})

    def _attach(self, kernel: Kernel) -> None:
        super()._attach(kernel)
        self.parameters, self._sums = kernel["parameters"][:-1], kernel["sums"]
        self._curving.share(**{name: kernel[name] for name in self._shared})

    def _learn(self) -> None:
        if not self._steps % self._stride:
            self._curving.run()
        self.run()
        self._steps += 1

    def _recent_cost(self) -> float | None:
        """Return the mean cost since this was last called, if any step had one."""
        total, count = self._sums.item(self._fields.cost), self._sums.item(self._fields.count)
        cost, steps = total - self._reported[0], count - self._reported[1]
        self._reported = total, count
        return cost / steps if steps else None

    def _take(self) -> Sample | None:
        """Return the means, if they are finite, and begin new sums."""
        f, means = self._fields, self._sums / max(self._sums[self._fields.count], 1)
        curvature = self._curving["curvature"] / max(math.ceil(self._steps / self._stride), 1)
        self._sums.fill(0.0)
        self._curving["curvature"].fill(0.0)
        self._steps, self._reported = 0, (0.0, 0.0)
        gradient, magnitude = means[f.gradient], means[f.magnitude]
        if not means[f.count] or not math.isfinite(curvature.sum() + gradient.dot(gradient)):
            return None
        if self.problem.residuals is None and magnitude:
            # A cost such as |x| has no curvature of its own. This is the curvature of its square root.
            curvature = positive(curvature) + np.outer(gradient, gradient / (2 * magnitude))
        return Sample(gradient[:-1], curvature[:-1, :-1], magnitude, curvature[-1, -1])

    def _launch_probe(self, direction: Array) -> None:
        """Make the probe a typical change of the state: the sensitivity to a change of the parameters."""
        y = self.kernel["sensitivity"].reshape(-1, direction.size + 1, order="F")
        y[:, -1] = y[:, :-1] @ direction


def positive(matrix: Array) -> Array:
    """Return a symmetric matrix with its eigenvalues' signs dropped, so that a step goes downhill."""
    sizes = np.sqrt(np.abs(matrix.diagonal()))
    sizes[sizes == 0] = 1.0
    units = np.outer(sizes, sizes)
    values, vectors = np.linalg.eigh(matrix / units)
    return vectors * np.abs(values) @ vectors.T * units
