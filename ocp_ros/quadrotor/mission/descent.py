"""Coming down without the controller, on dead reckoning, and if need be without any measurement."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.estimation.integrity.layouts import RECKONED, TRUST, Aid, RateSource
from ocp_ros.quadrotor.estimation.integrity.navigator import Navigator
from ocp_ros.quadrotor.mission.countdown import SPEED, Countdown
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.motion import body_axes, heading_of
from ocp_ros.quadrotor.signals import GRAVITY, Command

TILT_GAIN = 5.0  # 1/s: stable with a fifth of a second of delay and lag.
_VELOCITY_GAINS = np.array([2.0, 2.0, 3.0])  # 1/s: the tilt loop limits the sideways ones.
_RETURN_GAIN = 1.0  # 1/s: from a distance outside the fence to the speed of the way back,
_RETURN_SPEED = 0.8  # which is at most this, in m/s.
_MOST_SIDEWAYS = 5.0  # m/s² of thrust, or 27° of tilt: it stops 3 m/s within a metre.
_LEAST_LIFT = 0.35 * GRAVITY  # m/s²: with less thrust the attitude cannot be held.
_MOST_CLIMB = 3.0  # m/s², to stop a fall.
_LEAST_UPRIGHT = 0.7  # The cosine of the steepest tilt that more thrust makes up for.
_TILT_LEAD = 0.15  # s by which a vehicle's own attitude loop trails the tilt that it is asked for.
# The share of the thrust that is left out, lest ground effect or a wrong weight hold the vehicle up.
_SHORTFALL = 0.02
_FADE = 0.14  # This much more is left out in each second from where the floor should be.
_SINKING_THRUST = 0.9  # Of the hover thrust: with drag, about 2 m/s after a fall of 2.5 m.


class Descent:
    """Brakes, keeps inside the fence, and sinks at `SPEED` until it has reached the floor.

    It steers by a `Navigator`, which its owner steps with the `intended` command.
    """

    def __init__(
        self, navigator: Navigator, floor: float, fence: Fence | None, last: Command, most_thrust: float
    ) -> None:
        self._navigator = navigator
        self._fence = fence
        self._most_thrust = most_thrust
        self._countdown = Countdown(navigator, floor)
        self.intended = last  # The latest command, before its thrust was cut short.
        self.sinking = True  # While false it only holds the vehicle, and its time does not run.

    @property
    def height(self) -> float:
        """The reckoned height above the floor, in m."""
        return self._countdown.height

    @property
    def done(self) -> bool:
        """Whether the motors should stop."""
        return self._countdown.time_left <= 0

    def step(self, dt: float, hover: float, stamp: float) -> Command:
        """Return the command. `hover` is the hover thrust, unless the navigator has gone back to another."""
        now = RECKONED.split(self._navigator.reckoned)
        trust = TRUST.split(self._navigator.trust)
        fresh = not self._navigator.coasted
        if trust.aid == Aid.NONE:
            hover = trust.hover
        if self.sinking:
            self._countdown.step(dt)
        if not np.isfinite(self._navigator.reckoned).all():
            return self._level(hover, stamp)

        force = self._force(now.position, now.velocity, now.push)
        axes = body_axes(now.quaternion_xyzw)
        forward, left, up = axes @ force
        away = math.hypot(forward, left)
        rates = TILT_GAIN * math.atan2(away, up) / max(away, 1e-9) * np.array([-left, forward, 0.0])
        thrust = min(float(hover * force[2] / GRAVITY / max(axes[2, 2], _LEAST_UPRIGHT)), self._most_thrust)
        sees_attitude = fresh and trust.rate_source == RateSource.GYRO
        as_reported = force + np.linalg.norm(force) * np.append(now.reported_lean, 0.0)
        tilt = None if sees_attitude else _tilt_along(as_reported, heading_of(now.quaternion_xyzw))
        self.intended = replace(
            self.intended, thrust=thrust, body_rates=rates, stamp=stamp, onboard=None, tilt=tilt
        )
        shortfall = self.sinking * (_SHORTFALL + _FADE * self._countdown.fading_for)
        return replace(self.intended, thrust=thrust * (1 - shortfall))

    def _level(self, hover: float, stamp: float) -> Command:
        """The last resort, with nothing to steer by: the vehicle levels itself, and sinks."""
        thrust = _SINKING_THRUST * hover
        return Command(thrust, heading=self.intended.heading, stamp=stamp, tilt=(0.0, 0.0))

    def _force(self, position: Array, velocity: Array, push: Array) -> Array:
        """Return the thrust per unit mass that is wanted, in the world frame."""
        wanted = np.array([0.0, 0.0, -SPEED * self.sinking])
        if self._fence:
            inside = np.clip(position[:2], self._fence.reach_low[:2], self._fence.reach_high[:2])
            wanted[:2] = _shortened(_RETURN_GAIN * (inside - position[:2]), _RETURN_SPEED)
        acceleration = _VELOCITY_GAINS * (wanted - velocity)
        lift = max(GRAVITY + min(acceleration[2], _MOST_CLIMB) - push[2], _LEAST_LIFT)
        sideways = _shortened(acceleration[:2] - push[:2], _MOST_SIDEWAYS * min(lift / GRAVITY, 1.0))
        return np.array([*sideways, lift])


def rates_towards(tilt: Sequence[float], attitude_xyzw: Sequence[float]) -> Array:
    """Return the body rates with which a vehicle's own attitude loop would hold a `Command.tilt`."""
    roll_rate, pitch_rate = (tilt - _roll_and_pitch(body_axes(attitude_xyzw))) / _TILT_LEAD
    return np.array([roll_rate, pitch_rate, 0.0])


def _shortened(vector: Array, longest: float) -> Array:
    return vector * longest / max(math.hypot(*vector), longest)


def _tilt_along(force: Array, heading: float) -> Array:
    """Return the roll and pitch at which a vehicle with this heading thrusts along a force."""
    x, y, up = force
    ahead = math.cos(heading) * x + math.sin(heading) * y
    left = math.cos(heading) * y - math.sin(heading) * x
    return np.array([math.atan2(-left, math.hypot(ahead, up)), math.atan2(ahead, up)])


def _roll_and_pitch(axes: Array) -> Array:
    """Return two of the z-y-x Euler angles of a body whose axes are the rows."""
    return np.array([math.atan2(axes[1, 2], axes[2, 2]), -math.asin(np.clip(axes[0, 2], -1, 1))])
