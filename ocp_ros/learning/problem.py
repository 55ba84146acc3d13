"""An online policy optimisation problem (thesis section 5.1), as CasADi expressions."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Sequence

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.copying import Copyable
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import bounded, distinct, expression, numbers, symbols, whole
from ocp_ros.settings import InputError

MAX_DELAY = 1000  # Steps. Every tuner carries a queue of this length through each step.
MAX_OPERATING_POINTS = 100  # Each one costs time at every check of the margin.


class Problem(Copyable):
    """Dynamics, policy, cost and parameter set.

        xₜ₊₁ = dynamics(xₜ, uₜ₋delay, wₜ)     uₜ = policy(xₜ, θ, wₜ)     lower ≤ θ ≤ upper

    `state` (x), `action` (u), `parameters` (θ) and `inputs` (w: whatever else varies, such as a target
    or an estimate of the model) are columns of `casadi.SX` symbols. The cost of a step is either a scalar
    `cost`, or half the squared norm of `residuals`. `delay` is in steps. If the inputs already hold the
    state, `observer` gives it as an expression of them, and tuners ignore the state that they are passed.
    `operating_points` are (state, inputs) pairs at which the default tuner keeps its margin from the start.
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
        operating_points: Iterable[tuple[ArrayLike, ArrayLike]] = (),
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
        self.operating_points = [self._operating_point(point) for point in operating_points]
        if len(self.operating_points) > MAX_OPERATING_POINTS:
            raise InputError(f"operating_points has more than the limit of {MAX_OPERATING_POINTS}")

    @functools.cached_property
    def names(self) -> Sequence[str]:
        """The parameters' names, which are their symbols'. A name that is repeated also gets its index."""
        names = [symbol.name() for symbol in self.parameters.elements()]
        counts = Counter(names)
        return [name if counts[name] == 1 else f"{name}_{index}" for index, name in enumerate(names)]

    def _operating_point(self, point: tuple[ArrayLike, ArrayLike]) -> tuple[Array, Array]:
        if not (isinstance(point, (tuple, list)) and len(point) == 2):
            raise InputError(f"each of operating_points must be a pair (state, inputs), not {point!r}")
        state = numbers("an operating point's state", point[0], self.state.numel())
        inputs = numbers("an operating point's inputs", point[1], self.inputs.numel())
        return state, inputs
