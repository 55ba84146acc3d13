"""Which Crazyflie is emulated, and what differs between firmware releases."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ocp_sim.plant.builds import Build, firmware_build

# The last release that spoke each protocol. No release spoke 11, and the bridge refuses 6 and 13.
TAGS = {
    6: "2023.07",
    7: "2023.11",
    8: "2024.10",
    9: "2025.02",
    10: "2025.12.1",
    11: "2025.12.1 +80",
    12: "2026.08",
    13: "future",
}
POSITIONING = ("lighthouse", "flow", "mocap")

_FIRST_WITH_BUILDS = 10  # Protocol. Earlier releases had one curve of thrust for every motor,
_OLD_MOTOR_THRUST = 0.159  # which ended at this many N.


@dataclass(frozen=True)
class Model:
    """The hardware and firmware. `mocap` means no positioning deck: poses must come over the link."""

    protocol: int = 12
    brushless: bool = False
    positioning: str = "lighthouse"
    uptime: float = 10.0  # s since boot, at the start.
    radio_id: int = 0xE7  # The last byte of its address, by which it finds its pose in a broadcast.
    serial: int = 0  # Tells its processor from another vehicle's.

    def build(self, config: Mapping[str, Any]) -> Build:
        """Return the constants that were compiled into this release."""
        build = firmware_build(config)
        return build._replace(motor_thrust=_OLD_MOTOR_THRUST) if self.protocol < _FIRST_WITH_BUILDS else build

    @property
    def tag(self) -> str:
        """The firmware's release."""
        return TAGS[self.protocol]

    @property
    def device(self) -> str:
        """The name that the platform gives itself."""
        return "Crazyflie 2.1 Brushless" if self.brushless else "Crazyflie 2.1"
