"""A running quadratic model of the cost, built from the sensitivity, and the projected step down it."""

from __future__ import annotations

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.learner import Learner
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.qp import solve_qp
from ocp_ros.learning.sensitivity import Sensitivity

_NO_NEEDS = np.zeros(0)


class GaussNewton(Learner):
    """Each `run` blends one step's cost, gradient G and curvature JᵀJ into running sums:

        sum⁺ = keep · sum + weight · this step's,     with (keep, weight) in `blend`

    and `descend`, called less often, moves the parameters. With `simulate`, the state is not measured
    but advanced by the problem's own dynamics, which turns the tuner into a recursive model fit.
    """

    def __init__(self, problem: Problem, simulate: bool = False) -> None:
        step = Sensitivity(problem)
        blend = step.symbol("blend", 2)
        fresh = {"cost": step.cost, "gradient": step.gradient, "curvature": step.curvature()}
        sums = {name: step.symbol(name, *value.shape) for name, value in fresh.items()}
        outputs = {name: blend[0] * sums[name] + blend[1] * fresh[name] for name in sums}
        if simulate:
            outputs["state"] = step.next_state
        super().__init__(problem, step.kernel({"blend": blend, **sums}, outputs), step.memory)
        self.blend = self.kernel["blend"]
        self.cost = self.kernel["cost"]
        self.gradient = self.kernel["gradient"]
        self.curvature = self.kernel["curvature"].reshape(self.gradient.size, -1, order="F")
        self._identity = np.eye(self.gradient.size)
        self._no_slopes = np.zeros((0, self.gradient.size))

    def forget(self) -> None:
        """Drop the quadratic model and the sensitivity."""
        self.reset()
        for running_sum in (self.cost, self.gradient, self.curvature):
            running_sum.fill(0.0)

    def descend(
        self,
        *,
        fraction: float,
        limit: Array | float,
        damping: Array | float,
        pull: Array | float = 0.0,
        slopes: Array | None = None,
        needs: Array | None = None,
    ) -> Array:
        """Take `fraction` of the Gauss-Newton step, projected in its own metric, and return the step d.

            minimise ½ dᵀ(JᵀJ + damping) d + fraction · (G + pull)ᵀ d
            so that  lower ≤ θ + d ≤ upper,  |d| ≤ limit,  slopes · d ≥ needs

        `damping` is a matrix or its diagonal, and `pull` the gradient of a prior. Where `needs` cannot be
        met, the step falls short of them by as little as it can.
        """
        theta = self.parameters
        if np.ndim(damping) < 2:
            damping = self._identity * damping
        if slopes is None or needs is None:
            slopes = self._no_slopes
            needs = _NO_NEEDS
        high = np.minimum(self.upper - theta, limit)
        low = np.minimum(np.maximum(self.lower - theta, -limit), high)
        step = solve_qp(self.curvature + damping, fraction * (self.gradient + pull), low, high, slopes, needs)
        self.move(step)
        return step

    def move(self, step: Array) -> None:
        """Add `step` to the parameters, and follow it with the model's gradient."""
        theta = self.parameters
        np.minimum(np.maximum(theta + step, self.lower), self.upper, out=theta)
        self.gradient += self.curvature.dot(step)
