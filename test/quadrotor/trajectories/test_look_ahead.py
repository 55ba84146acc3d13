import numpy as np
import pytest

from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.quadrotor.trajectories.envelope import Envelope
from ocp_ros.quadrotor.trajectories.look_ahead import LookAhead
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.spline import ACCELERATION, JERK, POSITION, XYZ

TIMES = np.arange(1, 600) / 100


def figure8(period):
    lap = sine_loop("figure8", period)
    return lambda times: lap.points_at(times % period)


def jets(points_at, spares, stretch):
    """Return the reference at `TIMES`, for a vehicle that each plan finds to have the next spare thrust."""
    envelopes = (Envelope(spare, jerk=180, tilt=1.152, drop=7.85, motor_lag=0.08) for spare in spares)
    look_ahead = LookAhead(lambda: next(envelopes), stretch)
    look_ahead.follow(points_at, 0.0, None)
    return np.array([look_ahead.advance_to(time) or look_ahead.guide.jet[:, XYZ].copy() for time in TIMES])


def test_a_smooth_lap_that_needs_all_of_the_thrust_is_left_as_it_is():
    flown = jets(figure8(3.0), [8.0] * 2, stretch=3.0)
    assert flown[50:, POSITION] == pytest.approx(figure8(3.0)(TIMES[50:])[:, XYZ], abs=1e-4)


@pytest.mark.parametrize("stretch", np.arange(3.0, 4.5, 0.2).round(1))
def test_a_plan_within_tighter_limits_takes_over_without_a_jolt(stretch):
    flown = jets(figure8(3.0), [9.0, 5.0], stretch)[50:]
    force = flown[:, ACCELERATION] + [0, 0, GRAVITY]
    size = np.linalg.norm(force, axis=1)
    assert size[-40:].max() < GRAVITY + 5.0 < size[:250].max()
    # The lap itself needs 41 m/s³.
    assert np.linalg.norm(flown[:, JERK], axis=1).max() < 60


@pytest.mark.parametrize("period", [2.0, 2.5, 2.8])
def test_a_lap_that_is_too_fast_is_planned_within_the_tilt_that_is_safe(period):
    force = jets(figure8(period), [9.0] * 2, stretch=3.0)[:, ACCELERATION] + [0, 0, GRAVITY]
    assert np.arctan2(np.hypot(*force[:, :2].T), force[:, 2]).max() < 1.2
