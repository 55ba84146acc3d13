import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros import InputError, Path

LINE = [[0, 0, 1], [1, 2, 1]]


@given(st.integers(0, 2**32 - 1), st.integers(1, 30))
def test_it_is_straight_lines_that_hold_still_at_both_ends(seed, count):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.uniform(0.01, 1, count))
    positions = random.normal(size=(count, 3))
    asked = np.sort(random.uniform(-1, times[-1] + 1, 8))
    expected = np.column_stack([np.interp(asked, times, axis) for axis in positions.T])
    path = Path(times, positions)
    assert path.points_at(asked)[:, :3] == pytest.approx(expected)
    assert np.array([path.position_at(time) for time in asked]) == pytest.approx(expected)


def test_the_heading_turns_the_short_way():
    assert Path([0, 1], LINE, [3.0, -3.0]).points_at(np.array([0.5]))[0, 3] == pytest.approx(np.pi)


def test_changing_the_callers_array_does_not_change_it():
    positions = np.array(LINE, float)
    path = Path([0, 1], positions)
    positions[:] = 9
    assert path.position_at(1.0) == (1, 2, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], []), r"times has shape \(0,\)"),
        (([[0, 1]], LINE), r"times has shape \(1, 2\)"),
        (([0, 1, 2], LINE), r"positions has shape \(2, 3\), not \(3, 3\)"),
        (([0, 1], [[0, 0, 1], [1, 2]]), "rows of one length"),
        (([0, 0], LINE), r"must rise, but \[1\] is 0.0 after 0.0"),
        (([0, np.inf], LINE), r"times\[1\] = inf is not finite"),
        (([0, 1], [[0, 0, 1], [1, np.nan, 1]]), r"positions\[1\] = \[1.0, nan, 1.0\] is not finite"),
        (([0, 1], [[0, 0, 1], [1e200, 0, 1]]), "is beyond"),
        (([0, 1], LINE, [0]), r"headings has shape \(1,\)"),
    ],
)
def test_bad_input_is_refused_with_its_place(arguments, message):
    with pytest.raises(InputError, match=message):
        Path(*arguments)
