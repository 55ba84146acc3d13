"""The `status` topic, by which every other node and script follows a flight."""

from __future__ import annotations

import math
import time

from ocp_ros.nodes import topics
from ocp_ros.nodes.base import SettingsNode

_PERIOD = 0.2  # s: five times within the `SILENCE` after which a node is taken to be gone.


class StatusPublisher:
    """Publishes a node's `health` regularly, and at once when its phase changes."""

    def __init__(self, node: SettingsNode) -> None:
        self.publisher = node.publisher(topics.STATUS)
        self._node = node
        self._published = -math.inf
        self._phase: object = None

    def tick(self, phase: object) -> None:
        """Publish, if that is due."""
        now = time.monotonic()
        if phase != self._phase or now - self._published > _PERIOD:
            self._phase = phase
            self._published = now
            self.publisher.publish(self._node.health().to_message(self._node.get_name(), self._node.graph))
