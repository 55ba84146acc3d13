"""Thinning a stream of poses down to the rate that the radio has room for."""

from __future__ import annotations

import math


class Pacer:
    """Admits `rate` items a second on average. One may come half a period early, so jitter drops none."""

    def __init__(self, rate: float) -> None:
        self._period = 1 / rate
        self._due = -math.inf

    def is_due(self, now: float) -> bool:
        """Say whether an item may be sent."""
        return now >= self._due

    def note_sent(self, now: float) -> None:
        """Count an item that was sent."""
        self._due = max(self._due + self._period, now + self._period / 2)
