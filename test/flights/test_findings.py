import pytest

from ocp_ros.flights.findings import findings, verdict
from ocp_ros.quadrotor.records import RECORD


@pytest.mark.parametrize(
    ("errors", "headline"),
    [
        ([0.08, 0.04, 0.02], "Tracking got 4.0× better"),
        ([0.02, 0.06], "Tracking got 3.0× worse"),
        ([0.001, 0.0015], "Tracking held steady"),
        ([0.05], "Too short to compare laps"),
        ([0.05, 0.01, 0.07, 0.01, 0.07, 0.01], "Tracking held steady"),  # One lucky lap proves nothing.
    ],
)
def test_verdict(circling, errors, headline):
    assert verdict(circling(errors)).headline == headline


@pytest.mark.parametrize(
    ("speed", "headline"), [(1, "Tracking got 2.0× worse"), (2, "Tracking got 2.0× better")]
)
def test_laps_of_another_trajectory_are_not_compared(circling, speed, headline):
    log = circling([0.04, 0.02, 0.02, 0.08], target_velocity=(1, 0, 0))
    log.steps[900:1300, RECORD.lap], log.steps[1300:, RECORD.target_velocity] = -1, (speed, 0, 0)
    assert verdict(log).headline == headline


def test_a_failure_comes_before_any_improvement(circling):
    log = circling()
    log.failure = "the battery is low"
    assert (verdict(log).tone, verdict(log).detail[:19]) == ("bad", "The battery is low.")


def test_the_findings_recover_what_the_simulator_planted(saved_flight):
    values = {item.subject: float(item.value.split()[0]) for item in findings(saved_flight[0])}
    assert values["Estimated mass"] == pytest.approx(39 + 8, abs=1.5)
    assert values["Wind at the end"] == pytest.approx(2, abs=0.6)
    assert values["Loop delay"] == pytest.approx(20, abs=5)


def test_a_crash_does_not_pass_for_a_heavy_load(circling):
    log = circling([0.02, 0.02, 0.5])
    log.steps[-400:, RECORD.thrust_scale], log.crashed = 0.5, True
    assert {item.subject: item.value for item in findings(log)}["Estimated mass"] == "39.0 g"


def test_nothing_is_claimed_of_an_estimator_that_was_off(circling):
    subjects = [item.subject for item in findings(circling(overrides={"estimator.method": "none"}))]
    assert subjects == ["Gains", "Loop delay", "Peak sensitivity"]
