"""Telling that a descending vehicle has met the ground."""

from __future__ import annotations

CONTACT = 0.04  # m: this near the take-off floor, the vehicle may be standing on it.
STILL = 0.1  # m/s
_LIGHT = 0.85  # Of the hover thrust: on less, a vehicle that is not sinking rests on something.
_ON_FLOOR, _ELSEWHERE = 0.12, 0.5  # s for which each sign must last.


class Touchdown:
    """Watches a descent stop: at the height of the take-off, or anywhere on too little thrust to fly."""

    def __init__(self, hover: float) -> None:
        self._light = _LIGHT * hover
        self._on_floor = self._elsewhere = 0.0

    def step(self, dt: float, height: float, climb: float, thrust: float) -> bool:
        """Return whether the vehicle is down."""
        stopped = climb > -STILL
        self._on_floor = _tally(self._on_floor, dt, stopped and abs(height) < CONTACT)
        self._elsewhere = _tally(self._elsewhere, dt, stopped and climb < 3 * STILL and thrust < self._light)
        return self._on_floor > _ON_FLOOR or self._elsewhere > _ELSEWHERE


def _tally(total: float, dt: float, holds: bool) -> float:
    """Count time while a sign holds, and lose it faster while it does not, so that noise only delays it."""
    return total + dt if holds else max(total - 3 * dt, 0.0)
