"""M-GAPS's recursion (thesis Algorithms 6 and 8), written once for every tuner.

The sensitivity y = ∂x/∂θ says how the present state would differ had the parameters always been
slightly different. It follows the closed loop's Jacobians along the trajectory that was really flown:

    U  = ∂π/∂x · y + ∂π/∂θ                  how the action would differ
    y⁺ = ∂g/∂x · y + ∂g/∂u · U + ∂g/∂θ      with the U of `delay` steps ago
    G  = ∂h/∂x · y + ∂h/∂u · U + ∂h/∂θ      the gradient of this step's cost
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import casadi as ca

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.learning.problem import Problem

# Up to this many multiplications, products are unrolled; loops compile much faster beyond it.
_UNROLLED = 12_000


class Sensitivity:
    """One step of the recursion as expressions, for a tuner to fuse with its own update.

    `inputs` are a kernel's symbols, and `advanced` the next values of those that are its memory.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = p = problem
        n, m, d = p.state.numel(), p.action.numel(), p.parameters.numel()
        links = ca.jacobian_sparsity(ca.vertcat(p.dynamics, p.policy, p.cost), ca.vertcat(p.state, p.action))
        self.symbol = (ca.SX if (links.nnz() + 2 * d) * d <= _UNROLLED else ca.MX).sym

        self.inputs = {
            "state": self.symbol("state", n),
            "inputs": self.symbol("inputs", p.inputs.numel()),
            "parameters": self.symbol("parameters", d),
            "sensitivity": self.symbol("sensitivity", n, d),
        }
        x, self._w, self.parameters, self._y = self.inputs.values()
        self._x = x if p.observer is None else ca.Function("observer", [p.inputs], [p.observer])(self._w)

        no_action = ca.DM(m, 1)
        self._u, by_state, by_parameters = self._at(
            no_action, p.policy, ca.jacobian(p.policy, p.state), ca.jacobian(p.policy, p.parameters)
        )
        self._du = by_state @ self._y + by_parameters
        self.advanced: dict[str, Any] = {}
        applied, applied_sensitivity = (
            self._delayed("action", self._u),
            self._delayed("action_sensitivity", self._du),
        )
        self.next_state, self.advanced["sensitivity"] = self._chain(p.dynamics, applied, applied_sensitivity)
        self.cost, gradient = self._chain(p.cost, self._u, self._du)
        self.gradient = gradient.T

    @property
    def memory(self) -> list[str]:
        """The names of the buffers that hold sensitivities, and so are cleared after a gap."""
        return [name for name in self.advanced if name != "action"]

    def kernel(self, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Kernel:
        """Return the recursion fused with a tuner's own inputs and outputs."""
        return Kernel("tuner", {**self.inputs, **inputs}, {**self.advanced, **outputs})

    def differentiate(self, expression: ca.SX) -> tuple[Any, Any]:
        """Return an expression's value at this step, and its total derivative by the parameters."""
        return self._chain(expression, self._u, self._du)

    def residuals(self) -> tuple[Any, Any]:
        """Return the residuals r and their Jacobian J = ∂r/∂θ, so that G = Jᵀr."""
        return self._chain(self._problem.residuals, self._u, self._du)

    def curvature(self) -> Any:
        """Return the Gauss-Newton Hessian: JᵀJ, or the cost's own Hessian seen through y and U."""
        p = self._problem
        if p.residuals is not None:
            jacobian = self.residuals()[1]
            return jacobian.T @ jacobian
        (hessian,) = self._at(self._u, ca.hessian(p.cost, ca.vertcat(p.state, p.action, p.parameters))[0])
        seen = ca.vertcat(self._y, self._du, ca.DM.eye(p.parameters.numel()))
        return seen.T @ (hessian @ seen)

    def _at(self, action: Any, *expressions: ca.SX) -> list[Any]:
        p = self._problem
        function = ca.Function(
            "jacobians", [p.state, p.action, p.parameters, p.inputs], expressions, {"cse": True}
        )
        return function.call([self._x, action, self.parameters, self._w])

    def _chain(self, value: ca.SX, action: Any, action_sensitivity: Any) -> tuple[Any, Any]:
        """Return an expression's value and its total derivative with respect to the parameters."""
        p = self._problem
        value, by_state, by_action, by_parameters = self._at(
            action, value, *(ca.jacobian(value, part) for part in (p.state, p.action, p.parameters))
        )
        return value, by_state @ self._y + by_action @ action_sensitivity + by_parameters

    def _delayed(self, name: str, value: Any) -> Any:
        """Return `value` as it was `delay` steps ago, adding the queue to the memory."""
        if not self._problem.delay:
            return value
        rows, columns = value.shape
        queue = self.inputs[name] = self.symbol(name, rows, columns * self._problem.delay)
        self.advanced[name] = ca.horzcat(queue, value)[:, columns:]
        return queue[:, :columns]
