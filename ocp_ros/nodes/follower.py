"""A node that follows the controller's steps, as the tuner and the recorder do."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from typing import Any

from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.messages import OK, Report
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import Setting

SILENCE = 1.0  # s without a message, after which its sender is taken to be gone.


class FollowerNode(SettingsNode):
    """Tells the controller when its steps are arriving, and stays for as long as they are in the air."""

    def __init__(
        self,
        name: str,
        sections: Sequence[str],
        options: Iterable[Setting] = (),
        backlog: int = 0,
        **ros: Any,
    ) -> None:
        super().__init__(name, sections, options, **ros)
        self._ready = self.publisher(topics.READY)
        self._heard, self._phase = -math.inf, 0.0
        self.listen_table(topics.STEPS, self._receive, backlog)

    def on_steps(self, rows: Array) -> None:
        """Take a batch of `RECORD` rows."""
        raise NotImplementedError

    def _receive(self, rows: Array) -> None:
        self.on_steps(rows)
        if self._heard < 0:
            self._ready.publish(Report(OK, "Ready").to_message(self.get_name(), self.graph))
        self._heard, self._phase = time.monotonic(), rows[-1, RECORD.phase]

    def hears_controller(self) -> bool:
        return time.monotonic() - self._heard < SILENCE

    def busy(self) -> bool:
        return self.hears_controller() and Phase(int(self._phase)).flying
