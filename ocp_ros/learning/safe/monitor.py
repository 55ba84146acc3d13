"""The one kernel that runs at every step: it records the step, and compares it with not tuning at all."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Layout
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.safe.actuator import COEFFICIENTS
from ocp_ros.learning.safe.counterfactual import Counterfactual, state_error

# The account of the real cost against the starting parameters' counterfactual one.
LEDGER = Layout(
    steps=1,
    cost=1,  # The real total.
    start_cost=1,  # The starting parameters' total,
    start_size=1,  # and the same without signs.
    least_cost=1,  # Of any one step.
    start_peak=1,  # The starting parameters' largest error.
    drawdown=1,  # What has been lost since the lead over the starting parameters was greatest.
    steps_behind=1,  # For which the drawdown has been beyond its allowance.
    peak_cost=1,  # Of any one step.
    cost_level=1,  # A recent peak of the real cost.
)
LIMITS = Layout(time_constant=1, error_ratio=1)

_LOSS_ALLOWED = 0.015  # Of the start's total cost, before the parameters go back.
_SETTLING_ALLOWED = 2.0  # Time constants. New parameters may spend effort this long before it pays.
_LEAST_SETTLING = 40  # Steps. A disturbance may last longer than a fast loop's time constant.
_EARLY_LOSS = 0.25  # Of the start's total cost: the most that settling may excuse.
_SAVINGS_AT_RISK = 0.5  # Of what tuning has saved so far.
_SWELL = 4.0  # A cost this many times its recent peak calls for a review at once.
_UNLIKE_BEFORE = 20.0  # Times the largest cost so far.
_PEAK_MEMORY = 50.0  # Time constants over which that peak fades.
_LOOP_TERMS = 4  # Of the loop's series. A loop with more integrators than this is rare.
_LOOP_CHANGE = 0.2  # A term this far outside its range so far means a new operating point.
_MODEL_ERROR = 0.05  # Of a state's predicted change: no prediction is trusted more closely.
_VARIANCE_WEIGHT = 0.002  # Of each step, in the variance of the prediction errors.
_RIDGE = 1e-6  # Relative. It shares an error out between actions that have the same effect.
_TINY = 1e-150  # Keeps 0/0 away, in any units.


class Signal(IntEnum):
    """What a step has to report."""

    NONE = 0
    SURPRISE = 1  # The cost has swelled, or the operating point is new.
    STRAYING = 2  # The starting parameters would never have strayed as far.
    LOSING = 3  # The starting parameters would have cost less.
    UNLIKE_BEFORE = 4  # The step costs far more than any that the parameters were chosen on.
    NOT_FINITE = 5  # The step is left out.


def monitor_kernel(problem: Problem, counterfactual: Counterfactual) -> Kernel:
    """Return the kernel. Where `fresh` is set, the step does not follow on from the last one."""
    given = {
        "state": problem.state,
        "inputs": problem.inputs,
        "parameters": problem.parameters,
        "start": ca.SX.sym("start", problem.parameters.numel()),
        "coefficients": ca.SX.sym("coefficients", COEFFICIENTS * problem.action.numel()),
        "limits": ca.SX.sym("limits", LIMITS.size),
        "ledger": ca.SX.sym("ledger", LEDGER.size),
        "shadow": ca.SX.sym("shadow", counterfactual.step.size1_in(0)),
        "fresh": ca.SX.sym("fresh"),
        "vetoed": ca.SX.sym("vetoed"),
    }
    filters = Filters(dt=1.0)
    queue = ca.horzcat(filters.recall("queue", ca.SX(problem.action.numel(), problem.delay)), problem.policy)
    filters.store("queue", queue[:, 1:])
    applied = queue[:, 0]
    predicted, by_state, by_action = ca.substitute(
        [
            problem.dynamics,
            *(ca.jacobian(problem.dynamics, part) for part in (problem.state, problem.action)),
        ],
        [problem.action],
        [applied],
    )
    steps = given["ledger"][LEDGER.steps]
    commanded, received = _received_action(problem, filters, predicted, by_action, steps, given["fresh"])
    row = ca.vertcat(problem.state, problem.inputs, problem.policy, applied, predicted, commanded, received)

    shadow, start_cost, start_error = counterfactual.step(
        given["shadow"], given["start"], ca.vertcat(row, given["coefficients"])
    )
    cost = ca.substitute(problem.cost, problem.action, problem.policy)
    error = state_error(problem)
    shadow_is_finite = _finite(ca.vertcat(shadow, start_cost))
    ledger, signal, veto_limits = _account(
        LEDGER.split(given["ledger"]),
        LIMITS.split(given["limits"]),
        (cost, error),
        (ca.if_else(shadow_is_finite, start_cost, cost), ca.if_else(shadow_is_finite, start_error, error)),
    )
    feedback = ca.substitute(ca.jacobian(problem.policy, problem.state), problem.parameters, given["start"])
    moved = _operating_point_moved(filters, feedback, by_state, by_action, steps)

    signal = ca.mmax(
        ca.vertcat(signal, moved * int(Signal.SURPRISE), given["vetoed"] * int(Signal.UNLIKE_BEFORE))
    )

    given["memory"] = filters.old
    finite = _finite(ca.vertcat(row, cost))
    outputs = {
        "row": row,
        "signal": ca.if_else(finite, signal, int(Signal.NOT_FINITE)),
        "fresh": ca.logic_not(finite),
        "veto_limits": ca.if_else(finite, veto_limits, ca.inf),
        "ledger": ca.if_else(finite, ledger, given["ledger"]),
        "shadow": ca.if_else(finite, ca.if_else(shadow_is_finite, shadow, 0), given["shadow"]),
        "memory": ca.if_else(finite, filters.new, filters.old),
    }
    if problem.observer is not None:
        observed = ca.substitute(list(outputs.values()), [problem.state], [problem.observer])
        outputs = dict(zip(outputs, observed, strict=True))
    return Kernel("monitor", given, outputs)


def _finite(values: ca.SX) -> ca.SX:
    return ca.fabs(ca.sum1(values)) < ca.inf


def _received_action(
    problem: Problem, filters: Filters, predicted: ca.SX, by_action: ca.SX, steps: ca.SX, fresh: ca.SX
) -> tuple[ca.SX, ca.SX]:
    """Return the last step's action as the model took it, and the action that best explains this state.

    Both are changes of the state, projected on the actions by weighted least squares.
    """
    miss = ca.if_else(fresh, 0, problem.state - filters.previous("predicted", predicted))
    variance = filters.recall("variance", miss)
    sample = miss**2 + (_MODEL_ERROR * (predicted - problem.state)) ** 2
    variance = filters.store(
        "variance", variance + ca.fmax(1 / (steps + 1), _VARIANCE_WEIGHT) * (sample - variance)
    )

    # A saturated action has no derivative, so its direction stays as it last was.
    held = filters.recall("directions", by_action)
    columns = zip(ca.horzsplit(by_action), ca.horzsplit(held), strict=True)
    directions = ca.horzcat(*(ca.if_else(ca.sumsqr(new) > 0, new, old) for new, old in columns))
    filters.store("directions", directions)
    weighted = ca.project(directions, by_action.sparsity()) / ca.repmat(
        variance + _TINY, 1, directions.size2()
    )
    normal = weighted.T @ directions
    normal += ca.diag(_RIDGE * ca.diag(normal) + _TINY)
    projection = ca.ldl_solve(weighted.T, *ca.ldl(ca.triu2symm(ca.triu(normal)), False))
    projection = ca.if_else(_finite(ca.vec(projection)), projection, 0)

    unforced = ca.substitute(problem.dynamics, problem.action, ca.SX.zeros(problem.action.shape))
    command = projection @ (predicted - unforced)
    commanded = filters.previous("commanded", ca.if_else(_finite(command), command, 0))
    return commanded, commanded + filters.previous("projection", projection) @ miss


def _operating_point_moved(
    filters: Filters, feedback: ca.SX, by_state: ca.SX, by_action: ca.SX, steps: ca.SX
) -> ca.SX:
    """Say whether the starting parameters' loop is unlike any so far.

    The loop is a series in 1 / (z − 1), with terms K (A − I)ᵏ B. They do not depend on the state's frame.
    """
    terms = []
    response = by_action
    for _ in range(_LOOP_TERMS):
        terms.append(ca.diag(feedback @ response))
        response = by_state @ response - response
    loop = ca.densify(ca.vertcat(*terms))
    lowest = filters.recall("lowest", loop)
    highest = filters.recall("highest", loop)
    tolerance = _LOOP_CHANGE * ca.fmax(highest, -lowest)
    outside = ca.logic_or(loop < lowest - tolerance, loop > highest + tolerance)
    filters.store("lowest", ca.if_else(steps, ca.if_else(outside, ca.fmin(lowest, loop), lowest), loop))
    filters.store("highest", ca.if_else(steps, ca.if_else(outside, ca.fmax(highest, loop), highest), loop))
    return ca.sum1(outside) > 0


def _account(
    old: Any, limits: Any, real: tuple[ca.SX, ca.SX], start: tuple[ca.SX, ca.SX]
) -> tuple[ca.SX, ca.SX, ca.SX]:
    """Enter a step's cost and error, real and the start's. Return the ledger, `Signal` and veto limits."""
    cost, error = real
    start_cost, start_error = start
    steps = old.steps + 1
    start_size = old.start_size + ca.fabs(start_cost)
    start_peak = ca.fmax(old.start_peak, start_error)
    drawdown = ca.fmax(old.drawdown + cost - start_cost, 0)
    settling = _SETTLING_ALLOWED * limits.time_constant
    best_lead = ca.fmax(old.start_cost - old.cost + old.drawdown, 0)
    at_risk = _SAVINGS_AT_RISK * best_lead
    excused = ca.fmin(ca.fmax(settling, _LEAST_SETTLING) / steps, _EARLY_LOSS)
    allowance = (_LOSS_ALLOWED + excused) * start_size + at_risk
    behind = drawdown > allowance
    steps_behind = behind * (old.steps_behind + 1)
    # Effort that has bought a smaller error may yet pay for itself.
    losing = ca.logic_and(behind, ca.logic_or(error > start_error, steps_behind > settling))
    straying = error > limits.error_ratio * start_peak
    swelled = ca.fabs(cost) > _SWELL * old.cost_level
    faded_level = old.cost_level * (1 - 1 / (_PEAK_MEMORY * limits.time_constant))
    ledger = LEDGER.join(
        steps=steps,
        cost=old.cost + cost,
        start_cost=old.start_cost + start_cost,
        start_size=start_size,
        least_cost=ca.if_else(old.steps, ca.fmin(old.least_cost, cost), cost),
        start_peak=start_peak,
        peak_cost=ca.fmax(old.peak_cost, ca.fabs(cost)),
        drawdown=drawdown,
        steps_behind=steps_behind,
        cost_level=ca.if_else(swelled, ca.fabs(cost), faded_level),
    )
    unlike_before = ca.logic_and(behind, cost > _UNLIKE_BEFORE * old.peak_cost)
    signals = {
        Signal.SURPRISE: swelled,
        Signal.STRAYING: straying,
        Signal.LOSING: losing,
        Signal.UNLIKE_BEFORE: unlike_before,
    }
    gravest = ca.mmax(ca.vertcat(*(int(signal) * raised for signal, raised in signals.items())))
    veto_limits = ca.vertcat(_UNLIKE_BEFORE * ledger[LEDGER.peak_cost], _LOSS_ALLOWED * start_size + at_risk)
    return ledger, gravest, veto_limits
