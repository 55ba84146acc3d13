"""The examples that reproduce the thesis, and those of one's own robot: each claim that they make."""

import importlib
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


def test_regret_falls_exponentially_with_the_horizon(example, tmp_path):
    study = example("mpc_horizon").main(tmp_path)
    assert not study.unsolved[1:].any()  # Two steps are too few to keep the pendulum up.
    assert study.decay < 0.6
    assert np.abs(np.log(study.regret / study.scale / study.decay**study.horizons)[1:]).max() < 1
    assert study.regret[study.horizons >= study.horizon_for(0.01)].max() < 0.01 * study.optimal_cost
    assert (tmp_path / "mpc_horizon.csv").exists()


def test_figure_5_4(example, tmp_path):
    ours, leader = (runs.mean(axis=0) for runs in example("confidence").main(tmp_path).values())
    assert leader[0, 10] < ours[0, 10] - 0.2  # The leader is followed faster at first,
    assert ours[0, 95] == pytest.approx(leader[0, 95], abs=0.05)  # to the same confidence,
    assert ours[0, -1] > 0.98 > leader[0, -1] + 0.1  # but only M-GAPS recovers.
    assert ours[1, 200:].mean() < 0.6 * leader[1, 200:].mean()


def test_examples_4_3_2_and_4_b_1(example, tmp_path):
    by_rho, powers, errors = example("forecast_power").main(tmp_path)
    identity, theta = (found[5] for found in by_rho.values())
    assert (identity.mse, theta.mse) == pytest.approx((0.75, 0.75), rel=0.02)
    assert (identity.power_per_step, theta.power_per_step) == pytest.approx((1.002, 1.696), rel=0.05)
    assert [power.mean() for power in powers.values()] == pytest.approx([2.146, 2.146], rel=0.02)
    assert np.mean(errors["V(2)"]) > 1.1 * np.mean(errors["V(1)"])


def test_figures_5_5_to_5_9(example, tmp_path):
    module = example("predictive_policy")
    without, runs = module.main(tmp_path)
    for name, power in (("V(I)", 1.002), ("V(θ)", 1.696)):
        learned = runs[name].parameters[30_000:].mean(axis=0)
        assert learned == pytest.approx(module.optimal(module.THETAS[name]), abs=0.04)
        assert (without - runs[name].costs)[30_000:].mean() == pytest.approx(power, rel=0.1)


def cost(robot, method="guarded", schedule=None):
    return robot.run(robot.policy(method), schedule=schedule).costs.mean()


def test_the_pendulums_tuner_beats_lqr(example):
    robot = example("pendulum").robot
    assert cost(robot) < 0.9 * cost(robot, "fixed", robot.baselines["LQR"])


def test_example_5_4_1_learns_the_residual_and_the_gain(example):
    module = example("unknown_dynamics")
    run = module.robot.run(policy := module.robot.policy())
    x = run.states[-1000:, 0]
    misfit = np.column_stack([x**0, np.sin(x), np.cos(2 * x)]) @ (policy.estimator.estimate - module.TRUTH[1])
    assert np.sqrt(np.mean(misfit**2)) < 0.6
    assert 2 < policy.parameters[0] < 4
    assert run.costs.mean() < 0.65 * cost(module.robot, "fixed")


def test_the_wheeled_robot_tracks_better(example):
    robot = example("wheeled_robot").robot
    assert cost(robot) < 0.2 * cost(robot, "fixed")
