import copy
import pickle
import time

import casadi as ca
import numpy as np
import pytest

from ocp_ros import MPC, ControlProblem, InputError, LinearSystem, horizon_study, offline_optimum
from ocp_ros.predictive.confidence import quadratic_program

x, u, w = ca.SX.sym("x", 2), ca.SX.sym("u"), ca.SX.sym("w", 2)  # w: a push, and a speed limit
PARTS = {
    "state": x,
    "action": u,
    "inputs": w,
    "dynamics": x + 0.1 * ca.vertcat(x[1], ca.sin(x[0]) + u + w[0]),
    "cost": ca.sumsqr(x) + 0.01 * u**2,
    "terminal_cost": 5 * ca.sumsqr(x),
    "constraints": ca.vertcat(-x[1] - w[1], x[1] * u - 0.3),
    "lower": -2,
    "upper": 2,
}
PROBLEM = ControlProblem(**PARTS)
ADVANCE = ca.Function("advance", [x, u, w], [PROBLEM.dynamics])
INPUTS = np.column_stack([0.5 * np.sin(np.arange(31) / 3), np.linspace(0.3, 0.5, 31)])
IMPOSSIBLE = [0.0, -50.0]


def test_with_the_whole_future_in_view_it_follows_the_offline_optimum():
    best, mpc, state = offline_optimum(PROBLEM, [1, 0], INPUTS), MPC(PROBLEM, 30), [1, 0]
    for t in range(30):
        action = mpc.step(state, INPUTS[t:], steps_left=30 - t)
        assert (mpc.outcome, mpc.source) == ("solved", "solver")
        np.testing.assert_allclose(action, best.actions[t], atol=1e-3)
        state = ADVANCE(state, action, INPUTS[t]).full().ravel()
    slack = best.states[:, 1] + INPUTS[1:, 1]
    assert -1e-7 < slack.min() < 1e-5  # The speed limit binds, and holds.
    assert best.actions.min() == pytest.approx(-2, abs=1e-5)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_or_a_pickle_goes_on_from_the_same_plan(duplicate):
    mpc = MPC(PROBLEM, 10, deadline=1e6)
    mpc.step([1, 0], INPUTS)
    twin = duplicate(mpc)
    coasting = mpc.step([np.nan, 0], INPUTS)
    assert twin.step([np.nan, 0], INPUTS).tolist() == coasting.tolist()
    assert twin.source == "plan"
    np.testing.assert_allclose(twin.step([0.9, -0.2], INPUTS), mpc.step([0.9, -0.2], INPUTS), atol=1e-6)


def test_constraints_may_be_written_as_inequalities():
    written = ControlProblem(**PARTS | {"constraints": [x[1] >= -w[1], x[1] * u < 0.3]})
    plans = [offline_optimum(problem, [1, 0], INPUTS).actions for problem in (written, PROBLEM)]
    np.testing.assert_allclose(*plans, atol=1e-6)
    with pytest.raises(InputError, match="constraints must each be an inequality"):
        ControlProblem(**PARTS | {"constraints": x[0] == 1})


def test_a_warm_start_takes_fewer_iterations():
    mpc = MPC(PROBLEM, 10)
    action, cold = mpc.step([1, 0], INPUTS), mpc.plan.iterations
    mpc.step(ADVANCE([1, 0], action, INPUTS[0]), INPUTS[1:])
    assert mpc.plan.iterations <= 4 < cold


def test_a_state_just_past_its_limit_is_steered_back():
    mpc = MPC(PROBLEM, 10)
    mpc.step([1, -0.35], [0, 0.3])
    assert mpc.outcome == "solved"
    assert mpc.plan.states[0, 1] >= -0.3 - 1e-7


def test_a_failed_solve_follows_the_last_plan_then_the_fallback_and_recovers(capfd):
    mpc = MPC(PROBLEM, 10, fallback=-10 * x[0], coast=2)
    mpc.step([1, 0], INPUTS)
    planned = mpc.plan.actions.copy()
    for state, predictions, source, expected in (
        ([1, 0], IMPOSSIBLE, "plan", planned[1]),
        ([np.nan, 0], INPUTS, "plan", planned[2]),
        ([0.1, 0], IMPOSSIBLE, "fallback", -1),
        ([1, 0], [np.nan, 1], "fallback", -2),
        ([np.nan, 0], INPUTS, "fallback", 0),
    ):
        assert mpc.step(state, predictions) == pytest.approx(expected)
        assert (mpc.outcome, mpc.source) == ("failed", source)
    assert mpc.step([1, 0], INPUTS) == pytest.approx(planned[0], abs=1e-5)
    assert capfd.readouterr() == ("", "")


def test_a_late_solve_is_cut_short_and_not_acted_on(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks))
    mpc = MPC(PROBLEM, 10, deadline=2.5, fallback=0.25)
    assert mpc.step([1, 0], INPUTS) == 0.25
    assert (mpc.outcome, mpc.source) == ("late", "fallback")
    assert mpc.plan.iterations <= 3
    mpc.deadline = 1000
    mpc.step([1, 0], INPUTS)
    assert mpc.outcome == "solved"


def test_a_problem_needs_no_inputs_or_constraints():
    plain = ControlProblem(state=u, action=w[0], dynamics=u + w[0], cost=u**2 + w[0] ** 2, terminal_cost=u**2)
    assert MPC(plain, 1).step(1.0) == pytest.approx(-0.5)


def test_regret_decays_as_the_square_of_the_closed_loop():
    system = LinearSystem(1, 1, 1, 10)
    study = horizon_study(
        quadratic_program(system), 0, np.random.default_rng(0).normal(size=150), (3, 6, 9, 12)
    )
    assert study.decay == pytest.approx(system.decay**2, rel=0.1)
    assert 3 < study.horizon_for(0.01) < study.horizon_for(0.001) <= 12


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ControlProblem(**PARTS | {"terminal_cost": u}), "terminal_cost uses u"),
        (lambda: ControlProblem(**PARTS | {"dynamics": u}), "dynamics has shape"),
        (lambda: ControlProblem(**PARTS | {"lower": 3}), "is above upper"),
        (lambda: MPC(PROBLEM, 0), "horizon = 0"),
        (lambda: MPC(PROBLEM, 3).step([1], INPUTS), "state must have 2"),
        (lambda: MPC(PROBLEM, 3).step([1, 0], INPUTS.T), r"predictions must have shape \(steps, 2\)"),
    ],
)
def test_errors_name_the_argument(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("unit", [1e-10, 1e8])
def test_the_costs_unit_does_not_matter(unit):
    scaled = ControlProblem(**PARTS | {name: unit * PARTS[name] for name in ("cost", "terminal_cost")})
    plain, other = (offline_optimum(problem, [1, 0], INPUTS) for problem in (PROBLEM, scaled))
    np.testing.assert_allclose(other.actions, plain.actions, atol=1e-5)
    assert other.cost == pytest.approx(unit * plain.cost, abs=0, rel=1e-6)
