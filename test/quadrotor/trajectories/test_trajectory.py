import math
import re
from pathlib import Path

import numpy as np
import pytest

import ocp_ros
from ocp_ros.quadrotor.trajectories import crazyswarm, loading
from ocp_ros.quadrotor.trajectories.guide import Guide
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.spline import Spline, at_rest
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import InputError, load_config

CIRCLE = sine_loop("circle", 5.0)
ROOM = (np.array([0.1, 0, 1.2]), 2.0, np.array([-1.8, -1.8, 0.2]), np.array([1.8, 1.8, 2.3]))


def load(name, **settings):
    return Trajectory.from_config(load_config(overrides={"trajectory": {"name": str(name), **settings}}), 1.7)


def largest_step(path):
    """Return the largest step of any derivative, between pieces and round the loop."""
    _, jets = path.sample(2)
    steps = np.roll(jets[:, 0], -1, axis=0) - jets[:, 1]
    steps[-1, 0, 3] = math.remainder(steps[-1, 0, 3], math.tau)
    return np.abs(steps).max()


def test_a_closed_file_loops_as_it_is(trajectory_file):
    path = load(trajectory_file(CIRCLE), time_scale=2, size=0.5, origin="hover").path
    assert path.duration == pytest.approx(10) and path.start[:2, :2] == pytest.approx(
        np.diag([0.375, 0.375 * math.tau / 10])
    )


@pytest.mark.parametrize(
    "path",
    [
        Spline(CIRCLE.durations[:20], CIRCLE.coefficients[:20]),
        Spline.through([at_rest(0), at_rest((1, 0, 0.3, 5))], [4]),
    ],
    ids=["moving", "at rest"],
)
def test_an_open_path_is_joined_smoothly_and_can_be_flown(trajectory_file, path):
    trajectory = load(trajectory_file(path))
    assert len(trajectory.path.durations) == len(path.durations) + 1
    assert largest_step(trajectory.path) < 1e-6 and trajectory.fitted(1.7)[1] is None


def test_a_file_that_is_too_fast_is_refused_with_a_time_scale_that_does(trajectory_file):
    file = trajectory_file(sine_loop("figure8", 2.0))
    with pytest.raises(InputError, match=r"at \d\.\d\d s it needs a thrust of 2\.9\d times") as refusal:
        load(file)
    scale = float(re.search(r"time_scale=([\d.]+)", str(refusal.value))[1])
    assert load(file, time_scale=scale).path.asked is None
    nearly = load(file, time_scale=0.97 * scale)
    assert nearly.fitted(1.7)[1] is None and "too abrupt to fly exactly" in nearly.note


def test_a_small_jump_is_blended_and_a_large_one_refused(trajectory_file):
    def jumping(gap):
        there = Spline.through([at_rest(0), at_rest((0.3, 0, 0, 3))], [3])
        return trajectory_file(
            there.then(
                Spline.through([at_rest((0.3 + gap, 0, 0, 3 - math.tau)), at_rest((0, 0, 0, -math.tau))], [3])
            )
        )

    trajectory = load(jumping(0.2))
    assert largest_step(trajectory.path) < 1e-6 and trajectory.path.duration == 6
    assert "line 3: the path jumps by 0.2 m" in trajectory.note
    with pytest.raises(InputError, match=r"line 3: the path jumps by 0\.8 m"):
        load(jumping(0.8))


def test_ten_thousand_short_rounded_pieces_are_not_shaken_by_their_rounding(trajectory_file):
    _, jets = sine_loop("circle", 100.0).sample(314)
    jets = np.concatenate([jets[:, :-1].reshape(-1, 4, 4), jets[-1:, -1]])
    path = Spline.through(jets, np.full(len(jets) - 1, 100 / (len(jets) - 1)))
    trajectory = load(trajectory_file(path, digits=6))
    assert len(trajectory.path.durations) > 10_000 and trajectory.demand.jerk.max() < 0.5


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.split("\n", 1)[1],
        lambda text: "My path\n\n" + text.upper().replace("^", "_").replace("\n", ",\r\n"),
        lambda text: text.split("\n", 1)[1].replace(",", ";").replace(".", ","),
    ],
)
def test_a_file_as_people_save_it_is_the_same_path(trajectory_file, saved):
    clean = load(file := Path(trajectory_file(CIRCLE))).path
    file.write_text(saved(file.read_text()))
    assert (load(file).path.coefficients == clean.coefficients).all()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0" + ",0" * 32, "line 1: duration 0"),
        ("1" + ",0" * 24, r"yaw\^0 is empty"),
        ("1,nan" + ",0" * 31, r"x\^0 is empty or not finite"),
        ("1,1e300" + ",0" * 31, "a coefficient is over"),
        ("x^0,x^1\n0,1", "no column 'duration'"),
        (("1" + ",0" * 32 + "\n") * 4, "4 pieces; the limit is 3"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused(tmp_path, monkeypatch, row, message):
    monkeypatch.setattr(crazyswarm, "MAX_PIECES", 3)
    (tmp_path / "bad.csv").write_text(row)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "bad.csv")


def test_a_file_starts_at_the_vehicle_unless_it_is_in_the_world_or_adds_to_the_hover_point(trajectory_file):
    file = trajectory_file(CIRCLE.shifted((0.25, 0, 1.5, 0.5)))
    starts = {
        origin: load(file, origin=origin).placed(*ROOM).path.start[0] + (*ROOM[0], ROOM[1])
        for origin in ("vehicle", "world", "hover")
    }
    assert starts["vehicle"] == pytest.approx([0.1, 0, 1.2, 2.5])
    assert starts["world"] == pytest.approx([1, 0, 1.5, 0.5])
    assert starts["hover"] == pytest.approx([1.1, 0, 2.7, 2.5])


