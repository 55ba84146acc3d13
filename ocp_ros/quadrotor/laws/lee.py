"""The firmware's Lee controller. With m the firmware's mass over the nominal one:

f = m (aᵈ + g − Kⁱ i − Kᵖ (p − pᵈ) − Kᵛ (v − vᵈ)), and ωᵈ is the yaw rate alone.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import casadi as ca

from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.laws.context import StepContext
from ocp_ros.quadrotor.laws.firmware import SHARED_LIMITS, FirmwareLaw, tilt_bandwidth
from ocp_ros.quadrotor.laws.limits import PerTerm, TuningLimits

_LIMITS = replace(
    SHARED_LIMITS,
    # It is the attitude loop that rings. Kᵖ is all that resists a wind, so it nearly stays at first.
    first_back_off=PerTerm(integral=0.7, position=0.95, velocity=1.0, attitude=0.5, rate=0.66),
)
_LONGEST_STEP = 0.03  # s: Euler's rule is stable up to this, for any gains that fly.
_MOST_OF_STABLE = 0.5  # Of the largest stable Kᵖ: an oscillation that was expected would go unnoticed.


@dataclass(frozen=True)
class Lee(FirmwareLaw):
    """Its gains are accelerations, so with the right mass they mean the same on any vehicle."""

    limits: TuningLimits = _LIMITS

    def stiffness(self, thrust_scale: float) -> float:
        return 1.0

    def feedback_scale(self, mass_ratio: ca.SX) -> ca.SX:
        return mass_ratio

    def limited_integral(self, integral: ca.SX, constants: ca.SX) -> ca.SX:
        """The firmware has a parameter for a limit, but never applies it."""
        return integral

    def fed_forward_rates(self, reference_rates: ca.SX) -> ca.SX:
        return reference_rates * rotations.UP

    def expected_tilt_rates(self, step: StepContext, reference_rates: ca.SX) -> ca.SX:
        """With no rates fed forward the tilt lags, and the position loop then has to make up for that.

        This is that loop, linearised and without the motors' lag, so that it never rings. Its states are
        errors about the body's x and y axes; those of velocity and position are divided by gravity.
        """
        filters = step.filters
        dt = ca.fmin(filters.dt, _LONGEST_STEP)
        tilt = filters.recall("expected_tilt", ca.DM.zeros(2))
        velocity = filters.recall("expected_velocity", ca.DM.zeros(2))
        position = filters.recall("expected_position", ca.DM.zeros(2))
        bandwidth = tilt_bandwidth(step.gains)
        velocity_gain = step.gains.velocity[0]
        position_gain = ca.fmin(step.gains.position[0], _MOST_OF_STABLE * bandwidth * velocity_gain)
        rates = -bandwidth * (tilt + velocity_gain * velocity + position_gain * position)
        tilt = filters.store("expected_tilt", tilt + dt * (rates - reference_rates[:2]))
        velocity = filters.store("expected_velocity", velocity + dt * tilt)
        filters.store("expected_position", position + dt * velocity)
        return rates
