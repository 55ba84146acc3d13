"""A running graph, from a script: its services and parameters as plain calls, and its latest news."""

from __future__ import annotations

import itertools
import math
import os
import time
from collections.abc import Callable
from functools import cached_property
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import parameter_value_to_python
from std_srvs.srv import Trigger

from ocp_ros.nodes import messages, services, topics
from ocp_ros.nodes.graph import DEFAULT_NAMESPACE, check_namespace
from ocp_ros.nodes.messages import Report
from ocp_ros.nodes.process import close_node, open_node
from ocp_ros.nodes.remote_commander import RemoteCommander
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Event

T = TypeVar("T")

_SPIN_TIME = 0.02  # s between looks at a condition that no message changes.
_NUMBERS = itertools.count()  # Tell one process's clients apart.


class Client:
    """Hears the graph only while one of its methods runs. With `network`, it looks on other machines too.

    Every wait ends in TimeoutError after `timeout` s, not counting the time in which a node is compiling.

    with Client("cf") as cf:
        cf.call("take_off")
        cf.until(lambda: cf.phase == "trajectory")
        cf.set("controller", {"gains.position_xy": 6})
    """

    def __init__(
        self, namespace: str = DEFAULT_NAMESPACE, timeout: float = 60.0, network: bool = False
    ) -> None:
        self.timeout = timeout
        self.status = Report(messages.WARN, "Not heard yet")
        self.vehicle = self.status
        self.events: list[Event] = []
        self._starting_heard = -math.inf
        self.node = open_node(f"client_{os.getpid()}_{next(_NUMBERS)}", check_namespace(namespace), network)
        self._executor = SingleThreadedExecutor(context=self.node.context)
        self._executor.add_node(self.node)
        self._clients: dict[str, Any] = {}
        self.listen(topics.STATUS, lambda message: setattr(self, "status", Report.from_message(message)))
        self.listen(topics.VEHICLE, lambda message: setattr(self, "vehicle", Report.from_message(message)))
        self.listen(topics.EVENTS, lambda message: self.events.append(messages.event_from_message(message)))
        self.listen(topics.STARTING, lambda _: setattr(self, "_starting_heard", time.monotonic()))

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown()
        close_node(self.node)

    @property
    def phase(self) -> str | None:
        """The flight's phase as last heard, in lower case."""
        return self.status.values.get("phase")

    @cached_property
    def commander(self) -> RemoteCommander:
        """Missions: `cf.commander.go_to((1, 0, 1)).wait()`."""
        return RemoteCommander(self)

    def listen(self, topic: topics.Topic, callback: Callable[[Any], None]) -> Any:
        """Pass a topic's messages to `callback`."""
        return self.node.create_subscription(topic.type, topic.name, callback, topic.qos)

    def until(self, condition: Callable[[], T], timeout: float | None = None) -> T:
        """Listen until `condition` returns something true, and return that."""
        started = time.monotonic()
        while not (result := condition()):
            if time.monotonic() - max(started, self._starting_heard) > (timeout or self.timeout):
                raise TimeoutError(f"waited in vain; the controller last said: {self.status.message}")
            self._executor.spin_once(_SPIN_TIME)
        return result

    def sleep(self, seconds: float) -> None:
        """Listen for so long."""
        end = time.monotonic() + seconds
        while True:
            self._executor.spin_once(max(end - time.monotonic(), 0.0))
            if time.monotonic() >= end:
                return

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
        service = f"{node}/set_parameters_atomically"
        return services.reply_of(self.request(services.WithArguments, service, services.request_with(values)))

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
