"""Coming down without the controller, and if need be without any measurement."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ocp_ros.quadrotor.flight.motion import Motion, body_axes
from ocp_ros.quadrotor.flight.touchdown import CONTACT
from ocp_ros.quadrotor.signals import GRAVITY, Command

SPEED = 0.6  # m/s
_VELOCITY_GAIN, _TILT_GAIN = 2.0, 5.0  # 1/s
_LOWEST, _HIGHEST = np.array([-2.5, -2.5, -3.0]), np.array([2.5, 2.5, 1.5])  # m/s²
# The share of the hover thrust that is left out, so that drag or a wrong weight cannot hold the vehicle up.
_SHORTFALL = 0.04
_UP = np.array([0.0, 0.0, 1.0])


class Descent:
    """Brakes, levels and sinks at `SPEED` for long enough to reach the floor.

    The velocity is dead-reckoned from the last good state, on the thrust and the attitude.
    """

    def __init__(self, hover: float, floor: float, motion: Motion, last: Command) -> None:
        self._hover, self._floor, self._last = hover, floor, last
        self._velocity, self._thrust = np.array(motion.velocity), last.thrust
        height = max(motion.position[2] - floor, 0.0) + max(motion.climb, 0.0) / _VELOCITY_GAIN
        self._time_left = 1.15 * height / SPEED + 1.0
        self.sinking = True  # While false it only holds the vehicle, and its time does not run.

    @property
    def done(self) -> bool:
        return self._time_left <= 0

    def measure(self, motion: Motion) -> None:
        """Take a state that can be trusted."""
        self._velocity[:] = motion.velocity
        if abs(motion.position[2] - self._floor) < CONTACT and motion.climb > -SPEED / 2:
            self._time_left = min(self._time_left, 0.1)

    def step(self, dt: float, attitude_xyzw: Sequence[float] | None, stamp: float) -> Command:
        """Return the command. With no attitude it is for a vehicle that levels itself."""
        axes = np.eye(3) if attitude_xyzw is None else body_axes(attitude_xyzw)
        self._time_left -= dt * self.sinking
        believed = self._hover * (1 - _SHORTFALL * self.sinking)
        self._velocity += dt * GRAVITY * (axes[2] * self._thrust / believed - _UP)
        wanted = np.clip(_VELOCITY_GAIN * (-SPEED * self.sinking * _UP - self._velocity), _LOWEST, _HIGHEST)
        force = wanted / GRAVITY + _UP
        self._thrust = float(believed * force[2] / max(axes[2, 2], 0.7))
        rates = np.zeros(3)
        if attitude_xyzw is not None:
            forward, left, _ = axes @ force / np.linalg.norm(force)
            rates[:2] = -_TILT_GAIN * left, _TILT_GAIN * forward
        return Command(self._thrust, rates, self._last.heading, self._last.rate_gains, stamp)
