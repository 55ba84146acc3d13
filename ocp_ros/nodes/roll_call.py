"""Which nodes are there: whether the graph is whole, and whether the namespace is ours alone."""

from __future__ import annotations

import math
import time

from diagnostic_msgs.msg import DiagnosticStatus

from ocp_ros.nodes import messages, topics
from ocp_ros.nodes.base import SILENCE, SettingsNode

PATIENCE = 45.0  # s for a node that says nothing to start. One that says that it is starting has no limit.


class RollCall:
    """`missing` names the nodes of the option `wait_for` that have not been heard to be ready."""

    def __init__(self, node: SettingsNode) -> None:
        self.missing = set(node.options["wait_for"])
        self._graph = node.graph
        self._deadline = time.monotonic() + PATIENCE
        self._twin_heard = -math.inf
        node.listen_status(topics.READY, lambda message: self.missing.discard(message.name))
        node.listen_status(topics.STARTING, self._on_starting)
        node.listen(topics.STATUS, self._on_status)

    @property
    def overdue(self) -> bool:
        """Whether the missing nodes have been waited for long enough."""
        return time.monotonic() > self._deadline

    @property
    def twin(self) -> str | None:
        """A warning, while another graph's controller is heard."""
        heard = time.monotonic() - self._twin_heard < SILENCE
        return "Another graph runs in this namespace, and would hear the same services." if heard else None

    def _on_starting(self, _: DiagnosticStatus) -> None:
        self._deadline = time.monotonic() + PATIENCE

    def _on_status(self, message: DiagnosticStatus) -> None:
        if not messages.same_graph(self._graph, message.hardware_id):
            self._twin_heard = time.monotonic()
