"""What every node shares: parameters from settings, a steady clock, events and diagnostics."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, MutableSequence, Sequence
from dataclasses import replace
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from std_srvs.srv import Trigger

from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import messages, topics
from ocp_ros.nodes.messages import OK, Report
from ocp_ros.nodes.parameters import descriptor, parameter
from ocp_ros.nodes.topics import Topic
from ocp_ros.nodes.wire import TableWire
from ocp_ros.quadrotor.signals import Event
from ocp_ros.settings import Config, InputError, Setting, load_config
from ocp_ros.settings.errors import suggestion

GRAPH = Setting("graph", "", "The name of this run of the graph. Messages from any other are ignored.")


class SettingsNode(Node):
    """A node whose parameters are the settings in `sections`, and `options` of its own.

    `config` holds every setting: the profile that the parameter `vehicle` names, overlaid by the parameters
    given at start, which may be of any section. `load` replaces that rule for a node with other settings.
    """

    in_loop = False  # A node between state and motors asks for real-time priority.

    def __init__(
        self, name: str, sections: Sequence[str], options: Iterable[Setting] = (), **ros: Any
    ) -> None:
        super().__init__(name, **ros)
        self.given = {key: item.value for key, item in self._parameter_overrides.items()}
        self.given.pop("use_sim_time", None)
        options = (GRAPH, *options)
        self.options = Config(
            options, {s.name: self.given.pop(s.name) for s in options if s.name in self.given}
        )
        self.graph: str = self.options["graph"]
        self.config = self.load(dict(self.given))
        owned = [s for key, s in self.config.settings.items() if key.partition(".")[0] in sections]
        # Live ones first, since rqt_reconfigure lists them in this order.
        self._settings = {
            setting.name: setting for setting in sorted((*owned, *options), key=lambda s: not s.live)
        }
        values = {**self.config, **self.options}
        declarations: list[Any] = [
            (key, parameter(key, values[key]).value, descriptor(setting))
            for key, setting in self._settings.items()
        ]
        self.declare_parameters("", declarations, ignore_override=True)

        self.interrupts = 0  # 1 once asked to land and leave, 2 once asked to cut.
        self.done = False  # Set it to leave, as after a first interrupt.
        self.failed = False  # Set it to leave with status 1.
        self.real_time = False  # Whether it got that priority.
        self.simulated_time: bool = self.get_parameter("use_sim_time").value
        self._epoch = time.time() - time.monotonic()
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._events = self.publisher(topics.EVENTS)
        self._diagnostics = self.publisher(topics.DIAGNOSTICS)
        self.every(1.0, self._diagnose)

    # For subclasses to override.

    def load(self, given: dict[str, Any]) -> Config:
        """Return the settings, from the parameters given at start."""
        vehicle = given.pop("vehicle", "cf21_upgrade")
        return load_config(vehicle, {key: given[key] for key in given if not key.startswith("plant.")})

    def configure(self, config: Config, changes: Mapping[str, Any]) -> None:
        """Take up new values of live settings, or refuse them by raising InputError."""

    def health(self) -> Report:
        """Return what /diagnostics shows of this node."""
        return Report(OK, "Running")

    def interrupt(self) -> None:
        """Act on a rise of `interrupts`."""

    def busy(self) -> bool:
        """Say whether leaving must wait, as it must while the vehicle is in the air."""
        return False

    def close(self) -> None:
        """Finish up, after the last callback."""

    # For subclasses to call.

    def now(self) -> float:
        """Return ROS time in seconds, without the jumps that the system's clock makes after start."""
        if self.simulated_time:
            return self.get_clock().now().nanoseconds * 1e-9
        return time.monotonic() + self._epoch

    def every(self, period: float, callback: Callable[[], None]) -> Any:
        """Call `callback` periodically, whatever happens to ROS time."""
        return self.create_timer(period, callback, clock=self._steady)

    def publisher(self, topic: Topic) -> Publisher:
        return self.create_publisher(topic.type, topic.name, topic.qos)

    def table_publisher(self, topic: Topic) -> Callable[[bytes], None]:
        """Return a function that publishes rows of the topic's layout, given as bytes."""
        assert topic.layout
        publish, encode = self.publisher(topic).publish, TableWire(topic.layout, self.graph).encode
        return lambda rows: publish(encode(rows))

    def listen(self, topic: Topic, callback: Callable[[Any], None], raw: bool = False) -> None:
        self.create_subscription(topic.type, topic.name, callback, topic.qos, raw=raw)

    def listen_table(self, topic: Topic, callback: Callable[[Array], None], depth: int | None = None) -> None:
        """Pass this graph's rows to `callback`. With `depth`, only so many messages ever wait,
        and a lost one is skipped: on a lossy network, waiting for it to be sent again takes seconds.
        """
        assert topic.layout
        decode = TableWire(topic.layout, self.graph).decode

        def receive(raw: bytes) -> None:
            try:
                if len(rows := decode(raw)):
                    callback(rows)
            except InputError as error:  # Another's bad message must not end a flight.
                self.get_logger().warning(f"Ignoring {topic.name}: {error}", throttle_duration_sec=5.0)

        qos = topics.newest(depth) if depth else topic.qos
        self.create_subscription(topic.type, topic.name, receive, qos, raw=True)

    def listen_status(self, topic: Topic, callback: Callable[[Any], None]) -> None:
        """Pass this graph's DiagnosticStatus messages to `callback`."""
        self.listen(topic, lambda m: callback(m) if messages.same_graph(self.graph, m.hardware_id) else None)

    def serve(self, name: str, action: Callable[[], tuple[bool, str]], node: Node | None = None) -> None:
        """Offer `action` as a Trigger service, here or on `node`. An InputError is a refusal."""

        def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.success, response.message = action()
            except InputError as error:
                response.success, response.message = False, str(error)
            return response

        (node or self).create_service(Trigger, name, answer)

    def emit(self, event: Event) -> None:
        """Publish an event, and log it."""
        self._events.publish(messages.event_to_message(event, self.graph))
        self.get_logger().info(event.message)

    def tell(self, source: str, kind: str, message: str) -> None:
        """Emit an event that happens now."""
        self.emit(Event(self.now(), source, kind, message))

    def drain(self, events: MutableSequence[Event], origin: float = 0.0) -> None:
        """Emit and remove all of `events`, whose times count from `origin`."""
        for event in list(events):
            self.emit(replace(event, time=origin + event.time))
        events.clear()

    def show(self, values: Mapping[str, Any]) -> None:
        """Set parameters to values that are in force already, so without calling `configure`."""
        result = super().set_parameters_atomically([parameter(name, value) for name, value in values.items()])
        if not result.successful:
            self.get_logger().error(f"The parameters are out of date: {result.reason}")

    def set_parameters_atomically(self, parameter_list: list[Parameter]) -> SetParametersResult:
        """Answer the parameter services. Settings do the checking, so 3 serves for 3.0, and "3" too."""
        try:
            checked = {item.name: self._check(item) for item in parameter_list}
            values = {name: value for name, value in checked.items() if value is not None}
            changes = {name: value for name, value in values.items() if name in self.config}
            if changes:
                config = self.config.replace(changes)
                self.configure(config, changes)
                self.config = config
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.options = self.options.replace({name: values[name] for name in values.keys() - changes.keys()})
        if values:
            self.show(values)
        for name, value in changes.items():
            self.tell("user", "setting", f"{name} set to {parameter(name, value).value}.")
        return SetParametersResult(successful=True)

    def _check(self, item: Parameter) -> Any:
        """Return a live parameter's new value, or None for a fixed one that is set to what it is."""
        if not self.has_parameter(item.name):
            raise InputError(
                f"{self.get_name()} has no parameter {item.name!r}{suggestion(item.name, self._settings)}"
            )
        setting = self._settings.get(item.name)
        value = setting.check(item.value) if setting else item.value
        if setting and setting.live:
            return value
        if value != {**self.config, **self.options, "use_sim_time": self.simulated_time}.get(item.name):
            raise InputError(f"{item.name} cannot change while the node runs")
        return None

    def _diagnose(self) -> None:
        if self._diagnostics.get_subscription_count():
            array = DiagnosticArray(
                status=[self.health().to_message(self.get_fully_qualified_name(), self.graph)]
            )
            array.header.stamp = messages.to_stamp(self.now())
            self._diagnostics.publish(array)