def test_a_file_that_would_leave_the_room_is_moved_by_the_least_that_fits(trajectory_file):
    trajectory = load(trajectory_file(Spline.through([at_rest((0, 0, 2, 0)), at_rest((1, 0, 0.5, 0))], [4])))
    placed = trajectory.placed(*ROOM)
    assert placed.path.start[0] == pytest.approx([0, 0, 0.5, 0]) and placed.demand.low[2] == pytest.approx(-1)
    assert "starts +0.50 m along z from the hover point" in placed.note
    higher = placed.placed(np.array([0, 0, 2.0]), *ROOM[1:])
    assert higher.path.start[0] == pytest.approx([0, 0, 0, 0]) and higher.note is None


def square(side_time):
    corners = np.array([[0, 0, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
    coefficients = np.zeros((4, 4, 8))
    coefficients[..., 0] = corners[:-1]
    coefficients[..., 1] = np.diff(corners, axis=0) / side_time
    return Spline(np.full(4, side_time), coefficients)


def test_corners_are_rounded_and_the_guide_still_says_what_was_asked(trajectory_file):
    trajectory = load(trajectory_file(square(1.0)))
    assert largest_step(trajectory.path) < 1e-6 and trajectory.path.duration == pytest.approx(4)
    assert re.search(r"is [23]\d mm from it at most", trajectory.note)
    guide = Guide()
    guide.play(trajectory.path.scaled(2.0).reversed(), (0, 0, 1, 0), loop=True)
    guide.advance(8 + 2)
    assert guide.reference.asked == pytest.approx((0, 1, 1))
    assert 0.02 < math.dist(guide.reference.position, guide.reference.asked) < 0.04
    guide.hold(0.0)
    assert guide.reference.asked is None


def test_blending_bends_the_pieces_before_corners_as_version_1_did(trajectory_file):
    path = load(trajectory_file(square(2.0)), corners="blend", origin="hover").path
    assert path.asked is None and path.points_at(np.array([2.0]))[0] == pytest.approx([1, 0, 0, 0])
    assert len(path.durations) == 5 and largest_step(path) < 1e-6


def test_corners_that_are_too_sharp_are_refused_with_a_time_scale_that_does(trajectory_file):
    with pytest.raises(InputError, match="velocity changes too abruptly") as refusal:
        load(file := trajectory_file(square(0.2)))
    scale = float(re.search(r"time_scale=([\d.]+)", str(refusal.value))[1])
    assert scale < 3 and load(file, time_scale=scale).fitted(1.7)[1] is None


def test_a_path_object_begins_and_ends_at_rest():
    path = ocp_ros.Path([10, 12], [[0, 0, 1], [1, 0, 1]])
    flown = Trajectory.from_path(path, load_config(), 1.7, loop=False).path
    assert flown.start == pytest.approx(at_rest(0), abs=1e-6)
    assert flown.end == pytest.approx(at_rest((1, 0, 0, 0)), abs=1e-6)


@pytest.mark.parametrize(("max_tilt", "period"), [(1.2, 3.0), (0.8, 3.9)])
def test_a_lap_may_tilt_as_far_as_the_safety_setting_allows(max_tilt, period):
    config = load_config(overrides={"trajectory.period": 3.0, "safety.max_tilt": max_tilt})
    path, note = Trajectory.from_config(config, 3.0).fitted(3.0)
    assert path.duration == pytest.approx(period)
    assert note is None if period == 3 else "a tilt of 65°, where safety.max_tilt allows 44°" in note


@pytest.mark.parametrize("seconds", [4, 100])
def test_a_short_and_a_long_path_load_aside_as_they_would_on_the_ground(seconds):
    path = ocp_ros.Path(np.linspace(0, seconds, 3), [[0, 0, 0], [1, 0, 0], [1, 1, 0]])
    loaded = loading.load(load_config(), 1.7, ROOM, loop=False, path=path).result()
    expected = Trajectory.from_path(path, load_config(), 1.7, loop=False).placed(*ROOM)
    assert (loaded.path.coefficients == expected.path.coefficients).all()


def test_a_refusal_comes_back_from_the_planning_process():
    path = ocp_ros.Path([0, 100, 100.1], [[0, 0, 0], [0, 0, 0], [1, 1, 0]])
    with pytest.raises(InputError, match=r"at 100.* s its velocity changes too abruptly"):
        loading.load(load_config(), 1.7, ROOM, loop=False, path=path).result()


def test_loading_a_name_in_flight_answers_at_once_or_later(trajectory_file):
    def request(file):
        return loading.load(load_config(overrides={"trajectory.name": file}), 1.7, ROOM)

    assert request("circle").done() and "did you mean" in str(request("circel").exception(timeout=0))
    file = trajectory_file(square(1.0))
    assert (request(file).result().path.coefficients == load(file).path.coefficients).all()
    with pytest.raises(InputError, match="velocity changes too abruptly"):
        request(trajectory_file(square(0.2))).result()


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(InputError, match="did you mean 'figure8'"):
        load("figure-8")


@pytest.mark.parametrize(("name", "period"), [("figure8", 7.283), ("traj0", 57.4)])
def test_crazyswarm_s_own_files_are_flown(shared_data, rig, name, period):
    file = shared_data / "crazyswarm2" / f"{name}.csv"
    assert (
        load(file).path.duration == pytest.approx(period, abs=0.05) and largest_step(load(file).path) < 0.01
    )
    flown = rig(trajectory__name=str(file)).cruising(period + 1)
    assert np.abs(flown.column("position") - flown.column("target_position"))[400:].max() < 0.06
