"""What can be made to go wrong."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ocp_ros.settings.errors import InputError, suggestion

FAULTS = {
    "link": "no packet passes either way",
    "uplink": "no packet reaches the vehicle",
    "downlink": "no packet leaves the vehicle",
    "backlog": "the vehicle's packets queue up, and come late and all at once",
    "replies": "two of every three replies about parameters are lost",
    "positioning": "the deck or the cameras see nothing, so the estimate drifts",
    "jump": "the measured position jumps by 0.5 m",
    "battery": "the battery goes flat",
    "tumble": "the vehicle is knocked upside down",
    "reboot": "the firmware restarts",
}


@dataclass(frozen=True)
class Fault:
    """A fault that starts `start` seconds after the first lift-off. The last four of `FAULTS` never end."""

    name: str
    start: float = 0.0
    duration: float = math.inf

    def __post_init__(self) -> None:
        if self.name not in FAULTS:
            advice = suggestion(self.name, FAULTS) or f": use {', '.join(FAULTS)}"
            raise InputError(f"unknown fault {self.name!r}{advice}")

    @classmethod
    def parse(cls, text: str) -> Fault:
        """Read `NAME@START` or `NAME@START+DURATION`."""
        number = r"(\d+\.?\d*|\.\d+)"
        match = re.fullmatch(rf"(\w+)@{number}(?:\+{number})?", text.strip().lower(), re.ASCII)
        if not match:
            raise InputError(f"fault {text!r} must be NAME@START or NAME@START+DURATION, in seconds")
        return cls(match[1], float(match[2]), float(match[3] or math.inf))


class FaultSchedule:
    """The faults that are `planned`, and those that have begun."""

    def __init__(self, planned: Iterable[Fault]) -> None:
        self.planned = sorted(planned, key=lambda fault: fault.start)
        self._begun: dict[str, Fault] = {}

    def take_due(self, since_lift_off: float) -> list[Fault]:
        """Remove and return the planned faults whose time has come."""
        due = []
        while self.planned and self.planned[0].start <= since_lift_off:
            due.append(self.planned.pop(0))
        return due

    def begin(self, fault: Fault) -> None:
        """Note a fault, whose `start` is here on the clock that `lasts` is given."""
        self._begun[fault.name] = fault

    def lasts(self, names: Collection[str], now: float, since: float = 0.0) -> bool:
        """Return whether one of these faults is going on, and has been for at least `since` seconds."""
        begun = (fault for fault in self._begun.values() if fault.name in names)
        return any(fault.start + since <= now < fault.start + fault.duration for fault in begun)
