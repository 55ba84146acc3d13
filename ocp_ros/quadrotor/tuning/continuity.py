"""Whether each of the controller's records follows on from the last."""

from __future__ import annotations

import math
from enum import Enum, auto

_SHORT_GAP = 0.045  # s beyond a period without a record: more than a few lost packets.
_RADIO_GAP = 0.08  # s: longer than lost packets explain.
_LONG_GAP = 0.3  # s: the vehicle has since forgotten the state that it was in.


class Gap(Enum):
    """What lies between two records."""

    SHORT = auto()
    RADIO = auto()  # A short one in which the controller got no state either.
    LONG = auto()  # Or the clock has jumped.
    FIRST = auto()  # There was no record before.


class Continuity:
    """Follows the records' times and sequence numbers."""

    def __init__(self, period: float) -> None:
        self.period = period
        self.time = -math.inf
        self.sequence = -1.0
        self.dt = period  # s that the last record counts for: a period, after a gap.
        self.restarted = False  # Whether the last record was a new controller's first.
        self.starved = False  # Whether the controller flew on through the last gap, unheard by this tuner.
        self.radio_gaps = 0

    def advance(self, time: float, sequence: float) -> Gap | None:
        """Take the next record's stamps, and return the gap before it, if any."""
        elapsed = time - self.time
        missed = sequence - self.sequence - 1
        self.restarted = sequence < self.sequence
        self.time = time
        self.sequence = sequence
        if 0 < elapsed < _SHORT_GAP + self.period:
            self.dt = elapsed
            return None
        self.dt = self.period
        if math.isinf(elapsed):
            return Gap.FIRST
        self.starved = missed * self.period > abs(elapsed) / 2
        if not 0 < elapsed < _LONG_GAP:
            return Gap.LONG
        if elapsed > _RADIO_GAP and missed == 0:
            self.radio_gaps += 1
            return Gap.RADIO
        return Gap.SHORT
