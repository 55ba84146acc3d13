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
from ocp_ros.quadrotor.laws import CASCADE
from ocp_ros.quadrotor.laws.law import Law
from ocp_ros.quadrotor.loop import GYRO_LAG, Loop
from ocp_ros.quadrotor.records import LOOPS
from ocp_ros.settings.catalog.controller import GAIN_NAMES

_BANDS = 6  # Each band is its own constraint, since a loop may have several peaks.
_LOWEST_FREQUENCY = 0.5  # rad/s: below any crossover.
_HIGHEST_FREQUENCY = 1000.0  # rad/s: above any, for when the Nyquist frequency is higher still.
_INTEGRATORS = np.array([[1], [1], [2], [2]])  # In each of `LOOPS`, besides any integral gain.
_UNSTABLE = 99.0  # The peak sensitivity that stands for an unstable loop.
_HEADING_PID = (0.35, 6.0, 1.0)  # The firmware's D, P and I on the heading.
_YAW_RATE_GAIN = 13.0  # 1/s: the firmware's P on the yaw rate, through the inertia.
_NUDGE = 1e-6  # Of a log gain, for the finite differences.
_NUDGES = np.vstack([np.zeros(len(GAIN_NAMES)), _NUDGE * np.eye(len(GAIN_NAMES))])
_GUST_BAND = 1j * np.geomspace(0.3, 20, 18)  # rad/s: where gusts move the vehicle.
_WANDER = 3.0  # rad/s: below this, a force that no estimator cancels grows as a random walk does.
_TILT, _YAW, _XY, _Z = range(len(LOOPS))


class Margins(NamedTuple):
    """For each of `LOOPS`: the margin in each band, its derivatives by the log gains, and stability."""

    distances: Array
    slopes: Array
    stable: Array

    @property
    def peak_sensitivities(self) -> Array:
        """One for each loop, and 99 for an unstable one."""
        return 1 / np.maximum(self.distances.min(axis=1) * self.stable, 1 / _UNSTABLE)


class Loops(NamedTuple):
    """One vehicle's loops."""

    loop: Loop
    thrust_gain: float  # The true thrust scale over the one that the controller divides by.
    period: float  # s between commands.
    ideal: bool  # Whether the vehicle closes the thesis's own rate loop.
    law: Law = CASCADE
    constants: tuple[float, ...] = ()

    @functools.lru_cache(maxsize=4)  # noqa: B019  (Paused gains on a known loop cost nothing.)
    def margins(self, log_gains: tuple[float, ...]) -> Margins:
        """Return the margins of these gains."""
        points = self.law.limits.frequencies_per_band
        highest = min(np.pi / self.period, _HIGHEST_FREQUENCY)
        s = 1j * _LOWEST_FREQUENCY * (highest / _LOWEST_FREQUENCY) ** np.linspace(0, 1, _BANDS * points)
        curves = 1 + self._open_loops(np.exp(log_gains), np.tile(s, (len(LOOPS), 1)))

        # Nyquist's criterion: with the integrators taken out, a stable curve makes no net turn about zero.
        bare = curves * (s / (s + 1)) ** _INTEGRATORS
        net_turn = np.angle(bare[:, 0]) + np.angle(bare[:, 1:] / bare[:, :-1]).sum(axis=1)

        nearest = np.abs(curves).reshape(-1, _BANDS, points).argmin(axis=2) + points * np.arange(_BANDS)
        distances = np.abs(1 + self._nudged(log_gains, s[nearest]))
        slopes = (distances[:, 1:] - distances[:, :1]).transpose(0, 2, 1) / _NUDGE
        return Margins(distances[:, 0], slopes, stable=np.abs(net_turn) < np.pi)

    def gust_slopes(self, log_gains: Array, steady: bool) -> Array:
        """Return, for xy and z, the derivatives of log RMS position error under a broadband force.

        With `steady` the force also wanders slowly, as it does when no estimator cancels that part.
        """
        s = _GUST_BAND
        position_loops = self._nudged(log_gains, np.tile(s, (len(LOOPS), 1)))[_XY:]
        response = 1 / (s**2 * (1 + position_loops))
        log_rms = np.log(np.abs(response * (1 + steady * _WANDER / s)) ** 2 @ s.imag) / 2
        return self.law.limits.gust_weight * (log_rms[:, 1:] - log_rms[:, :1]) / _NUDGE

    def _nudged(self, log_gains: ArrayLike, s: np.ndarray) -> np.ndarray:
        """L as loops × (the gains, then each one nudged) × frequencies."""
        return self._open_loops(np.exp(_NUDGES + log_gains).T[:, :, None], s)

    def _open_loops(self, gains: Array, s: np.ndarray) -> np.ndarray:
        """L(s) of tilt, yaw, xy and z, each at its own row of `s`."""
        integral_xy, integral_z, position_xy, position_z, velocity_xy, velocity_z = gains[:6]
        attitude_xy, attitude_z, rate_xy, rate_z = gains[6:]
        attitude_integral_xy, attitude_integral_z = self.law.attitude_integral(gains, self.constants)
        loop = self._weakest_loop(rate_xy)
        rate_gain = rate_xy if self.ideal else loop.rate_gain

        hold = self.period / 2
        delay = np.exp(-s * (loop.delay + hold))
        motors = loop.motor_lag * s + 1
        reported_velocity = s / (loop.velocity_lag * s + 1)
        # The reciprocal of the way from a commanded angular acceleration to the measured rate.
        rate_plant = s * motors * (np.exp(s * hold) if self.ideal else GYRO_LAG * s + 1)

        def tilt(row: int) -> np.ndarray:
            rate_lag = rate_plant[row] / rate_gain + loop.rate_damping * s[row]
            rate_lag = rate_lag / (s[row] + loop.rate_integral)
            controller = attitude_xy / rate_xy * (1 + attitude_integral_xy / s[row])
            return controller * delay[row] / (s[row] + s[row] ** 2 * rate_lag)

        controller = attitude_z / rate_z * (1 + attitude_integral_z / s[_YAW])
        yaw = controller * delay[_YAW] / (s[_YAW] * (1 + rate_plant[_YAW] / rate_z))
        if not (self.law.runs_on_board or self.ideal):
            # The firmware's PID holds the heading, whatever the gains.
            pid = np.polyval(_HEADING_PID, s[_YAW]) / s[_YAW] ** 2
            yaw = np.broadcast_to(pid / (1 + s[_YAW] * motors[_YAW] / _YAW_RATE_GAIN), yaw.shape)

        mass = self.thrust_gain / s**2
        controller = integral_xy / s[_XY] + position_xy + velocity_xy * reported_velocity[_XY]
        xy = controller * mass[_XY] / (1 + 1 / tilt(_XY))
        controller = integral_z / s[_Z] + position_z + velocity_z * reported_velocity[_Z]
        z = controller * (mass[_Z] * delay[_Z] / motors[_Z])
        return np.array([tilt(_TILT), yaw, xy, z])

    def _weakest_loop(self, rate_gain_xy: Array) -> Loop:
        """The loop that the margins must hold for: the one that a large motion meets."""
        loop = self.law.feedback_loop(self.loop, rate_gain_xy)
        return loop._replace(
            rate_gain=np.minimum(loop.rate_gain, self.law.limits.saturated_rate_gain),
            motor_lag=max(loop.motor_lag, self.law.limits.saturated_motor_lag),
        )
