"""The filter's equations, evaluated on numbers."""

import casadi as ca
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ocp_sim.plant import kalman
from ocp_sim.plant.kalman import MEMORY, STATES, TUNING, KalmanFilter

DT = 0.01
seeds = st.integers(0, 2**32 - 1)


def numbers(expression):
    return ca.evalf(expression).full().squeeze()


def make(covariance=None, drag=0, **state):
    tuning = TUNING.split(ca.DM(TUNING.pack(drag=drag)))
    memory = numbers(kalman.first_memory(tuning))
    for name, value in state.items():
        memory[getattr(MEMORY, name)] = value
    if covariance is not None:
        memory[MEMORY.covariance] = covariance[np.triu_indices(STATES.size)]
    return KalmanFilter(ca.SX(memory), tuning)


@settings(max_examples=10, deadline=None)
@given(seeds)
def test_scalar_corrections_in_turn_equal_one_textbook_update(seed):
    random = np.random.default_rng(seed)
    root = random.normal(size=(9, 9))
    covariance = root @ root.T
    measured = random.normal(size=3)
    estimator = make(covariance)
    estimator.correct_position(measured, 0.3)
    gain = covariance[:, :3] @ np.linalg.inv(covariance[:3, :3] + 0.3**2 * np.eye(3))
    assert numbers(estimator.state) == pytest.approx(gain @ measured)
    assert numbers(estimator.covariance) == pytest.approx(covariance - gain @ covariance[:3], abs=1e-9)


@settings(max_examples=10, deadline=None)
@given(seeds)
def test_the_covariance_of_position_and_velocity_moves_as_an_error_does(seed):
    random = np.random.default_rng(seed)
    attitude = Rotation.random(random_state=seed)
    velocity = random.normal(size=3)
    gyro = random.normal(size=3)
    error = random.normal(size=9)

    def predicted(size):
        turned = attitude * Rotation.from_rotvec(size * error[6:])
        estimator = make(
            np.outer(error, error),
            drag=0.4,
            position=size * error[:3],
            velocity=velocity + size * error[3:6],
            quaternion_xyzw=turned.as_quat(),
        )
        estimator.predict(ca.DM(gyro), ca.DM([0, 0, 9.81]), 1, DT)
        return estimator

    moved = (numbers(predicted(1e-6).state) - numbers(predicted(0).state))[:6] / 1e-6
    assert numbers(predicted(0).covariance)[:6, :6] == pytest.approx(np.outer(moved, moved), abs=0.015)


@pytest.mark.parametrize(("flying", "drag", "slowing"), [(0, 0, 0.8), (1, 0, 0), (1, 0.4, 0.8)])
def test_in_flight_it_knows_of_drag_only_by_its_parameter(flying, drag, slowing):
    estimator = make(drag=drag, velocity=(2, 0, 0))
    estimator.predict(ca.DM.zeros(3), ca.DM([-0.8, 0, 9.81]), flying, DT)
    assert numbers(estimator.velocity) == pytest.approx([2 - DT * slowing, 0, 0])


def test_no_variance_falls_under_the_floor():
    estimator = make()
    estimator.correct_position([0, 0, 0], 1e-5)
    assert numbers(estimator.finish())[kalman.POSITION_VARIANCES] == pytest.approx([1e-6] * 3)


@pytest.mark.parametrize("absurd", [np.nan, np.inf, 500.0])
def test_an_absurd_measurement_restarts_it(absurd):
    estimator = make(position=(1, 2, 3))
    estimator.correct_position([absurd, 0, 0], 0.01)
    assert numbers(estimator.finish()) == pytest.approx(numbers(kalman.first_memory(estimator.tuning)))
