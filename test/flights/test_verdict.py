import numpy as np
import pytest

from ocp_ros.flights.tuner_states import tuner_states
from ocp_ros.flights.verdict import verdict
from ocp_ros.quadrotor.records import RECORD, UPDATE, Activity


@pytest.mark.parametrize(
    ("errors", "headline"),
    [
        ([0.08, 0.04, 0.02], "Tracking got 4.0× better"),
        ([0.02, 0.06], "Tracking got 3.0× worse"),
        ([0.001, 0.0015], "These laps show no clear change"),
        ([0.05], "Too short to compare laps"),
        ([0.05, 0.01, 0.07, 0.01, 0.07, 0.01], "These laps show no clear change"),  # One lucky lap.
        ([0.9, 0.8, 0.7], "The vehicle ended 70.0 cm off its path"),
    ],
)
def test_headline(circling, errors, headline):
    assert verdict(circling(errors)).headline == headline


@pytest.mark.parametrize(
    ("estimator", "cause"), [("kalman", "as the estimator settled"), ("none", "comes from the air")]
)
def test_gains_that_did_not_move_get_no_credit(circling, estimator, cause):
    log = circling([0.08, 0.05], overrides={"estimator.method": estimator}, log_gains=1.0)
    result = verdict(log)
    assert (result.tone, result.headline) == ("neutral", "The gains did not change")
    assert cause in result.detail


def test_an_ordinary_flight_does_not_give_the_gains_the_estimators_share(circling):
    assert "gains and the estimator adapted together" in verdict(circling()).detail
    assert "work of the gains" in verdict(circling(overrides={"estimator.method": "none"})).detail


@pytest.mark.parametrize(
    ("speed", "headline"), [(1, "Tracking got 2.0× worse"), (2, "Tracking got 2.0× better")]
)
def test_laps_of_another_trajectory_are_not_compared(circling, speed, headline):
    log = circling([0.04, 0.02, 0.02, 0.08], target_velocity=(1, 0, 0))
    log.steps[900:1300, RECORD.lap] = -1
    log.steps[1300:, RECORD.target_velocity] = (speed, 0, 0)
    assert verdict(log).headline == headline


@pytest.mark.parametrize(
    ("fan_stops", "headline"), [(900, "Tracking got 2.0× better"), (500, "The conditions changed in flight")]
)
def test_laps_after_the_fan_has_stopped_are_not_compared(circling, fan_stops, headline):
    log = circling([0.08, 0.04, 0.01])
    log.steps[:fan_stops, RECORD.bias] = (1.2, 0, 0)
    assert verdict(log).headline == headline


def test_a_first_lap_on_lowered_gains_is_no_measure_of_the_starting_ones(circling, roll_back):
    assert verdict(roll_back(circling(), 50)).headline == "The guard lowered the starting gains"


def test_a_failure_comes_before_any_improvement(circling):
    log = circling()
    log.failure = "the battery is low"
    assert (verdict(log).tone, verdict(log).detail[:19]) == ("bad", "The battery is low.")


def test_a_tuning_flight_tells_the_estimators_share_from_the_gains(tuning_log):
    log = tuning_log(before=(0.04, 0.04), after=(0.02, 0.02))
    log.steps[:100, RECORD.position][:, 2] += 0.05
    result = verdict(log)
    assert result.headline == "The tuned gains track 2.0× better"
    assert "95% interval 1.8 to 2.2" in result.detail and "the starting gains gave 9.0 cm" in result.detail


def test_the_tuner_is_not_shown_as_settled_while_a_gain_goes_on_moving(circling):
    log = circling()
    time = log.updates[:, UPDATE.time]
    log.updates[:, UPDATE.log_gains][:, 0] = np.log(10) * np.minimum(time / 10, 1)
    (_, end, first), (_, _, second) = tuner_states(log)
    assert (first, second) == (Activity.LEARNING, Activity.CONVERGED)
    assert end == pytest.approx(9.1)
