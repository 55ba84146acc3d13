"""The firmware's Mellinger controller. With m the firmware's mass over the nominal one:

f = m (aᵈ + g) − Kⁱ i − Kᵖ (p − pᵈ) − Kᵛ (v − vᵈ), and ωᵈ comes with the setpoint.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import casadi as ca

from ocp_ros.quadrotor import policy
from ocp_ros.quadrotor.laws.context import StepContext
from ocp_ros.quadrotor.laws.firmware import SHARED_LIMITS, XYZ, FirmwareLaw
from ocp_ros.quadrotor.laws.law import CONSTANTS
from ocp_ros.quadrotor.laws.limits import PerTerm, TuningLimits

_LIMITS = replace(
    SHARED_LIMITS,
    # It is the attitude loop that rings, once the torque saturates, and a small step would not end that.
    first_back_off=PerTerm(integral=0.5, position=0.6, velocity=0.72, attitude=0.55, rate=0.85),
    # A stale setpoint and the jump after it saturate a stiff attitude loop's torque, which costs thrust.
    tolerated_gaps=2,
    # Its D term allows a very stiff attitude loop, but only until the torque saturates. This is the
    # motors' largest angular acceleration, over a large rate error.
    saturated_rate_gain=130.0,
    # Gains that need quicker motors than this tip the vehicle over after a gap of the radio.
    saturated_motor_lag=0.075,
)


@dataclass(frozen=True)
class Mellinger(FirmwareLaw):
    """Its gains are forces, so a heavier vehicle is softer under the same ones."""

    limits: TuningLimits = _LIMITS

    def stiffness(self, thrust_scale: float) -> float:
        return thrust_scale

    def feedback_scale(self, mass_ratio: ca.SX) -> float:
        return 1.0

    def limited_integral(self, integral: ca.SX, constants: ca.SX) -> ca.SX:
        limit = constants[CONSTANTS.integral_limit][XYZ]
        return policy.clip(integral, -limit, limit)

    def fed_forward_rates(self, reference_rates: ca.SX) -> ca.SX:
        return reference_rates

    def expected_tilt_rates(self, step: StepContext, reference_rates: ca.SX) -> ca.SX:
        return reference_rates[:2]
