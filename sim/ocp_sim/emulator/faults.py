"""What can be made to go wrong."""

from __future__ import annotations

import math
import re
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
            raise InputError(
                f"unknown fault {self.name!r}{suggestion(self.name, FAULTS) or ': use ' + ', '.join(FAULTS)}"
            )

    @classmethod
    def parse(cls, text: str) -> Fault:
        """Read `NAME@START` or `NAME@START+DURATION`."""
        number = r"(\d+\.?\d*|\.\d+)"
        if not (match := re.fullmatch(rf"(\w+)@{number}(?:\+{number})?", text.strip().lower(), re.ASCII)):
            raise InputError(f"fault {text!r} must be NAME@START or NAME@START+DURATION, in seconds")
        return cls(match[1], float(match[2]), float(match[3] or math.inf))
