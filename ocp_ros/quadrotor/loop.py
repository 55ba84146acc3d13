"""What lies between a command and its effect: the radio's delay, the motors' lag and the rate loop."""

from __future__ import annotations

from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.settings import Config

GYRO_LAG = 0.0035  # γ, s: the firmware's 80 Hz gyro filter and its 2 ms tick, as one lag.


def lossless_delay(filters: Filters, name: str, value: ca.SX, seconds: Any, sections: int) -> ca.SX:
    """exp(−sT) as Padé sections solved by the trapezoid rule, which keeps the size of every frequency.

    `Filters.delay` is better damped, but loses a quarter of the probe's highest frequency. A fit through it
    would make up for that with too short a lag.
    """
    ratio = seconds / sections / filters.dt
    for index in range(sections):
        state = filters.recall(f"{name}_{index}", value)
        mean = (ratio * state + value) / (ratio + 1)
        filters.store(f"{name}_{index}", 2 * mean - state)
        value = 2 * mean - value
    return value


class Loop(NamedTuple):
    """The loop's timing, as numbers or as expressions.

    thrust / commanded    = exp(−sT) / (τs + 1)
    gyro / commanded      = exp(−sT) (1 + Fs) / (1 + s/(s + I) · (s (τs + 1)(γs + 1) / K + D s))
    reported / velocity   = 1 / (τᵥs + 1)
    """

    delay: Any  # T, s
    motor_lag: Any  # τ, s
    rate_gain: Any  # K, 1/s
    rate_damping: Any  # D, s
    rate_integral: Any  # I, 1/s
    velocity_lag: Any  # τᵥ, s
    rate_kick: Any = 0.0  # F, s: some rate loops take the derivative of their setpoint too.

    @classmethod
    def nominal(cls, config: Config) -> Loop:
        """The profile's first guess."""
        loop = cls(
            delay=config["nominal.delay"],
            motor_lag=config["nominal.motor_lag"],
            rate_gain=config["nominal.rate_gain"],
            rate_damping=config["nominal.rate_damping"],
            rate_integral=config["nominal.rate_integral"],
            velocity_lag=0.0,
        )
        if config["nominal.rate_loop"] == "ideal":
            return loop._replace(rate_gain=config["gains.rate_xy"], rate_damping=0.0, rate_integral=0.0)
        return loop

    def thrust(self, filters: Filters, commanded: ca.SX, sections: int = 1) -> ca.SX:
        """Return the mean thrust over a step."""
        arrived = filters.delay("thrust_delay", commanded, self.delay, sections)
        return filters.lag("motors", arrived, self.motor_lag)

    def kicked(self, filters: Filters, arrived: ca.SX) -> ca.SX:
        """Return a rate command with its derivative's part added."""
        return arrived + self.rate_kick * (arrived - filters.previous("kick", arrived)) / filters.dt

    def acceleration(self, filters: Filters, arrived: ca.SX, rates: ca.SX, gyro_lag: Any = GYRO_LAG) -> ca.SX:
        """Return the mean angular acceleration α over a step, for a rate command that has `arrived`.

        (τs + 1)(γs + 1) α = K ((1 + I/s)(ω_cmd − ω) − D α), solved by the trapezoid rule. Each lag's state is
        its output times its time constant, which stays well behaved as that goes to zero.
        """
        dt = filters.dt
        zero = ca.DM.zeros(rates.numel())
        integral = filters.recall("rate_integral", zero)
        motors = filters.recall("torque", zero)
        gyro = filters.recall("gyro", zero)
        motor_factor = 1 + 2 * self.motor_lag / dt
        gyro_factor = 1 + 2 * gyro_lag / dt
        drive = self.rate_gain * (arrived - rates + integral) + 2 * (motors + motor_factor * gyro) / dt
        mean = drive / (motor_factor * gyro_factor + self.rate_gain * (self.rate_damping + dt / 2))
        filters.store("rate_integral", integral + dt * self.rate_integral * (arrived - rates - dt * mean / 2))
        filters.store("torque", 2 * self.motor_lag * (gyro_factor * mean - 2 * gyro / dt) - motors)
        filters.store("gyro", 2 * gyro_lag * mean - gyro)
        return mean
