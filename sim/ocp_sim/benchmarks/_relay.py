"""The baseline for the graph's latency: a node that answers each state and computes nothing.

Run as a node, it is the relay or the source of its states, as its parameter file's name says.
"""

from __future__ import annotations

import signal
import sys
import time
from pathlib import Path

import rclpy
from nav_msgs.msg import Odometry
from rclpy.serialization import serialize_message
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Float64MultiArray

from ocp_ros.nodes import geometry, messages, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.messages import OK, Report
from ocp_ros.nodes.process import ask_for_priority, run
from ocp_ros.nodes.timing import LoopTiming, paced
from ocp_ros.nodes.vehicle_node import REPORT_PERIOD
from ocp_ros.nodes.wire import CommandWire
from ocp_ros.quadrotor.signals import State


class Source(SettingsNode):
    """Publishes states as Odometry, and times their answers as a vehicle's node does. It has no physics."""

    in_loop = True

    def __init__(self) -> None:
        super().__init__("source", ())
        self._timing = LoopTiming()
        self._commands_heard = 0
        self._command_wire = CommandWire(self.graph)
        self._states = self.publisher(topics.STATE)
        self._status = self.publisher(topics.VEHICLE)
        period = 1 / self.config["nominal.rate"]
        self.listen(topics.COMMAND, self._on_command, raw=True)
        self.create_timer(period, paced(period, self._tick), clock=self.steady_clock)
        self.every(REPORT_PERIOD, self._report)

    def _tick(self, due: int) -> None:
        now = self.now()
        raw = serialize_message(geometry.to_odometry(State(now, (0, 0, 1)), now, "base_link"))
        warmed_up = self._commands_heard > self.config["nominal.rate"]
        self._timing.sent(now, time.perf_counter(), warmed_up, skipped=due - 1)
        self._states.publish(raw)

    def _on_command(self, raw: bytes) -> None:
        arrival = time.perf_counter()
        if decoded := self._command_wire.decode(raw):
            self._commands_heard += 1
            self._timing.answered(decoded[0].stamp, arrival)

    def _report(self) -> None:
        self._status.publish(Report(OK, "Ready", self._timing.figures()).to_message("source", self.graph))


def relay() -> None:
    """Be the relay, written as rclpy's tutorials would, at the controller's priority."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("relay")
    publisher = node.create_publisher(Float64MultiArray, topics.COMMAND.name, topics.COMMAND.qos)
    row = [0.0] * topics.COMMAND_FIELDS.size

    def answer(state: Odometry) -> None:
        row[topics.COMMAND_FIELDS.stamp] = messages.from_stamp(state.header.stamp)
        publisher.publish(Float64MultiArray(data=row))

    node.create_subscription(Odometry, topics.STATE.name, answer, topics.newest())
    ask_for_priority()
    rclpy.spin(node)


if __name__ == "__main__":
    if Path(sys.argv[sys.argv.index("--params-file") + 1]).stem == "source":
        run(Source)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    relay()
