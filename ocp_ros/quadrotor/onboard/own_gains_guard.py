"""The guard of a law that runs on board, whose starting gains are those that the lab flies every day."""

from __future__ import annotations

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor import gains
from ocp_ros.quadrotor.control.guard import Guard, Rollback

_THRUST_GAINS = gains.mask(["integral_z", "position_z", "velocity_z"])
_YAW_GAINS = gains.mask(["attitude_z", "rate_z"])
_STIFFER = 0.15  # A rise of a log gain. Going back by less would not calm an oscillation.


class OwnGainsGuard(Guard):
    """Undoes all of the tuner's stiffening at the first alarm, whichever loop raised it.

    Tuned gains can fly calmly for laps, and then meet a gap of the radio or a swinging load. So the last ones
    that flew well prove little, and the writes are too slow to try one set after another.
    """

    def retreat(self, log_gains: Array, tilt: bool, thrust: bool, may_back_off: bool) -> Rollback | None:
        if not (may_back_off and self.stiffened(log_gains)):
            return super().retreat(log_gains, tilt, thrust, may_back_off)
        self.good = None
        self._recent.clear()
        return Rollback(np.minimum(log_gains, self._own), "gains no higher than the starting ones")

    def stiffened(self, log_gains: Array) -> bool:
        """Return whether there is any stiffening to undo."""
        return bool((log_gains - self._own).max() >= _STIFFER)

    @property
    def _own(self) -> Array:
        return self._start if self.lowered is None else np.minimum(self._start, self.lowered)

    def _lower(self, log_gains: Array, suspects: Array) -> Rollback | None:
        """An alarm of the thrust may come from the yaw, whose torque uses up the most thrust."""
        thrust = (suspects * _THRUST_GAINS).any()
        return super()._lower(log_gains, suspects + thrust * _YAW_GAINS)
