"""Whether a flight may start: the graph is whole, the vehicle is ready, and the namespace is ours alone."""

from __future__ import annotations

import math
import time

from diagnostic_msgs.msg import DiagnosticStatus

from ocp_ros.nodes import messages, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.follower import SILENCE
from ocp_ros.nodes.messages import OK, Report
from ocp_ros.settings import Setting

OPTIONS = (
    Setting("start", "wait", "What to do once the graph is ready.", choices=("wait", "take_off", "tune")),
    Setting("once", False, "Leave when the first flight has ended."),
    Setting(
        "wait_for", (), "Nodes that an automatic start waits for.", choices=("vehicle", "tuner", "recorder")
    ),
)
PATIENCE = 45.0  # s for the others to start, connect and, the first time, compile their kernels.


class Departure:
    """Listens to the other nodes. `vehicle` is the vehicle's latest report, if it sends any."""

    def __init__(self, node: SettingsNode) -> None:
        self.vehicle: Report | None = None
        self.missing = set(node.options["wait_for"])
        self._graph, self._deadline = node.graph, time.monotonic() + PATIENCE
        self._twin_heard = -math.inf
        node.listen_status(topics.READY, lambda message: self.missing.discard(message.name))
        node.listen(topics.STATUS, self._on_status)

    def on_vehicle(self, report: Report) -> None:
        self.vehicle = report
        self.missing.discard("vehicle")

    def _on_status(self, message: DiagnosticStatus) -> None:
        if not messages.same_graph(self._graph, message.hardware_id):
            self._twin_heard = time.monotonic()

    @property
    def overdue(self) -> bool:
        return time.monotonic() > self._deadline

    @property
    def twin(self) -> str | None:
        """A warning, while another graph's controller is heard."""
        heard = time.monotonic() - self._twin_heard < SILENCE
        return "Another graph runs in this namespace, and would hear the same services." if heard else None

    def obstacle(self) -> str | None:
        """Return why no take-off is allowed now, if so."""
        if twin := self.twin:
            return twin
        if "vehicle" in self.missing:
            return "The vehicle's node has not been heard."
        return self.vehicle.message if self.vehicle and self.vehicle.level != OK else None
