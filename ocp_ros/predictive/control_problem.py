"""A finite-horizon optimal control problem (the thesis's 3.5), as CasADi expressions."""

from __future__ import annotations

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.copying import Copyable
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import distinct, expression, floats, numbers, symbols
from ocp_ros.settings import InputError


class ControlProblem(Copyable):
    """Minimise Σ cost(xₜ, uₜ, wₜ) + terminal_cost(x_T, w_T), so that

        xₜ₊₁ = dynamics(xₜ, uₜ, wₜ)     constraints(xₜ, uₜ, wₜ) ≤ 0     lower ≤ uₜ ≤ upper

    `state` (x), `action` (u) and `inputs` (w) are columns of `casadi.SX` symbols. Whatever varies in time is
    an input: a disturbance, a target, a mass, an obstacle. A constraint that no action enters binds from the
    next state to the last, since the present one cannot be helped. It may also be written `a <= b`.
    """

    def __init__(
        self,
        *,
        state: ca.SX,
        action: ca.SX,
        dynamics: ca.SX,
        cost: ca.SX,
        inputs: ca.SX | None = None,
        terminal_cost: ca.SX | float = 0.0,
        constraints: ca.SX | None = None,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
    ) -> None:
        self.state, self.action = x, u = symbols("state", state), symbols("action", action)
        self.inputs = w = ca.SX(0, 1) if inputs is None else symbols("inputs", inputs)
        everything = distinct(state=x, action=u, inputs=w)
        self.dynamics = expression("dynamics", dynamics, x.numel(), everything)
        self.cost = expression("cost", cost, 1, everything)
        self.terminal_cost = expression("terminal_cost", terminal_cost, 1, {"state": x, "inputs": w})
        limits = expression(
            "constraints", ca.SX(0, 1) if constraints is None else constraints, None, everything
        )
        self.constraints = ca.vertcat(ca.SX(0, 1), *map(_excess, limits.elements()))
        self.lower = numbers("lower", lower, u.numel())
        self.upper = numbers("upper", upper, u.numel())
        if (self.lower > self.upper).any():
            raise InputError(f"lower {self.lower.tolist()} is above upper {self.upper.tolist()}")

    def rows(self, name: str, inputs: ArrayLike | None) -> Array:
        """Return `inputs` as steps × inputs, having checked their shape."""
        columns = self.inputs.numel()
        table = np.zeros((1, 0)) if inputs is None else floats(name, inputs)
        if table.ndim < 2:
            table = table.reshape((-1, 1) if columns == 1 else (1, -1))
        if table.ndim > 2 or table.shape[1] != columns or not len(table):
            raise InputError(f"{name} must have shape (steps, {columns}), not {np.shape(table)}")
        return table


def _excess(constraint: ca.SX) -> ca.SX:
    """Return `a − b` for `a <= b`, whose own value of 0 or 1 would hold only where it is broken."""
    if constraint.op() in (ca.OP_EQ, ca.OP_NE, ca.OP_AND, ca.OP_OR, ca.OP_NOT):
        raise InputError(
            "constraints must each be an inequality, or an expression that is to be at most zero"
        )
    return constraint.dep(0) - constraint.dep(1) if constraint.op() in (ca.OP_LE, ca.OP_LT) else constraint
