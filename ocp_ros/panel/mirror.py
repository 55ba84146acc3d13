"""A copy of a vehicle's ROS parameters, which follows their changes and their nodes' restarts.

A node is asked for its parameters once, when it appears. Polling it would take time from its control loop.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, ParameterEvent
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters, SetParametersAtomically
from rclpy.node import Node
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import qos_profile_parameter_events

from ocp_ros.nodes import robot_topics
from ocp_ros.nodes.parameters import parameter
from ocp_ros.panel.calls import Calls
from ocp_ros.settings import InputError, Setting

NODES = ("controller", "tuner", "sim", "crazyflie", "recorder", robot_topics.NODE)
_EVENTS = "/parameter_events"
_READ_PATIENCE = 3.0  # s. A request can go to a node's dead predecessor, and is then made again.

Answer = Callable[[bool, str], None]


def declared(name: str, descriptor: ParameterDescriptor, value: Any) -> Setting:
    """Return the setting that a descriptor was made from, with the present value as its default."""
    described = re.fullmatch(r"(.*?)(?: \[([^\[\]]*)\])?", descriptor.description, re.DOTALL)
    assert described
    how_many, _, words = descriptor.additional_constraints.partition(": ")
    choices = tuple(words.split(", ")) if how_many in ("One of", "Any of") else ()
    ranges = [*descriptor.floating_point_range, *descriptor.integer_range]
    low, high = (ranges[0].from_value, ranges[0].to_value) if ranges else (-math.inf, math.inf)
    default = () if how_many == "Any of" else value
    return Setting(
        name, default, described[1], described[2] or "", low, high, choices, not descriptor.read_only
    )


class Mirror:
    """`settings` and `values` by name, from all of the nodes in `node`'s namespace."""

    def __init__(self, node: Node, calls: Calls, on_message: Callable[[], None]) -> None:
        self.settings: dict[str, Setting] = {}
        self.values: dict[str, Any] = {}
        self._node = node
        self._calls = calls
        self._on_message = on_message
        self._owners: dict[str, str] = {}
        self._instances: dict[str, frozenset[bytes]] = {}
        self._fresh: dict[str, dict[str, Any]] = {}  # Changes heard while a node is being read.
        node.create_subscription(ParameterEvent, _EVENTS, self._on_event, qos_profile_parameter_events)

    def look(self) -> None:
        """Read the nodes that are new or have restarted, and forget those that have gone."""
        publishers = self._node.get_publishers_info_by_topic(_EVENTS)
        ours = [info for info in publishers if info.node_namespace == self._node.get_namespace()]
        for owner in NODES:
            instances = frozenset(bytes(info.endpoint_gid) for info in ours if info.node_name == owner)
            if instances == self._instances.get(owner, frozenset()) or owner in self._fresh:
                continue
            if instances:
                self._read(owner, instances)
            else:
                self._replace(owner, instances, {}, {})

    def set(self, values: Mapping[str, Any], then: Answer) -> None:
        """Set parameters of one node together. `then` hears whether they were taken, and if not, why."""
        try:
            if absent := values.keys() - self.settings.keys():
                raise InputError(f"no running node has {min(absent)}")
            checked = {name: self.settings[name].check(value) for name, value in values.items()}
        except InputError as error:
            then(False, str(error))
            return
        owner = self._owners[next(iter(values))]

        def answered(response: Any) -> None:
            if response is None:
                then(False, f"The {owner} node did not answer.")
                return
            if response.result.successful:
                self.values |= checked
            then(response.result.successful, response.result.reason)

        parameters = [parameter(name, value).to_parameter_msg() for name, value in checked.items()]
        request = SetParametersAtomically.Request(parameters=parameters)
        self._calls.call(SetParametersAtomically, f"{owner}/set_parameters_atomically", request, answered)

    def _read(self, owner: str, instances: frozenset[bytes]) -> None:
        self._calls.client(SetParametersAtomically, f"{owner}/set_parameters_atomically")
        services = {ListParameters: "list", DescribeParameters: "describe", GetParameters: "get"}
        names = {kind: f"{owner}/{verb}_parameters" for kind, verb in services.items()}
        clients = [self._calls.client(kind, name) for kind, name in names.items()]
        if not all(client.service_is_ready() for client in clients):
            return

        def ask(kind: Any, then: Callable[[Any], None], **fields: Any) -> None:
            def answered(response: Any) -> None:
                if response is None:
                    del self._fresh[owner]  # The next look tries again.
                else:
                    then(response)

            self._calls.call(kind, names[kind], kind.Request(**fields), answered, _READ_PATIENCE)

        def listed(response: Any) -> None:
            listing = list(response.result.names)
            ask(DescribeParameters, partial(described, listing), names=listing)

        def described(listing: list[str], response: Any) -> None:
            ask(
                GetParameters,
                partial(got, dict(zip(listing, response.descriptors, strict=False))),
                names=listing,
            )

        def got(descriptors: dict[str, ParameterDescriptor], response: Any) -> None:
            values = dict(zip(descriptors, map(_plain, response.values), strict=False)) | self._fresh.pop(
                owner
            )
            self._replace(owner, instances, descriptors, values)

        self._fresh[owner] = {}
        ask(ListParameters, listed)

    def _replace(
        self,
        owner: str,
        instances: frozenset[bytes],
        descriptors: Mapping[str, ParameterDescriptor],
        values: Mapping[str, Any],
    ) -> None:
        for name in [name for name, node in self._owners.items() if node == owner]:
            del self._owners[name], self.settings[name], self.values[name]
        for name, descriptor in descriptors.items():
            if values.get(name) is not None:
                self._owners[name] = owner
                self.settings[name] = declared(name, descriptor, values[name])
                self._store(name, values[name])
        self._instances[owner] = instances

    def _store(self, name: str, value: Any) -> None:
        setting = self.settings[name]
        self.values[name] = setting.check(value) if setting.default == () else value

    def _on_event(self, event: ParameterEvent) -> None:
        self._on_message()
        namespace, _, owner = event.node.rpartition("/")
        if (namespace or "/") == self._node.get_namespace():
            for changed in event.changed_parameters:
                self._fresh.get(owner, {})[changed.name] = value = _plain(changed.value)
                if self._owners.get(changed.name) == owner:
                    self._store(changed.name, value)


def _plain(message: Any) -> Any:
    value = parameter_value_to_python(message)
    return value if value is None or isinstance(value, (bool, int, float, str)) else tuple(value)
