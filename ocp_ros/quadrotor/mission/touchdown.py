"""Telling that a descending vehicle has met the ground."""

from __future__ import annotations

CONTACT = 0.04  # m: this near the take-off floor, the vehicle may be standing on it. Estimates drift as much.
_STILL = 0.1  # m/s: slower than any descent, and more than the noise of a standing vehicle's estimate.
_LIGHT = 0.85  # Of the hover thrust: on less, a vehicle that is not sinking rests on something.
_TIME_ON_FLOOR = 0.12  # s for which the descent must have stopped at the height of the take-off.
_TIME_ELSEWHERE = 0.5  # s at any other height, where a wrong verdict would drop the vehicle.


def may_be_standing(height: float, climb: float) -> bool:
    """Return whether the floor may be carrying a vehicle at this height above it and this vertical speed."""
    return -CONTACT < height < CONTACT and climb < _STILL


class Touchdown:
    """Watches a descent stop: at the height of the take-off, or anywhere on too little thrust to fly."""

    def __init__(self, hover: float) -> None:
        self._light = _LIGHT * hover
        self._on_floor = 0.0
        self._elsewhere = 0.0

    def step(self, dt: float, height: float, climb: float, thrust: float) -> bool:
        """Return whether the vehicle is down."""
        stopped = climb > -_STILL
        resting = stopped and climb < 3 * _STILL and thrust < self._light
        self._on_floor = _tally(self._on_floor, dt, stopped and abs(height) < CONTACT)
        self._elsewhere = _tally(self._elsewhere, dt, resting)
        return self._on_floor > _TIME_ON_FLOOR or self._elsewhere > _TIME_ELSEWHERE


def _tally(total: float, dt: float, holds: bool) -> float:
    """Count time while a sign holds, and lose it faster while it does not, so that noise only delays it."""
    return total + dt if holds else max(total - 3 * dt, 0.0)
