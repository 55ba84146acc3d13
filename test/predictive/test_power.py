import numpy as np
import pytest

from ocp_ros import InputError, LinearSystem, prediction_power
from ocp_ros.predictive.linear import backward_pass
from ocp_ros.predictive.power import closed_form_power, least_squares

SYSTEM = LinearSystem([[1, 0.1], [0, 1]], [0, 0.1], 1, 1)
THETA = np.array([[1, 0.8], [0, 0.6]])


@pytest.mark.parametrize(("theta", "expected"), [(np.eye(2), 1.002), (THETA, 1.696)])
def test_algorithm_4_is_within_5_percent_of_theorem_4_3_1(theta, expected):
    assert closed_form_power(SYSTEM, 0.25 * theta.T @ theta) == pytest.approx(expected, abs=5e-4)
    rng = np.random.default_rng(0)
    w, noise = rng.normal(size=(2, 30_000, 6, 2))
    v = 0.5 * w @ theta.T + noise @ np.linalg.cholesky(np.eye(2) - 0.25 * theta @ theta.T).T
    assert prediction_power(SYSTEM, w, v, memory=1).mean() == pytest.approx(expected, rel=0.05)


def test_a_varying_system_has_each_steps_own_power():
    systems = [LinearSystem(0.5 + 0.3 * t, 1 + t % 2, 1, 0.5) for t in range(4)]
    w = np.random.default_rng(0).normal(size=(30_000, 4))
    expected = [(stage.M * (stage.G @ stage.PE) ** 2).item() for stage in backward_pass(systems, terminal=3)]
    np.testing.assert_allclose(prediction_power(systems, w, 2 - w, terminal=3), expected, rtol=0.05)


def test_another_regressor_finds_what_a_linear_one_cannot():
    def quadratic(inputs, targets):
        fit = least_squares(inputs**2, targets)
        return lambda new: fit(new**2)

    system, v = LinearSystem(1, 1, 1, 1), np.random.default_rng(0).normal(size=(30_000, 2))
    assert abs(prediction_power(system, v**2, v).mean()) < 0.02
    found = prediction_power(system, v**2, v, regressor=quadratic).mean()
    assert found == pytest.approx(closed_form_power(system, 2), rel=0.05)


def test_shapes_are_named():
    with pytest.raises(InputError, match="disturbances has 1 columns; the system takes 2"):
        prediction_power(SYSTEM, np.ones((99, 4)), np.ones((99, 4)))
