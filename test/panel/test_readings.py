import pytest

from ocp_ros.quadrotor.signals import Event

pytest.importorskip("rclpy")


@pytest.fixture
def panel(open_panel):
    panel = open_panel("nobody")
    yield panel
    panel.shutdown()


def test_with_no_graph_it_says_so_and_refuses_edits(panel, until):
    until(lambda: panel.state.text() == "Waiting for a controller in /nobody")
    panel.controls.tabs["Gains"].submit("tuner.paused", True)
    assert panel.message.text() == "Refused: no running node has tuner.paused"


def test_confidence_appears_with_a_forecast_and_old_figures_are_grey(panel, until, circling):
    panel.connection.history.add(circling(confidence=0.5).steps[:50])
    until(lambda: panel.tiles and panel.tiles["Error now"][0].text() == "8.0 cm")
    assert "Forecast trust" not in panel.tiles
    assert panel.tiles["Error now"][0].property("tone") == "stale"
    panel.connection.history.add(circling(confidence=(0.9, 0.2), forecast_force=0.1).steps[50:60])
    until(lambda: "Forecast trust" in panel.tiles)
    assert [label.text() for label in panel.tiles["Forecast trust"]] == ["90%", "vertical 20%"]


def test_a_rollback_stays_in_view_with_its_reason(panel, until):
    panel.connection.events += [
        Event(12, "guard", "rollback", "It <b>rang</b>."),
        Event(13, "tuner", "", "On."),
    ]
    until(lambda: panel.events.count() == 2)
    assert panel.reason.text() == "12.0 s  It <b>rang</b>."
