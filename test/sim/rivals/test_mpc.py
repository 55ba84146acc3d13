import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, signal

from ocp_ros import Path, State
from ocp_sim.rivals import actuation, mpc
from ocp_sim.rivals.actuation import Actuation
from ocp_sim.rivals.lockstep import fly_mpc, true_actuation
from ocp_sim.rivals.mpc import MpcTuning, NonlinearMpc
from ocp_sim.rivals.observer import ESTIMATE
from ocp_sim.scenarios import load_scenario


@pytest.mark.parametrize("damps_the_error", [False, True])
def test_the_sampled_rate_loop_is_its_transfer_function_after_a_fractional_delay(damps_the_error):
    lag, gain, damping, integral, gyro = 0.08, 150.0, 0.01, 2.0, 0.0035
    told = Actuation(0.01, 17.0, 10.0, 0.024, lag, gain, damping, integral, gyro, damps_the_error)
    s = np.poly1d([1, 0])
    numerator = gain * (s + integral + damping * damps_the_error * s**2) * (gyro * s + 1)
    denominator = s**2 * (lag * s + 1) * (gyro * s + 1) + gain * (damping * s**2 + s + integral)
    times, angles = signal.step((numerator.c, (denominator * s).c), T=np.arange(301) * 0.001)
    state_and_commands = np.concatenate([np.zeros(4 + told.queue_length), np.ones(30)])
    turned = np.cumsum(actuation.rate_loop(told).response(30, told.queue_length + 30) @ state_and_commands)
    assert turned == pytest.approx(np.interp(0.01 * np.arange(1, 31) - told.delay, times, angles), abs=1e-8)


@settings(max_examples=20)
@given(st.integers(0, 2**32 - 1))
def test_the_bounded_step_is_the_bounded_least_squares_solution(seed):
    random = np.random.default_rng(seed)
    matrix, target = random.normal(size=(30, 6)), random.normal(0, 5, 30)
    low, high = -random.uniform(0, 1, 6), random.uniform(0, 1, 6)
    expected = optimize.lsq_linear(matrix, target, (low, high), method="bvls").x
    assert mpc._boxed_step(matrix.T @ matrix, -matrix.T @ target, low, high) == pytest.approx(expected)


def test_the_jacobian_is_the_slope_of_the_prediction():
    rival = NonlinearMpc(Actuation(0.01, 17.0, 10.0, 0.02, 0.08, 150.0, tracked_height=0.03), MpcTuning())
    rival.step(State(0.0, (0, 0, 1), (0, 0, 0), (0.2, 0.1, 0.3, 0.9)), Path([0], [[0.3, 0, 1]]))
    horizon = rival._horizon
    rollout = horizon._rollout
    assert rollout["estimate"][ESTIMATE.drag] == 0
    change = np.random.default_rng(0).normal(0, 1e-6, (3, mpc._NODES))
    expected = horizon._jacobian() @ change.ravel()
    before = rollout["position"].copy()
    rollout["thrust"][:] += horizon._thrust_planned @ change[0]
    rollout["rotation"][:] += change[1:] @ horizon._rotation_planned.T
    rollout.run()
    assert (rollout["position"] - before).T.ravel() == pytest.approx(expected, abs=0.01 * abs(expected).max())


def test_it_is_told_the_simulators_truth_and_not_the_profiles_guess():
    truth = {"plant.delay": 0.035, "plant.rate_pid": (125, 500, 2.5), "plant.thrust_curve": 0}
    told = true_actuation(load_scenario(overrides=truth))
    assert (told.delay, told.rate_integral, told.rate_gain) == pytest.approx((0.035, 4, 76), rel=0.01)
    # A thrust that goes as the command squared has a slope of 2u, and u² = 0.531 holds the weight.
    curved = true_actuation(load_scenario(overrides=truth | {"plant.thrust_curve": 1}))
    assert curved.rate_gain / told.rate_gain == pytest.approx(2 * math.sqrt(0.531), rel=0.01)


@pytest.mark.parametrize(
    ("scenario", "vehicle", "overrides"),
    [("payload", None, {"plant.heading": 2.0, "plant.loss": 0.02}), ("figure8", "ideal", {})],
)
def test_it_tracks_to_millimetres_in_our_simulator(scenario, vehicle, overrides):
    config = load_scenario(scenario, vehicle, {"flight.duration": 5, "tuner.method": "fixed", **overrides})
    log = fly_mpc(config, 0, MpcTuning(13.0, 22.0, 0.3))
    assert log.failure is None and math.sqrt(np.mean(log.error[log.tracking] ** 2)) < 0.004
