"""Whether the flight gives anything to learn from: a reference that moves, or gusts."""

from __future__ import annotations

import math

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Mode
from ocp_ros.quadrotor.tuning.method import INTERVAL

_LEAST_MOTION = 0.05  # m/s and m/s² of the reference, below which it is a hover.
_LONGEST_STILLNESS = 0.5  # s: a trajectory may pause so long, as at a turn, without being a hover.
_REFERENCE_MOTION = RECORD.span("target_velocity", "target_acceleration")

# Gusts are the horizontal force between these two time constants: noise is faster, a steady wind slower.
_NOISE = 0.3  # s
_STEADY = 1.5  # s
_GUST_MEMORY = 3.0  # s
_LEAST_GUSTS = 0.05  # m/s² RMS: on a Crazyflie, gusts of about 0.15 m/s.


class Excitation:
    """Looks at one record in each `INTERVAL`."""

    def __init__(self) -> None:
        self._last_motion = -math.inf
        # The horizontal force as a complex number, twice smoothed.
        self._force = 0j
        self._steady_force = 0j
        self._gust_power = 0.0

    def review(self, time: float, record: Array) -> bool:
        """Return whether there is something to learn from now."""
        if max(map(abs, record[_REFERENCE_MOTION].tolist())) > _LEAST_MOTION:
            self._last_motion = time
        if abs(time - self._last_motion) < _LONGEST_STILLNESS:
            # What a moving vehicle meets says little about the air in a hover.
            self._force = complex(*record[RECORD.bias][:2])
            self._steady_force = self._force
            self._gust_power = 0.0
            return True
        self._force += INTERVAL / _NOISE * (complex(*record[RECORD.bias][:2]) - self._force)
        self._steady_force += INTERVAL / _STEADY * (self._force - self._steady_force)
        power = abs(self._force - self._steady_force) ** 2
        self._gust_power += INTERVAL / _GUST_MEMORY * (power - self._gust_power)
        return self._gust_power > _LEAST_GUSTS**2 and record.item(RECORD.mode) != Mode.GROUNDED
