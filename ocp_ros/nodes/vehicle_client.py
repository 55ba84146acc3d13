"""The vehicle's node, as the controller hears it and calls it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from std_srvs.srv import Trigger

from ocp_ros.nodes import services, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.messages import Report
from ocp_ros.quadrotor.mission.flight import Reply

_LIMITS = ("trajectory.", "safety.", "flight.")  # The controller's settings that preflight checks go by.
_FOR_FLIGHT = ("battery_v", "mocap_age", "fault")  # Of the figures that a vehicle reports.
_PAUSED_AFTER = 0.15  # s without a report, of which there are ten a second.
_GONE_AFTER = 5.0  # s without a report, after which no answer is expected either.
_LONGEST_ANSWER = 60.0  # s: twice what a Crazyflie's checks and arming can take.


@dataclass
class _Call:
    client: Any
    request: Any
    answer: Future[Reply]
    deadline: float
    sent: bool = False


class VehicleClient:
    """`report` is the vehicle's latest, if it sends any. `on_figures` gets what a flight must know of it."""

    def __init__(self, node: SettingsNode, on_figures: Callable[..., None]) -> None:
        self.report: Report | None = None
        self._node = node
        self._on_figures = on_figures
        self._heard = -math.inf
        self._armings_before: Any = None  # The vehicle's count when it was last asked to arm.
        self._calls: list[_Call] = []
        self._check = node.create_client(services.WithArguments, topics.VEHICLE_CHECK)
        self._arm = node.create_client(services.WithArguments, topics.VEHICLE_ARM)
        self._call_off = node.create_client(Trigger, topics.VEHICLE_CALL_OFF)
        node.listen_status(topics.VEHICLE, self._on_report)

    @property
    def is_real(self) -> bool:
        """A vehicle is real until it says that it is not."""
        return not (self.report and self.report.values.get("simulated") is True)

    @property
    def has_gate(self) -> bool:
        """Whether the vehicle must be armed for a flight. A bridge of plain topics need not be."""
        return bool(self.report and "armings" in self.report.values)

    @property
    def is_paused(self) -> bool:
        """Whether a simulator's process has stalled, and its time with it. For long, and it is gone."""
        return not self.is_real and _PAUSED_AFTER < time.monotonic() - self._heard < _GONE_AFTER

    def check(self) -> Future[Reply]:
        """Have the vehicle run its preflight checks."""
        return self._call(self._check)

    def arm(self) -> Future[Reply]:
        """Have the vehicle checked, and armed for one flight."""
        self._armings_before = self.report and self.report.values.get("armings")
        return self._call(self._arm)

    def call_off(self) -> None:
        """Have the vehicle give up a take-off that has not begun."""
        for call in self._calls:
            if call.client is self._arm:
                _finish(call, (False, "Not taking off: the take-off was called off."))
        self._call_off.call_async(Trigger.Request())

    def tick(self) -> None:
        """Send the calls whose service has been discovered, and give up those that cannot be answered."""
        now = time.monotonic()
        self._calls = [call for call in self._calls if not call.answer.done()]
        for call in self._calls:
            if now - self._heard > _GONE_AFTER or now > call.deadline:
                _finish(call, (False, "The vehicle's node does not answer."))
            elif not call.sent and call.client.service_is_ready():
                _send(call)

    def _call(self, client: Any) -> Future[Reply]:
        limits = {name: value for name, value in self._node.config.items() if name.startswith(_LIMITS)}
        call = _Call(client, services.request_with(limits), Future(), time.monotonic() + _LONGEST_ANSWER)
        self._calls.append(call)
        self.tick()
        return call.answer

    def _on_report(self, message: DiagnosticStatus) -> None:
        self.report = Report.from_message(message)
        self._heard = time.monotonic()
        values = self.report.values
        figures = {name: values[name] for name in _FOR_FLIGHT if name in values}
        if self.has_gate and values["armings"] == self._armings_before:
            figures.pop("fault", None)  # It is the last flight's, in a report that was under way.
        self._on_figures(**figures)


def _send(call: _Call) -> None:
    call.sent = True
    response = call.client.call_async(call.request)
    response.add_done_callback(lambda done: _finish(call, services.reply_of(done.result())))


def _finish(call: _Call, reply: Reply) -> None:
    if not call.answer.done():
        call.answer.set_result(reply)
