import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from robot_zoo import network, servo
from scipy.signal import lfilter

from ocp_ros.learning.safe.actuator import Actuator
from ocp_ros.learning.safe.actuator_fit import ActuatorFit
from ocp_ros.learning.safe.margin import Margin


def margin_at_rest(problem, limit):
    problem.operating_points = [(np.zeros(problem.state.numel()), np.zeros(problem.inputs.numel()))]
    return Margin(problem, limit)


def test_an_unstable_loop_is_refused_however_far_it_is_from_minus_one():
    margin = margin_at_rest(servo(delay=10).problem, limit=4.0)
    unstable = np.array([4.0, 60.0])
    assert margin.allows(np.array([8.0, 4.0]))
    assert margin.peak_sensitivity(unstable) < 4.0
    assert not margin.allows(unstable)


@pytest.mark.parametrize("robot", [servo(delay=3), network(3, 2)], ids=["one action", "two actions"])
def test_slopes_are_the_margins_derivatives(robot):
    size = robot.problem.parameters.numel()
    parameters, nudge = np.random.default_rng(0).uniform(0.1, 0.3, (2, size)) * [[1], [1e-7]]
    margin = margin_at_rest(robot.problem, limit=4.0)
    slopes, needs = margin.constraints(parameters)
    change = needs - margin.constraints(parameters + nudge)[1]
    np.testing.assert_allclose(change, slopes @ nudge, rtol=1e-3, atol=1e-13)


@given(gain=st.floats(0.5, 2), lag=st.integers(0, 20), delay=st.integers(0, 4), angle=st.floats(0.01, 3))
def test_an_actuators_two_forms_agree(gain, lag, delay, angle):
    actuator = Actuator((gain,), (lag,), (delay,))
    z = np.exp(1j * angle)
    a, b, c, d = actuator.state_space(model_delay=2)
    response = c @ np.linalg.solve(z * np.eye(len(a)) - a, b) + d
    assert response.item() == pytest.approx(actuator.response(np.array([z]), model_delay=2).item())


@pytest.mark.parametrize(("gain", "lag", "delay"), [(1, 0, 0), (2**0.5, 0, 3), (2**-0.5, 6, 0)])
def test_a_planted_actuator_is_recovered_under_a_drifting_disturbance(gain, lag, delay):
    commanded, noise = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(2, 3000)))
    pole = lag / (1 + lag)
    received = gain * lfilter([0] * delay + [1 - pole], [1, -pole], commanded) + 0.5 * noise
    fit = ActuatorFit(actions=1)
    fit.update(commanded[:, None], received[:, None])
    assert (*fit.likely.gain, *fit.likely.lag, *fit.likely.delay) == pytest.approx(
        (gain, lag, delay), rel=0.13
    )
