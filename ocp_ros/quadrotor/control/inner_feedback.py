"""Feedback on what lies between a command and its effect: rate, angular acceleration and lagged thrust.

The thesis's cascade stops at the tilt, so its gains must stay well below the rate loop's resonance and the
motors' lag. With these terms it is a feedback of the whole state:

    u     = −(Kʳ/Kʷ) e − (G_ω − 1)(ω − ωᵈ) − (G_α − 1) T₀ (α − αᵈ)
    ω_cmd = ωᵈ + u + (T/2) κ u̇,        κ = (Kʳ/Kʷ) T
    ξ     = ξᵈ + δξ + (G_ξ − 1) τ δξ̇

Each G is a gain that adds nothing at 1. The term in u̇ stands for the commands that are still on their way:
it is feedback on the attitude predicted over the delay T, scaled so that Kʳ/Kʷ stays the loop's bandwidth.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.settings.catalog.controller import CASCADE_GAINS

_SPIN_TIME = 0.02  # T₀, s: about the period of a Crazyflie's rate loop over 2π.
_MOST_PREDICTION = 0.7  # Of κ. At 1, the predicted attitude would need an infinite gain.
# s: the low-passes on the derivatives.
SPIN_SMOOTHING = 0.003
RATE_LEAD_SMOOTHING = 0.005
THRUST_LEAD_SMOOTHING = 0.02


class InnerGains(NamedTuple):
    """The coefficients of the equations above."""

    rate: Any
    spin: Any  # s
    rate_lead: Any  # s
    thrust_lead: Any  # s

    @classmethod
    def of(cls, log_gains: ca.SX, tilt_bandwidth: ca.SX, loop: Loop) -> InnerGains:
        """From θ, Kʳ/Kʷ and the identified loop."""
        rate, spin, thrust = ca.vertsplit(ca.exp(log_gains[len(CASCADE_GAINS) :]) - 1)
        prediction = ca.fmin(tilt_bandwidth * loop.delay, _MOST_PREDICTION)
        return cls(rate, spin * _SPIN_TIME, prediction * loop.delay / 2, thrust * loop.motor_lag)

    def feedback(self, outer: ca.SX, rate_error: ca.SX, spin_error: ca.SX) -> ca.SX:
        """Return (u, δξ), given the thesis's own feedback in roll rate, pitch rate and thrust."""
        return outer - ca.vertcat(self.rate * rate_error + self.spin * spin_error, 0)

    def led(self, feedback: ca.SX, slope: ca.SX) -> ca.SX:
        """Return the `feedback` sent early."""
        return feedback + ca.vertcat(self.rate_lead, self.rate_lead, self.thrust_lead) * slope


def spin_error(filters: Filters, rate_error: ca.SX) -> ca.SX:
    """Return α − αᵈ in roll and pitch."""
    return filters.slope("spin_error", rate_error, SPIN_SMOOTHING)


def feedback_slope(filters: Filters, feedback: ca.SX) -> ca.SX:
    """Return the rate of change of (u, δξ)."""
    smoothing = ca.DM([RATE_LEAD_SMOOTHING, RATE_LEAD_SMOOTHING, THRUST_LEAD_SMOOTHING])
    return filters.slope("feedback_slope", feedback, smoothing)
