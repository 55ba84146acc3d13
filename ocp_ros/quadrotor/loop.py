"""What lies between a command and its effect: the radio's delay, the motors' lag and the rate loop."""

from __future__ import annotations

from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.learning.filters import Filters
from ocp_ros.settings import Config


class Loop(NamedTuple):
    """The loop's timing, as numbers or as expressions.

    thrust / commanded   = exp(−sT) / (τs + 1)
    rates / commanded    = exp(−sT) / ((τ/K) s² + (1/K + D) s + 1)
    reported velocity    = velocity / (τᵥs + 1)
    """

    delay: Any  # T, s
    motor_lag: Any  # τ, s
    rate_gain: Any  # K, 1/s
    rate_damping: Any  # D, s
    velocity_lag: Any  # τᵥ, s

    @classmethod
    def nominal(cls, config: Config) -> Loop:
        """The profile's first guess."""
        if config["nominal.rate_loop"] == "ideal":
            return cls(
                config["nominal.delay"], config["nominal.motor_lag"], config["gains.rate_xy"], 0.0, 0.0
            )
        return cls(*(config[f"nominal.{name}"] for name in cls._fields[:-1]), 0.0)

    def thrust(self, filters: Filters, commanded: ca.SX, sections: int = 1) -> ca.SX:
        """Return the mean thrust over a step."""
        return filters.lag(
            "motors", filters.delay("thrust_delay", commanded, self.delay, sections), self.motor_lag
        )

    def acceleration(self, filters: Filters, arrived: ca.SX, rates: ca.SX) -> ca.SX:
        """Return the mean angular acceleration over a step, for a rate command that has `arrived`.

        τ α̇ + (1 + KD) α = K (ω_cmd − ω), by the trapezoid rule on τα, which stays stable as τ → 0.
        """
        lag, gain, dt = self.motor_lag, self.rate_gain, filters.dt
        stored = filters.recall("torque", ca.DM.zeros(rates.numel()))
        mean = (gain * (arrived - rates) + 2 * stored / dt) / (
            2 * lag / dt + 1 + gain * (self.rate_damping + dt / 2)
        )
        filters.store("torque", 2 * lag * mean - stored)
        return mean
