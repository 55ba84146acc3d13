"""Coming down without the controller, on dead reckoning, and if need be without any measurement."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.estimation.integrity.layouts import EVIDENCE, RECKONED, TRUST, Aid, RateSource
from ocp_ros.quadrotor.estimation.integrity.navigator import Navigator
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.motion import body_axes, heading_of
from ocp_ros.quadrotor.mission.touchdown import CONTACT
from ocp_ros.quadrotor.signals import GRAVITY, Command

SPEED = 0.7  # m/s: a third of what breaks a Crazyflie, and quick enough that the reckoning drifts little.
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
_FADE_HEIGHT = 0.15  # m: from here, where ground effect sets in,
_NOT_RISING = 0.1  # and once it rises at less than this, in m/s,
_FADE_TIME = 1.8  # it goes on for so many s in case it is really higher,
_FADE = 0.14  # leaving out this much more each second.
_JOLT = 10.0  # m/s²: a touchdown at 0.3 m/s gives as much, and no motor can.
_JOLT_HEIGHT = 0.9  # m: more than the reckoning is off by. Higher up, a jolt is something else.
_SETTLING_TIME = 0.1  # s from any other sign of the floor to the cut.
_FLOOR_PUSH = 0.3 * GRAVITY  # m/s² upwards: a push this much stronger than in the air is the floor's,
_FLOOR_PUSH_TIME = 0.2  # if it lasts for more s than a late accelerometer trails the thrust.
_SLOWEST = 0.3  # m/s: a descent that is slower on average, with a few seconds to brake, is not working.
_BRAKING_TIME = 4.0  # s


class Descent:
    """Brakes, keeps inside the fence, and sinks at `SPEED` until it has reached the floor.

    It steers by a `Navigator`, which its owner steps with the `intended` command.
    """

    def __init__(
        self, navigator: Navigator, floor: float, fence: Fence | None, last: Command, most_thrust: float
    ) -> None:
        self._navigator = navigator
        self._floor = floor
        self._fence = fence
        self._most_thrust = most_thrust
        self._time_left = _BRAKING_TIME + max(self.height, 0.0) / _SLOWEST + _FADE_TIME
        self._sinking_push = math.nan  # The vertical push when it last sank freely.
        self._held_up_for = 0.0
        self.intended = last  # The latest command, before its thrust was cut short.
        self.sinking = True  # While false it only holds the vehicle, and its time does not run.

    @property
    def height(self) -> float:
        """The reckoned height above the floor, in m."""
        return float(self._navigator.reckoned[RECKONED.position][2] - self._floor)

    @property
    def done(self) -> bool:
        """Whether the motors should stop."""
        return self._time_left <= 0

    def step(self, dt: float, hover: float, stamp: float) -> Command:
        """Return the command. `hover` is the hover thrust, unless the navigator has gone back to another."""
        now = RECKONED.split(self._navigator.reckoned)
        trust = TRUST.split(self._navigator.trust)
        fresh = not self._navigator.coasted
        if trust.aid == Aid.NONE:
            hover = trust.hover
        if self.sinking:
            self._count_down(dt, now.velocity[2], now.push[2], measured=fresh and trust.aid != Aid.NONE)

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
        shortfall = self.sinking * (_SHORTFALL + _FADE * max(_FADE_TIME - self._time_left, 0.0))
        return replace(self.intended, thrust=thrust * (1 - shortfall))

    def _count_down(self, dt: float, climb: float, push: float, measured: bool) -> None:
        """Let time pass, and cut it short at any sign of the floor."""
        self._time_left -= dt
        height = self.height
        if height < _FADE_HEIGHT and climb < _NOT_RISING:
            self._time_left = min(self._time_left, _FADE_TIME)
        has_sunk = not math.isnan(self._sinking_push)
        if has_sunk and height < _JOLT_HEIGHT and self._navigator.evidence[EVIDENCE.jolt] > _JOLT:
            self._time_left = 0.0
        if climb < -SPEED / 2:
            self._sinking_push = push
        stopped = abs(climb) < SPEED / 2
        held_up = stopped and push - self._sinking_push > _FLOOR_PUSH
        self._held_up_for = self._held_up_for + dt if held_up else 0.0
        if self._held_up_for > _FLOOR_PUSH_TIME or (measured and stopped and abs(height) < CONTACT):
            self._time_left = min(self._time_left, _SETTLING_TIME)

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
