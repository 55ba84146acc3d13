import math
import re
from pathlib import Path

import numpy as np
import pytest

from ocp_ros.quadrotor.trajectories import crazyswarm
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.spline import Spline, at_rest
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import InputError, load_config

CIRCLE = sine_loop("circle", 5.0)


def load(name, **settings):
    return Trajectory.from_config(load_config(overrides={"trajectory": {"name": str(name), **settings}}), 1.7)


def largest_step(path):
    """Return the largest step of any derivative, between pieces and round the loop."""
    _, jets = path.sample(2)
    steps = np.roll(jets[:, 0], -1, axis=0) - jets[:, 1]
    steps[-1, 0, 3] = math.remainder(steps[-1, 0, 3], math.tau)
    return np.abs(steps).max()


def test_a_closed_file_loops_as_it_is(trajectory_file):
    path = load(trajectory_file(CIRCLE), time_scale=2, size=0.5).path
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
    with pytest.raises(
        InputError, match=r"at \d\.\d\d s \(piece \d+\) it needs a thrust of 2\.9\d times"
    ) as refusal:
        load(file)
    scale = float(re.search(r"time_scale=([\d.]+)", str(refusal.value))[1])
    assert load(file, time_scale=scale).fitted(1.7)[1] is None
    with pytest.raises(InputError):
        load(file, time_scale=0.97 * scale)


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
        ("t,x,y,z\n0,1,2,3", "no column 'duration'"),
        (("1" + ",0" * 32 + "\n") * 4, "4 pieces; the limit is 3"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused(tmp_path, monkeypatch, row, message):
    monkeypatch.setattr(crazyswarm, "MAX_PIECES", 3)
    (tmp_path / "bad.csv").write_text(row)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "bad.csv")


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
