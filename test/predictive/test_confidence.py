import casadi as ca
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros import MPC, ConfidenceMPC, ControlProblem, InputError, LinearSystem
from ocp_ros.predictive.confidence import quadratic_program
from ocp_ros.predictive.follow_leader import FollowTheLeader

SYSTEM = LinearSystem([[1, 0.3], [-0.1, 1.1]], [0.1, 0.5], [1, 0.2], 0.3)


@pytest.fixture(scope="module")
def pair():
    return ConfidenceMPC(SYSTEM, 4, terminal=2, method="fixed"), MPC(quadratic_program(SYSTEM, terminal=2), 4)


@given(st.integers(0, 10_000))
def test_the_closed_form_is_the_solvers_answer(pair, seed):
    (closed, solver), rng = pair, np.random.default_rng(seed)
    x, predictions, closed.confidences[:] = rng.normal(size=2), rng.normal(size=(4, 2)), rng.uniform(size=4)
    expected = solver.step(x, closed.confidences[:, None] * predictions)
    np.testing.assert_allclose(closed.step(x, predictions), expected, atol=1e-6)


def test_it_is_the_solvers_answer_for_a_varying_system():
    x, u, w, a, r = ca.SX.sym("x", 2), ca.SX.sym("u"), ca.SX.sym("w", 2), ca.SX.sym("a"), ca.SX.sym("r")
    problem = ControlProblem(
        state=x,
        action=u,
        inputs=ca.vertcat(w, a, r),
        dynamics=ca.vertcat(x[0] + a * x[1], x[1] + a * u) + w,
        cost=ca.sumsqr(x) + r * u**2,
        terminal_cost=3 * ca.sumsqr(x),
    )
    table = np.random.default_rng(0).uniform(0.1, 1, size=(4, 4))
    systems = [LinearSystem([[1, a], [0, 1]], [0, a], 1, r) for a, r in table[:, 2:]]
    closed = ConfidenceMPC(SYSTEM, 4, terminal=3, initial=0.5, varying=True, method="fixed")
    for steps in (4, 2):
        expected = MPC(problem, 4).step([1, 2], table * [0.5, 0.5, 1, 1], steps_left=steps)
        np.testing.assert_allclose(closed.step([1, 2], table[:, :2], systems[:steps]), expected, atol=1e-6)
    with pytest.raises(InputError, match="systems must be given at each step"):
        closed.step([1, 2], table[:, :2])


def test_missing_predictions_count_as_none(pair):
    closed, rows = pair[0], np.array([[1.0, 2], [0, 0], [0, 0], [0, 0]])
    expected = closed.step([1, 0], rows)
    assert closed.step([1, 0], rows[:1]) == expected
    assert closed.step([1, 0], np.where(rows, rows, np.nan)) == expected
    with pytest.raises(InputError, match=r"predictions must have shape \(steps, 2\)"):
        closed.step([1, 0], rows.T)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_the_default_tuner_trusts_each_prediction_as_far_as_it_deserves(scale):
    system, rng = LinearSystem(1, 1, 1, 3), np.random.default_rng(0)
    w, mpc, x, seen = scale * rng.normal(size=8003), ConfidenceMPC(system, 3), 0.0, []
    for t in range(8000):
        predictions = w[t : t + 3] * [1, 1, -1] + scale * rng.normal(size=3) * [0, 1, 0]
        x += mpc.step(x, predictions).item() + w[t]
        seen.append(mpc.confidences.copy())
    np.testing.assert_allclose(np.mean(seen[4000:], axis=0), [1, 0.5, 0], atol=0.1)


def test_follow_the_leader_matches_its_definition():
    rng, lqr, steps = np.random.default_rng(0), SYSTEM.lqr, 12
    w = rng.normal(size=(steps + 1, 2))
    predicted, leader, x = w + rng.normal(size=w.shape), FollowTheLeader(SYSTEM, 4), np.zeros(2)
    for t in range(steps + 1):
        x = SYSTEM.A @ x + SYSTEM.B @ leader.step(x, predicted[t:]) + w[t]
    true, told = (
        np.array(
            [
                sum(np.linalg.matrix_power(lqr.F.T, t - s) @ lqr.P @ series[t] for t in range(s, steps))
                for s in range(steps)
            ]
        )
        for series in (w, predicted)
    )
    weighted = told @ SYSTEM.B @ lqr.G
    assert leader.confidences.item() == pytest.approx(np.sum(weighted * true) / np.sum(weighted * told))
