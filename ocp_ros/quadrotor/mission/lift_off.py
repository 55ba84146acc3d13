"""Leaving the floor without knowing the weight: the thrust rises until the vehicle does."""

from __future__ import annotations

import math

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.settings import Config

# The ramp, in units of the expected hover thrust.
_FIRST = 0.6  # Under the weight of a vehicle whose announced payload is missing.
_SLOPE = 0.65  # Each second: slow enough to leave the floor at under half a metre a second.
_HIGHEST = 2.5  # More than any load that could be flown.
_OVERSHOOT = 0.3  # How far the ramp has passed the weight by the time that the lift-off is seen.
_PATIENCE = 0.9  # s at the highest thrust, in which a vehicle that can barely lift itself rises far enough.

_RISE = 0.03  # m: beyond the noise of a height,
_CLIMB = 0.05  # and m/s, beyond that of a velocity. With both, the vehicle has left the floor.
_SURE_RISE = 0.12  # m: it has, even if it then weighs less than the ramp's first thrust holds.
_RESTING_TIME = 0.2  # s of the ramp in which no vehicle flies yet.
_FORCE_NOISE = 0.05  # m/s² by which an accelerometer's mean changes as the motors speed up.

_HELD = 0.1  # rad/s: a vehicle that turns no faster is taken to be held by the floor,
_HELD_TIME = 0.15  # and its commanded rates fade over so many s, which is slow beside the rocking.

# With no accelerometer, the vehicle is asked to rock. The floor keeps it from that, so the gyro shows when
# it is free, whatever the estimate says.
_ROCKING = 0.25  # m/s²: a degree and a half of tilt.
_ROCKING_FREQUENCY = 18.0  # rad/s: within the rate loop's bandwidth, and too quick to move the vehicle.
_ROCKS = 0.2  # rad/s: half of the rocking's rate, and several times a running vehicle's vibration.
_ROCKING_DELAY = 0.08  # s from being free until the gyro shows that rate.
_UNSEEN_RISE = 0.2  # m that it must have risen since, before an estimate that shows nothing is blamed.


class LiftOff:
    """One thrust ramp. `step` it until it has `lifted` or is `exhausted`."""

    def __init__(self, config: Config) -> None:
        self._expected = thrust.expected_hover(config)
        self._lag = thrust.expected_lag(config)
        self._highest = min(thrust.most_thrust(config), _HIGHEST * self._expected)
        self._time = 0.0
        self._time_at_highest = 0.0
        self._height = 0.0
        self._climbing = False
        self._command = 0.0
        self._applied = [0.0]  # The command at each step, lagged,
        self._steps = [0.0]  # and each step's length.
        self._freed_at: float | None = None  # The applied thrust at which the vehicle began to rock.
        self._refused_rates = np.zeros(3)
        self._resting_force = math.nan  # m/s²: the accelerometer's z on the floor.
        self._felt_climb = math.inf  # m/s by the accelerometer. Without one, the estimate is believed.
        self._felt_rise = 0.0  # m, likewise.
        self.lifted = False

    def step(self, dt: float, height: float, climb: float) -> float:
        """Take the height above the floor and the vertical speed, and return the thrust to command."""
        dt = max(dt, 0.0)
        self._time += dt
        self._steps.append(dt)
        applied = self._applied[-1]
        self._applied.append(applied + (self._command - applied) * dt / (dt + self._lag + 1e-9))
        self._height = height
        self._climbing = min(climb, self._felt_climb) > _CLIMB
        if height > _RISE and climb > _CLIMB:  # A noisy estimate does this too, sooner than any thrust could.
            explained = self._felt_climb > _CLIMB and self.hover() > _FIRST * self._expected
            self.lifted = explained or height > _SURE_RISE
        self._command = min(self._expected * (_FIRST + _SLOPE * self._time), self._highest)
        if self._command == self._highest:
            self._time_at_highest += dt
        return self._command

    def feel(self, force: float) -> None:
        """Take the accelerometer's z, in m/s², without which a height that wanders is no lift-off."""
        if not force > 0:
            return
        dt = self._steps[-1]
        if math.isnan(self._resting_force):
            self._resting_force = force
            self._felt_climb = 0.0
        elif self._time < _RESTING_TIME:
            self._resting_force += (force - self._resting_force) / len(self._steps)
        self._felt_climb = max(self._felt_climb + dt * (force - self._resting_force - _FORCE_NOISE), 0.0)
        self._felt_rise += dt * self._felt_climb

    def rock(self, turn_rate: float) -> tuple[float, float]:
        """Take the gyro's rate of tilt, and return the sideways acceleration and jerk to ask for."""
        if self._freed_at is None and turn_rate > _ROCKS:
            self._freed_at = self._applied[-1] - _ROCKING_DELAY * _SLOPE * self._expected
        phase = _ROCKING_FREQUENCY * self._time
        return _ROCKING * math.sin(phase), _ROCKING * _ROCKING_FREQUENCY * math.cos(phase)

    def without_standing_error(self, rates: Array, turn_rate: float) -> Array:
        """Return commanded body rates, less those that the floor has been keeping the vehicle from.

        A sloping floor or a tilted marker frame would wind up the vehicle's rate loop, which then takes the
        thrust from two motors, or throws the vehicle over as it leaves the floor.
        """
        if turn_rate < _HELD:
            self._refused_rates += (rates - self._refused_rates) * min(self._steps[-1] / _HELD_TIME, 1.0)
        return rates - self._refused_rates * (1, 1, 0)

    @property
    def exhausted(self) -> bool:
        """Whether the vehicle would have risen by now if it could. One that has begun to gets longer."""
        return self._time_at_highest > _PATIENCE * (2 if self._climbing else 1)

    @property
    def rose_unseen(self) -> bool:
        """Whether the vehicle must be well above the floor, though the estimate does not show it."""
        # Vibration can offset an accelerometer, so its word counts only against stopping the motors.
        return self._rocked_for_long or (self.exhausted and self._felt_rise > _UNSEEN_RISE)

    @property
    def _rocked_for_long(self) -> bool:
        if self._freed_at is None or self._freed_at < _FIRST * self._expected:  # Knocked, too early to fly.
            return False
        return bool(self._heights(np.array([self._freed_at]))[0] > _UNSEEN_RISE)

    @property
    def least_hover(self) -> float:
        """A guess of the hover thrust that errs on the low side, for a ramp that is broken off."""
        if self._rocked_for_long and self._freed_at:
            return self._freed_at
        return max(self._command - _OVERSHOOT * self._expected, _FIRST * self._expected)

    def hover(self) -> float:
        """Return the hover thrust that explains the height so far."""
        candidates = self._expected * np.linspace(_FIRST / 2, _HIGHEST, 60)
        # The height grows with the cube of the time since lift-off, so its cube root is nearly linear.
        return float(np.interp(-np.cbrt(self._height), -np.cbrt(self._heights(candidates)), candidates))

    def _heights(self, hovers: Array) -> Array:
        """Return ∬ g max(u/h − 1, 0) dt² for each hover thrust h; u is the command, lagged."""
        dt = np.array(self._steps)
        time_left = self._time - np.cumsum(dt) + dt / 2
        return GRAVITY * np.maximum(np.array(self._applied) / hovers[:, None] - 1, 0) @ (dt * time_left)
