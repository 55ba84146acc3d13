"""The gain of the firmware's attitude integral, which holds an off-centre load level.

The firmware multiplies all that it has summed by the present gain KI. So lowering KI takes away the torque
that holds the load, until the sum has grown again, and raising it adds too much.
"""

from __future__ import annotations

import math

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.settings.catalog.controller import GAIN_NAMES

# The largest factors on the gain in one change.
_LARGEST_RISE = 1.15
_LARGEST_FALL = 1.44
_TOLERATED_TILT = 0.04  # rad of attitude error that a change may cause: 6 cm, under stock Lee.
# 1/s of I for each rad of trim. A take-off tilts by the trim for 1/I seconds, so this keeps the speed that
# it gains sideways to about 1 m/s.
_INTEGRAL_PER_TRIM = 10.0
_MOST_OF_BANDWIDTH = 0.25  # I over Kʳ/Kʷ. More would cost the attitude loop over 14° of phase.
_ATTITUDE_XY = GAIN_NAMES.index("attitude_xy")
_RATE_XY = GAIN_NAMES.index("rate_xy")


class AttitudeIntegral:
    """Chooses I = KI / Kʳ in xy and z, once in each `period`.

    The trim is the attitude error that would give the torque which the integral holds.
    """

    def __init__(self, own: tuple[float, float], first: tuple[float, float], period: float) -> None:
        self._own_xy = own[0]
        self._period = period
        self.value = np.array(first, dtype=float)

    def move(self, goal: tuple[float, float], trim_torque: Array, last_gains: Array, gains: Array) -> None:
        """Move towards `goal`, or to what the load needs if that is more, while the gains change too."""
        xy, z = self.value
        trim = math.hypot(*trim_torque) / gains[_ATTITUDE_XY]
        bandwidth = gains[_ATTITUDE_XY] / gains[_RATE_XY]
        needed = min(_INTEGRAL_PER_TRIM * trim, _MOST_OF_BANDWIDTH * bandwidth)

        # The sum grows at the rate of the attitude error, which limits how fast KI can change.
        followable = math.exp(min(_TOLERATED_TILT * xy * self._period / max(trim, 1e-6), 1.0))
        unchanged = xy * last_gains[_ATTITUDE_XY] / gains[_ATTITUDE_XY]  # The I that leaves KI as it is.
        lowest = unchanged / min(followable, _LARGEST_FALL)
        highest = unchanged * min(followable, _LARGEST_RISE)
        self.value[0] = min(np.clip(max(goal[0], needed), lowest, highest), self._own_xy)
        self.value[1] = np.clip(goal[1], z / _LARGEST_FALL, z * _LARGEST_RISE)
