"""An online policy optimisation problem (thesis section 5.1), as CasADi expressions."""

from __future__ import annotations

from collections.abc import Sequence

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.copying import Copyable
from ocp_ros.learning.checks import bounded, distinct, expression, symbols, whole
from ocp_ros.settings import InputError

MAX_DELAY = 1000


class Problem(Copyable):
    """Dynamics, policy, cost and parameter set.

        xₜ₊₁ = dynamics(xₜ, uₜ₋delay, wₜ)     uₜ = policy(xₜ, θ, wₜ)     lower ≤ θ ≤ upper

    `state` (x), `action` (u), `parameters` (θ) and `inputs` (w: whatever else varies, such as a target
    or an estimate of the model) are columns of `casadi.SX` symbols. The cost of a step is either a scalar
    `cost`, or half the squared norm of `residuals`. `delay` is in steps. If the inputs already hold the
    state, `observer` gives it as an expression of them, and tuners ignore the state that they are passed.
    """

    def __init__(
        self,
        *,
        state: ca.SX,
        action: ca.SX,
        parameters: ca.SX,
        dynamics: ca.SX,
        policy: ca.SX,
        initial: ArrayLike,
        residuals: ca.SX | None = None,
        cost: ca.SX | None = None,
        inputs: ca.SX | None = None,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
        delay: int = 0,
        observer: ca.SX | None = None,
    ) -> None:
        self.state = x = symbols("state", state)
        self.action = u = symbols("action", action)
        self.parameters = theta = symbols("parameters", parameters)
        self.inputs = w = ca.SX(0, 1) if inputs is None else symbols("inputs", inputs)
        everything = distinct(state=x, action=u, parameters=theta, inputs=w)
        if not theta.numel():
            raise InputError("parameters is empty, so there is nothing to tune")

        self.dynamics = expression("dynamics", dynamics, x.numel(), everything)
        self.policy = expression("policy", policy, u.numel(), {"state": x, "parameters": theta, "inputs": w})
        self.observer = (
            None if observer is None else expression("observer", observer, x.numel(), {"inputs": w})
        )
        if (residuals is None) == (cost is None):
            raise InputError("give either residuals or cost, not both or neither")
        self.residuals = None if residuals is None else expression("residuals", residuals, None, everything)
        self.cost = ca.sumsqr(self.residuals) / 2 if cost is None else expression("cost", cost, 1, everything)

        self.initial, self.lower, self.upper = bounded(initial, lower, upper, theta.numel())
        self.delay = whole("delay", delay, 0, MAX_DELAY)

    @property
    def names(self) -> Sequence[str]:
        """The parameters' names, which are their symbols'."""
        return [symbol.name() for symbol in self.parameters.elements()]
