"""The force estimator: thesis section 5.4 for a quadrotor.

    v̇ + g = s · ξ · z_b  +  b  −  d · v  −  c · (z_b · v) z_b

ξ is the thrust command after delay and lag, and z_b the body's z axis. The unknowns are the thrust scale s
(payload, battery), a bias b (wind) and drags d and c. The attitude is measured, not modelled, so the fit is
the same whatever the gains are, and can be much faster than the position loop.
"""

from __future__ import annotations

from typing import NamedTuple

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Layout
from ocp_ros.learning.estimators import gradient_update, kalman_update
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.policy import clip
from ocp_ros.quadrotor.rotations import UP
from ocp_ros.quadrotor.signals import GRAVITY

UNKNOWNS = Layout(thrust_scale=1, bias=3, drag=1, axial_drag=1)
SMOOTHING = 0.03  # s: the low-pass on the observation and on its regressors alike.
DRIFT_SMOOTHING = 0.08  # s: the low-pass on the estimate's rate of change.
BANDWIDTH = 10.0  # rad/s: how fast the bias follows a gust.
_CAUTION, _SLOWEST = 0.3, 0.2  # Of that bandwidth.
_ROUGH = 0.025  # m/s of smoothed slip, at which the estimator is halfway to its slowest.

_LOWER = UNKNOWNS.pack(thrust_scale=0.3, bias=-8, drag=0, axial_drag=-1.5)
_UPPER = UNKNOWNS.pack(thrust_scale=3, bias=8, drag=2.5, axial_drag=1.5)
_SPREAD = UNKNOWNS.pack(thrust_scale=0.2, bias=0.3, drag=0.8, axial_drag=0.6)
_WIDEST = _SPREAD * UNKNOWNS.pack(thrust_scale=1, bias=20, drag=1, axial_drag=1)
# Random walks. The fast ones are in proportion to the noise, which fixes their bandwidth.
_FAST_DRIFT = BANDWIDTH**2 * UNKNOWNS.pack(thrust_scale=0.75 / GRAVITY**2, bias=(1, 1, 0.25))
_SLOW_DRIFT = UNKNOWNS.pack(drag=1e-3, axial_drag=1e-3)
_LEAST_NOISE, _CORRELATION = 2e-4, 0.04  # (m/s²)²·s and s
_RATES = (
    BANDWIDTH / 2 * UNKNOWNS.pack(thrust_scale=0.5 / GRAVITY**2, bias=(1, 1, 0.5), drag=0.1, axial_drag=0.1)
)
# In a hover a vertical bias and the thrust scale look alike. The bias fades, so what lasts counts as mass.
_FADE = UNKNOWNS.pack(bias=(0, 0, 0.3))  # 1/s


class Forces(NamedTuple):
    """The estimate, and the velocity with the reported one's lag taken out."""

    thrust_scale: ca.SX
    bias: ca.SX
    drag: ca.SX
    axial_drag: ca.SX
    velocity: ca.SX
    disturbance: ca.SX  # The fast part of the estimate, and what it has yet to catch.


def estimate_forces(
    filters: Filters,
    method: str,
    first_guess: ca.SX,
    loop: Loop,
    last_thrust: ca.SX,
    thrust_axis: ca.SX,
    position: ca.SX,
    velocity: ca.SX,
    trusted: ca.SX,
    measured: ca.SX,
) -> Forces:
    """One step of the estimator. `trusted` is 1 in the air, and 0 on the ground and across a jump.

    It runs slower while the velocity disagrees with the position, lest it take the velocity's errors for
    gusts. Vertically it also does until the `loop` has been `measured`: through a wrong lag it would ring.
    """
    if method == "none":
        return Forces(**vars(UNKNOWNS.split(first_guess)), velocity=velocity, disturbance=ca.DM.zeros(3))
    dt, last_velocity = filters.dt, filters.previous("velocity", velocity)
    axis, speed = (thrust_axis + filters.previous("axis", thrust_axis)) / 2, (velocity + last_velocity) / 2
    pushes = ca.horzcat(loop.thrust(filters, last_thrust, 2) * axis, -speed, -ca.dot(axis, speed) * axis)
    pushes = filters.lag("reported", pushes, loop.velocity_lag)
    regressors = ca.horzcat(pushes[:, 0], ca.DM.eye(3), pushes[:, 1:])

    push = (velocity - last_velocity) / dt + GRAVITY * UP
    observed = filters.low_pass("observed", trusted * push, SMOOTHING)
    smooth = filters.low_pass("regressors", trusted * regressors, SMOOTHING)
    smooth = ca.project(smooth, regressors.sparsity())
    estimate = filters.recall("estimate", first_guess) * (1 - trusted * dt * _FADE)
    innovation = observed - smooth @ estimate
    slip = loop.slip(position - filters.previous("position", position), last_velocity, velocity, dt)
    sure = ca.if_else(measured, 1, _CAUTION)  # Until then, a slip may be only the velocity's lag.
    haste = ca.fmin(_haste(filters, sure * trusted * slip), ca.vertcat(1, 1, sure))
    if method == "kalman":
        covariance = filters.recall("covariance", ca.diag(_SPREAD**2))
        # The noise is measured, so that a gust or a knock, which only the bias can explain, spares the drags.
        power = ca.sumsqr(innovation)
        noise = _LEAST_NOISE + _CORRELATION * (filters.low_pass("power", power, 0.5) + power) / 2
        drift = trusted * dt * (noise * _FAST_DRIFT + _SLOW_DRIFT)
        noises = noise / haste**2 / dt
        estimate, covariance = kalman_update(estimate, covariance, smooth, innovation, drift, noises)
        filters.store("covariance", _capped(covariance))
    else:
        estimate = gradient_update(estimate, smooth, haste * innovation, ca.fmin(dt, 0.02) * _RATES)
    estimate = filters.store("estimate", clip(estimate, _LOWER, _UPPER))
    unlagged = velocity + trusted * loop.velocity_lag * (regressors @ estimate - GRAVITY * UP)
    known = UNKNOWNS.split(estimate)
    scale = filters.low_pass("scale", known.thrust_scale, 4.0)
    slow = UNKNOWNS.join(thrust_scale=scale, drag=known.drag, axial_drag=known.axial_drag)
    return Forces(**vars(known), velocity=unlagged, disturbance=observed - smooth @ slow)


def _haste(filters: Filters, slip: ca.SX) -> ca.SX:
    """The share of the bandwidth that the velocity is good for. A real gust causes no slip."""
    smooth = filters.low_pass("slip_smooth", filters.low_pass("slip", slip, 0.15), 0.15)
    power = filters.low_pass("slip_power", ca.sumsqr(smooth) / _ROUGH**2, 2.0)
    return _SLOWEST + (1 - _SLOWEST) / (1 + power**2)


def _capped(covariance: ca.SX) -> ca.SX:
    """Stop the uncertainty of whatever a long hover does not show from growing for ever."""
    shrink = ca.diag(ca.fmin(1, _WIDEST / ca.sqrt(ca.diag(covariance))))
    return shrink @ covariance @ shrink
