"""Waiting for a vehicle, always with a deadline."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_POLL_PERIOD = 0.01  # s: a Crazyflie sends a state this often.


def poll(look: Callable[[], T], enough: Callable[[T], object], timeout: float) -> T:
    """Return the first look that is enough, or the last one. To look once more could undo a pass."""
    deadline = time.monotonic() + timeout
    while True:
        seen = look()
        if enough(seen) or time.monotonic() > deadline:
            return seen
        time.sleep(_POLL_PERIOD)


def wait_for(condition: Callable[[], object], timeout: float) -> bool:
    """Poll until `condition` holds, and say whether it did in time."""
    return bool(poll(condition, bool, timeout))
