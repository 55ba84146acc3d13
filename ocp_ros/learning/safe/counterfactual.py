"""What other parameters would have done under the same disturbances.

Whatever the model did not predict in a recorded step is taken as that step's disturbance. Other parameters
would have met the same one, so the state would differ from the recorded x by δ, with

    δ⁺ = g(x + δ, u + actuator(δu), w) − g(x, u, w)          δu = π(x + δ, θ, w) − u

This is exact if the model and the actuator are, and holds with sensor noise too where the robot is linear.
"""

from __future__ import annotations

import casadi as ca

from ocp_ros.kernels.layout import Layout
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.safe.actuator import COEFFICIENTS, FILTER_STATES, actuator_filter


def row_layout(problem: Problem) -> Layout:
    """Return the fields that are recorded of each step."""
    states = problem.state.numel()
    actions = problem.action.numel()
    return Layout(
        state=states,
        inputs=problem.inputs.numel(),
        action=actions,
        applied=actions,  # The action of `delay` steps ago.
        predicted=states,  # The next state, by the model.
        commanded=actions,  # The last step's applied action, after any saturation in the model,
        received=actions,  # and what the robot seems to have got of it.
    )


class Counterfactual:
    """The recursion above as a `Problem`, whose inputs are a recorded row and the actuator's coefficients.

    `error` is the part of the cost that the state alone causes: half the square of the excursion.
    `step(memory, parameters, inputs)` returns the next memory, the cost and the error.
    """

    def __init__(self, original: Problem) -> None:
        self.row = row_layout(original)
        actions = original.action.numel()
        row_symbols = ca.SX.sym("row", self.row.size)
        row = {name: row_symbols[self.row.span(name, name), 0] for name in self.row.sizes}
        coefficients = ca.SX.sym("coefficients", COEFFICIENTS * actions)
        offset = ca.SX.sym("offset", original.state.numel())
        filter_memory = ca.SX.sym("filter", FILTER_STATES * actions)
        action_offset = ca.SX.sym("action_offset", actions)

        def shifted(expression: ca.SX, action: ca.SX) -> ca.SX:
            symbols = [original.state, original.action, original.inputs]
            return ca.substitute([expression], symbols, [row["state"] + offset, action, row["inputs"]])[0]

        felt_offset, next_filter_memory = actuator_filter(coefficients, filter_memory, action_offset)
        next_offset = shifted(original.dynamics, row["applied"] + felt_offset) - row["predicted"]
        action = row["action"] + action_offset
        residuals = original.residuals
        self.problem = Problem(
            state=ca.vertcat(offset, filter_memory),
            action=action_offset,
            parameters=original.parameters,
            inputs=ca.vertcat(row_symbols, coefficients),
            dynamics=ca.vertcat(next_offset, next_filter_memory),
            policy=shifted(original.policy, action) - row["action"],
            residuals=None if residuals is None else shifted(residuals, action),
            cost=shifted(original.cost, action) if residuals is None else None,
            initial=original.initial,
            delay=original.delay,
        )
        self.error = shifted(state_error(original), action)
        self.step = self._step_function()

    def _step_function(self) -> ca.Function:
        problem = self.problem
        queue = ca.SX.sym("queue", problem.action.numel(), problem.delay)
        actions = ca.horzcat(queue, problem.policy)
        next_state = ca.substitute(problem.dynamics, problem.action, actions[:, 0])
        cost = ca.substitute(problem.cost, problem.action, problem.policy)
        return ca.Function(
            "counterfactual",
            [ca.veccat(problem.state, queue), problem.parameters, problem.inputs],
            [ca.veccat(next_state, actions[:, 1:]), cost, self.error],
            {"cse": True},
        )


def state_error(problem: Problem) -> ca.SX:
    """Return the cost of the residuals that hold no action. For a scalar cost: its size with no action."""
    if problem.residuals is None:
        return ca.fabs(ca.substitute(problem.cost, problem.action, ca.SX.zeros(problem.action.shape)))
    residuals = ca.vertsplit(problem.residuals)
    of_state = [residual for residual in residuals if not ca.depends_on(residual, problem.action)]
    return ca.SX(ca.sumsqr(ca.vertcat(*of_state)) / 2)


def has_curvature(problem: Problem) -> bool:
    """Say whether the cost has second derivatives. One such as |x| has none."""
    if problem.residuals is not None:
        return True
    hessian = ca.hessian(problem.cost, ca.vertcat(problem.state, problem.action))[0]
    return not hessian.is_zero()
