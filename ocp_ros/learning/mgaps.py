"""M-GAPS as published: projected gradient descent on the sensitivity's gradient (thesis Algorithm 6)."""

from __future__ import annotations

import casadi as ca

from ocp_ros.learning.learner import Learner
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.sensitivity import Sensitivity


class MGaps(Learner):
    """θ⁺ = Π(θ − rate · G), fused with the recursion in one kernel.

    A gradient that is not finite leaves the parameters alone and starts the sensitivity anew.
    """

    def __init__(self, problem: Problem, rate: float = 1e-3) -> None:
        step = Sensitivity(problem)
        size = problem.parameters.numel()
        given = {
            "rate": step.symbol("rate"),
            "lower": step.symbol("lower", size),
            "upper": step.symbol("upper", size),
        }
        finite = ca.fabs(ca.sum(step.gradient)) < ca.inf
        descended = step.parameters - given["rate"] * step.gradient
        projected = ca.fmin(ca.fmax(descended, given["lower"]), given["upper"])
        step.advanced = {name: ca.if_else(finite, value, 0) for name, value in step.advanced.items()}
        outputs = {
            "parameters": ca.if_else(finite, projected, step.parameters),
            "gradient": step.gradient,
            "cost": step.cost,
        }
        super().__init__(problem, step.kernel(given, outputs, exact_division=False), step.memory)
        self.kernel.share(lower=self.lower, upper=self.upper)
        self.gradient = self.kernel["gradient"]
        self.rate = rate
        if type(self).learn is Learner.learn:
            self.learn = self.run  # type: ignore[method-assign]  # The same, less a Python call.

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
