import casadi as ca
import numpy as np
import pytest

from ocp_ros import GradientEstimator, InputError, KalmanEstimator, Problem, Robot, TunedPolicy

a, z = ca.SX.sym("a", 2), ca.SX.sym("z", 2)
LINEAR = {"unknowns": a, "inputs": z, "residual": ca.dot(a, z)}


def test_the_gradient_estimator_takes_algorithm_9s_projected_step():
    estimator = GradientEstimator(**LINEAR, rate=0.1, upper=[np.inf, 1])
    assert estimator.step([1, 2], 3) == pytest.approx([0.6, 1])
    assert estimator.step([1, 2], np.nan) == pytest.approx([0.6, 1])


def test_the_kalman_estimator_is_regularised_least_squares():
    rng, estimator = np.random.default_rng(0), KalmanEstimator(**LINEAR, noise=0.5, spread=2)
    inputs, observed = rng.normal(size=(20, 2)), rng.normal(size=20)
    for row in zip(inputs, observed, strict=True):
        estimator.step(*row)
    covariance = np.linalg.inv(inputs.T @ inputs / 0.25 + np.eye(2) / 4)
    np.testing.assert_allclose(estimator.covariance, covariance)
    np.testing.assert_allclose(estimator.estimate, covariance @ inputs.T @ observed / 0.25)


def test_a_policy_fits_its_model_through_a_delay_and_leaves_the_given_estimator_alone():
    x, u, k, target = (ca.SX.sym(name) for name in ("x", "u", "k", "target"))
    dynamics = a[0] * x + a[1] * u
    inputs = ca.vertcat(a[1], target, a[0])
    problem = Problem(
        state=x,
        action=u,
        parameters=k,
        inputs=inputs,
        dynamics=dynamics,
        policy=k * (target - x),
        residuals=x - target,
        initial=0.2,
        delay=2,
    )
    estimator = KalmanEstimator(unknowns=a, inputs=ca.vertcat(u, x), residual=dynamics, noise=1e-3)
    robot = Robot(
        problem,
        plant=lambda t, x, u, _: 0.7 * x + 0.4 * u,
        inputs=lambda t, x, rng: rng.normal(),
        estimator=estimator,
        steps=30,
    )
    robot.run(policy := robot.policy("fixed"))
    assert policy.estimator.estimate == pytest.approx([0.7, 0.4], abs=1e-3)
    assert not estimator.estimate.any()
    with pytest.raises(InputError, match="the estimator's inputs hold z_0"):
        TunedPolicy(problem, "fixed", estimator=KalmanEstimator(**LINEAR, noise=1))
