"""The four loops in the frequency domain, linearised at hover.

A loop L's margin is the least distance |1 + L(jω)| of its Nyquist curve from −1, whose reciprocal is the peak
sensitivity. A peak of 2.5 leaves at least a gain margin of 1.67 and a phase margin of 23°.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.law import CASCADE, Law
from ocp_ros.quadrotor.loop import GYRO_LAG, Loop
from ocp_ros.quadrotor.records import LOOPS
from ocp_ros.settings.catalog.controller import GAIN_NAMES

_BANDS = 6  # Each band is its own constraint, since a loop may have several peaks.
_HEADING_PID, _YAW_RATE_GAIN = (0.35, 6.0, 1.0), 13.0  # D, P and I; and the rate P through the inertia, 1/s.
_NUDGE = 1e-6
_NUDGES = np.vstack([np.zeros(len(GAIN_NAMES)), _NUDGE * np.eye(len(GAIN_NAMES))])
_GUST_BAND = 1j * np.geomspace(0.3, 20, 18)  # rad/s


class Margins(NamedTuple):
    """For each of `LOOPS`: the margin in each band, its derivatives by the log gains, and stability."""

    distances: Array
    slopes: Array
    stable: Array

    @property
    def peak_sensitivities(self) -> Array:
        """One for each loop, and 99 for an unstable one."""
        return 1 / np.maximum(self.distances.min(axis=1) * self.stable, 1 / 99)


class Loops(NamedTuple):
    """One vehicle's loops."""

    loop: Loop
    thrust_gain: float  # The true thrust scale over the one that the controller divides by.
    period: float
    ideal: bool
    law: Law = CASCADE
    constants: tuple[float, ...] = ()

    @functools.lru_cache(maxsize=4)  # noqa: B019  (Paused gains on a known loop cost nothing.)
    def margins(self, log_gains: tuple[float, ...]) -> Margins:
        """Return the margins of these gains."""
        points = self.law.points
        s = 0.5j * (min(np.pi / self.period, 1000.0) / 0.5) ** np.linspace(0, 1, _BANDS * points)
        curves = 1 + self._open(np.exp(log_gains), np.tile(s, (len(LOOPS), 1)))
        # Nyquist's criterion: with the integrators taken out, a stable curve makes no net turn about zero.
        bare = curves * (s / (s + 1)) ** np.array([[1], [1], [2], [2]])
        turn = np.angle(bare[:, 0]) + np.angle(bare[:, 1:] / bare[:, :-1]).sum(axis=1)
        nearest = np.abs(curves).reshape(-1, _BANDS, points).argmin(axis=2) + points * np.arange(_BANDS)
        distances = np.abs(1 + self._nudged(log_gains, s[nearest]))
        slopes = (distances[:, 1:] - distances[:, :1]).transpose(0, 2, 1) / _NUDGE
        return Margins(distances[:, 0], slopes, np.abs(turn) < np.pi)

    def gust_slopes(self, log_gains: Array, steady: bool) -> Array:
        """Return, for xy and z, the derivatives of log RMS position error under a broadband force.

        With `steady` the force also wanders slowly, as it does when no estimator cancels that part.
        """
        s = _GUST_BAND
        response = 1 / (s**2 * (1 + self._nudged(log_gains, np.tile(s, (len(LOOPS), 1)))[2:]))
        log_rms = np.log(np.abs(response * (1 + steady * 3 / s)) ** 2 @ s.imag) / 2
        return self.law.gust_weight * (log_rms[:, 1:] - log_rms[:, :1]) / _NUDGE

    def _nudged(self, log_gains: ArrayLike, s: np.ndarray) -> np.ndarray:
        """L as loops × (the gains, then each one nudged) × frequencies."""
        return self._open(np.exp(_NUDGES + log_gains).T[:, :, None], s)

    def _open(self, gains: Array, s: np.ndarray) -> np.ndarray:
        """L(s) of tilt, yaw, xy and z, each at its own row of `s`."""
        i_xy, i_z, p_xy, p_z, v_xy, v_z, r_xy, r_z, w_xy, w_z = gains
        loop, hold = self.law.weakest(self.law.feedback(self.loop, w_xy)), self.period / 2
        trim_xy, trim_z = self.law.attitude_integral(gains, self.constants)
        wait = np.exp(-s * (loop.delay + hold))
        motors, reported = loop.motor_lag * s + 1, s / (loop.velocity_lag * s + 1)
        inner = s * motors * (np.exp(s * hold) if self.ideal else GYRO_LAG * s + 1)
        rate_gain = w_xy if self.ideal else loop.rate_gain

        def tilt(row: int) -> np.ndarray:
            behind = (inner[row] / rate_gain + loop.rate_damping * s[row]) / (s[row] + loop.rate_integral)
            return r_xy / w_xy * (1 + trim_xy / s[row]) * wait[row] / (s[row] + s[row] ** 2 * behind)

        yaw = r_z / w_z * (1 + trim_z / s[1]) * wait[1] / (s[1] * (1 + inner[1] / w_z))
        if (
            self.law is CASCADE and not self.ideal
        ):  # The firmware's PID holds the heading, whatever the gains.
            pid = np.polyval(_HEADING_PID, s[1]) / s[1] ** 2
            yaw = np.broadcast_to(pid / (1 + s[1] * motors[1] / _YAW_RATE_GAIN), yaw.shape)
        mass = self.thrust_gain / s**2
        xy = (i_xy / s[2] + p_xy + v_xy * reported[2]) * mass[2] / (1 + 1 / tilt(2))
        z = (i_z / s[3] + p_z + v_z * reported[3]) * (mass[3] * wait[3] / motors[3])
        return np.array([tilt(0), yaw, xy, z])
