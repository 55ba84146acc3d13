"""The gain of the firmware's attitude integral, which holds an off-centre load level.

The firmware multiplies all that it has summed by the present gain KI. So lowering KI takes away the torque
that holds the load, until the sum has grown again, and raising it adds too much.
"""

from __future__ import annotations

import math

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings.catalog.controller import GAIN_NAMES

# The largest factors on the gain in one change: one write up, and two down.
_LARGEST_RISE = 1.15
_LARGEST_FALL = 1.44
_TOLERATED_TILT = 0.04  # rad of attitude error that a change may cause: 6 cm, under stock Lee.
# 1/s of I for each rad of trim. A take-off tilts by the trim for 1/I seconds, so this keeps the speed that
# it gains sideways to about 1 m/s.
_INTEGRAL_PER_TRIM = 10.0
_MOST_OF_BANDWIDTH = 0.25  # I over Kʳ/Kʷ. More would cost the attitude loop over 14° of phase.
_MEASURED_FOR = 5.0  # s from the motors' start. Later, a sum of measured errors would have drifted.
_SMOOTHING = 0.3  # s: about one swing of the attitude loop.
_LONGEST_STEP = 0.2  # s: a longer one is a jump of the clock.
_ATTITUDE_XY = GAIN_NAMES.index("attitude_xy")
_RATE_XY = GAIN_NAMES.index("rate_xy")


class TrimTorque:
    """The steady torque over the inertia (rad/s²), by the firmware's law and the errors that it sums."""

    def __init__(self) -> None:
        self.size = 0.0
        self.measuring = False

    def start(self, time: float) -> None:
        """Measure anew, now that the motors start and the firmware's sum begins."""
        self.size = 0.0
        self.measuring = True
        self._time = time
        self._elapsed = 0.0
        self._error_sum = np.zeros(2)
        self._torque = np.zeros(2)

    def observe(self, record: Array, tilt_error: Array) -> None:
        """Take a step's record and its error in roll and pitch."""
        time = record.item(RECORD.time)
        dt = min(max(time - self._time, 0.0), _LONGEST_STEP)
        self._time = time
        self._elapsed += dt
        self._error_sum += dt * tilt_error
        gains = np.exp(record[RECORD.log_gains])
        rate_error = (record[RECORD.body_rates] - record[RECORD.feed_rates])[:2]
        torque = gains[_ATTITUDE_XY] * (tilt_error + record[RECORD.attitude_integral][0] * self._error_sum)
        torque += gains[_RATE_XY] * rate_error
        self._torque += dt / (dt + _SMOOTHING) * (torque - self._torque)
        self.size = math.hypot(*self._torque)
        self.measuring = self._elapsed < _MEASURED_FOR


class AttitudeIntegral:
    """Chooses I = KI / Kʳ in xy and z, once in each `period`.

    The trim is the attitude error that would give the torque which the integral holds.
    """

    def __init__(self, own: tuple[float, float], first: tuple[float, float], period: float) -> None:
        self._own_xy = own[0]
        self._period = period
        self.value = np.array(first, dtype=float)

    def move(self, goal: tuple[float, float], trim_torque: float, last_gains: Array, gains: Array) -> None:
        """Move towards `goal`, or to what the load needs if that is more, while the gains change too."""
        xy, z = self.value
        trim = trim_torque / gains[_ATTITUDE_XY]
        bandwidth = gains[_ATTITUDE_XY] / gains[_RATE_XY]
        needed = min(_INTEGRAL_PER_TRIM * trim, _MOST_OF_BANDWIDTH * bandwidth)

        # The sum grows at the rate of the attitude error, which limits how fast KI can change.
        followable = math.exp(min(_TOLERATED_TILT * xy * self._period / max(trim, 1e-6), 1.0))
        unchanged = xy * last_gains[_ATTITUDE_XY] / gains[_ATTITUDE_XY]  # The I that leaves KI as it is.
        lowest = unchanged / min(followable, _LARGEST_FALL)
        highest = unchanged * min(followable, _LARGEST_RISE)
        self.value[0] = min(np.clip(max(goal[0], needed), lowest, highest), self._own_xy)
        self.value[1] = np.clip(goal[1], z / _LARGEST_FALL, z * _LARGEST_RISE)
