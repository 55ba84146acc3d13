"""What signals mean to a flight, for the nodes and for their launcher alike.

Launch and terminals signal every node at once, so no signal ends a node directly. Ctrl-C, SIGTERM or
SIGHUP asks for a landing. A second Ctrl-C, or SIGQUIT, cuts the motors.
"""

from __future__ import annotations

import signal
import time
from collections.abc import Callable
from typing import Any

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
LAND = 1  # The levels of urgency.
CUT = 2
# s. One Ctrl-C can arrive twice: from the terminal, and passed on by a parent such as `ros2 run`.
_ECHO = 0.15


class Interrupts:
    """Inside the `with` block, signals raise `level` from 0 to `LAND` or `CUT`, and tell `on_signal`."""

    def __init__(self, on_signal: Callable[[int], None] | None = None) -> None:
        self.level = 0
        self._on_signal = on_signal
        self._first_ctrl_c: float | None = None

    def __enter__(self) -> Interrupts:
        self._handlers = {number: signal.signal(number, self._receive) for number in SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _receive(self, number: int, _: Any) -> None:
        cut = number == signal.SIGQUIT
        if number == signal.SIGINT:
            self._first_ctrl_c = self._first_ctrl_c or time.monotonic()
            cut = time.monotonic() - self._first_ctrl_c > _ECHO
        self.level = max(self.level, CUT if cut else LAND)
        if self._on_signal:
            self._on_signal(self.level)


def as_ctrl_c() -> Interrupts:
    """Return a context in which every signal raises KeyboardInterrupt, so that clean-up runs."""

    def interrupt(_: int) -> None:
        raise KeyboardInterrupt

    return Interrupts(interrupt)
