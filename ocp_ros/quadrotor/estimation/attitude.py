"""A measured attitude beside the gyro: which of the two to believe when they disagree."""

from __future__ import annotations

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.estimation.inertial import InertialFilter
from ocp_ros.quadrotor.estimation.monitor import Monitor, slip, slip_power, wander

_FLIP = 0.35  # rad in one sample: far more than the gyro could miss, so the measurement has flipped.
_WRONG_GYRO = 0.5  # rad/s of slip: more than any filter's corrections, so the gyro is at fault.
_NO_GYRO = 0.1  # rad²/s: so much doubt that the measured attitude is simply followed.
_ROUGH_WALK = 5e-4  # rad²/s: a filter's corrections walk far less, so this much is the gyro's.
_ROUGHNESS_MEMORY = 3.0  # s
_LEASH = 0.03  # rad of tilt that a rough gyro may carry the estimate from the measurement.
_WIND_TILT = 0.12  # rad by which a wind of 3 m/s tilts a filter's attitude.
_STRAYING_MEMORY = 1.0  # s
_NOISE_GUESS = 0.003  # rad
_LEAST_NOISE = 3e-4  # rad


def gyro_doubt(filters: Filters, body_rates: ca.SX) -> ca.SX:
    """Return the spectral density of the gyro's error, beyond its noise. `AttitudeCheck` must follow."""
    # Rates that never change were not measured, as in a `State` that leaves them out.
    unchanged = ca.sumsqr(body_rates - filters.previous("gyro_reading", body_rates)) == 0
    absent = filters.low_pass("gyro_unchanged", unchanged, 0.05) > 0.8
    return _NO_GYRO * absent + filters.recall("gyro_error", 0)


class AttitudeCheck:
    """Compares one measured attitude with the prediction. A sudden disagreement is the measurement's fault,
    and one that grows quickly and steadily is the gyro's.
    """

    def __init__(
        self, filters: Filters, motion: InertialFilter, measured: ca.SX, predicted: ca.SX, present: ca.SX
    ) -> None:
        turn = rotations.multiply(measured, rotations.conjugate(predicted))
        self.innovation = rotations.log(turn + ca.DM([0, 0, 0, 1e-12]))  # Exactly half a turn has no sign.
        self.monitor = Monitor(filters, "attitude", self.innovation)
        gate = _FLIP + 4 * ca.sqrt(motion.variance("attitude"))
        self.flipped = present * (rotations.norm(self.monitor.change) > gate)
        self.counts = present * ca.logic_not(self.flipped)
        self.noise = self.monitor.white_noise(_NOISE_GUESS, _LEAST_NOISE, self.counts)
        slipping = slip(filters, "attitude", self.counts * self.monitor.change)
        self.slip_power = slip_power(filters, "attitude", ca.sumsqr(slipping))
        # A wind tilts a filter's attitude too, but smoothly. So only a rough gyro is blamed for straying.
        walk = wander(filters, "attitude", self.counts * self.monitor.change)[0]
        roughness = ca.fmin(filters.low_pass("gyro_walk", walk, _ROUGHNESS_MEMORY) / _ROUGH_WALK, 1) ** 2
        tilt_apart = ca.sumsqr(self.counts * self.innovation[:2])
        straying = roughness * filters.low_pass("tilt_apart", tilt_apart, _STRAYING_MEMORY)
        wrong = self.slip_power > _WRONG_GYRO**2
        filters.store("gyro_error", _NO_GYRO * wrong + ca.fmax(straying - _LEASH**2, 0) / _STRAYING_MEMORY)
        # From 1 to 0: how far a disagreement may be held against the measured attitude.
        self.gyro_trust = ca.logic_not(wrong) / (1 + (straying / _WIND_TILT**2) ** 2)
