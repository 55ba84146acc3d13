"""Coming down without the controller, and if need be without any measurement."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission.motion import Motion, body_axes
from ocp_ros.quadrotor.mission.touchdown import CONTACT
from ocp_ros.quadrotor.signals import GRAVITY, Command

SPEED = 0.6  # m/s
_VELOCITY_GAIN, TILT_GAIN = 2.0, 5.0  # 1/s
_LOWEST, _HIGHEST = np.array([-2.5, -2.5, -3.0]), np.array([2.5, 2.5, 2.0])  # m/s²
# The share of the hover thrust that is left out, so that drag or a wrong weight cannot hold the vehicle up.
_SHORTFALL = 0.035
_FADE_TIME, _FADE = 2.0, 0.08  # s and 1/s: the thrust fades at the end, in case it is still in the air.
_UP = np.array([0.0, 0.0, 1.0])


class Descent:
    """Brakes, levels and sinks at `SPEED` for long enough to reach the floor.

    The motion is dead-reckoned from the last good state, on the thrust and the attitude. That state is
    `age` seconds old, and the vehicle has held the `last` command since.
    """

    def __init__(self, hover: float, floor: float, motion: Motion, last: Command, age: float) -> None:
        self._hover, self._floor, self._last, self._thrust = hover, floor, last, last.thrust
        axes = body_axes(motion.attitude)
        turn = age * np.cross(np.asarray(last.body_rates) @ axes, axes[2])
        halfway, self._up = _unit(axes[2] + turn / 2), _unit(axes[2] + turn)
        self._velocity = motion.velocity + age * GRAVITY * (halfway * last.thrust / hover - _UP)
        rise = age * (motion.climb + self._velocity[2]) / 2 + self._velocity[2] / _VELOCITY_GAIN
        self._time_left = max(motion.position[2] - floor + max(rise, 0.0), 0.0) / SPEED + 0.3 + _FADE_TIME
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
        axes = None if attitude_xyzw is None else body_axes(attitude_xyzw)
        self._up = _unit(self._up + TILT_GAIN * dt * _UP) if axes is None else axes[2]
        self._time_left -= dt * self.sinking
        shortfall = _SHORTFALL + _FADE * max(_FADE_TIME - self._time_left, 0.0)
        believed = self._hover * (1 - shortfall * self.sinking)
        self._velocity += dt * GRAVITY * (self._up * self._thrust / believed - _UP)
        wanted = np.clip(_VELOCITY_GAIN * (-SPEED * self.sinking * _UP - self._velocity), _LOWEST, _HIGHEST)
        force = wanted / GRAVITY + _UP
        self._thrust = float(believed * force[2] / max(self._up[2], 0.7))
        forward, left, _ = np.zeros(3) if axes is None else axes @ _unit(force)
        rates = TILT_GAIN * np.array([-left, forward, 0.0])
        return Command(self._thrust, rates, self._last.heading, self._last.rate_gains, stamp)


def _unit(vector: Array) -> Array:
    return vector / np.linalg.norm(vector)
