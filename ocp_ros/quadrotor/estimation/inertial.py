"""An error-state Kalman filter of position, velocity and attitude, driven by the gyro and the specific force.

    ṗ = v        v̇ = R f − g + b        Ṙ = R [ω]×

With an accelerometer, f is what it shows and b its slow bias, fixed in the body. Without one, f is the
commanded thrust, and b is all that this leaves out: a quickly changing force, fixed in the world.
The attitude's error is a small turn in the world frame.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Layout
from ocp_ros.learning.estimators import kalman_update
from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.policy import clip
from ocp_ros.quadrotor.rotations import UP
from ocp_ros.quadrotor.signals import GRAVITY

# Standard deviations at a start.
_POSITION_SPREAD = 0.02  # m
_VELOCITY_SPREAD = 0.2  # m/s
_TILT_SPREAD = 0.03  # rad
_BIAS_SPREAD = 0.3  # m/s²

# Spectral densities of what the equations leave out. The sensors' white noise is measured, and added.
_GYRO_ERROR = 0.002**2  # rad²/s: bias and scale factor.
_ACCELEROMETER_ERROR = 3e-5  # (m/s)²/s: scale factor and misalignment.
_THRUST_ERROR = ca.DM([2e-5, 2e-5, 3e-4])  # (m/s)²/s: a wrong lag or a lost command acts mostly upwards.
_FLOOR_FORCE = 0.3  # (m/s)²/s: without an accelerometer, nothing shows what the floor does.

# The bias's drift, in (m/s²)²/s.
# An accelerometer's is slow: any faster, it would take on the other sensors' errors.
_ACCELEROMETER_DRIFT = 2e-4
# m/s². A bias and a tilt look alike in steady flight, so without a bound the two could run away together.
_LARGEST_ACCELEROMETER_BIAS = ca.DM([0.5, 0.5, 1.5])
_FORCE_DRIFT = 5e-3  # A force drifts at least this fast, and faster while its corrections keep one sign.
_FLOOR_DRIFT = 3.0  # On the floor, so that at lift-off the filter knows that it knows no force yet.
_FASTEST_DRIFT = 100.0
_DRIFT_WINDOW = 0.1  # s over which corrections are summed. Those that noise causes cancel within it.
_DRIFT_MEMORY = 1.0  # s
_DRIFT_MARGIN = 2.0  # Too much drift costs a little noise, and too little costs a lot of lag.

# What may happen unseen in a gap between two samples.
_JERK = 20.0  # m/s³
_ANGULAR_JERK = 300.0  # rad/s³

_NOISE_MEMORY = 1.0  # s


class Unknown(NamedTuple):
    """A calibration that the filter learns beside the motion."""

    size: int
    guess: Any
    spread: Any  # Its standard deviation at a start.
    drift: float  # The standard deviation that it gains in one second.
    lowest: float
    highest: float


# A Crazyflie's accelerometer has a 30 Hz filter. Another vehicle's may have none.
_ACCELEROMETER_LAG = Unknown(size=1, guess=0.005, spread=0.005, drift=1e-4, lowest=-0.01, highest=0.04)
# Markers and decks sit above the accelerometer, so they swing further when the vehicle tilts.
_HEIGHT = Unknown(size=1, guess=0.0, spread=0.015, drift=1e-4, lowest=-0.2, highest=0.2)


class Pose(NamedTuple):
    """A position and an attitude, as expressions."""

    position: ca.SX
    quaternion_xyzw: ca.SX


class Drive(NamedTuple):
    """What moves the estimate from one sample to the next."""

    body_rates: ca.SX
    specific_force: ca.SX  # m/s², body frame: the accelerometer's, or the mean thrust of the step.
    measured: ca.SX  # 1 if the specific force is the accelerometer's.
    airborne: ca.SX


class Doubt(NamedTuple):
    """What the measurements have shown to be missing from the equations, as spectral densities."""

    acceleration: ca.SX  # (m/s)²/s
    rate: ca.SX  # rad²/s


class TrackedPoint(NamedTuple):
    """The motion of the markers or the deck, and how the filter's `error` would change it.

    The filter's own position is the accelerometer's, moved up so that the two agree on a level vehicle.
    """

    position: ca.SX
    velocity: ca.SX
    position_error: ca.SX
    velocity_error: ca.SX


class Measurement(NamedTuple):
    """Some rows of one measurement."""

    innovation: ca.SX  # Measured less predicted.
    effect: ca.SX  # How the filter's `error` would change it, to first order.
    variance: ca.SX
    counts: ca.SX  # 0 where it is absent or rejected.


class InertialFilter:
    """One step of the filter. Making it predicts; `correct` then takes the measurements, and ends the step.

    `unknowns` must hold `gyro_lag`. Besides them, each step has an unknown `jitter`: the error of the
    measurements' time stamp, which shifts position and attitude together.
    """

    def __init__(
        self,
        filters: Filters,
        drive: Drive,
        doubt: Doubt,
        start: Pose,
        start_velocity: ca.SX,
        unknowns: Mapping[str, Unknown],
    ) -> None:
        self._filters = filters
        self._unknowns = {"accelerometer_lag": _ACCELEROMETER_LAG, "height": _HEIGHT, **unknowns}
        sizes = {name: unknown.size for name, unknown in self._unknowns.items()}
        self._layout = Layout(position=3, velocity=3, attitude=3, bias=3, **sizes, jitter=1)
        self._error = ca.SX.sym("error", self._layout.size)
        self.error = self._layout.split(self._error)
        self.learned = {
            name: filters.recall(name, ca.repmat(unknown.guess, unknown.size))
            for name, unknown in self._unknowns.items()
        }
        self._largest_bias = ca.if_else(drive.measured, _LARGEST_ACCELEROMETER_BIAS, ca.inf)
        self._predict(drive, doubt, start, start_velocity)

    def _predict(self, drive: Drive, doubt: Doubt, start: Pose, start_velocity: ca.SX) -> None:
        filters = self._filters
        error = self.error
        dt = ca.if_else(filters.fresh, 0, filters.dt)
        position = filters.recall("position", start.position)
        attitude = filters.recall("attitude", start.quaternion_xyzw)
        self.last_velocity = filters.recall("velocity", start_velocity)
        self.bias = filters.recall("bias", ca.DM.zeros(3))
        self._drift = filters.recall("drift", ca.DM.zeros(2))  # Horizontal and vertical.

        # A sensor with a lag τ shows y, where the truth is y + τ ẏ.
        rate_change = drive.body_rates - filters.previous("body_rates", drive.body_rates)
        turn = dt * (drive.body_rates - rate_change / 2) + self.learned["gyro_lag"] * rate_change
        self.attitude = rotations.multiply(attitude, rotations.exp(turn))
        self.rotation = rotations.matrix(self.attitude)
        halfway = (self.rotation + rotations.matrix(attitude)) / 2

        last_force = filters.previous("specific_force", drive.specific_force)
        force_change = drive.measured * (drive.specific_force - last_force)
        impulse = dt * (drive.specific_force - force_change / 2)
        impulse = halfway @ (impulse + self.learned["accelerometer_lag"] * force_change)
        bias_frame = ca.if_else(drive.measured, halfway, ca.DM.eye(3))
        self.velocity = self.last_velocity + impulse + dt * (bias_frame @ self.bias - GRAVITY * UP)
        self.predicted_velocity = self.velocity
        self.position = position + dt * (self.last_velocity + self.velocity) / 2
        self.acceleration = self.rotation @ drive.specific_force + bias_frame @ self.bias - GRAVITY * UP
        # What the vehicle itself knows of its acceleration. A force fixed in the world is not part of that.
        self.felt = self.acceleration - (1 - drive.measured) * self.bias
        self.angular_velocity = self.rotation @ drive.body_rates
        self._body_rates = drive.body_rates

        # The same equations for the errors.
        velocity_error = (
            error.velocity
            + ca.cross(error.attitude, impulse)
            + dt * bias_frame @ error.bias
            + halfway @ force_change * error.accelerometer_lag
        )
        next_error = self._layout.join(
            position=error.position + dt * error.velocity,
            velocity=velocity_error,
            attitude=error.attitude + self.rotation @ rate_change * error.gyro_lag,
            bias=error.bias,
            **{name: getattr(error, name) for name in self._unknowns},
        )
        transition = ca.jacobian(next_error, self._error)
        covariance = _symmetric(filters.recall("covariance", self._first_covariance()))
        self.covariance = _symmetric(transition @ covariance @ transition.T)
        self.covariance += ca.diag(self._process_noise(drive, doubt, rate_change, force_change, dt))

    def _first_covariance(self) -> ca.SX:
        spread = self._layout.join(
            position=_POSITION_SPREAD,
            velocity=_VELOCITY_SPREAD,
            attitude=ca.DM([_TILT_SPREAD, _TILT_SPREAD, 0]),
            bias=_BIAS_SPREAD,
            **{name: unknown.spread for name, unknown in self._unknowns.items()},
        )
        return ca.diag(spread**2)

    def _process_noise(
        self, drive: Drive, doubt: Doubt, rate_change: ca.SX, force_change: ca.SX, dt: ca.SX
    ) -> ca.SX:
        """Return the variance that each error gains in this step."""
        gyro_noise = self._white_noise("gyro", rate_change)
        accelerometer_noise = self._white_noise("accelerometer", force_change)
        unmeasured = ca.if_else(drive.airborne, _THRUST_ERROR, _FLOOR_FORCE)
        force_error = ca.if_else(drive.measured, _ACCELEROMETER_ERROR, unmeasured) + doubt.acceleration
        velocity = dt * force_error + dt**2 * accelerometer_noise + (_JERK * dt**2 / 4) ** 2
        attitude = dt * (_GYRO_ERROR + doubt.rate) + dt**2 * gyro_noise + (_ANGULAR_JERK * dt**3 / 12) ** 2
        force_drift = ca.if_else(drive.airborne, _FORCE_DRIFT, _FLOOR_DRIFT) + ca.vertcat(
            self._drift[0], self._drift
        )
        return self._layout.join(
            position=dt**2 * velocity / 3,
            velocity=velocity,
            attitude=attitude,
            bias=dt * ca.if_else(drive.measured, _ACCELEROMETER_DRIFT, force_drift),
            **{name: dt * unknown.drift**2 for name, unknown in self._unknowns.items()},
        )

    def _white_noise(self, name: str, change: ca.SX) -> ca.SX:
        """Return a sensor's variance on one axis. White noise has six times that in its second difference."""
        second_difference = change - self._filters.previous(f"{name}_change", change)
        return self._filters.low_pass(f"{name}_noise", ca.sumsqr(second_difference) / 18, _NOISE_MEMORY)

    def tracked(self) -> TrackedPoint:
        """Return the motion of the point that is measured, as it stands now."""
        rotation = rotations.matrix(self.attitude)
        axis = rotation[:, 2]
        swing = rotation @ ca.cross(self._body_rates, UP)
        height = self.learned["height"]
        return TrackedPoint(
            position=self.position + height * (axis - UP),
            velocity=self.velocity + height * swing,
            position_error=self.error.position + (axis - UP) * self.error.height,
            velocity_error=self.error.velocity + swing * self.error.height,
        )

    def variance(self, name: str) -> ca.SX:
        """Return the predicted variance of one error, summed over its axes."""
        return ca.sum1(ca.diag(self.covariance)[getattr(self._layout, name)])

    def restart(self, when: ca.SX, pose: Pose, heading_spread: Any) -> None:
        """Go to `pose` if `when` is true, as unsure of everything as at a start."""
        self.position = ca.if_else(when, pose.position, self.position)
        self.attitude = ca.if_else(when, pose.quaternion_xyzw, self.attitude)
        heading = self._layout.join(attitude=heading_spread**2 * UP)
        self.covariance = ca.if_else(when, self._first_covariance() + ca.diag(heading), self.covariance)

    def correct(self, measurements: Sequence[Measurement], jitter_variance: ca.SX) -> list[ca.SX]:
        """Take the measurements, and return what is left of each one's innovation."""
        filters = self._filters
        sensitivities = [ca.jacobian(part.effect, self._error) for part in measurements]
        counted = [part.counts * rows for part, rows in zip(measurements, sensitivities, strict=True)]
        correction, covariance = kalman_update(
            estimate=ca.SX.zeros(self._layout.size),
            covariance=self.covariance,
            regressors=ca.vertcat(*counted),
            innovation=ca.vertcat(*(part.innovation for part in measurements)),
            drift=self._layout.join(jitter=jitter_variance),
            noise=ca.vertcat(*(part.variance * ca.DM.ones(part.innovation.shape) for part in measurements)),
        )
        filters.store("covariance", covariance)

        change = self._layout.split(correction)
        attitude = rotations.multiply(ca.vertcat(change.attitude / 2, 1), self.attitude)
        self.attitude = filters.store("attitude", attitude / ca.norm_2(attitude))
        self.position = filters.store("position", self.position + change.position)
        self.velocity = filters.store("velocity", self.velocity + change.velocity)
        filters.store("bias", clip(self.bias + change.bias, -self._largest_bias, self._largest_bias))
        self._adapt_drift(change.bias)
        for name, unknown in self._unknowns.items():
            value = self.learned[name] + getattr(change, name)
            self.learned[name] = filters.store(name, clip(value, unknown.lowest, unknown.highest))

        lasting = ca.vertcat(correction[:-1], 0)  # The jitter belongs to this sample alone.
        return [
            part.innovation - rows @ lasting for part, rows in zip(measurements, sensitivities, strict=True)
        ]

    def _adapt_drift(self, correction: ca.SX) -> None:
        """A random walk of density q, differentiated and smoothed over τ, has a power of q / 2τ."""
        filters = self._filters
        rate = filters.low_pass("bias_rate", correction / filters.dt, _DRIFT_WINDOW)
        power = ca.vertcat(ca.sumsqr(rate[:2]) / 2, rate[2] ** 2)
        shown = ca.fmin(_DRIFT_MARGIN * 2 * _DRIFT_WINDOW * power, _FASTEST_DRIFT)
        faded = self._drift + (shown - self._drift) * filters.dt / _DRIFT_MEMORY
        filters.store("drift", ca.fmax(faded, shown / 4))  # A sudden gust need not wait for the mean.


def _symmetric(matrix: ca.SX) -> ca.SX:
    """Return a matrix from its upper triangle, which halves the work and keeps rounding from skewing it."""
    return ca.triu2symm(ca.triu(matrix))
