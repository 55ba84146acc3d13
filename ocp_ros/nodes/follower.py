"""A node that follows the controller's steps, as the tuner and the recorder do."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from typing import Any

from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import topics
from ocp_ros.nodes.base import SILENCE, SettingsNode
from ocp_ros.nodes.messages import OK, Report
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import Setting

__all__ = ["SILENCE", "FollowerNode"]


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
        self._heard = -math.inf
        self._phase = Phase.IDLE
        self.listen_table(topics.STEPS, self._receive, backlog)

    def on_steps(self, rows: Array) -> None:
        """Take a batch of `RECORD` rows."""
        raise NotImplementedError

    def _receive(self, rows: Array) -> None:
        self.on_steps(rows)
        if self._heard < 0:
            self._ready.publish(Report(OK, "Ready").to_message(self.get_name(), self.graph))
        self._heard = time.monotonic()
        self._phase = Phase(int(rows[-1, RECORD.phase]))

    def hears_controller(self) -> bool:
        return time.monotonic() - self._heard < SILENCE

    def busy(self) -> bool:
        return self.hears_controller() and self._phase.flying
