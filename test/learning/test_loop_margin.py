import numpy as np
import pytest
from robot_zoo import network, servo

from ocp_ros.learning.loop_margin import FREQUENCIES, LoopMargin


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
    change = (needs - margin.constraints(peak)[1])[: FREQUENCIES.size]
    np.testing.assert_allclose(change, slopes[: FREQUENCIES.size] @ nudge, rtol=1e-3, atol=1e-12)


def test_coupled_loops_are_also_held_by_their_determinant():
    problem = network(3, 2).problem
    theta, nudge = np.random.default_rng(0).uniform(0.1, 0.3, (2, 6)) * [[1], [1e-6]]
    margin = at(problem, theta)
    slopes = margin.constraints(2.5)[0][FREQUENCIES.size :]
    a, b = (margin.kernel[name].reshape(3, -1, order="F") for name in "AB")

    def log_determinant(gains):
        """The closed loop's characteristic polynomial is det S⁻¹ times the open loop's."""
        closed = a - b @ gains.reshape(2, 3, order="F")
        return np.log(np.abs(np.polyval(np.poly(closed), np.exp(1j * FREQUENCIES))))

    np.testing.assert_allclose(
        log_determinant(theta + nudge) - log_determinant(theta), slopes @ nudge, rtol=1e-3
    )
