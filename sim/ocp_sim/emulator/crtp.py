"""The packets of CRTP, the Crazyflie's radio protocol."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

MAX_DATA = 30  # Bytes in a packet, after its header.
_LINK_BITS = 0x0C  # The header's two bits that belong to the radio. They are set wherever there is none.


class Port(IntEnum):
    """The firmware's services."""

    PARAMETERS = 2
    LEGACY_SETPOINT = 3
    MEMORY = 4
    LOG = 5
    LOCALIZATION = 6
    SETPOINT = 7
    SUPERVISOR = 9
    PLATFORM = 13
    LINK = 15


class Packet(NamedTuple):
    """One packet. Each port has four channels."""

    port: int
    channel: int
    data: bytes

    @classmethod
    def from_datagram(cls, datagram: bytes) -> Packet:
        """Read a header byte and the data after it."""
        header = datagram[0]
        return cls(header >> 4, header & 3, datagram[1 : 1 + MAX_DATA])

    def to_datagram(self) -> bytes:
        """Return the header byte and the data."""
        return bytes([self.port << 4 | _LINK_BITS | self.channel]) + self.data
