"""How long a horizon is worth having: MPC's dynamic regret against the offline optimum (thesis 3.2)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import numbers
from ocp_ros.predictive.control_problem import ControlProblem
from ocp_ros.predictive.mpc import MPC
from ocp_ros.predictive.planner import Plan, Planner
from ocp_ros.settings import InputError

# Regret below this share of the optimal cost is the solvers' tolerance.
_RESOLUTION = 1e-7


@dataclass(frozen=True)
class HorizonStudy:
    """Regret at each horizon, and the line `regret ≈ scale · decay^horizon` through it."""

    horizons: Array
    regret: Array
    unsolved: Array  # Steps that fell back. Such a run may break constraints, so the line leaves it out.
    optimal_cost: float
    decay: float  # NaN unless two horizons have a regret to measure.
    scale: float

    def horizon_for(self, share: float = 0.01) -> int:
        """Return the shortest horizon whose regret the line puts within `share` of the optimal cost."""
        if not share > 0:
            raise InputError(f"share must be positive, not {share}")
        allowed = share * abs(self.optimal_cost)
        if self.decay < 1 and allowed:
            return max(1, math.ceil(math.log(allowed / self.scale) / math.log(self.decay)))
        if (good := (self.regret <= allowed) & (self.unsolved == 0)).any():
            return int(self.horizons[good].min())
        raise InputError("regret does not fall over these horizons: try longer ones, or a terminal cost")


def offline_optimum(
    problem: ControlProblem, start: ArrayLike, inputs: ArrayLike, guess: Plan | None = None
) -> Plan:
    """Return the best plan that knows all of `inputs`: a row for each step, and one for the end."""
    table = _run_inputs(problem, inputs)
    x = numbers("start", start, problem.state.numel())
    return Planner(problem, len(table) - 1).solve(x, table, len(table) - 1, guess)


def horizon_study(
    problem: ControlProblem, start: ArrayLike, inputs: ArrayLike, horizons: Sequence[int] = range(2, 21, 2)
) -> HorizonStudy:
    """Run MPC with exact predictions of typical `inputs` at each horizon, and fit its regret's decay."""
    table = _run_inputs(problem, inputs)
    x = numbers("start", start, problem.state.numel())
    if not len(horizons):
        raise InputError("horizons is empty")
    runs, failures = zip(*(_closed_loop(MPC(problem, k), x, table) for k in horizons), strict=True)
    # The problem need not be convex, so the optimum is also sought from the longest horizon's run.
    optima = [offline_optimum(problem, x, table, guess) for guess in (None, runs[int(np.argmax(horizons))])]
    if not any(plan.solved for plan in optima):
        raise InputError(f"the offline problem could not be solved: {optima[0].status}")
    best = min(plan.cost for plan in optima if plan.solved)
    steps = np.array(horizons)
    regret = np.array([run.cost for run in runs]) - best
    unsolved = np.array(failures)
    measured = np.isfinite(regret) & (regret > _RESOLUTION * abs(best)) & (unsolved == 0)
    # A horizon too short to stabilise the system costs many times the optimum, and is off the line.
    if np.count_nonzero(stable := measured & (regret < 10 * abs(best))) >= 2:
        measured = stable
    line = np.full(2, np.nan)
    if len(set(steps[measured])) >= 2:
        line = np.exp(np.polyfit(steps[measured], np.log(regret[measured]), 1))
    return HorizonStudy(steps, regret, unsolved, best, float(line[0]), float(line[1]))


def _closed_loop(mpc: MPC, x: Array, inputs: Array) -> tuple[Plan, int]:
    """Return what MPC did, as a plan with its cost, and the number of steps at which it fell back."""
    p = mpc.problem
    steps = len(inputs) - 1
    stage = ca.Function("stage", [p.state, p.action, p.inputs], [p.dynamics, p.cost])
    rows = []
    total = 0.0
    unsolved = 0
    for t in range(steps):
        u = mpc.step(x, inputs[t : t + mpc.horizon + 1], steps - t)
        x, cost = (value.full().ravel() for value in stage(x, u, inputs[t]))
        rows.append(np.concatenate([u, x]))
        total = total + cost[0]
        unsolved = unsolved + (mpc.outcome != "solved")
    total += float(ca.Function("terminal", [p.state, p.inputs], [p.terminal_cost])(x, inputs[-1]))
    multipliers = np.zeros((steps, x.size + p.constraints.numel()))
    return Plan(np.array(rows), np.zeros(np.shape(rows)), multipliers, p.action.numel(), total), unsolved


def _run_inputs(problem: ControlProblem, inputs: ArrayLike) -> Array:
    table = problem.rows("inputs", inputs)
    if len(table) < 2 or not np.isfinite(table).all():
        raise InputError("inputs must be finite, with a row for each step and one for the end")
    return table
