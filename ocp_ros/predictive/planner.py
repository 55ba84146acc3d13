"""Solves a `ControlProblem` over a fixed number of steps, by multiple shooting."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.predictive.control_problem import ControlProblem

_QUIET = {"print_time": False, "show_eval_warnings": False, "calc_lam_p": False}
_SILENT_QP = {"print_header": False, "print_iter": False, "print_info": False, "error_on_fail": False}
# From the last plan, a few Newton steps are enough, and several times faster than an interior point's.
_SQP = {
    "qpsol": "qrqp",
    "qpsol_options": {**_SILENT_QP, "max_iter": 100},
    "min_iter": 1,
    "max_iter": 8,
    "tol_pr": 1e-8,
    "tol_du": 1e-8,
    "print_header": False,
    "print_iteration": False,
    "print_status": False,
}
_IPOPT = {"ipopt": {"print_level": 0, "sb": "yes", "max_iter": 500, "tol": 1e-10, "bound_relax_factor": 0.0}}


@dataclass(frozen=True)
class Plan:
    """A row for each step: its action, the state that follows, and their multipliers."""

    variables: Array
    bound_multipliers: Array
    multipliers: Array
    n_actions: int
    cost: float = math.nan
    solved: bool = False
    status: str = ""  # In the solver's words.
    iterations: int = 0

    @property
    def actions(self) -> Array:
        """u₀ … u_{k−1}."""
        return self.variables[:, : self.n_actions]

    @property
    def states(self) -> Array:
        """x₁ … x_k."""
        return self.variables[:, self.n_actions :]

    def shifted(self) -> Plan:
        """Return the plan a step later, with its last step repeated: the next solve's starting point."""
        parts = (self.variables, self.bound_multipliers, self.multipliers)
        variables, bounds, multipliers = (np.concatenate([part[1:], part[-1:]]) for part in parts)
        return Plan(variables, bounds, multipliers, self.n_actions, solved=self.solved)


