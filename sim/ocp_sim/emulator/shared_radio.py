"""One vehicle's share of a Crazyradio that serves several."""

from __future__ import annotations

from collections import deque
from typing import Generic, TypeVar

Packet = TypeVar("Packet")

# Exchanges a second. Bitcraze accepts a radio at 500 of the largest packets, and measured 1274 on a
# Crazyradio 2 with small ones.
CAPACITY = 1000.0
_LONGEST_QUEUE = 1000  # Packets. A real sender would be made to wait, which a datagram cannot be.


class RadioShare(Generic[Packet]):
    """The radio polls its `vehicles` in turn. Each exchange carries one packet up, and one back.

    Packets that do not fit wait their turn, so that an overload shows as delay. The shares are equal, as
    they are when cflib keeps every link busy. Nothing passes between them, so each may be in its own process.
    """

    def __init__(self, vehicles: int, capacity: float = CAPACITY) -> None:
        self.vehicles = vehicles
        self._rate = capacity / vehicles
        self._turns = 0.0
        self._waiting: deque[tuple[Packet, bool]] = deque(maxlen=_LONGEST_QUEUE)

    def offer(self, packet: Packet, broadcast: bool = False) -> None:
        """Queue a packet for the vehicle. A broadcast brings nothing back, and all share its cost."""
        self._waiting.append((packet, broadcast))

    def exchange(self, seconds: float) -> tuple[list[Packet], int]:
        """Let this much time pass. Return the packets that reach the vehicle, and how many may leave it."""
        self._turns += self._rate * seconds
        delivered = []
        replies = 0
        while self._turns >= 1:
            broadcast = False
            if self._waiting:
                packet, broadcast = self._waiting.popleft()
                delivered.append(packet)
            self._turns -= 1 / self.vehicles if broadcast else 1
            replies += not broadcast
        return delivered, replies
