"""The vehicle's clock, mapped to ours."""

from __future__ import annotations

import math

WRAP = 1 << 24  # Log stamps are 24 bits of milliseconds, and wrap after 4.66 h.
_CREEP = 1e-3  # s/s: more than any two crystals drift apart.
_SLEW = 0.02  # s/s: the most that the mapping stretches or shrinks an interval.
_SETTLING = 20  # Packets during which the mapping may jump.


class VehicleClock:
    """Maps log stamps to our clock, keeping the vehicle's even spacing and none of the link's jitter.

    A packet can be late but never early, so the offset follows the least of (arrival − vehicle time).
    It creeps upwards, to follow drift, and slowly enough that a backlog shows as stale states.
    """

    def __init__(self) -> None:
        self._stamp = 0
        self._elapsed = 0.0
        self._offset = math.inf
        self._count = 0

    def map(self, milliseconds: int, arrival: float) -> float | None:
        """Return when a packet would have come over the link at its quickest; None if out of order."""
        step_ms = (milliseconds - self._stamp + WRAP // 2) % WRAP - WRAP // 2
        step = step_ms / 1000 if self._count else 0.0
        if self._count and step <= 0:
            return None
        self._stamp = milliseconds
        self._elapsed += step
        self._count += 1
        floor = self._offset - _SLEW * step if self._count > _SETTLING else -math.inf
        self._offset = max(min(self._offset + _CREEP * step, arrival - self._elapsed), floor)
        return self._elapsed + self._offset
