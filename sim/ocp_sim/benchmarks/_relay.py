"""The baseline for the graph's latency: a node that answers each state and computes nothing.

Run as a node, it is the relay or the source of its states, as its parameter file's name says.
"""

from __future__ import annotations

import signal
import sys
from pathlib import Path
from typing import Any

import rclpy
from nav_msgs.msg import Odometry
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Float64MultiArray

from ocp_ros.nodes import messages, topics
from ocp_ros.nodes.process import ask_for_priority, run
from ocp_ros.nodes.vehicle import VehicleNode
from ocp_ros.quadrotor.signals import Command, State


class Source(VehicleNode):
    """Publishes states and times their answers exactly as the sim node does, with no physics."""

    def __init__(self) -> None:
        super().__init__("source", ())
        self._commands_heard = 0
        self.paced(1 / self.config["nominal.rate"], self._tick)

    def _tick(self, due: int) -> None:
        self.publish_state(State(self.now(), (0, 0, 1)), skipped=due - 1)

    def on_command(self, command: Command) -> None:
        self._commands_heard += 1

    def flying(self) -> bool:
        return self._commands_heard > self.config["nominal.rate"] and not self.interrupts

    def cut(self) -> None:
        """There are no motors."""

    def condition(self) -> tuple[bool, str, dict[str, Any]]:
        return True, "", {}


def relay() -> None:
    """Be the relay, written as rclpy's tutorials would, at the controller's priority."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("relay")
    publisher = node.create_publisher(Float64MultiArray, topics.COMMAND.name, topics.COMMAND.qos)
    row, stamp = [0.0] * topics.COMMAND_FIELDS.size, topics.COMMAND_FIELDS.stamp

    def answer(state: Odometry) -> None:
        row[stamp] = messages.from_stamp(state.header.stamp)
        publisher.publish(Float64MultiArray(data=row))

    node.create_subscription(Odometry, topics.STATE.name, answer, topics.STATE.qos)
    ask_for_priority()
    rclpy.spin(node)


if __name__ == "__main__":
    if Path(sys.argv[sys.argv.index("--params-file") + 1]).stem == "source":
        run(Source)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    relay()
