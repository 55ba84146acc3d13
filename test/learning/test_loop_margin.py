import numpy as np
import pytest
from robot_zoo import network, servo

from ocp_ros.learning.loop_margin import LoopMargin


def at(problem, parameters):
    margin = LoopMargin(problem)
    margin.kernel["parameters"][:] = parameters
    return margin


def test_the_delay_margin_is_the_textbooks():
    crossover = np.sqrt(32 + np.sqrt(32**2 + 30**2))  # Of (30 + 8 s) / s².
    seconds = np.arctan(8 * crossover / 30) / crossover
    margin = at(servo(dt=0.001, delay=20).problem, [30, 8])
    assert margin.delay_margin() == pytest.approx(1000 * seconds - 20, rel=0.02)


@pytest.mark.parametrize("robot", [servo(delay=3), network(3, 2)], ids=["one action", "two actions"])
def test_slopes_are_the_margins_derivatives(robot):
    size = robot.problem.parameters.numel()
    theta, nudge = np.random.default_rng(0).uniform(0.1, 0.3, (2, size)) * [[1], [1e-6]]
    margin = at(robot.problem, theta)
    peak = 1e6  # Never reached, so that each need is a constant less its margin.
    slopes, needs = margin.constraints(peak)
    margin.kernel["parameters"][:] += nudge
    order = np.argsort(needs)
    change = needs[order] - np.sort(margin.constraints(peak)[1])
    np.testing.assert_allclose(change, slopes[order] @ nudge, rtol=1e-3, atol=1e-12)