class Planner:
    """Sequential quadratic programming from a solved plan, and IPOPT otherwise or if that fails."""

    def __init__(self, problem: ControlProblem, horizon: int, timed: bool = False) -> None:
        self._problem = problem
        self._horizon = horizon
        self._timed = timed
        nlp = transcribe(problem, horizon)
        free = np.full(problem.state.numel(), np.inf)
        limits = problem.constraints.numel()
        self._bounds = {
            "lbx": ca.DM(np.tile(np.r_[problem.lower, -free], horizon)),
            "ubx": ca.DM(np.tile(np.r_[problem.upper, free], horizon)),
            "lbg": ca.DM(np.tile(np.r_[np.zeros(free.size), np.full(limits, -np.inf)], horizon)),
            "ubg": ca.DM(0.0),
        }
        gradient = ca.gradient(nlp["f"], nlp["x"])
        bend = ca.jtimes(gradient, nlp["x"], ca.DM.ones(gradient.shape))
        self._size = ca.Function("size", [nlp["x"], nlp["p"]], [ca.norm_inf(ca.vertcat(gradient, bend))])
        self._timer = _Timer()
        self._weight = 1.0
        options = {**_QUIET, **({"iteration_callback": self._timer} if timed else {})}
        self._sqp = ca.nlpsol("warm", "sqpmethod", nlp, options | _SQP)
        self._ipopt = ca.nlpsol("cold", "ipopt", nlp, options | _IPOPT)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy builds its own solvers, since they hold a Python callback and the state of a solve."""
        return Planner, (self._problem, self._horizon, self._timed), {"_weight": self._weight}

    def solve(
        self, state: Array, inputs: Array, steps: int, guess: Plan | None = None, until: float = math.inf
    ) -> Plan:
        """Plan `steps` steps, at most the horizon. `until` is on the clock of `time.perf_counter`.

        The last row of `inputs` holds for every step that it does not reach, the terminal one included.
        """
        inputs = inputs[np.minimum(np.arange(self._horizon + 1), min(steps, len(inputs) - 1))]
        guess = guess or self._at_rest(state)
        if not guess.solved:  # The solvers' tolerances are absolute, so the cost is brought to unit size.
            size = float(
                self._size(guess.variables.ravel(), np.r_[state, inputs.ravel(), self._horizon, 1.0])
            )
            self._weight = 1 / size if 0 < size < math.inf else 1.0
        known = np.concatenate([state, inputs.ravel(), [steps, self._weight]])
        self._timer.until = until
        if guess.solved and ((plan := self._run(self._sqp, known, guess)).solved or self._timer.expired):
            return plan
        return self._run(self._ipopt, known, guess)

    def _at_rest(self, state: Array) -> Plan:
        problem = self._problem
        variables = np.tile(np.r_[np.clip(0.0, problem.lower, problem.upper), state], (self._horizon, 1))
        multipliers = np.zeros((self._horizon, state.size + problem.constraints.numel()))
        return Plan(variables, np.zeros_like(variables), multipliers, problem.action.numel())

    def _run(self, solver: ca.Function, known: Array, guess: Plan) -> Plan:
        result = solver(
            x0=guess.variables.ravel(),
            lam_x0=guess.bound_multipliers.ravel(),
            lam_g0=guess.multipliers.ravel(),
            p=known,
            **self._bounds,
        )
        stats = solver.stats()
        cost = float(result["f"]) / self._weight
        x, lam_x, lam_g = (result[name].full().reshape(self._horizon, -1) for name in ("x", "lam_x", "lam_g"))
        solved = bool(stats["success"]) and math.isfinite(cost + x.sum())
        return Plan(
            x, lam_x, lam_g, guess.n_actions, cost, solved, stats["return_status"], stats["iter_count"]
        )


def transcribe(problem: ControlProblem, horizon: int) -> dict[str, ca.SX]:
    """Return the nonlinear program. Past `steps` the state stands still, so one program serves to the end."""
    arguments = [problem.state, problem.action, problem.inputs]
    stage = ca.Function("stage", arguments, [problem.dynamics, problem.cost])
    limits = ca.Function("limits", arguments, [problem.constraints])
    terminal = ca.Function("terminal", [problem.state, problem.inputs], [problem.terminal_cost])
    acted_on = ca.which_depends(problem.constraints, problem.action, 1, True)

    start = ca.SX.sym("start", problem.state.numel())
    steps = ca.SX.sym("steps")
    weight = ca.SX.sym("weight")
    w = ca.SX.sym("w", problem.inputs.numel(), horizon + 1)
    x = start
    cost = 0
    variables = []
    constraints = []
    for i in range(horizon):
        u = ca.SX.sym("u", problem.action.numel())
        following = ca.SX.sym("x", problem.state.numel())
        reached, stage_cost = stage(x, u, w[:, i])
        now = limits(x, u, w[:, i])
        after = limits(following, u, w[:, i + 1])
        cost += ca.if_else(i < steps, weight * stage_cost, ca.sumsqr(u))
        constraints.append(following - ca.if_else(i < steps, reached, x))
        constraints += [
            ca.if_else(i < steps, (now if acted else after)[j], -1) for j, acted in enumerate(acted_on)
        ]
        variables += [u, following]
        x = following
    return {
        "x": ca.vertcat(*variables),
        "p": ca.vertcat(start, ca.vec(w), steps, weight),
        "f": cost + weight * terminal(x, w[:, horizon]),
        "g": ca.vertcat(*constraints),
    }


class _Timer(ca.Callback):
    """Called by a solver after each iteration; stops it once the time is up."""

    until = math.inf

    def __init__(self) -> None:
        super().__init__()
        self.construct("timer", {})

    @property
    def expired(self) -> bool:
        return time.perf_counter() > self.until

    def get_n_in(self) -> int:
        return int(ca.nlpsol_n_out())

    def get_sparsity_in(self, index: int) -> ca.Sparsity:
        return ca.Sparsity(0, 0)  # It needs none of the iterate.

    def eval(self, arguments: Any) -> list[float]:
        return [float(self.expired)]
