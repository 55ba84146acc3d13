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
    # Every loop slows by the same fifth, Kʷ included, so that the position loop stays as well damped. With
    # Kʳ alone lowered, the attitude would lag until the position swung instead.
    back_off=PerTerm(integral=0.55, position=0.68, velocity=0.82, attitude=0.67, rate=0.8),
    # It is the attitude loop that rings. Kᵖ is all that resists a wind, so it nearly stays at first.
    first_back_off=PerTerm(integral=0.7, position=0.95, velocity=1.0, attitude=0.5, rate=0.66),
)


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
        """With no rates fed forward, the tilt follows the reference through a lag of Kʷ/Kʳ."""
        return step.filters.low_pass("followed", reference_rates[:2], 1 / tilt_bandwidth(step.gains))
