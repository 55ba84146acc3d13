import numpy as np
import pytest

from ocp_ros.flights.advice import advise
from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.records import RECORD, UPDATE, Activity
from ocp_ros.quadrotor.signals import Event


def test_a_good_flight_gets_none(circling):
    assert advise(circling()) == []


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"saturated": np.arange(1300) % 100 < 31}, "saturated 31% of the time: slow the trajectory"),
        ({"thrust_scale": 39 / 51}, "carried 12 g"),
        ({"oscillation": 1.2, "overrides": {"tuner.method": "mgaps"}}, "use tuner.method=guarded"),
        ({"oscillation": 1.2, "overrides": {"tuner.method": "fixed"}}, "lower controller.gain_scale"),
        ({"overrides": {"nominal.rate": 125}}, "20% of the states never arrived"),
    ],
)
def test_steps_that_support_advice(circling, changes, words):
    [line] = advise(circling(**changes))
    assert words in line


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("delay", 0.05, "50 ms"),
        ("activity", Activity.UNEXCITED, "too gentle"),
        ("activity", Activity.LEARNING, "still falling"),
        ("activity", Activity.SLOW_RATE_LOOP, "own rate loop is slow"),
        ("activity", Activity.TILT_LIMITED, "tilt was at its limit"),
        ("activity", Activity.STARVED, "could not keep up"),
    ],
)
def test_updates_that_support_advice(circling, field, value, words):
    log = circling()
    log.updates[:, getattr(UPDATE, field)] = value
    [line] = advise(log)
    assert words in line


@pytest.mark.parametrize("ending", [(True, None), (False, "The vehicle turned over.")])
def test_unstable_starting_gains_are_blamed_and_not_the_load(circling, ending):
    log = circling(saturated=1)
    log.updates[:, UPDATE.peak_sensitivity] = 99
    log.crashed, log.failure = ending
    [line] = advise(log)
    assert "starting gains are too high" in line


def test_an_unguarded_tuner_is_blamed_for_a_crash_only_if_it_lost_its_margin(circling):
    log = circling(overrides={"tuner.method": "mgaps"})
    log.crashed = True
    assert advise(log) == []
    log.updates[-5:, UPDATE.peak_sensitivity] = 99
    assert "lost its margin under mgaps" in advise(log)[0]


def test_a_gap_in_the_recording_is_not_blamed_on_the_radio(circling):
    log = circling()
    [line] = advise(FlightLog(log.settings, np.delete(log.steps, range(600, 800), axis=0), log.updates))
    assert line.startswith("The recording lacks 15% of the steps")


def test_the_radio_does_not_cap_an_onboard_controller(circling):
    log = circling(overrides={"onboard.controller": "lee"})
    log.updates[:, UPDATE.delay] = 0.05
    assert advise(log) == []


def test_an_announced_payload_needs_none(circling):
    assert advise(circling(thrust_scale=39 / 51, overrides={"nominal.payload": 0.012})) == []


def test_rollbacks_a_silent_tuner_and_a_poor_estimate(circling):
    log = circling([0.001] * 2)
    truth = np.column_stack([log.steps[:, RECORD.time], log.steps[:, RECORD.position] + [0.03, 0, 0]])
    lines = advise(
        FlightLog(log.settings, log.steps, events=[Event(2, "guard", "rollback", "")] * 3, truth=truth)
    )
    for line, words in zip(lines, ("back 3 times", "3.0 cm off", "never answered"), strict=True):
        assert words in line


def test_a_flight_far_off_its_path_is_told_where_to_look(circling):
    [line] = advise(circling([0.7] * 3))
    assert "ended 70.0 cm off its path, mostly steadily above it" in line


@pytest.mark.parametrize(("gap", "blamed"), [(False, True), (True, False)])
def test_a_tuner_that_missed_states_which_came_on_time_is_starved(circling, gap, blamed):
    log = circling()
    log.updates[40:80, UPDATE.activity] = Activity.STALE
    steps = np.delete(log.steps, range(390, 400), axis=0) if gap else log.steps
    lines = advise(FlightLog(log.settings, steps, log.updates))
    assert any("The tuner could not keep up for 31%" in line for line in lines) == blamed


def test_a_shrunken_path_is_not_silent(circling):
    log = circling()
    log.events.append(Event(1, "flight", "slowed", "The figure-8 was shrunk."))
    assert advise(log) == ["The figure-8 was shrunk."]
