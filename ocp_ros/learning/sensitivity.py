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
    y and U are stored transposed, so that the machine works on several parameters in one instruction.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        size = problem.parameters.numel()
        results = ca.vertcat(problem.dynamics, problem.policy, problem.cost)
        links = ca.jacobian_sparsity(results, ca.vertcat(problem.state, problem.action))
        self.symbol = (ca.SX if (links.nnz() + 2 * size) * size <= _UNROLLED else ca.MX).sym

        self._state = self.symbol("state", problem.state.numel())
        self._inputs = self.symbol("inputs", problem.inputs.numel())
        self.parameters = self.symbol("parameters", size)
        self._sensitivity = self.symbol("sensitivity", size, problem.state.numel())
        self.inputs = {
            "state": self._state,
            "inputs": self._inputs,
            "parameters": self.parameters,
            "sensitivity": self._sensitivity,
        }
        if problem.observer is not None:
            self._state = ca.Function("observer", [problem.inputs], [problem.observer])(self._inputs)

        self._action, by_state, by_parameters = self._at(
            ca.DM(problem.action.numel(), 1),
            problem.policy,
            ca.jacobian(problem.policy, problem.state).T,
            ca.jacobian(problem.policy, problem.parameters).T,
        )
        self._action_sensitivity = ca.mac(self._sensitivity, by_state, ca.densify(by_parameters))
        self.advanced: dict[str, Any] = {}
        applied = self._delayed("action", self._action)
        applied_sensitivity = self._delayed("action_sensitivity", self._action_sensitivity)
        self.next_state, self.advanced["sensitivity"] = self._chain(
            problem.dynamics, applied, applied_sensitivity
        )
        self.cost, self.gradient = self._chain(problem.cost, self._action, self._action_sensitivity)

    @property
    def memory(self) -> list[str]:
        """The names of the buffers that hold sensitivities, and so are cleared after a gap."""
        return [name for name in self.advanced if name != "action"]

    def kernel(
        self, inputs: Mapping[str, Any], outputs: Mapping[str, Any], exact_division: bool = True
    ) -> Kernel:
        """Return the recursion fused with a tuner's own inputs and outputs."""
        return Kernel(
            "tuner", {**self.inputs, **inputs}, {**self.advanced, **outputs}, exact_division=exact_division
        )

    def differentiate(self, expression: ca.SX) -> tuple[Any, Any]:
        """Return an expression's value at this step, and its total derivative by the parameters."""
        value, transposed = self._chain(expression, self._action, self._action_sensitivity)
        return value, transposed.T

    def residuals(self) -> tuple[Any, Any]:
        """Return the residuals r and their Jacobian J = ∂r/∂θ, so that G = Jᵀr."""
        return self.differentiate(self._problem.residuals)

    def curvature(self) -> Any:
        """Return the Gauss-Newton Hessian: JᵀJ, or the cost's own Hessian seen through y and U."""
        problem = self._problem
        if problem.residuals is not None:
            jacobian = self.residuals()[1]
            return jacobian.T @ jacobian
        variables = ca.vertcat(problem.state, problem.action, problem.parameters)
        (hessian,) = self._at(self._action, ca.hessian(problem.cost, variables)[0])
        seen = ca.horzcat(self._sensitivity, self._action_sensitivity, ca.DM.eye(problem.parameters.numel()))
        return seen @ hessian @ seen.T

    def _at(self, action: Any, *expressions: ca.SX) -> list[Any]:
        """Return expressions of the problem's symbols, at this step's state and at `action`."""
        problem = self._problem
        symbols = [problem.state, problem.action, problem.parameters, problem.inputs]
        function = ca.Function("jacobians", symbols, expressions, {"cse": True})
        return function.call([self._state, action, self.parameters, self._inputs])

    def _chain(self, value: ca.SX, action: Any, action_sensitivity: Any) -> tuple[Any, Any]:
        """Return an expression's value and its total derivative by the parameters, transposed."""
        problem = self._problem
        jacobians = [
            ca.jacobian(value, part).T for part in (problem.state, problem.action, problem.parameters)
        ]
        value, by_state, by_action, by_parameters = self._at(action, value, *jacobians)
        through_state = ca.mac(self._sensitivity, by_state, ca.densify(by_parameters))
        return value, ca.mac(action_sensitivity, by_action, through_state)

    def _delayed(self, name: str, value: Any) -> Any:
        """Return `value` as it was `delay` steps ago, adding the queue to the memory."""
        if not self._problem.delay:
            return value
        rows, columns = value.shape
        queue = self.inputs[name] = self.symbol(name, rows, columns * self._problem.delay)
        self.advanced[name] = ca.horzcat(queue, value)[:, columns:]
        return queue[:, :columns]
