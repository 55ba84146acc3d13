import pytest

from ocp_ros.quadrotor.signals import Event

pytest.importorskip("rclpy")
pytest.importorskip("pyqtgraph", exc_type=ImportError)
from pyqtgraph.Qt import QtCore, QtTest, QtWidgets

from ocp_ros.nodes.messages import event_to_message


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
    panel.select("/nobody_else")
    until(lambda: not panel.tiles["Forecast trust"][0].isVisible())


def hear(panel, graph, *events):
    for event in events:
        panel.connection._on_event(event_to_message(event, graph))


def listed(panel):
    return [panel.events.item(row).text() for row in range(panel.events.count())]


def test_a_rollback_stays_in_view_with_its_reason_until_the_next_flight(panel, until):
    hear(panel, "a", Event(13, "tuner", "", "On."), Event(12, "guard", "rollback", "It <b>rang</b>."))
    hear(panel, "a", Event(14, "link", "connected", "Connected."))
    until(lambda: listed(panel) == ["14.0 s  Connected.", "13.0 s  On.", "12.0 s  It <b>rang</b>."])
    assert panel.reason.text() == "12.0 s  It <b>rang</b>."
    hear(panel, "a", Event(20, "flight", "take_off", "Hovering."))
    until(lambda: not panel.reason.text())


def test_one_vehicles_alarm_is_not_shown_for_another_or_for_the_next_graph(panel, until):
    for move_on in (lambda: hear(panel, "b", Event(1, "flight", "note", "New.")), lambda: panel.select("/b")):
        hear(panel, "a", Event(12, "flight", "failsafe", "Emergency stop."))
        until(panel.reason.text)
        move_on()
        until(lambda: not panel.reason.text())
        assert "Emergency" not in str(listed(panel))


def test_the_stop_key_works_with_the_panel_folded_away(panel, until):
    window = QtWidgets.QWidget()
    window.show()
    window.activateWindow()
    panel.keep_keys_on(window)
    panel.hide()
    until(window.isActiveWindow)
    QtTest.QTest.keyClick(window, QtCore.Qt.Key.Key_F12)
    assert panel.message.text() == "Asked for stop…"
    panel.shutdown()
