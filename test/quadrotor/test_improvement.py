import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from ocp_ros.quadrotor.improvement import CONFIDENCE, improvement, student_quantile

LAPS = st.lists(st.floats(1e-3, 1), min_size=2, max_size=5)


def steady(errors):
    return [np.full(40, error) for error in errors]


@pytest.mark.parametrize("freedom", [3, 6, 9, 30])
def test_the_quantile_is_students(freedom):
    assert student_quantile(freedom) == pytest.approx(stats.t.ppf((1 + CONFIDENCE) / 2, freedom), rel=0.01)


@given(LAPS, LAPS, st.floats(0.1, 10))
def test_it_has_no_unit_and_no_favourite_side(before, after, factor):
    forward = improvement(steady(before), steady(after))
    backward = improvement(steady(np.multiply(after, factor)), steady(np.multiply(before, factor))).inverse()
    assert forward.low < forward.ratio < forward.high
    assert (backward.low, backward.high) == pytest.approx((forward.low, forward.high))


def test_two_percent_is_not_an_improvement_and_scattered_laps_need_more():
    assert not improvement(steady([0.05, 0.05]), steady([0.0485, 0.0485])).better
    assert improvement(steady([0.05, 0.05]), steady([0.04, 0.04])).better
    assert not improvement(steady([0.03, 0.07]), steady([0.02, 0.05])).better


@pytest.mark.parametrize("gust_seconds", [0.2, 1.0])
def test_chance_is_seldom_called_an_improvement_and_a_real_one_mostly_is(gust_seconds):
    """Errors are coloured noise on two axes, in laps of 4 s at 25 Hz."""
    kept = np.exp(-0.04 / gust_seconds)
    noise = signal.lfilter([1], [1, -kept], np.random.default_rng(0).normal(size=(500, 2, 800)))
    flights = np.linalg.norm(noise, axis=1)[:, 200:].reshape(500, 6, 100)
    assert np.mean([improvement(laps[:3], laps[4:]).better for laps in flights]) < 0.035
    assert np.mean([improvement(laps[:3], laps[4:] / 2.5).better for laps in flights]) > 0.8


@pytest.mark.parametrize("seconds", [16, 60])
def test_one_long_lap_a_side_is_as_careful(seconds):
    """The path is five times as hard in some places as in others, on both sides."""
    rows = 25 * seconds
    noise = signal.lfilter([1], [1, -np.exp(-0.04)], np.random.default_rng(1).normal(size=(400, 2, 4 * rows)))
    hardness = 3 + 2 * np.sin(np.arange(rows) / 40)
    flights = hardness * np.linalg.norm(noise, axis=1).reshape(400, 4, rows)
    assert np.mean([improvement([laps[1]], [laps[3]], seconds).better for laps in flights]) < 0.035
    assert np.mean([improvement([laps[1]], [laps[3] / 2.5], seconds).better for laps in flights]) > 0.8
