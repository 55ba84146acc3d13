"""The real widget, worked by mouse and keyboard, against the real running graph."""

import signal
import time

import numpy as np
import pytest

pytest.importorskip("rclpy")
pytest.importorskip("pyqtgraph", exc_type=ImportError)
from pyqtgraph.Qt import QtCore, QtTest, QtWidgets

from ocp_ros.flights.gains import load_gains, save_gains
from ocp_ros.flights.recording import read_flight
from ocp_ros.nodes import topics
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD

Key, LEFT, QTest = QtCore.Qt.Key, QtCore.Qt.MouseButton.LeftButton, QtTest.QTest
PATIENT = {"safety.timeout": 5}  # A loaded machine must not end the flight.


@pytest.fixture(scope="module")
def graph(start_shared_graph):
    return start_shared_graph(
        "detuned", overrides={"trajectory.period": 2.5, "trajectory.size": 0.3} | PATIENT
    )


@pytest.fixture(scope="module")
def panel(graph, open_panel, until):
    panel = open_panel(graph.namespace)
    until(lambda: {"tuner.paused", "gains.position_xy", "plant.wind"} <= panel.controls.editors.keys())
    until(lambda: panel.state.text() == "Trajectory" and "save_to" in panel.connection.parameters.settings)
    until(redrawn(panel))
    return panel


def type_into(panel, name, text):
    field = panel.controls.editors[name]
    field.setFocus()
    field.selectAll()
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Key.Key_Return)
    return field


def choose(box, text):
    """Pick an entry as a user does, so that only that entry is activated."""
    box.showPopup()
    box.view().setCurrentIndex(box.model().index(box.findText(text), 0))
    QTest.keyClick(box.view(), Key.Key_Return)


def choose_file(panel, button, path):
    QTest.mouseClick(button, LEFT)
    [dialog] = [dialog for dialog in panel.findChildren(QtWidgets.QFileDialog) if dialog.isVisible()]
    assert QtWidgets.QApplication.activeModalWidget() is None  # Stop is still within reach.
    dialog.findChild(QtWidgets.QLineEdit).setText(str(path))
    dialog.accept()


def redrawn(panel):
    frames = panel.frames
    return lambda: panel.frames > frames + 12


def in_force(panel, name):
    return float(panel.controls.editors[f"gains.{name}"].text())


def figure(panel, title):
    """A figure's number, or NaN while it has none."""
    return float(panel.tiles[title][0].text().split()[0].replace("–", "nan"))


def test_it_shows_the_flight_and_keeps_up(panel, graph, until, monkeypatch):
    until(lambda: all(figure(panel, title) > 0 for title in ("Delay", "Battery", "Loop", "Last lap")))
    until(lambda: panel.laps.shown and figure(panel, "Mass") == pytest.approx(39, rel=0.2))
    until(lambda: np.ptp(panel.path.flown.getData()[0]) == pytest.approx(2 * 0.75 * 0.3, abs=0.1))
    until(lambda: any("figure8" in panel.events.item(row).text() for row in range(panel.events.count())))
    until(lambda: in_force(panel, "position_xy") > 2)  # The tuner has raised it.
    assert "gains.thrust_feedback" in panel.controls.editors
    assert "gains.rate_xy" not in panel.controls.editors  # It does nothing over a radio.

    monkeypatch.setattr("ocp_ros.panel.connection.DRAIN_SECONDS", 60)  # However slow the machine.
    time.sleep(0.5)  # The desktop froze. A few frames later nothing is left waiting.
    now = graph.client.step().time
    until(redrawn(panel))
    assert panel.connection.history.latest[RECORD.time] >= now - 0.1


def test_a_refused_value_shows_its_reason_and_snaps_back(panel, graph, until):
    for name, typed, reason, old in (
        ("cost.position", "-3", "outside its range", "1"),
        ("plant.wind", "99, 0, 0", "outside its range", "0, 0, 0"),  # Only the node knows this range.
        ("plant.payload", "heavy", "must be a number", "0"),
    ):
        field = type_into(panel, name, typed)
        until(lambda: reason in panel.message.text() and name in panel.message.text())  # noqa: B023
        until(lambda: field.text() == old)  # noqa: B023
    assert graph.client.get("tuner", "cost.position") == 1


def test_settings_go_both_ways(panel, graph, until):
    type_into(panel, "cost.velocity", "2,5")
    mass = figure(panel, "Mass")
    type_into(panel, "plant.payload", "5")
    until(lambda: graph.client.get("tuner", "cost.velocity") == 2.5)
    until(lambda: graph.client.get("sim", "plant.payload") == 0.005)
    until(lambda: figure(panel, "Mass") > mass + 3)
    graph.client.set("tuner", {"cost.velocity": 1})
    until(lambda: panel.controls.editors["cost.velocity"].text() == "1")
    choose(panel.controls.editors["tuner.method"], "fixed")
    until(lambda: panel.activity.text().startswith("Off"))
    choose(panel.controls.editors["tuner.method"], "guarded")
    until(lambda: not panel.activity.text().startswith("Off"))


