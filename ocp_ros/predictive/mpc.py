"""Model predictive control with predictions: the thesis's Algorithm 1."""

from __future__ import annotations

import math
import time
from collections import deque

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.copying import Copyable
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import expression, floats, instance, whole
from ocp_ros.predictive.control_problem import ControlProblem
from ocp_ros.predictive.planner import Plan, Planner
from ocp_ros.settings import InputError


class MPC(Copyable):
    """Each step plans `horizon` steps on the latest predictions, starting from the last plan.

    A solve that fails, or that takes over `deadline` seconds, is never acted on. The action is then the next
    of the last good plan, for at most `coast` steps (by default all that it has). After that it is
    `fallback`, an expression of the state and inputs, by default zero. Every action is within its bounds.

    After a step, `outcome` is "solved", "failed" or "late", `source` is "solver", "plan" or "fallback", and
    `plan` is what the solver returned, with its `status`.
    """

    def __init__(
        self,
        problem: ControlProblem,
        horizon: int,
        *,
        deadline: float = math.inf,
        fallback: ca.SX | None = None,
        coast: int | None = None,
    ) -> None:
        instance("problem", problem, ControlProblem)
        if not deadline > 0:
            raise InputError(f"deadline must be a positive number of seconds, not {deadline}")
        self.problem = problem
        self.horizon = whole("horizon", horizon, 1)
        self.deadline = deadline
        self._coast = self.horizon if coast is None else whole("coast", coast, 0)
        known = {"state": problem.state, "inputs": problem.inputs}
        actions = problem.action.numel()
        fallback = expression("fallback", ca.SX(actions, 1) if fallback is None else fallback, actions, known)
        self._fallback = ca.Function("fallback", list(known.values()), [fallback])
        self._planner = Planner(problem, self.horizon, timed=math.isfinite(deadline))
        self.reset()

    def reset(self) -> None:
        """Forget the last plan, as before a new run."""
        self.outcome = self.source = ""
        self.plan: Plan | None = None
        self._guess: Plan | None = None
        self._remaining: deque[Array] = deque()

    def step(
        self, state: ArrayLike, predictions: ArrayLike | None = None, steps_left: int | None = None
    ) -> Array:
        """Return the action. Row i of `predictions` is the inputs i steps from now; the last row holds on.

        `steps_left` shortens the horizon as a task of known length ends.
        """
        problem = self.problem
        until = time.perf_counter() + self.deadline
        x = floats("state", state).ravel()
        inputs = problem.rows("predictions", predictions)
        if x.size != problem.state.numel():
            raise InputError(f"state must have {problem.state.numel()} numbers, not {x.size}")
        steps = self.horizon if steps_left is None else min(whole("steps_left", steps_left, 1), self.horizon)

        usable = math.isfinite(x.sum() + inputs[: steps + 1].sum())
        self.plan = plan = self._planner.solve(x, inputs, steps, self._guess, until) if usable else None
        late = time.perf_counter() > until
        self.outcome = "late" if late else "solved" if plan and plan.solved else "failed"
        if plan and self.outcome != "failed" and np.isfinite(plan.variables).all():
            self._guess = plan  # Work that was cut short goes on at the next step.
        self._guess = self._guess and self._guess.shifted()

        if plan and self.outcome == "solved":
            self.source = "solver"
            action = plan.actions[0]
            self._remaining = deque(plan.actions[1:steps][: self._coast])
        elif self._remaining:
            self.source = "plan"
            action = self._remaining.popleft()
        else:
            action = self._fallback(x, inputs[0]).full().ravel()
            self.source = "fallback"
            action = np.where(np.isfinite(action), action, 0.0)
            if not late:
                self._guess = None
        return np.clip(action, problem.lower, problem.upper)
