"""M-GAPS as published: projected gradient descent on the sensitivity's gradient (thesis Algorithm 6)."""

from __future__ import annotations

import casadi as ca

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.learning.learner import Learner
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.sensitivity import Sensitivity


class MGaps(Learner):
    """θ⁺ = Π(θ − rate · G), fused with the recursion in one kernel.

    A gradient that is not finite leaves the parameters alone and starts the sensitivity anew.
    """

    def __init__(self, problem: Problem, rate: float = 1e-3) -> None:
        step = Sensitivity(problem)
        eta = step.symbol("rate")
        lower, upper = (step.symbol(name, problem.parameters.numel()) for name in ("lower", "upper"))
        finite = ca.fabs(ca.sum(step.gradient)) < ca.inf
        descended = ca.fmin(ca.fmax(step.parameters - eta * step.gradient, lower), upper)
        step.advanced = {name: ca.if_else(finite, value, 0) for name, value in step.advanced.items()}
        outputs = {
            "parameters": ca.if_else(finite, descended, step.parameters),
            "gradient": step.gradient,
            "cost": step.cost,
        }
        super().__init__(problem, step, {"rate": eta, "lower": lower, "upper": upper}, outputs)
        self.rate = rate

    def _attach(self, kernel: Kernel) -> None:
        kernel.share(lower=self.lower, upper=self.upper)
        super()._attach(kernel)
        self.gradient = kernel["gradient"]

    @property
    def rate(self) -> float:
        """The learning rate η, per step."""
        return float(self.kernel["rate"][0])

    @rate.setter
    def rate(self, rate: float) -> None:
        self.kernel["rate"][0] = rate


class Fixed(MGaps):
    """Parameters that never change: the baseline of no tuning."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, rate=0.0)
