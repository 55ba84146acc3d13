"""The Crazyflie node: a real vehicle behind the same topics as the simulator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from std_srvs.srv import Empty

from ocp_ros.nodes import topics
from ocp_ros.nodes.motion_capture import listen_to_mocap
from ocp_ros.nodes.process import run
from ocp_ros.nodes.vehicle_node import DECKS, VehicleNode
from ocp_ros.vehicles.crazyflie import crazyswarm
from ocp_ros.vehicles.crazyflie.backend import CrazyflieBackend
from ocp_ros.vehicles.crazyflie.broadcast import broadcasting
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.onboard.filter_writer import FilterWriter
from ocp_ros.vehicles.crazyflie.onboard.steering import OnboardSteering
from ocp_ros.vehicles.crazyflie.steering import Steering


class CrazyflieNode(VehicleNode):
    """It serves `stop` in the controller's place, so that a stop acts even if the controller is dead."""

    def __init__(self, **ros: Any) -> None:
        super().__init__("crazyflie", ("crazyflie",), **ros)
        steering = Steering if self.config["onboard.controller"] == "none" else OnboardSteering
        with self.starting(f"Connecting to {self.config['crazyflie.uri']}."):
            self.backend = CrazyflieBackend(self.config, self.now, steering)
        connection = self.backend.connection
        with ExitStack() as on_error:
            on_error.callback(self._disconnect)
            if connection.mocap:
                listen_to_mocap(self, self.config, connection.mocap)
            sensing = self.backend.preflight.positioning.sensing
            if sensing in DECKS:
                writer = FilterWriter(connection, sensing)
                self.backend.on_closing.callback(writer.close)
                self.tune_filter(writer)
            on_error.pop_all()
        self.attach(self.backend)
        self.serve(topics.STOP, self.stop)
        self.create_service(Empty, crazyswarm.EMERGENCY, self.on_emergency)

        identity = connection.link.identity
        self.tell("link", "connected", f"Connected to a {identity.device}, firmware {identity.tag}.")
        if unknown := connection.unknown_parameters():
            self.tell("link", "parameters", f"Some firmware parameters are {unknown}")

    def _disconnect(self) -> None:
        with suppress(LinkError):  # The error that led here says more.
            self.backend.close()

    def close(self) -> None:
        super().close()
        if self.backend.supervisor.watched:
            self.get_logger().info(
                "The firmware's watchdog now locks the vehicle: restart it before it flies again."
            )


def radio_nodes(namespaces: Sequence[str], stack: ExitStack) -> Iterator[CrazyflieNode]:
    """Yield the nodes of the vehicles that share one radio, which only one process can hold."""
    connections = []
    for namespace in namespaces:
        node = CrazyflieNode(namespace=namespace)
        connections.append(node.backend.connection)
        yield node
    stack.enter_context(broadcasting(connections))


def main() -> None:
    run(CrazyflieNode)


if __name__ == "__main__":
    main()
