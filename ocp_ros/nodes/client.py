"""A running graph, from a script: its services and parameters as plain calls, and its latest news."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
import rclpy
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from ocp_ros.nodes import messages, topics
from ocp_ros.nodes.graph import DEFAULT_NAMESPACE, check_namespace
from ocp_ros.nodes.messages import Report
from ocp_ros.nodes.process import stay_local_by_default
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Event

T = TypeVar("T")


class Client:
    """Hears the graph only while one of its methods runs. Every wait ends in TimeoutError after `timeout` s.

    with Client("cf") as cf:
        cf.call("take_off")
        cf.until(lambda: cf.phase == "trajectory")
        cf.set("controller", {"gains.position_xy": 6})
    """

    def __init__(self, namespace: str = DEFAULT_NAMESPACE, timeout: float = 60.0) -> None:
        self.timeout = timeout
        self.status = self.vehicle = Report(messages.WARN, "Not heard yet")
        self.events: list[Event] = []
        stay_local_by_default()
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node(
            f"client_{os.getpid()}",
            namespace=check_namespace(namespace),
            context=self._context,
            start_parameter_services=False,
        )
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._clients: dict[str, Any] = {}
        self.listen(topics.STATUS, lambda message: setattr(self, "status", Report.from_message(message)))
        self.listen(topics.VEHICLE, lambda message: setattr(self, "vehicle", Report.from_message(message)))
        self.listen(topics.EVENTS, lambda message: self.events.append(messages.event_from_message(message)))

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown(context=self._context)

    @property
    def phase(self) -> str | None:
        """The flight's phase as last heard, in lower case."""
        return self.status.values.get("phase")

    def listen(self, topic: topics.Topic, callback: Callable[[Any], None]) -> Any:
        """Pass a topic's messages to `callback`."""
        return self.node.create_subscription(topic.type, topic.name, callback, topic.qos)

    def until(self, condition: Callable[[], T], timeout: float | None = None) -> T:
        """Listen until `condition` returns something true, and return that."""
        deadline = time.monotonic() + (timeout or self.timeout)
        while not (result := condition()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited in vain; the controller last said: {self.status.message}")
            self._executor.spin_once(0.02)
        return result

    def sleep(self, seconds: float) -> None:
        """Listen for so long."""
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() >= end, seconds + self.timeout)

    def next(self, topic: topics.Topic) -> Any:
        """Return the next message on a topic."""
        heard: list[Any] = []
        subscription = self.listen(topic, heard.append)
        try:
            return self.until(lambda: heard)[-1]
        finally:
            self.node.destroy_subscription(subscription)

    def step(self) -> SimpleNamespace:
        """Return the fields of the controller's next step record."""
        return RECORD.split(np.array(messages.rows(self.next(topics.STEPS), RECORD)[-1]))

    def gains(self) -> dict[str, float]:
        """Return the gains in force."""
        return by_name(self.step().log_gains)

    def call(self, service: str) -> tuple[bool, str]:
        """Call a Trigger service, and return its success and message."""
        response = self.request(Trigger, service, Trigger.Request())
        return response.success, response.message

    def set(self, node: str, values: dict[str, Any]) -> tuple[bool, str]:
        """Set all of these parameters of a node or none, and return the success and any reason."""
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        request = SetParametersAtomically.Request(parameters=parameters)
        result = self.request(SetParametersAtomically, f"{node}/set_parameters_atomically", request).result
        return result.successful, result.reason

    def get(self, node: str, name: str) -> Any:
        """Return a node's parameter."""
        response = self.request(GetParameters, f"{node}/get_parameters", GetParameters.Request(names=[name]))
        if not response.values:
            raise KeyError(f"{node} has no parameter {name!r}")
        return parameter_value_to_python(response.values[0])

    def request(self, kind: Any, name: str, request: Any) -> Any:
        """Call any service, and return its response."""
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, name)
        self.until(self._clients[name].service_is_ready)
        future = self._clients[name].call_async(request)
        self.until(future.done)
        return future.result()
