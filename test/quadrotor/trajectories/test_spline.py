import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.spline import Spline, coasting

JETS, DURATIONS = arrays(float, (4, 4), elements=st.floats(-5, 5)), st.floats(0.2, 10)


@given(JETS, JETS, DURATIONS)
def test_a_piece_meets_both_of_its_jets(start, end, duration):
    piece = Spline.through([start, end], [duration])
    assert piece.start == pytest.approx(start, abs=1e-6) and piece.end == pytest.approx(end, abs=1e-6)
    assert piece.sample(2)[1][0] == pytest.approx(np.array([start, end]), abs=1e-6)


@given(JETS, DURATIONS)
def test_coasting_needs_no_seventh_power(start, duration):
    piece = Spline.through([start, coasting(start, 0.7, duration)], [duration])
    assert piece.coefficients[..., 7] * duration**7 == pytest.approx(0, abs=1e-7)


def test_the_figure_8_is_the_thesis_s_at_any_time_scale():
    times, jets = sine_loop("figure8", 2.0).scaled(time=2.0).sample(7)
    angle, rate = np.pi / 2 * (1 + times), np.pi / 2
    x, z = 0.75 * np.cos(angle), 0.375 * np.sin(2 * angle)
    assert jets[..., 0, :] == pytest.approx(np.stack([x, -z, z, 0 * x], axis=-1), abs=1e-9)
    assert jets[..., 3, 2] == pytest.approx(-0.375 * (2 * rate) ** 3 * np.cos(2 * angle), abs=1e-4)


@given(JETS, JETS, JETS, DURATIONS)
def test_a_reversed_path_passes_the_same_points_backwards(start, middle, end, duration):
    path = Spline.through([start, middle, end], [duration, 1.0])
    times = np.linspace(0, path.duration, 9)
    assert path.reversed().points_at(times) == pytest.approx(path.points_at(times)[::-1], abs=1e-6)
