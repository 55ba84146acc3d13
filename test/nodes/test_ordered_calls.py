import pytest

pytest.importorskip("rclpy")

from rclpy.task import Future

from ocp_ros.nodes import ordered_calls
from ocp_ros.nodes.ordered_calls import OrderedCalls


@pytest.fixture
def made():
    """The answers to the calls that were made, by name and in their order."""
    return {}


@pytest.fixture
def call(made):
    return lambda name: lambda: made.setdefault(name, Future())


def test_a_goal_waits_for_the_brake_before_it_to_be_answered(made, call):
    calls = OrderedCalls()
    calls.send_at_once(call("brake"))
    calls.send_in_turn(call("move"))
    calls.send_in_turn(call("land"))
    calls.send_due()
    assert list(made) == ["brake"]
    made["brake"].set_result(True)
    calls.send_due()
    assert list(made) == ["brake", "land"]


def test_a_brake_goes_at_once_and_no_older_goal_follows_it(made, call):
    calls = OrderedCalls()
    calls.send_in_turn(call("move"))
    calls.send_in_turn(call("land"))
    calls.send_at_once(call("brake"))
    for answer in made.values():
        answer.set_result(True)
    calls.send_due()
    assert list(made) == ["move", "brake"]


def test_an_answer_that_never_comes_does_not_hold_a_landing_back_for_good(made, call, monkeypatch):
    monkeypatch.setattr(ordered_calls, "_ANSWER_TIME", 0.0)
    calls = OrderedCalls()
    calls.send_at_once(call("brake"))
    calls.send_in_turn(call("land"))
    assert list(made) == ["brake", "land"]
