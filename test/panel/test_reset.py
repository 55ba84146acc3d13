import pytest

pytest.importorskip("rclpy")
pytest.importorskip("pyqtgraph", exc_type=ImportError)

from ocp_ros.nodes import topics
from ocp_ros.quadrotor.records import RECORD


def test_a_crashed_simulated_vehicle_is_reset(start_graph, open_panel, until):
    graph = start_graph("hover", overrides={"flight.height": 1.5})
    panel = open_panel(graph.namespace)
    reset = panel.buttons[topics.RESET]
    history = panel.connection.history
    until(lambda: history.latest is not None and history.latest[RECORD.position][2] > 1.3)
    assert not reset.isVisible()
    panel.buttons[topics.STOP].click()
    until(reset.isVisible)
    reset.click()
    until(lambda: not reset.isVisible() and not panel.connection.vehicle.values["crashed"])
