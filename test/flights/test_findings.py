import pytest

from ocp_ros.flights.findings import findings
from ocp_ros.quadrotor.records import RECORD


def test_the_findings_recover_what_the_simulator_planted(saved_flight):
    values = {item.subject: float(item.value.split()[0]) for item in findings(saved_flight[0])}
    assert values["Estimated mass"] == pytest.approx(39 + 8, abs=1.5)
    assert values["Wind at the end"] == pytest.approx(2, abs=0.6)
    assert values["Loop delay"] == pytest.approx(20, abs=5)


def test_a_crash_does_not_pass_for_a_heavy_load(circling):
    log = circling([0.02, 0.02, 0.5])
    log.steps[-400:, RECORD.thrust_scale] = 0.5
    log.crashed = True
    assert {item.subject: item.value for item in findings(log)}["Estimated mass"] == "39.0 g"


@pytest.mark.parametrize(("crashed", "failure"), [(True, None), (False, "The vehicle turned over.")])
def test_the_cards_are_not_those_of_a_vehicle_on_the_floor(circling, crashed, failure):
    """Its target is on the floor too, so that the lap on the floor has the lowest error of all."""
    log = circling([0.02, 0.02, 0.001])
    log.steps[:50, RECORD.mode] = 0
    for rows in (slice(50), slice(-400, None)):
        log.steps[rows, RECORD.position][:, 2] -= 1
        log.steps[rows, RECORD.target_position][:, 2] -= 1
    log.steps[-400:, RECORD.thrust_scale] = 0.5
    log.steps[-400:, RECORD.bias] = (3, 0, 0)
    log.crashed = crashed
    log.failure = failure
    cards = {item.subject: item for item in findings(log)}
    assert (cards["Estimated mass"].value, cards["Wind"].value) == ("39.0 g", "0.00 m/s²")
    assert "before the fault" in cards["Wind"].meaning


def test_a_known_thrust_scale_is_not_taken_for_a_lighter_vehicle(circling):
    log = circling(thrust_scale=1.2, overrides={"nominal.thrust_scale": 1.2})
    assert {item.subject: item.value for item in findings(log)}["Estimated mass"] == "39.0 g"


def test_nothing_is_claimed_of_an_estimator_that_was_off(circling):
    subjects = [item.subject for item in findings(circling(overrides={"estimator.method": "none"}))]
    assert subjects == ["Gains", "Loop delay", "Peak sensitivity"]
