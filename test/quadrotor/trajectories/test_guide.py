import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocp_ros.quadrotor.trajectories.guide import Guide
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.spline import Spline, at_rest

DT = 0.002


def played(guide, seconds):
    return [guide.advance(DT) or guide.jet.copy() for _ in range(round(seconds / DT))]


@settings(max_examples=12)
@given(st.sampled_from(["figure8", "circle", "line"]), st.floats(0.1, 5))
def test_entry_and_exit_are_continuous_through_jerk_whenever_they_come(name, seconds):
    guide = Guide()
    guide.play(sine_loop(name, 4.0), (1, 2, 3, 0.5), loop=True, rate=0.0)
    jets = played(guide, 0.01)
    guide.ramp(1.0, 1.4)
    jets += played(guide, seconds)
    guide.ramp(0.0, 1.4)
    jets = np.array(jets + played(guide, 1.5))
    slopes = np.diff(jets, axis=0) / DT
    assert slopes[:, :3] == pytest.approx((jets[1:, 1:] + jets[:-1, 1:]) / 2, abs=0.03)
    assert np.abs(slopes[:, 3]).max() < 200 and guide.resting
    assert (np.abs(jets[:, 0] - (1, 2, 3, 0.5)) <= 0.7501).all()


def test_the_reference_depends_on_the_time_alone():
    stepped, jumped = Guide(), Guide()
    for guide in (stepped, jumped):
        guide.play(sine_loop("figure8", 4.0), loop=True)
    played(stepped, 1.3)
    for dt in (4000.0, 2.0, -0.7):
        jumped.advance(dt)
    assert jumped.jet == pytest.approx(stepped.jet, abs=1e-6)


def test_a_path_that_does_not_loop_keeps_its_last_velocity():
    guide, end = Guide(), at_rest((0, 0, -1, 2))
    end[1, 2] = -0.4
    guide.play(Spline.through([at_rest(0), end], [2.0]))
    guide.advance(3.0)
    assert guide.reference.position == pytest.approx(
        [0, 0, -1.4]
    ) and guide.reference.heading == pytest.approx(2)


def test_what_lies_ahead_is_what_is_then_played():
    guide = Guide()
    guide.play(sine_loop("figure8", 2.0), (1, 2, 3, 0.5), loop=True, rate=0.0)
    guide.ramp(1.0, 1.0)
    guide.advance(0.3)
    foreseen = guide.ahead(DT * np.arange(1, 1501))
    assert foreseen == pytest.approx(np.array(played(guide, 3.0))[:, 0], abs=1e-9)
