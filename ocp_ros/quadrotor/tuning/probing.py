"""When to probe the loop."""

from __future__ import annotations

import math

from ocp_ros.quadrotor.tuning.identification import Identifier

READY = 1.5  # s of data before the margins are trusted.
_FIRST, _LONGEST, _AGAIN = 4.0, 10.0, 2.5  # s of data: at least, at most, and in a later burst.
_REST = 45.0  # s between bursts, since lag and delay drift with the battery and the radio.
_KNOWN_DELAY, _KNOWN_LAG = 0.002, 0.1  # Standard deviations that are good enough: s, and relative.


class Probing:
    """Asks for the probe until the loop is known, and again when there is reason to doubt it."""

    def __init__(self, identifier: Identifier) -> None:
        self._identifier = identifier
        self._until = _FIRST
        self._ended, self._thrust_scale = -math.inf, math.nan

    def doubt(self) -> None:
        """Ask for another burst."""
        self._until = max(self._until, self._identifier.seconds + _AGAIN)

    def wanted(self, time: float, thrust_scale: float) -> bool:
        """Return whether to probe now."""
        seconds, spread = self._identifier.seconds, self._identifier.spread
        unsure = spread.delay > _KNOWN_DELAY or spread.log_motor_lag > _KNOWN_LAG
        if seconds < self._until or (unsure and seconds < _LONGEST):
            self._ended, self._thrust_scale = time, thrust_scale
            return True
        if abs(time - self._ended) > _REST or abs(math.log(thrust_scale / self._thrust_scale)) > 0.15:
            self.doubt()
        return False
