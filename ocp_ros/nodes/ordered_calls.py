"""Service calls to one vehicle, of which the last that is made is the last to arrive.

DDS keeps the order within one service only. A request that is lost is sent again seconds later, and would
then undo whatever has been asked of another service meanwhile.
"""

from __future__ import annotations

import time
from collections.abc import Callable

from rclpy.task import Future

Call = Callable[[], Future]

_ANSWER_TIME = 7.0  # s after which a call is taken for lost: Fast DDS has by then sent it again twice.


class OrderedCalls:
    """Holds a call back until those before it have been answered. Call `send_due` regularly."""

    def __init__(self) -> None:
        self._held: Call | None = None
        self._under_way: dict[Future, float] = {}  # When each is given up.

    def send_in_turn(self, call: Call) -> None:
        """Make a call once none is under way, in place of any that is still held back."""
        self._held = call
        self.send_due()

    def send_at_once(self, call: Call) -> None:
        """Make a call that cannot wait, in place of any that is still held back."""
        self._held = None
        self._under_way[call()] = time.monotonic() + _ANSWER_TIME

    def withdraw(self) -> None:
        """Drop the call that is held back, if there is one."""
        self._held = None

    def send_due(self) -> None:
        """Make the call that is held back, if its turn has come."""
        now = time.monotonic()
        self._under_way = {
            answer: end for answer, end in self._under_way.items() if not answer.done() and now < end
        }
        if self._held and not self._under_way:
            self.send_at_once(self._held)
