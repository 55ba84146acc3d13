"""The panel's side of the ROS graph: it only listens, and calls services.

It has its own context, node and executor, drained on the GUI's thread. So it needs no locks, takes nothing
from rqt's shared node, and can close without a word to the vehicle.
"""

from __future__ import annotations

import bisect
import math
import secrets
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import messages, robot_topics, topics
from ocp_ros.nodes.messages import Report
from ocp_ros.nodes.process import stay_local_by_default
from ocp_ros.nodes.wire import TableWire
from ocp_ros.panel.calls import Calls
from ocp_ros.panel.history import History
from ocp_ros.panel.mirror import Answer, Mirror
from ocp_ros.quadrotor.signals import Event
from ocp_ros.vehicles.crazyflie.crazyswarm import FLEET

STALE_AFTER = 1.0  # s
DRAIN_SECONDS = 0.02  # The most that one frame spends on messages.
MOST_EVENTS = 200  # That are listed. The recording has them all.
_ROBOT_SAMPLES = 600  # A minute of a robot's status.
_MEMBER = "vehicle."  # The prefix of each vehicle's state in a fleet's status.
# On hardware these two run the preflight checks first.
_PATIENCE = {topics.TAKE_OFF: 30.0, topics.TUNE: 30.0}
_SERVICES = (*_PATIENCE, topics.LAND, topics.STOP, topics.SAVE_GAINS, topics.LOAD_GAINS, topics.REVERT_GAINS)


def open_context() -> rclpy.Context:
    """Return a ROS context that handles no signals, and by default stays on this machine."""
    stay_local_by_default()
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    return context


