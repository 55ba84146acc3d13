"""Which Crazyflie is emulated, and what differs between firmware releases."""

from __future__ import annotations

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Model:
    """The hardware and firmware. `mocap` means no positioning deck: poses must come over the link."""

    protocol: int = 12
    brushless: bool = False
    positioning: str = "lighthouse"
    uptime: float = 10.0  # s since boot, at the start.

    @property
    def tag(self) -> str:
        """The firmware's release."""
        return TAGS[self.protocol]

    @property
    def device(self) -> str:
        """The name that the platform gives itself."""
        return "Crazyflie 2.1 Brushless" if self.brushless else "Crazyflie 2.1"
