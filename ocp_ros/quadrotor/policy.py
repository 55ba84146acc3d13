"""The cascade policy: equations 5.19 and 5.20 of the thesis, and the form of them that flies.

Forces are per unit mass (m/s²), and errors are actual minus desired.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.signals import GRAVITY

SOFT_CLAMP = ca.DM([268.0, 268.0, 56.0])  # B, rad/s²
INTEGRAL_LIMIT = ca.DM([2.0, 2.0, 0.4])  # m·s
_INTEGRAL_BAND = 0.02  # m
LEAST_LIFT = 0.2 * GRAVITY  # m/s²: the thrust vector never vanishes or points down.
_KEPT_LIFT = 0.9  # The share of the wanted lift that is kept when the thrust runs out.
_CARRYING = 1.15 * GRAVITY  # m/s²: a lift that holds the height, with some to regain it.
_STEERING_TILT = 0.3  # The tangent of the tilt that is left to steer by, with no thrust to spare.


class Gains(NamedTuple):
    """The diagonals of Kⁱ, Kᵖ, Kᵛ, Kʳ and Kʷ."""

    integral: ca.SX
    position: ca.SX
    velocity: ca.SX
    attitude: ca.SX
    rate: ca.SX

    @classmethod
    def from_log(cls, log_gains: ca.SX) -> Gains:
        """From θ = log ϑ, which begins with an (xy, z) pair for each."""
        pairs = ca.vertsplit(ca.exp(log_gains[: 2 * len(cls._fields)]), 2)
        return cls(*(ca.vertcat(pair[0], pair) for pair in pairs))


class FeedForward(NamedTuple):
    """What would keep a vehicle with no error on the reference."""

    force: ca.SX  # aᵈ + g, less the estimated disturbance; world frame.
    thrust: ca.SX  # Along the body's z axis, on top of the force.
    rates: ca.SX  # ωᵈ; body frame.
    gyro: Any = None  # The roll and pitch rates that the gyro should show now, where `rates` are sent early.


class Reach(NamedTuple):
    """The longest and the steepest thrust vector that may be asked for."""

    force: ca.SX  # m/s²
    slope: ca.SX  # The tangent of the tilt.


def clip(value: Any, low: Any, high: Any) -> ca.SX:
    """`value`, kept between `low` and `high`."""
    return ca.fmin(ca.fmax(value, low), high)


def thrust_vector(
    k: Gains, integral: ca.SX, position_error: ca.SX, velocity_error: ca.SX, force: ca.SX
) -> ca.SX:
    """Equation 5.19: z = −Kⁱ i − Kᵖ (p − pᵈ) − Kᵛ (v − vᵈ) + aᵈ + g."""
    return -k.integral * integral - k.position * position_error - k.velocity * velocity_error + force


def rate_command(k: Gains, attitude_error: ca.SX, desired_rates: ca.SX) -> ca.SX:
    """Equation 5.20a, τ′ = −Kʳe − Kʷ(ω − ωᵈ), is Kʷ(ω_cmd − ω) with this ω_cmd = ωᵈ − (Kʳ/Kʷ) e."""
    return desired_rates - k.attitude / k.rate * attitude_error


def angular_acceleration(k: Gains, commanded_rates: ca.SX, body_rates: ca.SX) -> ca.SX:
    """Equation 5.20b: τ = B tanh(τ′ / B)."""
    return SOFT_CLAMP * ca.tanh(k.rate * (commanded_rates - body_rates) / SOFT_CLAMP)


def integrate(integral: ca.SX, position_error: ca.SX, dt: ca.SX, estimating: Any) -> ca.SX:
    """i⁺ = i + δ (p − pᵈ), within its limit.

    An estimator removes large errors itself, and an integral wound up meanwhile would then overshoot.
    So beside one, the integral sees only a narrow band of error.
    """
    band = ca.if_else(estimating, _INTEGRAL_BAND, ca.inf)
    return clip(integral + dt * clip(position_error, -band, band), -INTEGRAL_LIMIT, INTEGRAL_LIMIT)


def reachable(force: ca.SX, reach: Reach) -> ca.SX:
    """Shorten a thrust vector to one that the motors can give.

    The nearest one keeps its direction. But height comes before position, so only a little lift is given up,
    and none that carries the weight.
    """
    nearest = force[2] * ca.fmin(1, reach.force / rotations.norm(force))
    needed = ca.fmax(_KEPT_LIFT * force[2], ca.fmin(force[2], _CARRYING))
    lift = clip(ca.fmax(nearest, needed), LEAST_LIFT, reach.force)
    spare = ca.sqrt(ca.fmax(reach.force**2 - lift**2, (_STEERING_TILT * lift) ** 2))
    room = ca.fmin(spare, reach.slope * lift)
    return ca.vertcat(force[:2] * ca.fmin(1, room / rotations.norm(force[:2])), lift)


def attitude_error(quaternion_xyzw: ca.SX, force: ca.SX, heading: ca.SX) -> ca.SX:
    """The error in the body frame: tilt from `force` in x and y, and the turn from `heading` in z.

    Equation 5.20a takes it in the world frame, which holds only near zero yaw. Taking the tilt alone
    also means that a heading error, which the motors are slow to remove, never disturbs the position.
    """
    wanted = rotations.matrix(quaternion_xyzw).T @ force
    tilt = rotations.log(rotations.tilt_towards(wanted + ca.DM([1e-9, 0, 0])))  # Upside down, pick a side.
    turn = rotations.twist(rotations.multiply(quaternion_xyzw, rotations.about_z(-heading)))
    return ca.vertcat(-tilt[:2], turn)


def cascade(
    k: Gains,
    errors: tuple[ca.SX, ca.SX, ca.SX],
    quaternion_xyzw: ca.SX,
    heading: ca.SX,
    feed: FeedForward,
    reach: Reach,
) -> tuple[ca.SX, ca.SX, ca.SX]:
    """Return thrust ξ, rates ω_cmd and the thrust vector z, from (integral, position, velocity) errors."""
    force = reachable(thrust_vector(k, *errors, feed.force), reach)
    thrust = ca.dot(force, rotations.rotate(quaternion_xyzw, rotations.UP)) + feed.thrust
    return thrust, rate_command(k, attitude_error(quaternion_xyzw, force, heading), feed.rates), force
