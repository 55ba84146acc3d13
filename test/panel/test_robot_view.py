"""The panel on the real tuner node of a user's own robot, beside the example's controller."""

import secrets
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

pytest.importorskip("rclpy")
pytest.importorskip("pyqtgraph", exc_type=ImportError)
from pyqtgraph.Qt import QtCore, QtTest, QtWidgets

from ocp_ros.nodes import topics

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def robot(tmp_path):
    """The namespace and the tuner's process. The tuner starts from a file, with one parameter pinned."""
    namespace = f"/test_{secrets.token_hex(3)}"
    (tmp_path / "start.yaml").write_text("parameters: {along: 0.7}\npinned: [along]\n")
    remap = ["--ros-args", "-r", f"__ns:={namespace}"]
    given = {"robot": EXAMPLES / "wheeled_robot.py", "load_from": tmp_path / "start.yaml", "out": tmp_path}
    words = [word for name, value in given.items() for word in ("-p", f"{name}:={value}")]
    with (
        subprocess.Popen([sys.executable, "-m", "ocp_ros.nodes.robot_tuner", *remap, *words]) as tuner,
        subprocess.Popen(
            [sys.executable, EXAMPLES / "wheeled_robot_node.py", "1000", "4", *remap]
        ) as controller,
    ):
        yield namespace, tuner
        controller.kill()
        tuner.terminate()


def test_parameters_are_shown_set_pinned_saved_and_recorded(robot, open_panel, until, tmp_path):
    namespace, tuner = robot
    panel = open_panel(namespace)
    tab = until(lambda: panel.robot_view.tab)
    assert panel.connection.vehicles().count(namespace) == 1
    assert not panel.buttons[topics.STOP].isVisible()

    def in_force(name):
        return float(tab.editors[f"parameters.{name}"].text())

    until(lambda: in_force("across") != 2 and panel.robot_view.events.count())
    until(lambda: len(panel.robot_view.cost.getData()[0]) > 3)
    assert in_force("along") == 0.7
    assert tab.pins["along"].isChecked()

    tab.pins["heading"].click()
    until(lambda: panel.connection.parameters.values["pinned"] == "along, heading")
    field = tab.editors["parameters.heading"]
    for text, outcome in (("500", "outside its range"), ("3", "")):
        field.setFocus()
        field.selectAll()
        QtTest.QTest.keyClicks(field, text)
        QtTest.QTest.keyClick(field, QtCore.Qt.Key.Key_Return)
        until(lambda: outcome in panel.message.text())  # noqa: B023
    until(lambda: panel.connection.robot.values["parameters.heading"] == 3)
    steps = panel.connection.robot.values["steps"]
    until(lambda: panel.connection.robot.values["steps"] > steps + 10)  # The controller has taken it.

    tab.buttons["save"].click()
    [dialog] = panel.findChildren(QtWidgets.QFileDialog)
    dialog.findChild(QtWidgets.QLineEdit).setText(str(tmp_path / "saved"))
    dialog.accept()
    until((tmp_path / "saved.yaml").exists)
    saved = yaml.safe_load((tmp_path / "saved.yaml").read_text())
    assert (saved["parameters"]["heading"], saved["pinned"]) == (3, ["along", "heading"])
    tab.buttons["revert"].click()
    until(lambda: in_force("heading") == 1.5)

    tuner.terminate()
    until(lambda: tuner.poll() == 0 and panel.state.text().startswith("Stale"))
    [report] = tmp_path.glob("*wheeled_robot*/report.html")
    assert "across" in report.read_text()
