import casadi as ca
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.learning.episodic import DiffTune, Orpf
from ocp_ros.learning.gauss_newton import GaussNewton
from ocp_ros.learning.mgaps import MGaps
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.qp import solve_qp
from ocp_ros.quadrotor.thesis import thesis_problem


def pendulum(delay=0, lower=0.0, upper=50.0):
    x, u, theta, target = ca.SX.sym("x", 2), ca.SX.sym("u"), ca.SX.sym("theta", 2), ca.SX.sym("target")
    return Problem(
        state=x,
        action=u,
        parameters=theta,
        inputs=target,
        dynamics=x + 0.02 * ca.vertcat(x[1], u - ca.sin(x[0])),
        policy=5 * ca.tanh((theta[0] * (target - x[0]) - theta[1] * x[1]) / 5),
        residuals=[x[0] - target, 0.1 * u],
        initial=[4.0, 2.0],
        lower=lower,
        upper=upper,
        delay=delay,
    )


def rollout(problem, theta, inputs, tuner=None):
    """Return each step's cost under θ, or under the tuner's parameters."""
    arguments = [problem.state, problem.action, problem.parameters, problem.inputs]
    policy, dynamics, cost = (
        ca.Function("f", arguments, [part]) for part in (problem.policy, problem.dynamics, problem.cost)
    )
    x, queue, costs = np.zeros(problem.state.numel()), [0] * problem.delay, []
    for w in inputs:
        queue.append(u := policy(x, 0, theta, w))
        costs.append(float(cost(x, u, theta, w)))
        if tuner:
            theta = tuner.step(x, w).copy()
        x = dynamics(x, queue.pop(0), theta, w).full().ravel()
    return np.array(costs)


def surrogate_gradient(problem, inputs):
    """Central differences of each step's cost, had the parameters always been a little different."""
    return np.transpose(
        [
            (rollout(problem, problem.initial + h, inputs) - rollout(problem, problem.initial - h, inputs))
            / 2e-6
            for h in 1e-6 * np.eye(problem.initial.size)
        ]
    )


@pytest.mark.parametrize("build", [pendulum, lambda: pendulum(delay=3), thesis_problem])
def test_at_rate_zero_the_gradient_is_the_surrogate_costs(build):
    problem = build()
    inputs = np.random.default_rng(1).normal(0, 0.2, (60, problem.inputs.numel()))
    tuner = MGaps(problem, rate=0.0)
    rollout(problem, problem.initial, inputs, tuner)
    assert tuner.gradient == pytest.approx(surrogate_gradient(problem, inputs)[-1], rel=1e-5, abs=1e-9)
    assert np.abs(tuner.gradient).max() > 1e-4


def test_steps_are_projected_onto_the_bounds():
    problem = pendulum(lower=[3.9, 1.9], upper=[4.1, 2.1])
    tuner = MGaps(problem, rate=1e6)
    rollout(problem, problem.initial, np.ones((5, 1)), tuner)
    assert set(tuner.parameters) <= {3.9, 4.1, 1.9, 2.1}


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_state_moves_nothing_and_learning_goes_on(bad):
    tuner = MGaps(pendulum(delay=2), rate=0.1)
    assert tuner.step([bad, 0], [0]).tolist() == [4, 2]
    for _ in range(5):
        tuner.step([0.1, 0.2], [1])
    assert np.isfinite(tuner.parameters).all()
    assert tuner.parameters.tolist() != [4, 2]


def test_difftune_takes_one_step_on_an_episodes_summed_gradient():
    problem, inputs = pendulum(), np.ones((40, 1))
    tuner = DiffTune(problem, rate=0.3, episode=40)
    rollout(problem, problem.initial, inputs, tuner)
    assert tuner.parameters == pytest.approx(
        problem.initial - 0.3 * surrogate_gradient(problem, inputs).sum(0)
    )


def test_orpf_finds_a_minimum_from_costs_alone():
    x, u, theta = ca.SX.sym("x"), ca.SX.sym("u", 2), ca.SX.sym("theta", 2)
    bowl = Problem(
        state=x, action=u, parameters=theta, dynamics=x, policy=theta, residuals=u - [1, -1], initial=0
    )
    tuner = Orpf(bowl, rate=0.002, episode=5)
    for _ in range(5000):
        tuner.step([0])
    assert tuner.centre == pytest.approx([1, -1], abs=0.05)


@given(st.lists(st.floats(-3, 3), min_size=3, max_size=3), st.floats(1e-4, 1e4))
def test_a_gauss_newton_step_is_the_projection_in_its_own_metric(numbers, scale):
    x, u, theta, w = ca.SX.sym("x"), ca.SX.sym("u", 2), ca.SX.sym("theta", 2), ca.SX.sym("w", 3)
    residuals = w[2] * ca.vertcat(u[0] - w[0], 3 * (u[1] - w[1]))
    tuner = GaussNewton(
        Problem(
            state=x,
            action=u,
            parameters=theta,
            inputs=w,
            dynamics=x,
            policy=theta,
            residuals=residuals,
            initial=0,
        )
    )
    best, need = np.array(numbers[:2]), numbers[2]
    tuner.blend[:] = 0, 1
    tuner.step([0], [*best, scale])
    tuner.descend(fraction=1, limit=99, damping=0, slopes=np.ones((1, 2)), needs=np.array([need]))
    assert tuner.parameters == pytest.approx(
        best + max(need - best.sum(), 0) * np.array([0.9, 0.1]), abs=1e-5
    )


def test_a_need_that_cannot_be_met_loosens_no_other():
    box, slopes = np.ones(2), np.array([[0.0, 0.0], [-1.0, 0.0]])
    step = solve_qp(np.eye(2), -box, -box, box, slopes, needs=np.array([5.0, -0.1]))
    assert step == pytest.approx([0.1, 1])
