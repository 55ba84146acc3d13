"""Softer gains for as long as the feedback asks more than the motors can give.

Margins hold for small motions. A large correction saturates the motors, most of all near full thrust. The
rate loop then slows, and a cascade that was tuned close to it swings ever wider. So while the feedback is
large, the cascade runs slower by a factor λ: Kᵖ is multiplied by λ², and the others by λ.
"""

from __future__ import annotations

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor.policy import Gains, clip
from ocp_ros.quadrotor.rotations import norm

_LARGE_FEEDBACK = 1.5  # rad/s: about the rate error at which a Crazyflie's motors reach their limits.
_AT_FULL_THRUST = 0.5  # Of that: the motors then have little left for torque.
_FALL = 25.0  # 1/s for each unit of relative excess: λ halves within one swing of the rate loop.
_RECOVERY = 0.7  # 1/s
_SOFT_BANDWIDTH = 8.0  # 1/s: a tilt loop this slow needs no softening.
_SOFTEST = 0.35  # Of λ: the slowest that a tuned cascade may be made.
_STRAIN_MEMORY = 0.8  # s
_BRIEF_SHARE = 0.3  # Of that time at full thrust, as at the bottom of a fast lap, is no strain.
_STRAINED = 0.8  # By how much full strain lowers the feedback that counts as large.


def softened(gains: Gains, speed: ca.SX) -> Gains:
    """Return the gains of a horizontal cascade that is slower by the factor `speed`."""
    factor = ca.vertcat(speed, speed, 1)
    return gains._replace(
        integral=factor**2 * gains.integral,
        position=factor**2 * gains.position,
        velocity=factor * gains.velocity,
        attitude=factor * gains.attitude,
    )


def current_speed(filters: Filters, gains: Gains, airborne: ca.SX, enabled: ca.SX) -> ca.SX:
    """Return λ for this step. `update_speed` must follow.

    A flight starts softer still than a large correction makes it. On the floor a stiff cascade rocks the
    vehicle, and a loaded one that leaves it swinging has no thrust left to climb.
    """
    first = ca.if_else(enabled, ca.fmax(_least_speed(gains) ** 2, _SOFTEST), 1)
    return ca.if_else(airborne, filters.recall("cascade_speed", first), first)


def update_speed(
    filters: Filters, speed: ca.SX, gains: Gains, feedback: ca.SX, saturated: ca.SX, strain: ca.SX
) -> None:
    """Take this step's `feedback` in roll and pitch rate, under the unsoftened `gains`."""
    large = _LARGE_FEEDBACK * ca.if_else(saturated, _AT_FULL_THRUST, 1) * (1 - _STRAINED * strain)
    excess = clip(norm(feedback) / large - 1, 0, 1)
    growth = ca.if_else(excess > 0, -_FALL * excess, _RECOVERY * (1 - strain) * (1 - saturated))
    least = ca.fmin(_least_speed(gains), speed)
    filters.store("cascade_speed", clip(speed * ca.exp(growth * filters.dt), least, 1))


def _least_speed(gains: Gains) -> ca.SX:
    return clip(_SOFT_BANDWIDTH * gains.rate[0] / gains.attitude[0], _SOFTEST, 1)


def thrust_strain(filters: Filters, saturated: ca.SX) -> ca.SX:
    """Return 0 while the thrust at most touches its limit, rising to 1 if it stays there.

    The motors then give up lift for every torque that is asked of them, so a busy controller sinks.
    """
    share = filters.low_pass("saturated_share", saturated, _STRAIN_MEMORY)
    return clip((share - _BRIEF_SHARE) / _BRIEF_SHARE, 0, 1)
