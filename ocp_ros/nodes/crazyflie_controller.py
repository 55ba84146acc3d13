"""The controller node, as the Crazyflie node calls it."""

from __future__ import annotations

from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.client import Client
from rclpy.parameter import parameter_value_to_python
from std_srvs.srv import Trigger

from ocp_ros.nodes import topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.quadrotor.mission.flight import Reply
from ocp_ros.settings import Config
from ocp_ros.vehicles.crazyflie.connection import wait_for

_PATIENCE = 3.0  # s
_LIMITS = ("trajectory.", "safety.")  # The controller's settings that the preflight checks go by.


class RemoteController:
    """`ask` and `limits` wait for the node's own thread to bring the answer: call them from another."""

    def __init__(self, node: SettingsNode) -> None:
        self._config = node.config
        self._parameters = node.create_client(GetParameters, "controller/get_parameters")
        self._services = {
            name: node.create_client(Trigger, topics.BEHIND_VEHICLE + name)
            for name in (topics.TAKE_OFF, topics.TUNE, topics.LAND, topics.STOP)
        }

    @property
    def ready(self) -> bool:
        return self._services[topics.TAKE_OFF].service_is_ready()

    def order(self, service: str) -> None:
        """Call a service, and do not wait."""
        self._services[service].call_async(Trigger.Request())

    def ask(self, service: str) -> Reply:
        """Call a service, and return its answer."""
        answer = _call(self._services[service], Trigger.Request())
        return (answer.success, answer.message) if answer else (False, "The controller does not answer.")

    def limits(self) -> Config | None:
        """Return the node's settings with the controller's present trajectory and limits, if it answers."""
        names = [name for name in self._config if name.startswith(_LIMITS)]
        if not (answer := _call(self._parameters, GetParameters.Request(names=names))):
            return None
        return self._config.replace(
            dict(zip(names, map(parameter_value_to_python, answer.values), strict=False))
        )


def _call(client: Client, request: Any) -> Any:
    """Return a service's answer, or None if it gives none in time."""
    if not client.wait_for_service(_PATIENCE):
        return None
    future = client.call_async(request)
    return future.result() if wait_for(future.done, _PATIENCE) else None
