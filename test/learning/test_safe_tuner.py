"""The default tuner, with no options, on robots of many scales."""

import copy
import pickle

import casadi as ca
import numpy as np
import pytest
from robot_zoo import cart_pole, network, oven, random_robot, scalar, servo

from ocp_ros import Problem, Robot, TunedPolicy, make_tuner
from ocp_ros.kernels.kernel import Kernel


def late_cost(robot, method="guarded", parameters=None, seed=0):
    policy = robot.policy(method)
    if parameters is not None:
        policy.parameters[:] = parameters
    return robot.run(policy, seed).costs[robot.steps // 2 :].mean()


def excursion(run):
    return np.abs(run.states[:, 0]).max()


@pytest.mark.parametrize(
    "robot",
    [
        servo(),
        servo(dt=0.002, seconds=100),
        servo(dt=0.05, seconds=300),
        servo(task="steps"),
    ],
    ids=["100 Hz", "500 Hz", "20 Hz", "steps"],
)
def test_it_comes_near_the_optimal_regulator(robot):
    assert late_cost(robot) < 1.15 * late_cost(robot, "fixed", [33.3, 8.2])


def test_gains_far_too_high_come_down_as_far_as_the_excursion_allows():
    robot = servo(initial=(200, 15), effort=0.1, seconds=40)
    untuned = robot.run(robot.policy("fixed"), 1)
    limited = robot.run(robot.policy(), 1)
    free = robot.run(robot.policy(max_excursion=0), 1)
    assert limited.costs.sum() < 0.9 * untuned.costs.sum()
    assert excursion(limited) < 1.5 * excursion(untuned) < excursion(free)
    assert free.costs[2000:].mean() < 1.3 * late_cost(robot, "fixed", [10, 4.5], seed=1)


def test_gains_that_are_already_the_best_cost_no_more():
    robot = servo(initial=(33.3, 8.2), seconds=40)
    assert robot.run(robot.policy()).costs.sum() < 1.02 * robot.run(robot.policy("fixed")).costs.sum()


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


@pytest.mark.parametrize("limit", [2.0, 4.0])
def test_the_margin_holds_where_more_gain_always_looks_better(limit):
    robot = servo(effort=0, delay=5, task="sine", seconds=40)
    position, velocity = robot.run(robot.policy(max_sensitivity=limit)).parameters[-1]
    z = np.exp(1j * np.linspace(1e-3, np.pi, 5000))
    integrator = 0.01 / (z - 1)
    loop = (position * integrator**2 + velocity * integrator) * z**-5
    assert 0.8 * limit < np.abs(1 / (1 + loop)).max() < 1.1 * limit


@pytest.mark.parametrize(
    ("effort", "lag", "seed"), [(0.003, 8, 0), (0.003, 8, 1), (0.01, 15, 2), (0.01, 15, 3)]
)
def test_a_delay_that_the_model_lacks_is_found_and_allowed_for(effort, lag, seed):
    robot = servo(effort=effort, lag=lag, seconds=60)
    policy = robot.policy()
    run = robot.run(policy, seed)
    untuned = robot.run(robot.policy("fixed"), seed)
    found = policy.tuner.actuator
    assert found.delay[0] + found.lag[0] == pytest.approx(lag, rel=0.4)
    assert run.costs.mean() < 0.7 * untuned.costs.mean()
    assert excursion(run) < 1.5 * excursion(untuned)


def lane_keeping():
    """A car whose speed moves between 5 and 15 m/s. Gains that suit the first are unstable at the second."""
    state = ca.SX.sym("state", 3)
    command = ca.SX.sym("command")
    gains = ca.SX.sym("gain", 2)
    road = ca.SX.sym("road", 2)
    offset, heading, steering = ca.vertsplit(state)
    curvature, speed = ca.vertsplit(road)
    rates = ca.vertcat(
        speed * ca.sin(heading),
        speed * (ca.tan(steering) / 2.7 - curvature),
        (ca.fmin(ca.fmax(command, -0.5), 0.5) - steering) / 0.15,
    )
    return Problem(
        state=state,
        action=command,
        parameters=gains,
        inputs=road,
        dynamics=state + 0.02 * rates,
        policy=2.7 * curvature - gains[0] * offset - gains[1] * heading,
        residuals=ca.vertcat(offset, command),
        initial=[0.05, 0.5],
        lower=0.001,
        upper=10,
        delay=5,
    )


def drive(policy, steps):
    """Return the mean cost and the worst offset."""
    problem = policy.problem
    advance = Kernel(
        "car",
        {"state": problem.state, "command": problem.action, "road": problem.inputs},
        {"state": problem.dynamics},
    )
    state = advance["state"]
    count = np.arange(steps)
    speeds = np.interp(count % 5000, [0, 2250, 2500, 4750, 5000], [5, 5, 15, 15, 5])
    roads = np.column_stack([0.02 * np.sin(0.008 * count), speeds])
    sent = [0.0] * 5
    offsets = []
    for step, noise in enumerate(np.random.default_rng(0).normal(size=(steps, 3))):
        sent.append(policy.step(state + noise * [0.02, 0.003, 0], roads[step])[0])
        advance["command"][:] = sent[step]
        advance["road"][:] = roads[step]
        advance.run()
        state[1] += 5e-4 * noise[2]
        offsets.append(state[0])
    return np.mean(np.square(offsets) + np.square(sent[5:])) / 2, np.abs(offsets).max()


def test_a_car_keeps_its_lane_better_while_its_speed_changes():
    cost, offset = drive(TunedPolicy(lane_keeping()), 20_000)
    untuned_cost, untuned_offset = drive(TunedPolicy(lane_keeping(), "fixed"), 20_000)
    assert cost < 0.8 * untuned_cost
    assert offset < 1.2 * untuned_offset


def test_a_declared_operating_point_has_its_margin_before_it_is_visited():
    x = ca.SX.sym("x")
    u = ca.SX.sym("u")
    k = ca.SX.sym("k")
    strength = ca.SX.sym("strength")
    parts = {"state": x, "action": u, "parameters": k, "inputs": strength, "initial": 0.02}
    parts |= {"dynamics": x + strength * u, "policy": -k * x, "residuals": ca.vertcat(x, u)}
    learned = []
    for points in ([], [([0.0], [10.0])]):
        problem = Problem(**parts, operating_points=points)
        robot = Robot(
            problem, plant=lambda t, x, u, rng: x + u + rng.normal(), inputs=lambda *_: 1.0, steps=2000
        )
        learned.append(robot.run(robot.policy()).parameters[-1, 0])
    assert learned[0] == pytest.approx(0.618, abs=0.08)  # Unstable at a strength of 10.
    assert learned[1] == pytest.approx(0.15, abs=0.02)  # The peak there is 2 / (2 − 10 k) = 4.


def test_gains_from_a_quiet_stretch_are_vetoed_at_the_first_large_step():
    x = ca.SX.sym("x")
    u = ca.SX.sym("u")
    k = ca.SX.sym("k")
    goal = ca.SX.sym("goal")
    problem = Problem(
        state=x,
        action=u,
        parameters=k,
        inputs=goal,
        dynamics=x + 0.05 * u,
        policy=k * (goal - x),
        residuals=ca.vertcat(x - goal, 0.3 * u),
        initial=1,
    )
    robot = Robot(
        problem, plant=lambda t, x, u, rng: x + 0.05 * u + 1e-3 * rng.normal(), inputs=lambda *_: 0.0
    )
    policy = robot.policy()
    robot.run(policy, steps=1000)
    assert policy.parameters[0] > 2
    assert policy.step([0.0], [1.0]).tolist() == [1.0]
    assert (policy.tuner.rollbacks, policy.tuner.events[-1].kind) == (1, "rollback")


def test_bounds_hold_among_bad_samples():
    robot = servo(seconds=40)
    robot.problem.upper[:] = 10, 2
    tuner = make_tuner(robot.problem)
    states = robot.run(robot.policy("fixed")).states
    seen = np.array(
        [tuner.step(x if t % 7 else [np.nan, np.inf], [0.0]).copy() for t, x in enumerate(states)]
    )
    assert seen[:, 0].std() > 0
    assert ((seen >= 0) & (seen <= [10, 2])).all()


@pytest.mark.parametrize("method", ["guarded", "mgaps", "difftune", "orpf", "fixed"])
def test_a_state_that_is_not_finite_never_reaches_the_action_or_the_parameters(method):
    policy = servo().policy(method)
    assert policy.step([np.nan, np.nan], [0.0]).tolist() == [0.0]
    good = policy.step([0.1, 0.0], [0.0])
    for _ in range(300):
        action = policy.step([np.nan, 0.0], [np.inf])
        assert np.isfinite(action).all() and action[0] * good[0] > 0
    assert np.isfinite(policy.parameters).all()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
@pytest.mark.parametrize("method", ["guarded", "mgaps", "difftune", "orpf"])
def test_a_copy_or_a_pickle_goes_on_as_the_original_does(method, duplicate):
    robot = servo(seconds=6)
    policy = robot.policy(method)
    robot.run(policy, steps=100)
    twin = duplicate(policy)
    learned = robot.run(policy, 1).parameters
    assert learned[-1].tolist() != learned[0].tolist()
    assert robot.run(twin, 1).parameters.tolist() == learned.tolist()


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
