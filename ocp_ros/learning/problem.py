"""An online policy optimisation problem (thesis section 5.1), as CasADi expressions."""

from __future__ import annotations

from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.learning.layout import Array
from ocp_ros.settings import InputError


class Problem:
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
        everything = {"state": x, "action": u, "parameters": theta, "inputs": w}
        if len(ca.symvar(ca.vertcat(x, u, theta, w))) != sum(part.numel() for part in everything.values()):
            raise InputError("state, action, parameters and inputs must not share a symbol")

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
        if delay != int(delay) or delay < 0:
            raise InputError(f"delay must be a whole number of steps, not {delay!r}")
        self.delay = int(delay)


def symbols(name: str, value: Any) -> ca.SX:
    """Return `value` if it is a column of symbols."""
    if not (isinstance(value, ca.SX) and value.is_column() and value.is_symbolic()):
        raise InputError(f"{name} must be a column of symbols, such as casadi.SX.sym({name!r}, 2)")
    return value


def expression(name: str, value: Any, size: int | None, allowed: dict[str, ca.SX]) -> ca.SX:
    """Return `value` as a column of `size` entries that uses only the `allowed` symbols."""
    try:
        column = ca.SX(ca.vertcat(*value) if isinstance(value, (list, tuple)) else value)
    except (NotImplementedError, TypeError):
        raise InputError(f"{name} must be a casadi.SX expression, not {type(value).__name__}") from None
    if not column.is_column() or size not in (None, column.numel()):
        raise InputError(f"{name} has shape {column.shape}, but must have shape ({size or 'n'}, 1)")
    check = ca.Function("check", list(allowed.values()), [column], {"allow_free": True})
    if check.has_free():
        raise InputError(f"{name} uses {check.get_free()[0]}, which is not in {', '.join(allowed)}")
    return column


def numbers(name: str, value: ArrayLike, size: int) -> Array:
    """Return `size` numbers; a single one stands for all."""
    array = np.asarray(value, dtype=float).ravel()
    if array.size not in (1, size) or np.isnan(array).any():
        raise InputError(f"{name} must be one number or {size}, none of them NaN, not {array.tolist()}")
    return np.resize(array, size)


def bounded(initial: ArrayLike, lower: ArrayLike, upper: ArrayLike, size: int) -> tuple[Array, Array, Array]:
    """Return a starting point and the box that holds it."""
    start, low, high = (
        numbers("initial", initial, size),
        numbers("lower", lower, size),
        numbers("upper", upper, size),
    )
    for index in np.flatnonzero(~np.isfinite(start) | (start < low) | (start > high)):
        raise InputError(f"initial[{index}] = {start[index]:g} is outside {low[index]:g} to {high[index]:g}")
    return start, low, high
