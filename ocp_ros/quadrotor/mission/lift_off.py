"""Leaving the floor without knowing the weight: the thrust rises until the vehicle does."""

from __future__ import annotations

import numpy as np

from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.settings import Config

# In units of the expected hover thrust.
_FIRST, _SLOPE, _HIGHEST = 0.6, 0.65, 2.5
_PATIENCE = 0.9  # s at the highest thrust.
_RISE, _CLIMB = 0.03, 0.05  # m and m/s: the vehicle has left the floor,
_SURE_RISE = 0.12  # m: even if it then weighs less than the ramp's first thrust holds.


class LiftOff:
    """One thrust ramp. `step` it until it has `lifted` or is `exhausted`."""

    def __init__(self, config: Config) -> None:
        self._expected, self._lag = thrust.expected_hover(config), thrust.expected_lag(config)
        self._highest = min(thrust.most_thrust(config), _HIGHEST * self._expected)
        self._time = self._time_at_highest = self._height = self._command = 0.0
        self._applied, self._steps = [0.0], [0.0]
        self.lifted = False

    def step(self, dt: float, height: float, climb: float) -> float:
        """Take the height above the floor and the vertical speed, and return the thrust to command."""
        dt = max(dt, 0.0)
        self._time += dt
        self._steps.append(dt)
        self._applied.append(
            self._applied[-1] + (self._command - self._applied[-1]) * dt / (dt + self._lag + 1e-9)
        )
        self._height = height
        if height > _RISE and climb > _CLIMB:  # A noisy estimate does this too, sooner than any thrust could.
            self.lifted = height > _SURE_RISE or self.hover() > _FIRST * self._expected
        self._command = min(self._expected * (_FIRST + _SLOPE * self._time), self._highest)
        self._time_at_highest += dt * (self._command == self._highest)
        return self._command

    @property
    def exhausted(self) -> bool:
        return self._time_at_highest > _PATIENCE

    def hover(self) -> float:
        """Return the thrust h for which ∬ g max(u/h − 1, 0) dt² is the height; u is the command, lagged."""
        applied, dt = np.array(self._applied), np.array(self._steps)
        candidates = self._expected * np.linspace(_FIRST / 2, _HIGHEST, 60)
        time_left = self._time - np.cumsum(dt) + dt / 2
        heights = GRAVITY * np.maximum(applied / candidates[:, None] - 1, 0) @ (dt * time_left)
        return float(np.interp(-np.cbrt(self._height), -np.cbrt(heights), candidates))
