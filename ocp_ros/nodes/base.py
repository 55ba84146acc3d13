"""What every node shares: parameters from settings, a steady clock, events and diagnostics."""

from __future__ import annotations

import math
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableSequence, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher

from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import messages, services, topics
from ocp_ros.nodes.chores import Chores
from ocp_ros.nodes.messages import OK, WARN, Report
from ocp_ros.nodes.parameters import check_payloads, descriptor, parameter
from ocp_ros.nodes.topics import Topic
from ocp_ros.nodes.wire import TableWire
from ocp_ros.quadrotor.signals import Event
from ocp_ros.settings import Config, InputError, Setting, load_config
from ocp_ros.settings.errors import suggestion

OPTIONS = (
    Setting("graph", "", "The name of this run of the graph. Messages from any other are ignored."),
    Setting("network", False, "Let other machines reach this node. Give it on the command line."),
)
SILENCE = 1.0  # s without a message, after which its sender is taken to be gone.
_DIAGNOSTICS_PERIOD = 1.0  # s, as REP 107 asks.
_REFUSAL_PERIOD = 0.5  # s between events about one topic's bad messages,
_REPEAT_PERIOD = 10.0  # and between two that say the same.
_SLOW_START = 2.0  # s: a start that takes longer is announced,
_STARTING_PERIOD = 0.5  # and then repeated this often, which is well within `SILENCE`.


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
        options = (*OPTIONS, *options)
        given_options = {item.name: self.given.pop(item.name) for item in options if item.name in self.given}
        self.options = Config(options, given_options)
        self.graph: str = self.options["graph"]
        self.config = self.load(dict(self.given))
        self._declare_settings(sections)

        self.interrupts = 0  # 1 once asked to land and leave, 2 once asked to cut.
        self.done = False  # Set it to leave, as after a first interrupt.
        self.failed = False  # Set it to leave with status 1.
        self.error: Exception | None = None  # The first that a callback raised. The node is then silent.
        self.real_time = False  # Whether it got that priority.
        self.simulated_time: bool = self.get_parameter("use_sim_time").value
        self._epoch = time.time() - time.monotonic()
        self.steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._refusals: dict[str, tuple[float, str]] = {}  # The latest of each topic, and its time.
        self._events = self.publisher(topics.EVENTS)
        self._diagnostics = self.publisher(topics.DIAGNOSTICS)
        self.chores = Chores()
        self.between_cycles(_DIAGNOSTICS_PERIOD, self._diagnose)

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

    # Time.

    def now(self) -> float:
        """Return ROS time in seconds, without the jumps that the system's clock makes after start."""
        if self.simulated_time:
            return self.get_clock().now().nanoseconds * 1e-9
        return time.monotonic() + self._epoch

    def every(self, period: float, callback: Callable[[], object]) -> Any:
        """Call `callback` periodically, whatever happens to ROS time."""

        def tick() -> None:
            if self.error is None:
                try:
                    callback()
                except Exception as error:
                    self.break_down(error)

        return self.create_timer(period, tick, clock=self.steady_clock)

    def between_cycles(self, period: float, chore: Callable[[], None]) -> None:
        """Call `chore` periodically, each time in the control loop's next pause if this node is in one."""
        self.every(period, lambda: self.chores.add(chore))

    def break_down(self, error: Exception) -> None:
        """Fall silent, as a node that has died would, and leave the other nodes of this process running.

        Its services still answer, so that a stop still stops.
        """
        if self.error is None:
            self.error = error
            self.failed = True
            self.get_logger().error("".join(traceback.format_exception(error)).rstrip())

    # Topics and services.

    def publisher(self, topic: Topic) -> Publisher:
        return self.create_publisher(topic.type, topic.name, topic.qos)

    def table_publisher(self, topic: Topic) -> Callable[[bytes], None]:
        """Return a function that publishes rows of the topic's layout, given as bytes."""
        assert topic.layout
        publisher = self.publisher(topic)
        wire = TableWire(topic.layout, self.graph)
        return lambda rows: publisher.publish(wire.encode(rows))

    def listen(self, topic: Topic, callback: Callable[[Any], None], raw: bool = False) -> Any:
        """Pass a topic's messages to `callback`. If that raises InputError, the message is refused."""

        def receive(message: Any) -> None:
            if self.error is not None:
                return
            try:
                callback(message)
            except InputError as error:  # Another's bad message must not end a flight.
                self.refuse(topic, error)
            except Exception as error:
                self.break_down(error)

        return self.create_subscription(topic.type, topic.name, receive, topic.qos, raw=raw)

    def listen_table(self, topic: Topic, callback: Callable[[Array], None], depth: int | None = None) -> None:
        """Pass this graph's rows to `callback`. With `depth`, only so many messages ever wait,
        and a lost one is skipped: on a lossy network, waiting for it to be sent again takes seconds.
        """
        assert topic.layout
        wire = TableWire(topic.layout, self.graph)

        def receive(raw: bytes) -> None:
            rows = wire.decode(raw)
            if len(rows):
                callback(rows)

        self.listen(replace(topic, qos=topics.newest(depth)) if depth else topic, receive, raw=True)

    def listen_status(self, topic: Topic, callback: Callable[[Any], None]) -> None:
        """Pass this graph's DiagnosticStatus messages to `callback`."""

        def receive(message: Any) -> None:
            if messages.same_graph(self.graph, message.hardware_id):
                callback(message)

        self.listen(topic, receive)

    def serve(self, name: str, action: Callable[[], services.Answer]) -> None:
        """Offer `action` as a Trigger service. An InputError is a refusal."""
        services.serve_trigger(self, name, action)

    # Events.

    def emit(self, event: Event) -> None:
        """Publish an event, and log it."""
        self._events.publish(messages.event_to_message(event, self.graph))
        self.get_logger().info(event.message)

    def tell(self, source: str, kind: str, message: str) -> None:
        """Emit an event that happens now."""
        self.emit(Event(self.now(), source, kind, message))

    def refuse(self, topic: Topic, error: InputError) -> None:
        """Say why a message is ignored. A stream of bad ones gives few events."""
        message = f"Ignoring `{topic.name}`: {str(error).rstrip('.')}."
        last_time, last_message = self._refusals.get(topic.name, (-math.inf, ""))
        if time.monotonic() - last_time > (_REPEAT_PERIOD if message == last_message else _REFUSAL_PERIOD):
            self._refusals[topic.name] = (time.monotonic(), message)
            self.tell("user", "refused", message)

    def drain(self, events: MutableSequence[Event]) -> None:
        """Emit and remove all of `events`. Another thread may add to them meanwhile."""
        while events:
            self.emit(events[0])
            del events[0]

    @contextmanager
    def starting(self, task: str, *also: Publisher) -> Iterator[None]:
        """While a slow start keeps this node from spinning, say so, so that no other gives up on it."""
        publishers = (self.publisher(topics.STARTING), *also)
        report = Report(WARN, task, {"phase": "starting"})
        finished = threading.Event()

        def announce() -> None:
            if finished.wait(_SLOW_START):
                return
            self.tell("flight", "starting", task)
            while not finished.is_set():
                for publisher in publishers:
                    publisher.publish(report.to_message(self.get_name(), self.graph))
                self._diagnose(report)
                finished.wait(_STARTING_PERIOD)

        announcer = threading.Thread(target=announce, name="starting", daemon=True)
        announcer.start()
        try:
            yield
        finally:
            finished.set()
            announcer.join()

    def _diagnose(self, report: Report | None = None) -> None:
        if self._diagnostics.get_subscription_count():
            status = (report or self.health()).to_message(self.get_fully_qualified_name(), self.graph)
            array = DiagnosticArray(status=[status])
            array.header.stamp = messages.to_stamp(self.now())
            self._diagnostics.publish(array)

    # Parameters.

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
                check_payloads(config, changes)
                self.configure(config, changes)
                self.config = config
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        except Exception as error:
            self.break_down(error)
            return SetParametersResult(successful=False, reason=services.BROKEN)
        self.options = self.options.replace({name: values[name] for name in values.keys() - changes.keys()})
        if values:
            self.show(values)
        for name, value in changes.items():
            self.tell("user", "setting", f"{name} set to {parameter(name, value).value}.")
        return SetParametersResult(successful=True)

    def _declare_settings(self, sections: Sequence[str]) -> None:
        owned = [item for name, item in self.config.settings.items() if name.partition(".")[0] in sections]
        # Live ones first, since rqt_reconfigure lists them in this order.
        ordered = sorted((*owned, *self.options.settings.values()), key=lambda setting: not setting.live)
        self._settings = {setting.name: setting for setting in ordered}
        values = {**self.config, **self.options}
        declarations: list[Any] = [
            (name, parameter(name, values[name]).value, descriptor(setting))
            for name, setting in self._settings.items()
        ]
        self.declare_parameters("", declarations, ignore_override=True)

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
