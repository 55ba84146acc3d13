"""Which gains flew well, and where to go when the present ones oscillate."""

from __future__ import annotations

from collections import deque

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.law import CASCADE, Law
from ocp_ros.settings.catalog.controller import GAIN_NAMES

LOOK_EVERY = 0.5  # s
_PROOF = 8  # Gains have flown well once this many calm looks have followed them.
CALM = 0.7  # Of the oscillation monitor's level.
_AXES = (gains.mask(name for name in GAIN_NAMES if name.endswith("_xy")), gains.mask(GAIN_NAMES[1:6:2]))
_PACE = np.repeat([1 / 6, 1 / 3, 1, 1, 1], 2)  # How much each log gain changes the speed of its loop.
_DEEPEST = 4  # Back-offs below the start. Lower gains would not fly either.


class Guard:
    """Remembers gains that were followed by calm flight."""

    def __init__(self, start: Array, law: Law = CASCADE) -> None:
        self._start, self._back_off = start, np.log(np.repeat(law.back_off, 2))
        self._first_back_off = np.log(np.column_stack([law.first_back_off, law.back_off]).ravel())
        self._recent: deque[Array] = deque(maxlen=_PROOF)
        self.good: Array | None = None
        self.lowered: Array | None = None  # Where it last backed off to, for want of gains that flew well.

    def look(self, log_gains: Array, oscillation: float, airborne: bool) -> None:
        """Take note of the flight, once every `LOOK_EVERY`."""
        if oscillation >= CALM or not airborne:
            self._recent.clear()
            return
        if len(self._recent) == _PROOF:
            self.good = self._recent[0]
        self._recent.append(log_gains.copy())

    def retreat(
        self, log_gains: Array, swinging: tuple[bool, bool], may_back_off: bool
    ) -> tuple[Array, str] | None:
        """Return gains for a vehicle whose (tilt, thrust) is `swinging`, and which they are."""
        axes = np.asarray(swinging) @ _AXES
        good, self.good = self.good, None  # Gains get one chance.
        start = np.where(axes, self._start, log_gains)
        self._recent.clear()
        # If gains much like these flew well, it is the vehicle that has changed, and they would not help.
        alike = 0.4 if may_back_off else 0.01
        for candidate, words in ((good, "the last gains that flew well"), (start, "the starting gains")):
            if candidate is None or (np.abs(candidate - log_gains) * axes * _PACE).max() < alike:
                continue
            if candidate is good or not may_back_off or (log_gains - candidate)[2:] @ axes[2:] > 1:
                return candidate, words
        step = self._first_back_off if self.lowered is None else self._back_off
        deepest = np.maximum(self._start + _DEEPEST * self._back_off, gains.LOWER)
        lower = np.maximum(log_gains + axes * step, np.minimum(deepest, log_gains))
        if not may_back_off or np.allclose(lower, log_gains):
            return None
        self.lowered = lower
        return lower, "lower gains, since no others have flown well"
