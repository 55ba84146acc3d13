"""How well the loop keeps time, as the vehicle sees it."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

# Latencies are counted in bins 1% wide from 1 µs to 10 s, so that memory stays flat in any flight.
_SHORTEST, _BINS_PER_E, _BINS = 1e-6, 100, 1620
_REMEMBERED = 500
_SAME_STAMP = 1e-6
FIGURES = ("rate_hz", "latency_p50_ms", "latency_p99_ms", "missed_fraction")


class LoopTiming:
    """Counts, while the motors run, the states that got their command before the next state was sent."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[float, float]] = deque(maxlen=_REMEMBERED)
        self._last_sent: float | None = None
        self.reset()

    def reset(self) -> None:
        """Forget all that has been counted."""
        self._states = self._in_time = 0
        self._duration = 0.0
        self._waiting.clear()
        self._latencies = np.zeros(_BINS, dtype=np.int64)

    def sent(self, stamp: float, now: float, flying: bool, skipped: int = 0) -> None:
        """Note a state, and the `skipped` ones before it, which are missed."""
        if flying and self._last_sent is not None:
            self._waiting.append((stamp, now))
            self._states += 1 + skipped
            self._duration += now - self._last_sent
        self._last_sent = now

    def answered(self, stamp: float, now: float) -> None:
        """Note the command for the state with this stamp."""
        waiting = self._waiting
        while waiting and waiting[0][0] < stamp + _SAME_STAMP:
            oldest, sent = waiting.popleft()
            if oldest > stamp - _SAME_STAMP:
                self._in_time += not waiting
                index = int(_BINS_PER_E * math.log(max(now - sent, _SHORTEST) / _SHORTEST))
                self._latencies[min(index, _BINS - 1)] += 1

    def figures(self) -> dict[str, float]:
        """Return the rate of commands, the latency from state to command and the share of states missed."""
        counts = self._latencies.cumsum()
        if not (answered := int(counts[-1])):
            return {}
        p50, p99 = _SHORTEST * np.exp(
            (counts.searchsorted([0.5 * answered, 0.99 * answered]) + 0.5) / _BINS_PER_E
        )
        pending = bool(self._waiting)  # The newest state can still be answered in time.
        return {
            "rate_hz": answered / self._duration,
            "latency_p50_ms": 1e3 * float(p50),
            "latency_p99_ms": 1e3 * float(p99),
            "missed_fraction": 1 - self._in_time / (self._states - pending),
        }
