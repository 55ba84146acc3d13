"""Which gains flew well, and where to go when the present ones oscillate."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.laws.limits import PerTerm, TuningLimits
from ocp_ros.settings.catalog.controller import GAIN_NAMES, INNER_GAIN_NAMES

LOOK_EVERY = 0.5  # s
CALM = 0.7  # The oscillation monitor's level below which a flight is calm. The alarm is at 1.
_CALM_LOOKS = 8  # Gains have flown well once this many calm looks have followed them: a lap of 4 s.
_INNER_BACK_OFF = 0.7  # A little more than the attitude gain's, since these act where a loop rings.
_MOST_BACK_OFFS = 4  # Below the starting gains. Lower gains would not fly either.

_TILT_GAINS = gains.mask(name for name in GAIN_NAMES if name.endswith("_xy")) + gains.mask(
    ["rate_feedback", "spin_feedback"]
)
_THRUST_GAINS = gains.mask(["integral_z", "position_z", "velocity_z", "thrust_feedback"])
_INNER = gains.mask(INNER_GAIN_NAMES) > 0
_NOT_INTEGRAL = 1 - gains.mask(["integral_xy", "integral_z"])
# How much each log gain changes the logarithm of its loop's speed.
_SPEED_PER_TERM = PerTerm(integral=1 / 6, position=1 / 3, velocity=1, attitude=1, rate=1)
_SPEED_PER_GAIN = gains.spread(_SPEED_PER_TERM, _SPEED_PER_TERM, inner=1)
_SIMILAR_SPEED = 0.4  # Gains whose loops differ by less than this would oscillate in much the same way.
_SAME_SPEED = 0.01  # And by less than this, they are the same gains.
_MUCH_SOFTER = 1.0  # A fall of the log gains' sum, for which the starting gains are worth going back to.


class Rollback(NamedTuple):
    """Gains to go to, and which they are, in words for the user."""

    log_gains: Array
    description: str


class Guard:
    """Remembers gains that were followed by calm flight."""

    def __init__(self, start: Array, limits: TuningLimits) -> None:
        self._start = start
        self._back_off = np.log(gains.spread(limits.back_off, limits.back_off, inner=1))
        first = limits.first_back_off or limits.back_off
        self._first_back_off = np.log(gains.spread(first, limits.back_off, inner=1))
        self._recent: deque[Array] = deque(maxlen=_CALM_LOOKS)
        self.good: Array | None = None
        self.lowered: Array | None = None  # Where it last backed off to, for want of gains that flew well.

    def look(self, log_gains: Array, oscillation: float, airborne: bool) -> None:
        """Take note of the flight, once every `LOOK_EVERY`."""
        if oscillation >= CALM or not airborne:
            self._recent.clear()
            return
        if len(self._recent) == _CALM_LOOKS:
            self.good = self._recent[0]
        self._recent.append(log_gains.copy())

    def start_watching_anew(self) -> None:
        """Keep the good gains, and let no calm flight so far count for any others."""
        self._recent.clear()

    def forget_stiffer(self, log_gains: Array) -> None:
        """Forget good gains that are stiffer than these. The tuner had its reasons for leaving them."""
        if self.good is not None and (self.good - log_gains) @ _SPEED_PER_GAIN > _SIMILAR_SPEED:
            self.good = None

    def retreat(self, log_gains: Array, tilt: bool, thrust: bool, may_back_off: bool) -> Rollback | None:
        """Return gains for a vehicle whose `tilt` or `thrust` oscillates, if any would help."""
        suspects = tilt * _TILT_GAINS + thrust * _THRUST_GAINS
        good = self.good
        self.good = None  # Gains get one chance.
        self._recent.clear()

        def differs(candidate: Array) -> bool:
            """If gains much like these flew well, it is the vehicle that has changed."""
            change_of_speed = (np.abs(candidate - log_gains) * suspects * _SPEED_PER_GAIN).max()
            return bool(change_of_speed >= (_SIMILAR_SPEED if may_back_off else _SAME_SPEED))

        if good is not None and differs(good):
            return Rollback(good, "the last gains that flew well")
        start = np.where(suspects, self._start, log_gains)
        start_is_softer = (log_gains - start) @ _NOT_INTEGRAL > _MUCH_SOFTER
        if differs(start) and (start_is_softer or not may_back_off):
            return Rollback(start, "the starting gains")
        return self._lower(log_gains, suspects) if may_back_off else None

    def _lower(self, log_gains: Array, suspects: Array) -> Rollback | None:
        step = self._first_back_off if self.lowered is None else self._back_off
        lowest = np.maximum(self._start + _MOST_BACK_OFFS * self._back_off, gains.LOWER)
        lowered = np.maximum(log_gains + suspects * step, np.minimum(lowest, log_gains))
        # An inner gain acts by its excess over 1. Shrinking that too lowers the loop and keeps its shape.
        shrunk = np.log1p(_INNER_BACK_OFF * np.expm1(log_gains))
        lowered = np.where(_INNER * suspects, shrunk, lowered)
        if np.allclose(lowered, log_gains):
            return None
        self.lowered = lowered
        return Rollback(lowered, "lower gains, since no others have flown well")
