import pytest

pytest.importorskip("rclpy")
from std_srvs.srv import Trigger

from ocp_ros.nodes.client import Client
from ocp_ros.panel.calls import Calls


def test_a_request_waits_for_its_server_but_not_for_ever(monkeypatch):
    with Client("calls") as client:
        calls, asked, answers = Calls(client.node), [], []
        monkeypatch.setattr("ocp_ros.panel.calls.PATIENCE", 0.05)
        calls.call(Trigger, "late", Trigger.Request(), answers.append)
        client.until(lambda: calls.poll() or answers)
        monkeypatch.setattr("ocp_ros.panel.calls.PATIENCE", 60)
        calls.call(Trigger, "late", Trigger.Request(), answers.append)
        client.node.create_service(Trigger, "late", lambda _, response: asked.append(1) or response)
        client.until(lambda: calls.poll() or len(answers) == 2)
    assert (asked, answers) == ([1], [None, Trigger.Response()])
