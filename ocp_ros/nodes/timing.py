"""How well the loop keeps time, as the vehicle sees it."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable

import numpy as np

# Latencies are counted in bins 1% wide from 1 µs to 10 s, so that memory stays flat in any flight.
_SHORTEST = 1e-6
_BINS_PER_E = 100
_BINS = 1620
_REMEMBERED = 500  # States that may wait for their answer: half a second's at 1 kHz.
_SAME_STAMP = 1e-6  # s: a stamp of today's date is rounded to a quarter of this.
_EARLY = 0.05  # Of a period: how early a timer may fire.
FIGURES = ("rate_hz", "latency_p50_ms", "latency_p99_ms", "missed_fraction")


def paced(period: float, callback: Callable[[int], None]) -> Callable[[], None]:
    """Return a timer's callback that tells `callback` how many periods have passed: more than 1 if late."""
    start = time.monotonic()
    done = 0

    def tick() -> None:
        nonlocal done
        due = int((time.monotonic() - start) / period + _EARLY) - done
        if due > 0:
            done += due
            callback(due)

    return tick


class LoopTiming:
    """Counts, while the motors run, the states that got their command before the next state was sent."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[float, float]] = deque(maxlen=_REMEMBERED)
        self._last_sent: float | None = None
        self.reset()

    @property
    def unanswered(self) -> int:
        """How many states of this flight wait for their command."""
        return len(self._waiting)

    def reset(self) -> None:
        """Forget all that has been counted."""
        self._states = 0
        self._in_time = 0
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

    def answered(self, stamp: float, now: float) -> bool:
        """Note the command for the state with this stamp, and say whether a later state has been sent."""
        waiting = self._waiting
        while waiting and waiting[0][0] < stamp + _SAME_STAMP:
            oldest, sent = waiting.popleft()
            if oldest > stamp - _SAME_STAMP:
                self._in_time += not waiting
                index = int(_BINS_PER_E * math.log(max(now - sent, _SHORTEST) / _SHORTEST))
                self._latencies[min(index, _BINS - 1)] += 1
        return bool(waiting)

    def figures(self) -> dict[str, float]:
        """Return the rate of commands, the latency from state to command and the share of states missed."""
        counts = self._latencies.cumsum()
        answered = int(counts[-1])
        if not answered:
            return {}
        bins = counts.searchsorted([0.5 * answered, 0.99 * answered])
        p50, p99 = _SHORTEST * np.exp((bins + 0.5) / _BINS_PER_E)
        pending = bool(self._waiting)  # The newest state can still be answered in time.
        return {
            "rate_hz": answered / self._duration,
            "latency_p50_ms": 1e3 * float(p50),
            "latency_p99_ms": 1e3 * float(p99),
            "missed_fraction": 1 - self._in_time / (self._states - pending),
        }
