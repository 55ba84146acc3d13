import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from ocp_ros import Path
from ocp_ros.quadrotor.trajectories import smoother
from ocp_ros.quadrotor.trajectories.envelope import Demand, Envelope
from ocp_ros.quadrotor.trajectories.look_ahead import LookAhead
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.shaping import shape_whole
from ocp_ros.quadrotor.trajectories.spline import Spline

ENVELOPE = replace(Envelope.of(1.9, 10.0, 0.9), motor_lag=0.08)


def flown(path, envelope, seconds, start=None):
    """Return the times, and the jets with snap, at 100 Hz."""
    look_ahead = LookAhead(lambda: envelope, stretch=1.0)
    look_ahead.follow(path.points_at, 0.0, start)
    times = np.arange(round(100 * seconds)) / 100
    return times, np.array(
        [look_ahead.advance_to(time) or look_ahead.guide.jet_with_snap() for time in times]
    )


def test_the_solver_finds_the_minimum_that_a_general_one_does():
    spacing, bandwidth, pieces, limit = 0.1, 10.0, 14, 2.0
    samples = np.abs(smoother.sample_times(pieces, spacing) - 0.6)[:, None]
    weights = np.zeros((1, 2, 5, 1))
    weights[0, 1, 2, 0] = 1  # |acceleration| ≤ limit
    found = smoother.smooth(samples, spacing, bandwidth, smoother.Limits(weights, np.array([[limit, 0.0]])))

    def cost(points):
        coefficients = smoother.polynomials(points[:, None], spacing)[:, 0]
        values = coefficients @ smoother.sample_times(1, spacing) ** np.arange(6)[:, None]
        crackle = 120 * coefficients[:, 5] / bandwidth**5
        return np.mean((values.ravel() - samples.ravel()) ** 2) + np.mean(crackle**2)

    def accelerations(points):
        return np.array([smoother.derivatives_at(points, knot, spacing)[2] for knot in range(pieces + 1)])

    reached = np.abs(accelerations(found[:, 0])).max()
    within = {"type": "ineq", "fun": lambda points: reached**2 - accelerations(points) ** 2}
    best = minimize(lambda points: 1e3 * cost(points), np.zeros(pieces + 5), constraints=within, tol=1e-10)
    assert reached == pytest.approx(limit, abs=0.03)
    assert cost(found[:, 0]) == pytest.approx(cost(best.x), rel=0.02)


@pytest.mark.parametrize(("shape", "period", "rate"), [("figure8", 3.2, 100), ("circle", 2.5, 1000)])
def test_a_smooth_flyable_path_passes_through_unchanged(shape, period, rate):
    times = np.arange(10 * rate) / rate
    lap = sine_loop(shape, period)
    path = Path(times, lap.points_at(times % period)[:, :3] + (500, -300, 2))
    times, jets = flown(path, ENVELOPE, 7)
    assert np.abs(jets[:, 0] - path.points_at(times))[30:].max() < 2e-4


@settings(max_examples=12)
@given(st.integers(0, 2**32 - 1), st.sampled_from([1.15, 1.5, 1.9, 3.5]), st.sampled_from([0.3, 1, 3]))
def test_any_zigzag_is_shaped_to_within_the_limits_and_smooth_through_snap(seed, thrust_to_weight, size):
    random = np.random.default_rng(seed)
    times = 1 + np.cumsum(random.uniform(0.2, 1.5, 6))
    path = Path(times, random.uniform(-size, size, (6, 3)), random.uniform(-3, 3, 6))
    envelope = replace(Envelope.of(thrust_to_weight, 10.0, 0.9), motor_lag=0.08)
    start = np.vstack([path.points_at(times[:1]), np.zeros((4, 4))])
    _, jets = flown(path, envelope, 6, start)
    force = jets[:, 2, :3] + (0, 0, 9.81)
    command = force + envelope.motor_lag * jets[:, 3, :3]
    body_rates = np.cross(force, jets[:, 3, :3]) / (force**2).sum(axis=1, keepdims=True)
    assert np.linalg.norm(command, axis=1).max() < 1.03 * (9.81 + envelope.spare)
    assert force[:, 2].min() > 9.81 - envelope.drop - 0.2
    assert np.arctan2(np.hypot(*force[:, :2].T), force[:, 2]).max() < envelope.tilt + 0.04
    assert np.linalg.norm(body_rates, axis=1).max() < 10 and np.abs(jets[:, 1, 3]).max() < 4.1
    # Each order is the integral of the next, across the joins between plans too.
    slopes = np.diff(jets[:, :4], axis=0) / 0.01
    means = (jets[1:, 1:] + jets[:-1, 1:]) / 2
    assert (np.abs(slopes - means).max(axis=(0, 2)) < 0.15 * np.abs(means).max(axis=(0, 2))).all()


def test_a_corner_is_begun_before_it_comes_and_cut_by_little():
    path = Path([0, 3, 6], [[-3, 0, 1], [0, 0, 1], [0, 3, 1]])
    times, jets = flown(path, ENVELOPE, 4.5)
    misses = np.linalg.norm(jets[:, 0] - path.points_at(times), axis=1)
    assert times[misses.argmax()] == pytest.approx(3, abs=0.02) and 0.02 < misses.max() < 0.04
    assert misses[times < 2].max() < 3e-4


def test_a_lap_with_corners_and_a_whole_turn_closes_smoothly():
    corners = np.array([[0, 0, 0, 0], [2, 0, 0, 2], [0, 2, 1, 4], [0, 0, 0, math.tau]])
    coefficients = np.zeros((3, 4, 8))
    coefficients[..., 0] = corners[:-1]
    coefficients[..., 1] = np.diff(corners, axis=0) / 1.3
    lap = shape_whole(Spline(np.full(3, 1.3), coefficients), ENVELOPE, loop=True)
    assert lap.duration == pytest.approx(3.9) and lap.turn == pytest.approx(math.tau)
    assert lap.end[1:] == pytest.approx(lap.start[1:], abs=1e-6)
    assert ENVELOPE.strain(Demand(lap)).time_scale < 1.03