class Connection:
    """One vehicle or robot, and the fleet if there is one, as last heard."""

    FLEET_STATUS = replace(topics.STATUS, name=f"/{FLEET}/{topics.STATUS.name}")

    def __init__(self, context: rclpy.Context, namespace: str) -> None:
        self.namespace = namespace
        self.history = History()
        self.update: Array | None = None
        self.status = self.vehicle = self.fleet = self.robot = Report(messages.OK, "")
        self.robot_history: deque[Mapping[str, Any]] = deque(maxlen=_ROBOT_SAMPLES)
        self.events: list[Event] = []  # Of the graph that runs now, oldest first.
        self._graph = ""
        self._heard: dict[str, float] = {}
        self._messages = 0
        # The underscore hides the node from other tools' lists.
        node = self._node = rclpy.create_node(
            f"_ocp_panel_{secrets.token_hex(3)}",
            namespace=namespace,
            context=context,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(node)
        self._calls = Calls(node)
        self.parameters = Mirror(node, self._calls, self._count)
        for name in _SERVICES:
            self._calls.client(Trigger, name)
        self._listen_table(topics.STEPS, self.history.add, depth=topics.STEPS.qos.depth)
        self._listen_table(topics.TUNING, lambda rows: setattr(self, "update", rows[-1]), depth=1)
        self._listen(topics.STATUS, self._on_status)
        self._listen(topics.VEHICLE, lambda m: setattr(self, "vehicle", Report.from_message(m)))
        self._listen(topics.EVENTS, self._on_event)
        self._listen(robot_topics.STATUS, self._on_robot)
        self._listen(self.FLEET_STATUS, self._on_fleet)

    def drain(self) -> None:
        """Take in what has arrived, without waiting."""
        deadline = time.monotonic() + DRAIN_SECONDS
        idle = 0
        # The executor takes one message a topic in each round, and ends each round with an idle spin.
        while idle < 2 and time.monotonic() < deadline:
            before = self._messages + self._calls.answered
            self._executor.spin_once(0)
            idle = idle + 1 if self._messages + self._calls.answered == before else 0
        self._calls.poll()

    def age(self, topic: topics.Topic) -> float:
        """Return the seconds since a topic was last heard, or infinity."""
        return time.monotonic() - self._heard.get(topic.name, -math.inf)

    def fresh(self, topic: topics.Topic) -> bool:
        """Say whether what was last heard on a topic may be shown as the present."""
        return self.age(topic) < STALE_AFTER

    def vehicles(self) -> list[str]:
        """Return the namespaces in which a controller, or a robot's tuner, runs."""
        names = [name for name, _ in self._node.get_topic_names_and_types()]
        found = set()
        for name in names:
            for ending in (f"/{topics.STEPS.name}", f"/{robot_topics.STATUS.name}"):
                is_robots_steps = name.endswith(f"/{robot_topics.STEPS.name}")
                if name.endswith(ending) and not is_robots_steps and self._node.count_publishers(name):
                    found.add(name.removesuffix(ending) or "/")
        return sorted(found)

    def take_fleet_from(self, other: Connection) -> None:
        """Know the fleet's members at once, so that a stop reaches all right after a change of vehicle."""
        self.fleet = other.fleet

    def fleet_states(self) -> dict[str, str]:
        """Return each member's state by its namespace. There are none unless this vehicle is one of them."""
        values = self.fleet.values
        states = {
            f"/{key.removeprefix(_MEMBER)}": str(values[key]) for key in values if key.startswith(_MEMBER)
        }
        return states if self.namespace in states else {}

    def fleet_stops(self) -> list[str]:
        """Return the stop service of each other member. They work even if the fleet's own node has died."""
        return [
            f"{namespace}/{topics.STOP}" for namespace in self.fleet_states() if namespace != self.namespace
        ]

    def trigger(self, service: str, then: Answer) -> None:
        """Call one of the vehicle's services, or any other by its full name."""

        def answered(response: Any) -> None:
            if response is None:
                then(False, f"Nothing answered {self._node.resolve_service_name(service)}.")
            else:
                then(response.success, response.message)

        self._calls.call(
            Trigger, service, Trigger.Request(), answered, _PATIENCE.get(service.rpartition("/")[2])
        )

    def close(self) -> None:
        """Leave the graph."""
        self._executor.shutdown(timeout_sec=0)  # It may be closed from inside one of its callbacks.
        self._node.destroy_node()

    def _on_status(self, message: DiagnosticStatus) -> None:
        self._follow(message.hardware_id)
        self.status = Report.from_message(message)

    def _on_robot(self, message: DiagnosticStatus) -> None:
        self.robot = Report.from_message(message)
        self.robot_history.append(self.robot.values)

    def _on_fleet(self, message: DiagnosticStatus) -> None:
        self.fleet = Report.from_message(message)
        for service in self.fleet_stops():
            self._calls.client(Trigger, service)  # So that each has been found when it is needed.

    def _on_event(self, message: DiagnosticStatus) -> None:
        self._follow(message.hardware_id)
        # Each node sends its past events on its own. Within a second, the order of arrival is the truer one.
        bisect.insort(self.events, messages.event_from_message(message), key=lambda event: event.time // 1)
        del self.events[:-MOST_EVENTS]

    def _follow(self, graph: str) -> None:
        """Forget what an earlier graph in this namespace said."""
        if not messages.same_graph(self._graph, graph):
            self.events = []
            self.update = None
        self._graph = graph or self._graph

    def _count(self) -> None:
        self._messages += 1

    def _listen(self, topic: topics.Topic, take: Callable[[Any], None], qos: Any = None) -> None:
        def receive(message: Any) -> None:
            self._count()
            self._heard[topic.name] = time.monotonic()
            take(message)

        self._node.create_subscription(
            topic.type, topic.name, receive, qos or topic.qos, raw=bool(topic.layout)
        )

    def _listen_table(self, topic: topics.Topic, take: Callable[[Array], None], depth: int) -> None:
        """Listen at best effort, so that a frozen panel costs the control loop no retransmissions."""
        assert topic.layout
        decode = TableWire(topic.layout, "").decode
        qos = topics.newest(depth)
        self._listen(topic, lambda raw: take(rows) if len(rows := decode(raw)) else None, qos)
