"""The default tuner, with no options, on robots of many scales."""

import casadi as ca
import numpy as np
import pytest
from robot_zoo import cart_pole, network, oven, random_robot, scalar, servo

from ocp_ros import make_tuner


def late_cost(robot, method="guarded", parameters=None, seed=0):
    policy = robot.policy(method)
    if parameters is not None:
        policy.parameters[:] = parameters
    return robot.run(policy, seed).costs[robot.steps // 2 :].mean()


@pytest.mark.parametrize(
    "robot",
    [
        servo(),
        servo(dt=0.002, seconds=150),
        servo(dt=0.05, seconds=300),
        servo(task="steps"),
        servo(initial=(400, 60)),
    ],
    ids=["100 Hz", "500 Hz", "20 Hz", "steps", "gains too high"],
)
def test_it_comes_near_the_optimal_regulator(robot):
    assert late_cost(robot) < 1.15 * late_cost(robot, "fixed", [33.3, 8.2])


def test_gains_far_too_high_come_down_without_falling_through():
    robot = servo(initial=(200, 15), effort=0.1, seconds=40)
    assert late_cost(robot, seed=1) < 1.3 * late_cost(robot, "fixed", [10, 4.5], seed=1)


def test_units_do_not_matter():
    plain, other = (servo(metre=metre, newton=1 / metre, seconds=20) for metre in (1.0, 1e3))
    learned = [robot.run(robot.policy()).parameters[-1] for robot in (plain, other)]
    assert (learned[0] > 1.5 * plain.problem.initial).all()
    np.testing.assert_allclose(learned[1] * 1e6, learned[0], rtol=0.05)


@pytest.mark.parametrize(
    "robot", [oven(), cart_pole(), network(steps=6000)], ids=["oven", "cart", "18 gains"]
)
def test_it_halves_the_cost_of_other_robots(robot):
    assert late_cost(robot) < 0.5 * late_cost(robot, "fixed")


@pytest.mark.parametrize(
    ("cost", "best"),
    [
        (lambda x, u: 1000 + x**2 + u**2, 0.618),
        (lambda x, u: ca.fabs(x) + ca.fabs(u), 0.5),
        (lambda x, u: u**2 - ca.cos(2 * x), 0.69),
    ],
    ids=["offset", "no curvature", "negative and not convex"],
)
def test_scalar_costs(cost, best):
    robot = scalar(cost)
    assert robot.run(robot.policy()).parameters[2500:].mean() == pytest.approx(best, abs=0.08)


def test_the_margin_holds_where_more_gain_always_looks_better():
    robot = servo(effort=0, delay=5, task="sine")
    margin = LoopMargin(robot.problem)
    margin.kernel["parameters"][:] = robot.run(robot.policy()).parameters[-1]
    assert 1 / -margin.constraints(1e9)[1].max() == pytest.approx(2.5, abs=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_a_delay_that_the_model_lacks_is_survived_by_rolling_back(seed):
    robot = servo(effort=0.003, lag=8, seconds=200)
    run = robot.run(policy := robot.policy(), seed)
    untuned = robot.run(robot.policy("fixed"), seed)
    assert policy.tuner.rollbacks
    assert run.costs.mean() < 0.3 * untuned.costs.mean()
    assert np.abs(run.states[:, 0]).max() < 1.5 * np.abs(untuned.states[:, 0]).max()


@pytest.mark.parametrize("seed", range(5))
def test_a_rollback_does_not_turn_ringing_into_a_wider_swing(seed):
    robot = servo(effort=0.01, lag=15, seconds=60)
    run = robot.run(policy := robot.policy(), seed)
    assert policy.tuner.rollbacks
    assert (
        np.abs(run.states[:, 0]).max()
        < 1.5 * np.abs(robot.run(robot.policy("fixed"), seed).states[:, 0]).max()
    )


def test_bounds_slew_and_bad_samples():
    robot = servo(seconds=40)
    robot.problem.upper[:] = 10, 2
    tuner, seen = make_tuner(robot.problem), []
    for t, state in enumerate(robot.run(robot.policy("fixed")).states):
        seen.append(tuner.step(state if t % 7 else [np.nan, np.inf], [0.0]).copy())
    seen = np.array(seen)
    assert seen[:, 0].std() > 0
    assert ((seen >= 0) & (seen <= [10, 2])).all()
    assert (np.abs(np.diff(seen, axis=0)) <= 0.3 * np.maximum(seen[:-1], [4, 2]) + 1e-9).all()


def test_nothing_moves_at_rest_and_a_copy_is_independent():
    robot = servo(seconds=30)
    tuner = make_tuner(robot.problem)
    for _ in range(3000):
        tuner.step([0, 0], [0])
    twin = tuner.copy()
    learned = robot.run(robot.policy(twin)).parameters[-1]
    assert tuner.parameters.tolist() == [4, 2] != learned.tolist()
    assert robot.run(robot.policy(tuner)).parameters[-1].tolist() == learned.tolist()


@pytest.mark.parametrize("seed", [44, 86], ids=["a slow pole", "coupled loops"])
def test_the_margin_keeps_fragile_robots_stable(seed):
    robot = random_robot(seed)
    tuned, untuned = (robot.run(robot.policy(method)).costs for method in ("guarded", "fixed"))
    assert tuned.mean() < untuned.mean()
    assert tuned.max() < 3 * untuned.max()
