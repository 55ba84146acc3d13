"""The panel beside a fleet's status and its vehicles' stop services."""

import secrets

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("pyqtgraph", exc_type=ImportError)
import rclpy
from pyqtgraph.Qt import QtCore, QtTest
from rclpy.executors import SingleThreadedExecutor
from std_srvs.srv import Trigger

from ocp_ros.nodes import topics
from ocp_ros.nodes.messages import OK, Report
from ocp_ros.panel.connection import Connection, open_context


def test_the_stop_reaches_every_vehicle_even_after_the_fleets_node_has_died(open_panel, until):
    names = [f"cf_{secrets.token_hex(3)}" for _ in range(3)]
    context = open_context()
    node = rclpy.create_node("fleet", context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    called = set()

    def serve(service):
        def answer(request, response):
            called.add(service)
            return Trigger.Response(success=True)

        node.create_service(Trigger, service, answer)

    def spinning_until(condition):
        until(lambda: executor.spin_once(0) or condition())

    try:
        for service in ("/all/land_in_step", *(f"/{name}/stop" for name in names)):
            serve(service)
        topic = Connection.FLEET_STATUS
        publisher = node.create_publisher(topic.type, topic.name, topic.qos)
        values = {"min_separation_m": 0.62, **{f"vehicle.{name}": "flying" for name in names}}
        timer = node.create_timer(
            0.05, lambda: publisher.publish(Report(OK, "Flying", values).to_message("", ""))
        )
        panel = open_panel(f"/{names[0]}")
        spinning_until(lambda: "0.62 m" in panel.fleet.state.text())
        assert list(panel.fleet.members) == [f"/{name}" for name in names]
        panel.fleet.buttons[topics.LAND_IN_STEP].click()
        spinning_until(lambda: called == {"/all/land_in_step"})

        timer.cancel()
        spinning_until(lambda: "silent" in panel.fleet.state.text())
        panel.fleet.members[f"/{names[1]}"].click()
        assert panel.connection.namespace == f"/{names[1]}"
        QtTest.QTest.mouseClick(panel.buttons[topics.STOP], QtCore.Qt.MouseButton.LeftButton)
        spinning_until(lambda: called >= {f"/{name}/stop" for name in names})
    finally:
        node.destroy_node()
        context.try_shutdown()
