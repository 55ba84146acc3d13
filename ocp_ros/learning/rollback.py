"""The guard that needs no model: when the cost swells after the parameters moved, go back."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from ocp_ros.kernels.layout import Array

# Times are in memories.
_SPAN = 5  # Doubles with each rollback.
_LONGEST_SPAN = 640
_ONSET = 0.3  # From a jump to its peak.
_HOLD = 4.0
_WARY_SPANS = 3
_RISE = 4.0  # Over the best span's peak.
_JUMP = 10.0  # Over the last few blocks: faster than an instability sets in.
_RUNAWAY = 30.0  # Over the cost at the rollback.
_RETREAT = 0.4  # Of the way back to the start, or of a parameter's scale if that is less.
_MOVED = 0.1  # Of a parameter's scale.


class Rollback:
    """Remembers the lowest peak that the cost has had over a span.

    A cost that jumps is a kick or a new target. One that swells to four times that peak sends the parameters
    part of the way back to the start, and all the way if it runs away even so. Soft starting gains would turn
    a ringing loop's speed into a wide swing, where those in between damp it. If the cost then falls, tuning
    was to blame, and the guard stays `wary` for a few spans. If not, the task has become harder.
    """

    def __init__(self, parameters: Array) -> None:
        self._start = self.safer = parameters.copy()
        self.recovering = self._blamed = self._repeated = False
        self._span, self._best, self._alarm_cost = _SPAN, math.inf, math.inf
        self._time, self._alarm_time, self._jump_time = 0.0, -math.inf, -math.inf
        self._recent, self._peak = 0.0, -math.inf
        self._peaks: deque[float] = deque(maxlen=_LONGEST_SPAN)  # One for each memory.

    @property
    def wary(self) -> bool:
        return self._blamed and self._time < self._alarm_time + _WARY_SPANS * self._span

    def watch(self, elapsed: float, cost: float, parameters: Array, scale: Array) -> bool:
        """Take the mean cost of the last `elapsed` memories, and say whether to go back to `safer`.

        Until tuning begins, `elapsed` is zero.
        """
        before, recent = self._time, self._recent
        self._time, self._recent = before + elapsed, max(cost, recent - 0.2 * abs(recent))
        if self.recovering:
            return self._recover(cost)
        if self._time < self._jump_time + _ONSET:
            self._best = max(self._best, cost)
        if cost > _times(_RISE, self._best):
            if cost > _times(_JUMP, recent) and self._time > self._jump_time + 1:
                self._best, self._jump_time = cost, self._time
            elif (np.abs(parameters - self._start) < _MOVED * scale).all():
                self._best = cost
            else:
                self._repeated = self._time < self._alarm_time + self._span
                self._span = min(2 * self._span, _LONGEST_SPAN)
                way_back = np.clip(self._start - parameters, -scale, scale)
                return self._go_back(cost, parameters + _RETREAT * way_back)
        self._peak = max(self._peak, cost)
        if not self._time:
            self._best = _times(_RISE, self._peak)  # From rest, the cost takes time to build.
        if int(self._time) > int(before):
            self._close_memory()
        return False

    def _go_back(self, cost: float, parameters: Array) -> bool:
        self.recovering, self._alarm_cost, self._alarm_time = True, cost, self._time
        self.safer, self._peak = parameters, -math.inf
        self._peaks.clear()
        return True

    def _recover(self, cost: float) -> bool:
        if cost > _times(_RUNAWAY, self._alarm_cost) and (self.safer != self._start).any():
            return self._go_back(cost, self._start)
        held = (self._time - self._alarm_time) / _HOLD
        if held > 2 / 3:
            self._peak = max(self._peak, cost)
        if held > 1:
            self.recovering, self._best = False, max(self._best, self._peak)
            self._blamed = self._repeated or self._alarm_cost > _times(2, self._peak)
        return False

    def _close_memory(self) -> None:
        self._peaks.append(self._peak)
        self._peak, span = -math.inf, list(self._peaks)[-self._span :]
        if len(span) == self._span and (max(span) <= self._best or self._time < _SPAN + 1):
            self._best = max(span)


def _times(factor: float, cost: float) -> float:
    """Return a cost `factor` times as bad, even if it is negative."""
    return cost + (factor - 1) * abs(cost)
