"""Slow work, kept out of the control loop's way.

A node has one thread. Half a millisecond of telemetry that starts just before a state arrives makes its
command late at 1 kHz. The same work costs nothing just after an answer, while the loop waits.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable

_LOOP_STOPPED = 0.03  # s without a turn, after which there is no loop to wait for.


class Chores:
    """Holds work back until the loop gives it a turn, and does it at once when there is no loop."""

    def __init__(self) -> None:
        self._waiting: dict[Callable[[], None], None] = {}  # In order, and each only once.
        self._last_turn = -math.inf

    def add(self, chore: Callable[[], None]) -> None:
        """Have a chore done soon."""
        self._waiting[chore] = None
        if time.monotonic() - self._last_turn > _LOOP_STOPPED:
            while self._waiting:
                self._do_next()

    def take_turn(self) -> None:
        """Do one chore, if any waits. Call it when the loop has just been closed."""
        self._last_turn = time.monotonic()
        if self._waiting:
            self._do_next()

    def _do_next(self) -> None:
        chore = next(iter(self._waiting))
        del self._waiting[chore]
        chore()
