"""Localized Predictive Control, against SciPy's optimiser and the centralised optimum."""

import casadi as ca
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear, minimize

from ocp_ros import InputError
from ocp_ros.networked.control.lpc import LocalizedPredictiveControl
from ocp_ros.networked.control.problem import Inputs, NetworkedProblem
from ocp_ros.networked.control.program import ConvexProgram
from ocp_ros.networked.control.study import Instance
from ocp_ros.networked.graph import Graph
from ocp_sim.benchmarks.lpc import random_instance, tracking_problem

X, PREVIOUS, NEIGHBOUR, W, Z = (ca.SX.sym(name) for name in ("x", "previous", "neighbour", "w", "z"))
SYMBOLS = {"action": X, "previous": PREVIOUS, "neighbour": NEIGHBOUR, "inputs": W, "edge_inputs": Z}
COSTS = {
    "node_cost": (X - W) ** 2 + 0.1 * (X - W) ** 4,
    "temporal_cost": 0.7 * (X - PREVIOUS) ** 2,
    "spatial_cost": ca.sqrt(
        1 + (X - 2 * NEIGHBOUR - Z) ** 2
    ),  # Not symmetric, so an edge's direction counts.
}
TRACKING = tracking_problem(1.0, 0.25, size=1)


@pytest.mark.parametrize("limit", [{"upper": 0.2}, {"constraints": X <= 0.2}])
def test_a_decision_solves_equation_3_14(limit):
    """Node 2 of a line, with k = 3 and r = 2: nodes 1 to 3 are free for two steps, and 5 is unseen."""
    random = np.random.default_rng(0)
    previous = random.normal(size=6)
    w = 0.7 + random.normal(size=(3, 6))
    z = random.normal(size=(3, 5))

    def cost(free):
        x = np.minimum(w[:, :5], 0.2)  # The node costs' minimisers.
        x[:2, 1:4] = free.reshape(2, 3)
        misses = x - w[:, :5]
        changes = np.diff(x, axis=0, prepend=previous[None, :5])
        gaps = x[:, :-1] - 2 * x[:, 1:] - z[:, :4]
        return (misses**2 + 0.1 * misses**4 + 0.7 * changes**2).sum() + np.sqrt(1 + gaps**2).sum()

    expected = minimize(cost, np.zeros(6), bounds=[(None, 0.2)] * 6, tol=1e-14).x
    assert expected.max() == pytest.approx(0.2)  # The limit binds.
    lpc = LocalizedPredictiveControl(NetworkedProblem(**SYMBOLS, **COSTS, **limit), Graph.grid(1, 6), 3, 2)
    assert lpc.step(previous, w, z)[2, 0] == pytest.approx(expected[1], abs=1e-5)


@settings(max_examples=25)
@given(st.integers(0, 10_000))
def test_a_bounded_program_is_solved_as_scipy_solves_it(seed):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(8, 5))
    target = random.normal(size=8)
    x = ca.SX.sym("x", 5)
    p = ca.SX.sym("p", 8)
    program = ConvexProgram(
        x, p, ca.sumsqr(ca.DM(matrix) @ x - p), ca.SX(0, 1), np.full(5, -0.2), np.full(5, 0.3)
    )
    expected = lsq_linear(matrix, target, (-0.2, 0.3), method="bvls").x
    np.testing.assert_allclose(program.solve(target, random.normal(size=5)), expected, atol=1e-6)


def test_a_node_uses_nothing_beyond_its_radius_and_horizon():
    lpc = LocalizedPredictiveControl(TRACKING, Graph.grid(1, 6), horizon=3, radius=2)

    def first_action(step, node):
        targets = np.zeros((5, 6))
        targets[step, node] = 1.0
        return lpc.step(np.zeros(6), targets)[0, 0]

    assert first_action(1, 2) > 0
    assert first_action(2, 1) > 0
    assert first_action(1, 3) == first_action(3, 1) == 0


def test_with_everything_in_sight_it_is_the_centralised_optimum():
    graph = Graph.of({"a": "bc", "b": "cd", "e": ""})  # With a loop, and a node on its own.
    instance = random_instance(tracking_problem(1.0, 1.0, size=2, lower=-0.4, upper=0.4), graph, steps=5)
    optimum = instance.optimum()
    assert np.abs(optimum).max() == 0.4
    np.testing.assert_allclose(instance.run(horizon=6, radius=4), optimum, atol=1e-8)


def test_the_gap_falls_exponentially_in_horizon_and_radius():
    decay = random_instance(TRACKING, Graph.grid(2, 6), steps=20).decay((2, 3, 4, 5, 10), (1, 2, 3, 4, 7))
    for gaps, rate in ((decay.by_horizon, decay.horizon_rate), (decay.by_radius, decay.radius_rate)):
        values = np.array(list(gaps.values())[:4])
        assert 0 < rate < 0.2
        np.testing.assert_allclose(np.log(values[1:] / values[:-1]), np.log(rate), atol=0.7)
    assert decay.by_radius[2] < 0.02


def test_inexact_predictions_cost_in_step_with_their_squared_error():
    instance = random_instance(TRACKING, Graph.grid(2, 3), steps=20)

    def extra_cost(error):
        def predict(step, ahead):
            noise = np.random.default_rng(step).normal(size=ahead.nodes.shape)
            noise[0] = 0
            return Inputs(ahead.nodes + error * noise, ahead.edges)

        return instance.cost(instance.run(8, 4, predict)) - instance.cost(instance.optimum())

    assert extra_cost(1.0) == pytest.approx(4 * extra_cost(0.5), rel=0.05)
    assert extra_cost(0.5) > 100 * extra_cost(0.0)


def test_bad_input_is_refused_with_its_cause():
    graph = Graph.grid(1, 3)
    with pytest.raises(InputError, match="node_cost"):
        NetworkedProblem(**SYMBOLS, **COSTS | {"node_cost": NEIGHBOUR**2})
    with pytest.raises(InputError, match="horizon"):
        LocalizedPredictiveControl(TRACKING, graph, horizon=1, radius=1)
    with pytest.raises(InputError, match=r"inputs must have shape \(steps, 3, 1\)"):
        Instance(TRACKING, graph, np.zeros(3), np.zeros((5, 4)))
    with pytest.raises(InputError, match="finite"):
        Instance(TRACKING, graph, np.zeros(3), np.full((5, 3), np.nan))
    impossible = NetworkedProblem(**SYMBOLS, **COSTS, constraints=X**2 + 1)
    with pytest.raises(InputError, match="constraints can be met"):
        LocalizedPredictiveControl(impossible, graph, 2, 1).step(np.zeros(3), np.zeros(3), np.zeros(2))
