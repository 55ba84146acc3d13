"""The side of the loop that the simulator and the Crazyflie share: states out, commands in."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ocp_ros.nodes import topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.messages import ERROR, OK, WARN, Report
from ocp_ros.nodes.timing import LoopTiming
from ocp_ros.nodes.wire import CommandWire, StateWire
from ocp_ros.quadrotor.signals import Command, State
from ocp_ros.settings import Setting

REPORT_PERIOD = 0.1
_EARLY = 0.05  # Of a period: how early a timer may fire.


class VehicleNode(SettingsNode):
    """A vehicle. A subclass calls `publish_state`, and overrides `on_command`, `condition` and `flying`.

    While the motors run, only the controller that started them is obeyed: one that has just restarted
    believes that it is on the ground, and would stop them in the air.
    """

    in_loop = True

    def __init__(
        self, name: str, sections: Sequence[str], options: Iterable[Setting] = (), **ros: Any
    ) -> None:
        super().__init__(name, sections, options, **ros)
        self.timing = LoopTiming()
        self._states, self._commands = StateWire(self.graph), CommandWire(self.graph)
        self._publish = self.publisher(topics.STATE).publish
        self._status = self.publisher(topics.VEHICLE)
        self._sender = math.nan
        self.listen(topics.COMMAND, self._receive, raw=True)
        self.every(REPORT_PERIOD, self.report)

    def on_command(self, command: Command) -> None:
        """Take a finite command from the controller that flies this vehicle."""
        raise NotImplementedError

    def flying(self) -> bool:
        """Say whether the motors run."""
        raise NotImplementedError

    def cut(self) -> None:
        """Stop the motors now."""
        raise NotImplementedError

    def condition(self) -> tuple[bool, str, dict[str, Any]]:
        """Return whether a take-off is allowed, why not, and figures such as `battery_v`."""
        raise NotImplementedError

    def paced(self, period: float, callback: Callable[[int], None]) -> None:
        """Call `callback` periodically with the number of periods that have passed, more than 1 if late."""
        start, done = time.monotonic(), 0

        def tick() -> None:
            nonlocal done
            if (due := int((time.monotonic() - start) / period + _EARLY) - done) > 0:
                done += due
                callback(due)

        self.every(period, tick)

    def publish_state(self, state: State, skipped: int = 0) -> None:
        """Publish a state, stamped by `now`. `skipped` counts earlier ones that came too late to be sent."""
        self.timing.sent(state.time, time.perf_counter(), self.flying(), skipped)
        self._publish(self._states.encode(state))

    def _receive(self, raw: bytes) -> None:
        arrival = time.perf_counter()
        if self.interrupts > 1 or (decoded := self._commands.decode(raw)) is None:
            return
        command, sender = decoded
        if sender != self._sender and self.flying():
            return
        self._sender = sender
        self.timing.answered(command.stamp, arrival)
        self.on_command(command)

    def health(self) -> Report:
        ready, reason, figures = self.condition()
        level = OK if ready else ERROR if figures.get("crashed") else WARN
        return Report(
            level,
            reason or "Ready",
            {"flying": self.flying(), "real_time": self.real_time, **figures, **self.timing.figures()},
        )

    def report(self) -> None:
        """Publish the vehicle's condition."""
        self._status.publish(self.health().to_message(self.get_name(), self.graph))

    def interrupt(self) -> None:
        if self.interrupts > 1:
            self.cut()

    def busy(self) -> bool:
        return self.flying()
