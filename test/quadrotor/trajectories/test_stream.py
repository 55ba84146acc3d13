import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocp_ros.quadrotor.signals import Reference
from ocp_ros.quadrotor.trajectories.envelope import Envelope
from ocp_ros.quadrotor.trajectories.guide import Guide
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.stream import Stream
from ocp_ros.quadrotor.trajectories.waypoints import Waypoints

HIGH = np.array([1.8, 1.8, 1.0])


def followed(message, seconds, every=1, thrust_to_weight=1.7):
    """Return the jets at 100 Hz, for `message(time)` sent at every so many steps."""
    stream, jets = Stream(guide := Guide()), []
    stream.limit(-HIGH, HIGH, Envelope.of(thrust_to_weight, 10.0, 0.9))
    guide.yield_to(stream.advance)
    for step in range(round(100 * seconds)):
        jets.append(guide.jet.copy())
        if step % every == 0:
            stream.receive(message(step / 100), step / 100, step / 100)
        guide.advance(0.01)
    return np.array(jets)


def figure8(time, orders=4):
    guide = Guide()
    guide.play(sine_loop("figure8", 4.0), loop=True)
    guide.advance(time)
    return Reference(*guide.jet[:orders, :3])


@pytest.mark.parametrize(("every", "orders", "error"), [(1, 4, 0.003), (5, 4, 0.006), (2, 3, 0.005)])
def test_a_consistent_stream_is_followed_without_lag(every, orders, error):
    jets = followed(lambda time: figure8(time, orders), 7, every)
    assert (
        max(math.dist(jets[step, 0, :3], figure8(step / 100).position) for step in range(400, 700, 7)) < error
    )


@pytest.mark.parametrize("thrust_to_weight", [1.1, 1.7])
def test_a_far_point_is_approached_gently_and_without_overshoot(thrust_to_weight):
    jets = followed(lambda time: Reference((1.0, -0.5, -0.6), heading=4.0), 10, 10, thrust_to_weight)
    assert jets[-1, 0] == pytest.approx([1.0, -0.5, -0.6, 4.0 - math.tau], abs=1e-3)
    assert jets[:, 0, 0].max() < 1.02 and jets[:, 0, 2].min() > -0.62
    assert (np.linalg.norm(jets[:, 1:, :3], axis=2).max(axis=0) < (1.2, 3.0, 16)).all()


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 7, 40, 150]), st.sampled_from([1.1, 1.3, 1.7, 3.5]))
def test_no_stream_leads_far_out_of_the_box(seed, held, thrust_to_weight):
    messages = np.random.default_rng(seed).normal(size=(600, 4, 3)) * [[2], [5], [20], [100]]
    jets = followed(lambda time: Reference(*messages[round(100 * time) // held]), 6, 1, thrust_to_weight)
    assert (np.abs(jets[:, 0, :3]) < HIGH + 0.1).all()
    assert np.abs(jets[:, 2, :2]).max() < 7.5 and jets[:, 2, 2].min() > -8


@pytest.mark.parametrize("first_time", [0.0, 1.5])
@pytest.mark.parametrize("velocities", [None, [[0, 0, 0], [0, 0.5, 0], [0, 0, 0]]])
def test_every_point_of_a_trajectory_is_met_at_its_time_and_the_last_is_held(first_time, velocities):
    times = first_time + np.array([0, 1.5, 3])
    positions = np.array([[0.4 * first_time, 0, 0], [1, 0, 0.5], [0.5, 1, 0]])
    jets = followed(lambda time: Waypoints(times, positions, [0, 1, 2], velocities), 6, every=1000)
    at_points = jets[(100 * times).astype(int)]
    assert at_points[:, 0, :3] == pytest.approx(positions, abs=0.003)
    assert at_points[:, 0, 3] == pytest.approx([0, 1, 2], abs=0.02)
    assert velocities is None or at_points[1, 1, :3] == pytest.approx(velocities[1], abs=0.03)
    assert jets[-1, 0] == pytest.approx([0.5, 1, 0, 2], abs=1e-4)


def test_a_planners_rolling_horizon_of_bare_positions_is_followed_without_lag():
    lap = sine_loop("figure8", 4.0)
    ahead = np.arange(20) * 0.05
    jets = followed(lambda time: Waypoints(ahead, lap.points_at((time + ahead) % 4)[:, :3]), 7, every=10)
    assert jets[400:, 0] == pytest.approx(lap.points_at(np.arange(300) / 100), abs=0.002)


@settings(max_examples=8)
@given(st.integers(0, 2**32 - 1), st.sampled_from([1.1, 1.7, 3.5]))
def test_no_trajectory_leads_far_out_of_the_box(seed, thrust_to_weight):
    random = np.random.default_rng(seed)

    def message(time):
        return Waypoints(np.cumsum(random.uniform(0.02, 0.8, 4)), random.normal(0, 2, (4, 3)))

    jets = followed(message, 5, 130, thrust_to_weight)
    assert (np.abs(jets[:, 0, :3]) < HIGH + 0.1).all()
    assert np.abs(jets[:, 2, :2]).max() < 7.5 and jets[:, 2, 2].min() > -8
