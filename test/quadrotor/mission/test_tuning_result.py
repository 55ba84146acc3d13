import numpy as np
import pytest

from ocp_ros.quadrotor.mission.tuning_result import Outcome, compare_laps
from ocp_ros.quadrotor.records import RECORD


@pytest.mark.parametrize(
    ("before", "after", "factor", "outcome", "words"),
    [
        ((0.08, 0.08), (0.02, 0.02), 2, Outcome.BETTER, "4.0 times better (95% interval 3.6 to 4.5)"),
        ((0.08, 0.08), (0.077, 0.077), 2, Outcome.UNDECIDED, "cannot tell"),
        ((0.03, 0.09), (0.02, 0.06), 2, Outcome.UNDECIDED, "cannot tell"),
        ((0.08, 0.08), (0.02, 0.02), 1, Outcome.UNCHANGED, "did not change"),
        ((0.02, 0.02), (0.06, 0.06), 2, Outcome.WORSE, "3.0 times worse"),
        ((0.60, 0.60), (0.18, 0.18), 2, Outcome.INACCURATE, "an error of 18 cm"),
    ],
)
def test_outcome(tuning_log, before, after, factor, outcome, words):
    result = compare_laps(tuning_log(before, after, factor).steps)
    assert result.outcome is outcome and words in str(result)
    assert result.better == (outcome is Outcome.BETTER)


@pytest.mark.parametrize("row", [1500, -50])
def test_the_guard_overturns_a_result_up_to_the_touchdown(tuning_log, roll_back, row):
    assert compare_laps(roll_back(tuning_log(), row).steps).outcome is Outcome.OSCILLATED


def test_laps_on_lowered_gains_do_not_flatter_the_result(tuning_log, roll_back):
    """The user's own gains held 3 cm until the guard acted. The lowered ones hold 8, and the tuned ones 4."""
    log = roll_back(tuning_log(after=(0.04, 0.04)), 99)
    log.steps[:100, RECORD.position][:, 2] -= 0.05
    result = compare_laps(log.steps)
    assert result.lowered and result.before == pytest.approx(0.03)
    assert result.outcome is Outcome.WORSE


def test_one_lap_after_is_no_result(tuning_log):
    assert compare_laps(tuning_log().steps[:1900]) is None


def test_one_long_lap_a_side_is_a_result(tuning_log):
    steps = tuning_log(before=(0.08,), after=(0.02,)).steps
    assert compare_laps(steps) is None
    steps[:, RECORD.time] *= 5
    assert compare_laps(steps).improvement.ratio == pytest.approx(4)


@pytest.mark.parametrize(("field", "value"), [(RECORD.bias, (1.2, 0, 0)), (RECORD.thrust_scale, 0.8)])
def test_a_fan_or_a_load_in_one_lap_before_does_not_flatter_the_result(tuning_log, field, value):
    steps = tuning_log(before=(0.04, 0.09, 0.04), after=(0.02, 0.02)).steps
    steps[500:900, field] = value
    result = compare_laps(steps)
    assert not result.alike and result.better
    assert result.improvement.ratio == pytest.approx(2)


def test_laps_of_a_tuning_that_was_broken_off_do_not_count_in_the_next(tuning_log):
    broken_off = tuning_log(before=(0.09, 0.09)).steps[:1100]
    result = compare_laps(np.vstack([broken_off, tuning_log(before=(0.04, 0.04)).steps]))
    assert result.before == pytest.approx(0.04)
