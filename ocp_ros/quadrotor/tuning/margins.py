"""Stability margins of the four loops, linearised at hover.

A loop L's margin is the least distance |1 + L(jω)| of its Nyquist curve from −1, whose reciprocal is the peak
sensitivity. A peak of 2.5 leaves at least a gain margin of 1.67 and a phase margin of 23°.
"""

from __future__ import annotations

import numpy as np

from ocp_ros.learning.layout import Array
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.records import LOOPS
from ocp_ros.settings.catalog.controller import GAIN_NAMES

_BANDS, _POINTS = 6, 22  # Each band is its own constraint, since a loop may have several peaks.
_NUDGE = 1e-6
_NUDGES = np.vstack([np.zeros(len(GAIN_NAMES)), _NUDGE * np.eye(len(GAIN_NAMES))])


class Margins:
    """The loops of one vehicle. `thrust_gain` is the true thrust scale over the one that the controller uses."""

    def __init__(self, period: float, ideal: bool) -> None:
        self._period, self._ideal = period, ideal
        self._s = 1j * np.geomspace(0.5, min(np.pi / period, 1000.0), _BANDS * _POINTS)
        self._integrators = (self._s / (self._s + 1)) ** np.array([[1], [1], [2], [2]])

    def evaluate(self, log_gains: Array, loop: Loop, thrust_gain: float) -> tuple[Array, Array, Array]:
        """Return the margins (loops × bands), their derivatives by each log gain, and which loops are stable."""
        curves = 1 + self._loops(
            np.exp(log_gains), np.broadcast_to(self._s, (len(LOOPS), self._s.size)), loop, thrust_gain
        )
        # Nyquist's criterion: with the integrators taken out, a stable curve makes no net turn about zero.
        bare = curves * self._integrators
        stable = np.abs(np.angle(bare[:, 0]) + np.angle(bare[:, 1:] / bare[:, :-1]).sum(axis=1)) < np.pi
        nearest = np.abs(curves).reshape(len(LOOPS), _BANDS, _POINTS).argmin(axis=2) + _POINTS * np.arange(
            _BANDS
        )
        nudged = np.exp(log_gains + _NUDGES).T[:, :, None]
        margins = np.abs(
            1 + self._loops(nudged, self._s[nearest], loop, thrust_gain)
        )  # loops × nudges × bands
        return margins[:, 0], (margins[:, 1:] - margins[:, :1]).transpose(0, 2, 1) / _NUDGE, stable

    def _loops(self, gains: Array, s: np.ndarray, loop: Loop, thrust_gain: float) -> np.ndarray:
        """L(s) of tilt, yaw, xy and z, each at its own row of `s`."""
        i_xy, i_z, p_xy, p_z, v_xy, v_z, r_xy, r_z, w_xy, w_z = gains
        wait = np.exp(-s * (loop.delay + self._period / 2))
        motors, reported = loop.motor_lag * s + 1, s / (loop.velocity_lag * s + 1)
        # The ideal vehicle's rate loop is sampled too; the firmware's is in the identified K and D.
        inner = s * motors * (np.exp(s * self._period / 2) if self._ideal else 1)
        rate_xy, damping = (w_xy, 0.0) if self._ideal else (loop.rate_gain, loop.rate_damping)

        def tilt(row: int) -> np.ndarray:
            return r_xy / w_xy * wait[row] / (s[row] * (inner[row] / rate_xy + damping * s[row] + 1))

        yaw = r_z / w_z * wait[1] / (s[1] * (inner[1] / w_z + 1))
        open_tilt = tilt(2)
        xy = (
            (i_xy / s[2] + p_xy + v_xy * reported[2])
            * (thrust_gain / s[2] ** 2)
            * open_tilt
            / (1 + open_tilt)
        )
        z = (i_z / s[3] + p_z + v_z * reported[3]) * (thrust_gain * wait[3] / (s[3] ** 2 * motors[3]))
        return np.array([tilt(0), yaw, xy, z])
