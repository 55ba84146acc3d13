"""Thrust scale, drag and the thrust's timing, from the vehicle's acceleration.

a + g = s · lag(u(t − T)) · z − d v − (d_z − d)(z · v) z + wind, with z the body's axis.
The lag acts on the rotors' speed, √u. Both sides pass through one zero-phase filter.

Thrust is seldom proportional to its command, and a wrong slope passes for a wrong lag. So u is multiplied by
(u/ū)^bend, with ū its median.

A battery's voltage falls as the motors draw more, so a change of their counts gives less thrust than at a
steady voltage. Where the voltage was not logged, u is multiplied by (u′/ū)^−sag, with u′ the command a
moment ago.
"""

from __future__ import annotations

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import lfilter

from ocp_ros.flights.identify.fitting import Estimate, Unknown, fit
from ocp_ros.flights.identify.trace import Trace
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import GRAVITY

# s. Differentiating a position twice takes more smoothing than an accelerometer needs.
_SMOOTH_POSITION = 0.05
_SMOOTH_ACCELEROMETER = 0.02
# s, along x, y and z: a force that is steady for this long is wind, a bias, or a drift of the motors.
_DRIFT_TIMES = (3.0, 3.0, 1.0)
_SAG_LAG = 0.015  # s by which the voltage follows the motors' counts in NanoBench's flights.
_LEAST_LOAD = 0.1  # Of the usual thrust: neither the sag nor the bend is carried further down.
_UNKNOWNS = {
    "motor_lag": Unknown(0.07, 0.0, 0.4),
    "delay": Unknown(0.01, -0.1, 0.15),  # Negative where two clocks are out of step.
    "thrust_scale": Unknown(1.0, 0.0, 10.0),
    "drag": Unknown(0.3, -1.0, 5.0),
    "axial_drag": Unknown(0.3, -1.0, 5.0),
    "bend": Unknown(0.0, -0.6, 1.0),
    "sag": Unknown(0.3, -0.5, 0.9),
}


class Forces:
    """The model of one trace's specific force, in the world frame."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._up = trace.axes[:, :, 2]
        self._usual_thrust = float(np.median(trace.thrust[trace.usable]))
        self._width = (_SMOOTH_POSITION if trace.specific_force is None else _SMOOTH_ACCELEROMETER) / trace.dt
        stride = max(int(self._width), 1)  # Filtered rows that are nearer say nothing new.
        self._rows = np.flatnonzero(trace.usable)[::stride]
        self._dt = stride * trace.dt
        velocity = np.gradient(trace.position, trace.dt, axis=0)
        if trace.specific_force is None:
            force = np.diff(trace.position, 2, axis=0, prepend=trace.position[:1], append=trace.position[-1:])
            force = force / trace.dt**2 + (0, 0, GRAVITY)
        else:
            force = np.einsum("nij,nj->ni", trace.axes, trace.specific_force)
        axial = self._up * np.einsum("ni,ni->n", self._up, velocity)[:, None]
        self._measured = self._filtered(force)
        self._axial = self._filtered(axial)
        self._sideways = self._filtered(velocity - axial)
        self._last_thrust: tuple[tuple[float, ...], Array] | None = None  # With the values that gave it.

    @property
    def speeds(self) -> list[float]:
        """How much the velocity varies across the body's axis and along it, in m/s."""
        return [float(np.sqrt(part.var(axis=0).sum())) for part in (self._sideways, self._axial)]

    def residuals(
        self,
        motor_lag: float,
        delay: float,
        thrust_scale: float,
        drag: float,
        axial_drag: float,
        bend: float = 0.0,
        sag: float = 0.0,
    ) -> Array:
        """Return the measured specific force less the model's in still air, in m/s²."""
        thrust = thrust_scale * self._thrust(motor_lag, delay, bend, sag)
        return self._measured - thrust + drag * self._sideways + axial_drag * self._axial

    def error(self, **values: float) -> float:
        """Return the RMS error of the acceleration that these values predict, in m/s²."""
        return _rms(self.residuals(**values))

    def fit(self, **known: float) -> tuple[dict[str, Estimate], float]:
        """Return every argument of `residuals` that is not `known`, and the RMS error that is left."""

        def without_drift(**values: float) -> Array:
            residuals = self.residuals(**known, **values)
            mean_lift = residuals[:, 2].mean()  # It stays in, since it fixes the thrust scale.
            for axis, seconds in zip(residuals.T, _DRIFT_TIMES, strict=True):
                axis -= uniform_filter1d(axis, round(seconds / self._dt))
            residuals[:, 2] += mean_lift
            return residuals

        found = fit(without_drift, {name: u for name, u in _UNKNOWNS.items() if name not in known}, self._dt)
        return found, _rms(without_drift(**{name: estimate.value for name, estimate in found.items()}))

    def _thrust(self, lag: float, delay: float, bend: float, sag: float) -> Array:
        if self._last_thrust and self._last_thrust[0] == (lag, delay, bend, sag):
            return self._last_thrust[1]
        trace = self._trace
        commanded = np.maximum(trace.thrust, 0)
        commanded = commanded * np.maximum(commanded / self._usual_thrust, _LEAST_LOAD) ** bend
        if sag:
            load = _lagged(commanded, _SAG_LAG, trace.dt) / self._usual_thrust
            commanded = commanded * np.maximum(load, _LEAST_LOAD) ** -sag
        speed = _lagged(np.sqrt(commanded), lag, trace.dt)
        rows = np.arange(len(speed))
        thrust = np.interp(rows - delay / trace.dt, rows, speed**2)
        self._last_thrust = ((lag, delay, bend, sag), self._filtered(thrust[:, None] * self._up))
        return self._last_thrust[1]

    def _filtered(self, values: Array) -> Array:
        return gaussian_filter1d(values, self._width, axis=0, truncate=5)[self._rows]


def _lagged(values: Array, lag: float, dt: float) -> Array:
    """Return the output of a first-order lag. It is exact for an input that is linear between rows."""
    kept = np.exp(-dt / max(lag, 1e-9))
    newest = 1 - lag / dt * (1 - kept)
    return values[0] + lfilter([newest, 1 - kept - newest], [1, -kept], values - values[0])


def _rms(vectors: Array) -> float:
    return float(np.sqrt(np.mean(np.sum(vectors**2, axis=1))))
