"""Whether the states come often enough, and soon enough, to close the attitude loop over the link."""

from __future__ import annotations

import math

# Lateness is a state's age beyond the least so far. A stall's backlog is late too, but passes quickly.
_BEARABLE_LATENESS = 0.04  # s: about the delay margin of tuned gains.
_MOST_OVERDUE = 0.025  # s²: the integral of the lateness beyond that. 0.16 s late reaches it in 0.2 s.

_LONG_STEP = 0.035  # s: the gyro's samples miss much of a turn. At a slow rate a step must also be
_LONG_STEP_PERIODS = 3.5  # this many periods, so that three states in a row are missing.
_LONGEST_COUNTED = 0.05  # s: a longer step counts no more than this, since one gap is no pattern.
_SPARSE_MEMORY = 0.5  # s
_MOST_SPARSE = 0.38  # The share of the time in long steps. Losing two states in three gives about as much.

_LONG_GAP = 0.22  # s: longer than two of a radio's usual gaps in a row.
_GAP_MEMORY = 3.0  # s
_MOST_GAPS = 1.75  # Of those, as they fade: two within a second, or one in every two seconds.

_SUSPECT = 0.5  # The level at which another alarm is put down to the link.
_UNUSUAL_GAP = 0.13  # s: so is one after a longer gap than this,
_AFTERMATH = 0.5  # for as many s as the estimate takes to settle.


class LinkWatch:
    """`level` is the worse of the lateness and the losses, over its limit."""

    def __init__(self, period: float) -> None:
        self._long_step = max(_LONG_STEP, _LONG_STEP_PERIODS * period)
        self._least_age = math.inf
        self._lateness = 0.0
        self._overdue = 0.0
        self._sparse = 0.0
        self._gaps = 0.0
        self._since_gap = math.inf
        self._late = False  # Whether the lateness is the worse of the two.
        self.level = 0.0

    def observe(self, dt: float, age: float) -> None:
        """Take a state that is stamped `dt` s after the last, and came `age` s after its stamp."""
        if age < self._least_age:
            self._least_age = max(age, 0.0)
        self._lateness = age - self._least_age
        counted = min(dt, _LONGEST_COUNTED)
        self._overdue = max(self._overdue + counted * (self._lateness - _BEARABLE_LATENESS), 0.0)
        self._sparse *= math.exp(-dt / _SPARSE_MEMORY)
        self._sparse += (dt >= self._long_step) * counted / _SPARSE_MEMORY
        self._gaps = self._gaps * math.exp(-dt / _GAP_MEMORY) + (dt > max(_LONG_GAP, self._long_step))
        self._since_gap = 0.0 if dt > max(_UNUSUAL_GAP, self._long_step) else self._since_gap + dt
        losses = max(self._sparse / _MOST_SPARSE, self._gaps / _MOST_GAPS)
        self._late = self._overdue / _MOST_OVERDUE > losses
        self.level = max(self._overdue / _MOST_OVERDUE, losses)

    @property
    def suspect(self) -> bool:
        """Whether the link is the likeliest cause of any other alarm now."""
        return self.level >= _SUSPECT or self._since_gap < _AFTERMATH

    @property
    def cause(self) -> str:
        """What is wrong, and the remedy."""
        lost = "Many states are lost, or out of order"
        what = f"The states come {1000 * self._lateness:.0f} ms late" if self._late else lost
        return f"{what}: check the radio, and this computer's load."
