import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocp_ros import InputError, load_config
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.quadrotor.trajectories.waypoints import Waypoints

TIMES = np.array([0.0, 2.0, 4.5, 6.0])
POINTS = np.array([[0.0, 0.0, 1.0], [1.0, 0.0, 1.25], [1.0, 1.0, 1.0], [0.5, 0.5, 0.75]])


@pytest.fixture
def load(tmp_path):
    def load(text, loop=False, **settings):
        (tmp_path / "points.csv").write_text(text)
        section = {"name": str(tmp_path / "points.csv"), "origin": "world", **settings}
        return Trajectory.from_config(load_config(overrides={"trajectory": section}), 1.7, loop)

    return load


def rows(*columns, separator=","):
    return "".join(separator.join(f"{value:.4f}" for value in row) + "\n" for row in np.column_stack(columns))


@pytest.mark.parametrize(
    "text",
    [
        "t,x,y,z\n" + rows(TIMES, POINTS),
        "My flight\n\nX (m);Y (m);Z (m);Time [s]\n" + rows(POINTS, TIMES, separator=";").replace(".", ","),
        rows(TIMES, POINTS),
        rows(POINTS, TIMES, separator=" "),
        "x,y,z,duration\n" + rows(POINTS, [3, 2, 2.5, 1.5]),
        "id,x[m],y[m],z[m],t[s]\n" + rows([1] * 4, POINTS, TIMES) + rows([2] * 4, -POINTS, TIMES),
        "id,t,x,y,z\n" + rows(range(4), TIMES, POINTS),
        rows(TIMES + 1.3e9, POINTS, [[0, 0, 0, 1]] * 4, separator=" "),
    ],
    ids=["header", "spreadsheet", "time first", "time last", "durations", "vehicles", "numbered", "TUM"],
)
def test_every_form_of_timed_waypoints_passes_each_point_on_time(load, text):
    path = load(text).path
    assert path.duration == pytest.approx(6)
    assert path.points_at(TIMES)[:, :3] == pytest.approx(POINTS, abs=2e-3)
    assert path.asked.points_at(TIMES)[:, :3] == pytest.approx(POINTS, abs=1e-6)
    assert np.abs([path.start[1:], path.end[1:]]).max() < 1e-6


@settings(max_examples=12)
@given(st.integers(0, 2**32 - 1), st.integers(2, 9), st.sampled_from([0.1, 1.5]), st.booleans())
def test_untimed_waypoints_are_all_visited_gently_and_within_their_own_box(
    tmp_path_factory, seed, count, size, loop
):
    points = np.random.default_rng(seed).uniform(-size, size, (count, 3)).round(4)
    file = tmp_path_factory.mktemp("points") / "points.csv"
    file.write_text(rows(points))
    config = load_config(overrides={"trajectory": {"name": str(file), "origin": "world", "speed": 0.8}})
    trajectory = Trajectory.from_config(config, 1.5, loop)
    flown = trajectory.path.points_at(np.arange(0, trajectory.path.duration, 0.002))[:, :3]
    assert np.linalg.norm(flown[:, None] - points, axis=2).min(axis=0).max() < 0.004
    assert (flown > points.min(axis=0) - 0.015).all() and (flown < points.max(axis=0) + 0.015).all()
    assert trajectory.fitted(1.5)[1] is None and trajectory.demand.top_speed < 0.83


def test_a_closed_ring_of_points_is_flown_round_without_stopping(load):
    angles = np.linspace(0, 2 * np.pi, 25) + 0.1
    path = load(rows(np.cos(angles), np.sin(angles), 1 + 0 * angles), loop=True).path
    jets = path.sample(3)[1].reshape(-1, 4, 4)
    assert np.hypot(*jets[:, 0, :2].T) == pytest.approx(1, abs=0.002)
    assert np.hypot(*jets[:, 1, :2].T) == pytest.approx(1, abs=0.03)


def test_a_repeated_point_is_a_pause():
    curve = Waypoints([0, 1, 3, 4], [[0, 0, 0], [0.03, 0, 0], [0.03, 0, 0], [0.06, 0, 0]]).curve()
    assert curve.points_at(np.linspace(1, 3, 20))[:, 0] == pytest.approx(0.03)


def test_a_noisy_recording_in_tum_format_is_flown_as_the_motion_behind_it(load):
    times = np.arange(1000) / 100
    truth = sine_loop("figure8", 6.0).points_at(times % 6)[:, :3]
    noisy = truth + np.random.default_rng(0).normal(0, 0.001, truth.shape)
    half_yaw = 0.45 * times
    quaternions = np.column_stack([0 * times, 0 * times, np.sin(half_yaw), np.cos(half_yaw)])
    header = "# ground truth trajectory\n# timestamp tx ty tz qx qy qz qw\n"
    trajectory = load(header + rows(times + 1.3e9, noisy, quaternions, separator=" "), loop=True)
    flown = trajectory.path.points_at(times)
    assert flown[:, :3] == pytest.approx(truth, abs=0.002) and trajectory.fitted(1.7)[1] is None
    assert flown[:, 3] == pytest.approx(2 * half_yaw, abs=0.002)


def test_waypoints_that_come_too_soon_are_refused_with_a_time_scale_that_does(load):
    text = "t,x,y,z\n" + rows(TIMES / 8, POINTS)
    with pytest.raises(InputError, match="cannot be flown: at") as refusal:
        load(text)
    scale = float(re.search(r"time_scale=([\d.]+)", str(refusal.value))[1])
    assert scale < 3 and "too abrupt to fly exactly" in load(text, time_scale=scale).note


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z\n1,2,3\n", "one point"),
        ("1,2,3\n1,2,3\n", "two different points"),
        ("t,x,y,z\n0,0,0,1\n0,1,0,1\n", "line 3: the time is not later"),
        ("x,y,z\n0,0,1\n1,,1\n", "line 3: y is empty"),
        ("x,y\n0,0\n1,1\n", "no column 'z'"),
        ("north,east,down\n0,0,0\n1,1,1\n", "needs columns x, y and z"),
        ("t [ms],x,y,z\n0,0,0,1\n2000,1,0,1\n", "in seconds"),
        ("x,y,z,yaw\n0,0,1,0\n1,0,1,90\n", "line 3: yaw = 90 looks like degrees"),
        ("0,0,1,0\n1,0,1,1\n2,0,1,2\n", "no column is clearly a rising time"),
        ("0,0,1,0\n1,0,1,1\n0,0,1,0\n", "no column is clearly a rising time"),
        ("t,x,y,z\n0,0,0,1\n5000,1,0,1\n", "the limit is 3,600 s"),
    ],
    ids=range(11),
)
def test_a_bad_or_ambiguous_file_is_refused_with_the_cause(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
