"""The guard that needs no model: when the cost swells after the parameters moved, go back."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from ocp_ros.learning.layout import Array

# Times are in memories.
_SPAN = 5  # Doubles with each rollback.
_LONGEST_SPAN = 640
_ONSET = 0.3  # From a jump to its peak.
_HOLD = 2.0
_WARY_SPANS = 3
_RISE = 3.0  # Over the best span's peak.
_JUMP = 10.0  # Over the last few blocks: faster than an instability sets in.
_RUNAWAY = 30.0  # Over the cost at the rollback.
_RETREAT = 0.2  # Of the way back to the start, since the trusted parameters may be near the edge.
_MOVED = 0.1  # Of a parameter's scale.


class Rollback:
    """Trusts the parameters that began the span with the lowest peak cost.

    A cost that jumps is a kick or a new target. One that swells to three times that peak brings back the
    trusted parameters, and the starting ones if it runs away even so. If the cost then falls, tuning was to
    blame, and the guard stays `wary` for a few spans. If not, the task has become harder.
    """

    def __init__(self, parameters: Array) -> None:
        self._start = self.trusted = parameters.copy()
        self.recovering = self._blamed = self._repeated = False
        self._span, self._best, self._alarm_cost = _SPAN, math.inf, math.inf
        self._time, self._alarm_time, self._jump_time = 0.0, -math.inf, -math.inf
        self._recent, self._peak, self._opening = 0.0, -math.inf, self._start
        self._memories: deque[tuple[float, Array]] = deque(maxlen=_LONGEST_SPAN)

    @property
    def wary(self) -> bool:
        return self._blamed and self._time < self._alarm_time + _WARY_SPANS * self._span

    def watch(self, elapsed: float, cost: float, parameters: Array, scale: Array) -> bool:
        """Take the mean cost of the last `elapsed` memories, and say whether to go back to `trusted`.

        Until tuning begins, `elapsed` is zero.
        """
        before, recent = self._time, self._recent
        self._time, self._recent = before + elapsed, max(cost, recent - 0.2 * abs(recent))
        if self.recovering:
            return self._recover(cost)
        if self._time < self._jump_time + _ONSET:
            self._best = max(self._best, cost)
        if _above(cost, _RISE, self._best):
            if _above(cost, _JUMP, recent) and self._time > self._jump_time + 1:
                self._best, self._jump_time = cost, self._time
            elif (np.abs(parameters - self._start) < _MOVED * scale).all():
                self._best = cost
            else:
                self._repeated = self._time < self._alarm_time + self._span
                self._span = min(2 * self._span, _LONGEST_SPAN)
                return self._go_back(cost, self.trusted + _RETREAT * (self._start - self.trusted))
        self._peak = max(self._peak, cost)
        if not self._time:
            self._best = self._peak + _RISE * abs(self._peak)  # From rest, the cost takes time to build.
        if int(self._time) > int(before):
            self._close_memory(parameters)
        return False

    def _go_back(self, cost: float, parameters: Array) -> bool:
        self.recovering, self._alarm_cost, self._alarm_time = True, cost, self._time
        self.trusted = self._opening = parameters
        self._peak = -math.inf
        self._memories.clear()
        return True

    def _recover(self, cost: float) -> bool:
        if _above(cost, _RUNAWAY, self._alarm_cost) and (self.trusted != self._start).any():
            return self._go_back(cost, self._start)
        held = (self._time - self._alarm_time) / _HOLD
        if held > 2 / 3:
            self._peak = max(self._peak, cost)
        if held > 1:
            self.recovering, self._best = False, max(self._best, self._peak)
            self._blamed = self._repeated or _above(self._alarm_cost, 2, self._peak)
        return False

    def _close_memory(self, parameters: Array) -> None:
        self._memories.append((self._peak, self._opening))
        self._peak, self._opening = -math.inf, parameters.copy()
        span = list(self._memories)[-self._span :]
        peak = max(peak for peak, _ in span)
        if len(span) == self._span and (peak <= self._best or self._time < _SPAN + 1):
            self._best, self.trusted = peak, span[0][1]


def _above(cost: float, factor: float, level: float) -> bool:
    """Say whether `cost` exceeds `factor` times `level`; a cost may be negative."""
    return cost > level + (factor - 1) * abs(level)