def test_gains_are_set_pinned_compared_saved_reverted_and_loaded(panel, graph, until, tmp_path):
    controls = panel.controls.tabs["Gains"]
    controls.editors["tuner.paused"].click()
    until(lambda: panel.activity.text() == "Paused by the user.")
    controls.pins["integral_z"].click()
    controls.pins["integral_xy"].click()
    until(lambda: graph.client.get("tuner", "tuner.pinned") == "integral_xy, integral_z")

    type_into(panel, "gains.integral_z", "0.4")
    until(lambda: graph.client.gains()["integral_z"] == pytest.approx(0.4))
    on_the_scale = pytest.approx(1000 * np.log(0.4 / 0.02) / np.log(120 / 0.02), abs=1)
    until(
        lambda: (
            in_force(panel, "integral_z") == 0.4 and controls.sliders["integral_z"].value() == on_the_scale
        )
    )
    QTest.keyClick(controls.sliders["integral_z"], Key.Key_PageUp)
    raised = pytest.approx(0.4 * (120 / 0.02) ** 0.025, rel=0.02)
    until(lambda: graph.client.gains()["integral_z"] == raised and in_force(panel, "integral_z") == raised)

    controls.editors["controller.compare"].click()
    until(lambda: in_force(panel, "integral_z") == 0.25 and panel.activity.text().startswith("Comparing"))
    until(
        lambda: by_name(read_flight(graph.folder).steps[-1, RECORD.wanted_log_gains])["integral_z"] == raised
    )
    choose_file(panel, controls.buttons["save"], tmp_path / "mine")
    until(lambda: "mine.yaml" in panel.message.text())
    assert load_gains(tmp_path / "mine.yaml", graph.config)["gains.integral_z"] == raised
    controls.editors["controller.compare"].click()
    until(lambda: in_force(panel, "integral_z") == raised)

    QTest.mouseClick(controls.buttons["revert"], LEFT)
    until(lambda: in_force(panel, "integral_z") == 0.25)
    choose_file(
        panel, controls.buttons["load"], save_gains(tmp_path / "g.yaml", {"integral_z": 0.3}, "cf21", "f")
    )
    until(lambda: "tuned for 'cf21'" in panel.message.text() and controls.buttons["force"].isVisible())
    QTest.mouseClick(controls.buttons["force"], LEFT)
    until(lambda: in_force(panel, "integral_z") == 0.3)
    until(lambda: not graph.client.get("controller", "load_force"))
    controls.editors["tuner.paused"].click()
    until(lambda: not graph.client.get("tuner", "tuner.paused"))


def test_it_survives_a_tuner_that_restarts(panel, graph, until):
    type_into(panel, "cost.thrust", "3")
    until(lambda: graph.client.get("tuner", "cost.thrust") == 3)
    graph.processes.running["tuner"].kill()
    until(lambda: "silent" in panel.activity.text() and panel.tiles["Delay"][0].property("tone") == "stale")
    graph.processes.start("tuner")
    until(lambda: "silent" not in panel.activity.text())
    until(
        lambda: (
            "cost.thrust" in panel.controls.editors and panel.controls.editors["cost.thrust"].text() == "1"
        )
    )
    type_into(panel, "cost.thrust", "2")
    until(lambda: panel.connection.parameters.values["cost.thrust"] == 2)


def test_it_picks_a_trajectory_and_is_told_of_a_bad_file(panel, graph, until, tmp_path):
    box = panel.controls.editors["trajectory.name"]
    (tmp_path / "bad.csv").write_text("not,a\ntrajectory,file\n")
    choose_file(panel, panel.controls.tabs["Trajectory"].buttons["trajectory"], tmp_path / "bad.csv")
    until(lambda: "bad.csv" in panel.message.text())
    assert box.currentText() == "figure8"
    choose(box, "line")
    until(lambda: graph.client.get("controller", "trajectory.name") == "line")


def test_closing_it_even_in_the_middle_of_a_frame_leaves_the_flight_alone(panel, graph, until, monkeypatch):
    monkeypatch.setattr(panel.path, "draw", lambda _: panel.shutdown())
    panel.frames = 0  # That frame goes on to ask the graph for its nodes.
    until(lambda: panel not in panel._open)
    panel.close()
    graph.client.sleep(0.5)
    assert graph.client.status.values["airborne"] and graph.client.step().phase != Phase.LANDING


def test_it_finds_vehicles_flies_one_and_shows_stale_data(
    panel, graph, start_graph, open_panel, until, monkeypatch
):
    panel.shutdown()  # The stop key reaches every open panel's vehicle.
    panel = open_panel()
    until(lambda: panel.vehicles.currentText() == graph.namespace)
    assert panel.vehicles.findText("/cf") < 0
    other = start_graph("hover", overrides={"flight.height": 0.3} | PATIENT, start="wait")
    until(lambda: panel.vehicles.findText(other.namespace) >= 0)
    choose(panel.vehicles, other.namespace)
    assert other.namespace in panel.connection.vehicles()  # The graph need not be found anew.
    until(lambda: panel.state.text() == "Idle")

    def take_off():
        """The preflight checks refuse until the vehicle has been seen at rest."""

        def ask():
            QTest.mouseClick(panel.buttons[topics.TAKE_OFF], LEFT)
            until(lambda: not panel.message.text().startswith("Asked"))
            return panel.message.property("tone") != "bad"

        until(ask)
        until(lambda: panel.connection.status.values["airborne"])
        until(lambda: other.client.step().thrust)

    take_off()
    QTest.mouseClick(panel.buttons[topics.LAND], LEFT)
    until(lambda: panel.state.text() == "Landed")
    take_off()
    panel.activateWindow()
    until(panel.isActiveWindow)
    field = until(lambda: panel.controls.editors.get("gains.position_z"))
    field.setFocus()
    QTest.keyClick(field, Key.Key_F12)  # Even while typing.
    until(lambda: other.client.step().thrust == 0)
    assert graph.client.step().thrust > 5

    other.processes.running["controller"].send_signal(signal.SIGKILL)
    until(lambda: panel.state.text().startswith("Stale: no data for"))
    monkeypatch.setattr("ocp_ros.panel.calls.PATIENCE", 1)
    QTest.mouseClick(panel.buttons[topics.LAND], LEFT)
    until(lambda: panel.message.text() == f"Nothing answered {other.namespace}/land.")
    other.processes.start("controller")
    until(lambda: panel.state.text().startswith("Idle"))
