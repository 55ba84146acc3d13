import numpy as np
import pytest

from ocp_ros.flights.acceptance import decide, unreported_fault
from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Event


def outcome(log):
    """The first gain is 4, and `circling` doubles it in each lap."""
    decision = decide(log)
    return decision.accepted, pytest.approx(decision.gains["position_xy"])


def test_a_good_flight_keeps_its_last_gains(circling):
    assert outcome(circling([0.08, 0.02, 0.03])) == (True, 16)


@pytest.mark.parametrize("trouble", ["crashed", "failure", "oscillation"])
def test_a_flight_in_trouble_falls_back_on_its_best_lap(circling, trouble):
    log = circling([0.08, 0.02, 0.05])
    if trouble == "oscillation":
        log.steps[-20, RECORD.oscillation] = 1.5
    else:
        setattr(log, trouble, "yes")
    assert outcome(log) == (False, 8)


def test_the_best_laps_gains_are_not_saved_if_the_guard_rejected_them_later(circling, roll_back):
    log = circling([0.08, 0.04, 0.02, 0.02])
    log.steps[1300:, RECORD.log_gains] = log.steps[1299, RECORD.log_gains]
    log.steps[1300:, RECORD.lap] = -1
    assert outcome(roll_back(log, 1500)) == (False, 8)


def test_a_crash_before_any_calm_lap_keeps_the_starting_gains(circling):
    log = circling(oscillation=2)
    log.crashed = True
    assert outcome(log) == (False, 4)


def test_starting_gains_that_the_guard_lowered_are_not_the_fallback(circling, roll_back):
    log = roll_back(circling([0.05]), 200)
    log.failure = "The battery is low."
    assert outcome(log) == (False, 2)


def test_landing_on_the_starting_gains_for_a_comparison_keeps_the_tuned_ones(circling):
    log = circling()
    log.steps[-200:, RECORD.log_gains] = log.steps[0, RECORD.log_gains]
    assert outcome(log) == (True, 16)


@pytest.mark.parametrize("errors", [[0.7, 0.4, 0.18], [0.01, 0.03, 0.08]])
def test_gains_that_left_a_large_error_or_made_it_worse_are_not_accepted(circling, errors):
    assert not decide(circling(errors)).accepted


@pytest.mark.parametrize(("after", "expected"), [(0.02, (True, 8)), (0.079, (False, 4)), (0.099, (False, 4))])
def test_a_tuning_flight_keeps_its_result_only_if_better(tuning_log, after, expected):
    assert outcome(tuning_log(after=(after, after))) == expected


def test_tuned_gains_that_the_guard_rejects_in_the_landing_are_dropped(tuning_log, roll_back):
    log = tuning_log()
    assert outcome(roll_back(log, len(log.steps) - 50, 0.9)) == (False, 4)


def test_a_tuning_that_was_cut_short_leaves_the_starting_gains(tuning_log):
    log = tuning_log()
    assert outcome(FlightLog(log.settings, log.steps[:1800])) == (False, 4)


def test_a_later_take_off_in_an_old_recording_is_not_credited_with_the_tuning(tuning_log, circling):
    later = circling([0.03], start=60).steps
    later[:50, RECORD.phase] = Phase.TAKE_OFF
    log = tuning_log()
    decision = decide(FlightLog(log.settings, np.vstack([log.steps, later])))
    assert decision.tuning is None and decision.gains["position_xy"] == 4


@pytest.mark.parametrize(("after", "expected"), [(0.02, (True, 8)), (0.08, (False, 4))])
def test_a_tunings_result_stands_if_a_mission_flies_on_after_it(tuning_log, circling, after, expected):
    log = tuning_log(after=(after, after))
    way_home = circling([0.01], overrides={"gains.position_xy": 20}, start=30).steps
    assert outcome(FlightLog(log.settings, np.vstack([log.steps, way_home]))) == expected


@pytest.mark.parametrize(
    ("after", "factor"), [(0.02, 2), (0.0713, 2), (0.079, 2), (0.099, 2), (0.02, 1), (0.18, 2)]
)
def test_a_starved_recorder_does_not_change_the_verdict(tuning_log, after, factor):
    log = tuning_log(after=(after, after), factor=factor)
    whole = decide(log)
    seen = log.steps[np.arange(len(log.steps)) % 400 < 150]
    starved = decide(FlightLog(log.settings, seen, events=[Event(21, "flight", "tuned", str(whole.tuning))]))
    assert (starved.accepted, starved.reason, starved.gains) == (whole.accepted, whole.reason, whole.gains)


def test_a_failsafe_is_a_failure_even_if_nobody_noted_one(circling):
    log = circling()
    assert unreported_fault(log) is None
    log.events.append(Event(5, "flight", "failsafe", "No state. Landing."))
    assert unreported_fault(log) == "No state. Landing."


def test_a_vehicle_that_truly_left_its_path_has_failed_whatever_it_believed(circling):
    flown = circling([0.01])
    truth = np.column_stack([flown.steps[:, RECORD.time], flown.steps[:, RECORD.position] + [0, 0, 2]])
    assert "truly 2.01 m from its target" in unreported_fault(
        FlightLog(flown.settings, flown.steps, truth=truth)
    )
