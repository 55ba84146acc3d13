"""What a fault is, and the responses to one."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple


class Response(IntEnum):
    """From the mildest to the last resort. A fault only ever raises the response."""

    NONE = 0
    LAND = 1  # Leave the trajectory smoothly, and land.
    RECOVER = 2  # Drop the reference, brake from where the vehicle is, and land inside the fence.
    DESCEND = 3  # Descend blind.
    CUT = 4

    @property
    def sentence(self) -> str:
        """Say it to the user."""
        return ("", "Landing.", "Braking and landing.", "Descending blind.", "The motors are cut.")[self]


class Fault(NamedTuple):
    """What went wrong, as a word for programs and a sentence for people."""

    kind: str
    message: str
    response: Response

    @property
    def of_sensing(self) -> bool:
        """Whether it blames the estimate, the sensors or their link."""
        return self.kind in ("estimate", "jump", "mocap", "reports", "stale")
