"""The force estimator: thesis section 5.4 for a quadrotor.

    v̇ + g = s · T(ξ) · z_b  +  b  −  d · v  −  c · (z_b · v) z_b  +  h · z̈_b

ξ is the thrust command after delay and lag, T the thrust's curve, and z_b the body's z axis. The unknowns are
the thrust scale s (payload, battery), a bias b (wind), the drags d and c, the curve's bend, and what is
left of the lag. The last term
is no force: it is what a sensor at a height h above the centre of mass feels when the body turns.

The attitude is measured, not modelled, so the fit is the same whatever the gains are, and can be much faster
than the position loop. It is as fast as the disturbances need and the sensors' noise allows.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Layout
from ocp_ros.learning.estimators import gradient_update, kalman_update
from ocp_ros.quadrotor.estimation.thrust_curve import ThrustCurve
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.policy import clip
from ocp_ros.quadrotor.signals import GRAVITY

UNKNOWNS = Layout(thrust_scale=1, bias=3, drag=1, axial_drag=1, bend=1, extra_lag=1, sensor_height=1)
SMOOTHING = 0.02  # s: the low-pass on the observation and on its regressors alike.

# Each unknown's least and greatest value, and its standard deviation at first.
_RANGES = {
    "thrust_scale": (0.3, 3.0, 0.2),
    "bias": (-8.0, 8.0, 0.3),  # m/s²
    "drag": (0.0, 2.5, 0.8),  # 1/s
    "axial_drag": (-1.5, 1.5, 0.6),  # 1/s
    "bend": (-0.1, 0.9, 0.2),
    "extra_lag": (-0.03, 0.03, 0.01),  # s
    "sensor_height": (-0.2, 0.2, 0.01),  # m
}
_LOWER, _UPPER, _SPREAD = (
    UNKNOWNS.pack(**{name: values[column] for name, values in _RANGES.items()}) for column in range(3)
)
_WIDEST = _SPREAD + UNKNOWNS.pack(bias=6)  # The largest standard deviations.
# Random walks, in variance per s.
# The quick ones are in proportion to the noise, which fixes their bandwidth.
_QUICK_DRIFT = UNKNOWNS.pack(thrust_scale=0.75 / GRAVITY**2, bias=(1, 1, 0.25))
_SLOW_DRIFT = UNKNOWNS.pack(drag=3e-4, axial_drag=3e-4, bend=1e-4, extra_lag=1e-6, sensor_height=1e-7)
# Until the loop is known, a wrong lag passes for these, so what is learned of them must not last.
_PROVISIONAL_DRIFT = UNKNOWNS.pack(axial_drag=0.1, bend=0.02)
_LEAST_NOISE = 2e-4  # (m/s²)²·s
_CORRELATION = 0.04  # s for which an innovation lasts.
_NOISE_MEMORY = 0.5  # s
# In a hover a vertical bias and the thrust scale look alike. The bias fades, so what lasts counts as mass.
_FADE = UNKNOWNS.pack(bias=(0, 0, 0.3))  # 1/s
_STEADY = 1.0  # s: longer than the motors stay saturated on a path that they can fly.
_MASS_MEMORY = 4.0  # s: a lap. What changes faster is a disturbance.

# The thesis's gradient estimator has fixed rates, in 1/s, and learns only what the thesis's does.
_GRADIENT_BANDWIDTH = 10.0
_GRADIENT_RATES = UNKNOWNS.pack(thrust_scale=0.5 / GRAVITY**2, bias=(1, 1, 0.5), drag=0.1, axial_drag=0.1)
_LONGEST_GRADIENT_STEP = 0.02  # s: a longer one would overshoot.

_SLOWEST = 3.0  # rad/s
_EVEN = 8.0  # rad/s, where gusts and noise weigh the same.
_FASTEST = 60.0  # rad/s: beyond this, `SMOOTHING` is what limits it.
# rad/s, vertically, while the loop is being measured: through a wrong lag it would ring, and a quick
# answer to gusts would mislead the fit.
_UNMEASURED = 7.0
_UNDER_CHATTER = 12.0  # rad/s: any slower, and it would trail the swing of a load on a short string.
_FASTEST_INFERRED_LIFT = 25.0  # rad/s: without an accelerometer, a faster vertical estimate rings.
_ROUGH_SLIP = 0.005  # m/s of slip that halves it, without an accelerometer,
_ON_ROUGH_ESTIMATE = 5.0  # down to this many rad/s.
_CHANGE_SMOOTHING = 0.6  # Of the estimate's own time constant.
_LEAST_CHANGE_SMOOTHING = 0.025  # s: any less would excite a rate loop's resonance, near 8 Hz.
_ATTACK = 0.1  # s in which the power of gusts or of noise rises,
_RELEASE = 2.0  # and in which it falls again.


class _GustTest(NamedTuple):
    """How gusts are told from noise."""

    smoothing: Any  # s, twice over. What passes is disturbance.
    rough: Any  # s. What is faster is noise.
    leak: Any  # 1/s²: the most power that white noise passes off as gusts, over its own.
    noise_weight: Any  # 1/s²: a gust must have this much power over the noise's to be followed at `_EVEN`.
    calm: Any  # (m/s³)²: a disturbance that changes more slowly than this is not worth hurrying for.


_FELT = _GustTest(smoothing=0.08, rough=0.02, leak=60.0, noise_weight=4.0, calm=0.02)
# Without an accelerometer, a fast estimate can feed an oscillation of some hertz, so that counts as noise.
_INFERRED = _GustTest(smoothing=0.2, rough=0.05, leak=2.5, noise_weight=0.7, calm=0.004)


class Motion(NamedTuple):
    """What the state estimator has found, in the world frame."""

    force: ca.SX  # v̇ + g over the last step.
    felt: ca.SX  # 1 if that force is an accelerometer's.
    slip: ca.SX  # m/s: how rough the vehicle's own estimate is.
    velocity: ca.SX
    thrust_axis: ca.SX
    angular_velocity: ca.SX
    height: ca.SX  # m of the tracked point above the one where the force was felt.


class Forces(NamedTuple):
    """The estimate."""

    thrust_scale: ca.SX
    steady_thrust_scale: ca.SX  # Without the quick changes, which are gusts or saturated motors.
    bias: ca.SX
    drag: ca.SX
    axial_drag: ca.SX
    curve: ThrustCurve
    extra_lag: ca.SX  # s by which the thrust trails on this trajectory, beyond the identified loop.
    height: ca.SX  # m of the tracked point above the centre of mass.
    change: ca.SX  # m/s³: how fast the estimated force moves because the estimate does.
    bandwidth: ca.SX  # rad/s, for each axis.
    disturbance: ca.SX  # The fast part of the estimate, and what it has yet to catch.


def estimate_forces(
    filters: Filters,
    method: str,
    first_guess: ca.SX,
    loop: Loop,
    last_thrust: ca.SX,
    motion: Motion,
    trusted: ca.SX,
    loop_is_measured: ca.SX,
    probing: ca.SX,
    restraint: ca.SX,
    composure: ca.SX,
) -> Forces:
    """One step of the estimator.

    `trusted` is 1 in the air, and 0 on the ground and across a jump. `restraint` multiplies the highest
    bandwidth, horizontal and vertical. `composure` falls from 1 as the rates chatter, and lowers the first.
    """
    if method == "none":
        guess = UNKNOWNS.split(first_guess)
        zero = ca.DM.zeros(3)
        return Forces(
            thrust_scale=guess.thrust_scale,
            steady_thrust_scale=guess.thrust_scale,
            bias=zero,
            drag=guess.drag,
            axial_drag=0,
            curve=ThrustCurve(bend=0, hover=GRAVITY),
            extra_lag=0,
            height=0,
            change=zero,
            bandwidth=zero + _SLOWEST,
            disturbance=zero,
        )

    dt = filters.dt
    last = filters.recall("estimate", first_guess)
    hover = filters.low_pass("hover", GRAVITY / last[UNKNOWNS.thrust_scale], _MASS_MEMORY / 2)
    regressors = _regressors(filters, loop, last_thrust, motion, last[UNKNOWNS.thrust_scale], hover)
    regressors[:, UNKNOWNS.extra_lag] *= loop_is_measured  # Until then, the lag itself is about to change.
    smooth = ca.project(
        filters.low_pass("regressors", trusted * regressors, SMOOTHING), regressors.sparsity()
    )
    observed = filters.low_pass("observed", trusted * motion.force, SMOOTHING)
    estimate = last * (1 - trusted * dt * _FADE)
    innovation = observed - smooth @ estimate

    slow = ca.SX(estimate)
    slow[UNKNOWNS.bias] = 0
    slow[UNKNOWNS.thrust_scale] = filters.low_pass("scale", estimate[UNKNOWNS.thrust_scale], _MASS_MEMORY)
    disturbance = observed - smooth @ slow
    if method == "kalman":
        bandwidth = _bandwidth(filters, disturbance, motion, restraint, composure)
    else:
        bandwidth = ca.SX(_GRADIENT_BANDWIDTH * ca.DM.ones(3))
    measuring = ca.logic_or(probing, ca.logic_not(loop_is_measured))
    bandwidth[2] = ca.if_else(measuring, _UNMEASURED, bandwidth[2])
    if method == "kalman":
        estimate = _kalman_step(filters, estimate, smooth, innovation, bandwidth, trusted, loop_is_measured)
    else:
        rates = ca.fmin(dt, _LONGEST_GRADIENT_STEP) / 2 * _GRADIENT_RATES
        estimate = gradient_update(estimate, smooth, bandwidth * innovation, rates)
    estimate = filters.store("estimate", clip(estimate, _LOWER, _UPPER))

    known = UNKNOWNS.split(estimate)
    real = slice(0, UNKNOWNS.sensor_height)
    moved = smooth[:, real] @ (estimate - last)[real]
    return Forces(
        thrust_scale=known.thrust_scale,
        steady_thrust_scale=filters.low_pass("steady_scale", known.thrust_scale, _STEADY),
        bias=known.bias,
        drag=known.drag,
        axial_drag=known.axial_drag,
        curve=ThrustCurve(known.bend, hover),
        extra_lag=known.extra_lag,
        height=motion.height + known.sensor_height,
        change=filters.low_pass("force_change", moved / dt, change_smoothing(bandwidth)),
        bandwidth=bandwidth,
        disturbance=disturbance,
    )


def change_smoothing(bandwidth: ca.SX) -> ca.SX:
    """Return the time constant (s) of the low-pass on the estimate's rate of change."""
    return ca.fmax(_CHANGE_SMOOTHING / bandwidth, _LEAST_CHANGE_SMOOTHING)


def _regressors(
    filters: Filters, loop: Loop, last_thrust: ca.SX, motion: Motion, thrust_scale: ca.SX, hover: ca.SX
) -> ca.SX:
    """Return the force of one unit of each unknown over the last step, as columns."""
    axis = (motion.thrust_axis + filters.previous("axis", motion.thrust_axis)) / 2
    velocity = (motion.velocity + filters.previous("velocity", motion.velocity)) / 2
    axis_rate = ca.cross(motion.angular_velocity, motion.thrust_axis)
    axis_acceleration = (axis_rate - filters.previous("axis_rate", axis_rate)) / filters.dt
    commanded = ca.vertcat(last_thrust, ThrustCurve.bent_part(last_thrust, hover))
    straight, bent = ca.vertsplit(loop.thrust(filters, commanded, sections=2))
    thrust_rate = (straight - filters.previous("thrust", straight)) / filters.dt
    return ca.horzcat(
        straight * axis,
        ca.DM.eye(3),
        -velocity,
        -ca.dot(axis, velocity) * axis,
        thrust_scale * bent * axis,
        -thrust_scale * thrust_rate * axis,
        axis_acceleration,
    )


def _bandwidth(
    filters: Filters, disturbance: ca.SX, motion: Motion, restraint: ca.SX, composure: ca.SX
) -> ca.SX:
    """Return how fast to follow each axis: the more its changes stand out from its noise, the faster."""
    test = _GustTest(*(ca.if_else(motion.felt, *pair) for pair in zip(_FELT, _INFERRED, strict=True)))
    smooth = filters.low_pass("gust_smooth", disturbance, test.smoothing)
    change = filters.slope("gust_change", smooth, test.smoothing)
    gusts = _peak_power(filters, "gust", change)
    noise = _peak_power(filters, "rough", filters.high_pass("rough", disturbance, test.rough))
    gusts = ca.fmax(gusts - test.leak * noise, 0)
    wanted = _EVEN * ca.sqrt(gusts / (test.noise_weight * noise + test.calm))
    # A force that is inferred from a rough estimate holds that estimate's errors, which look like gusts.
    roughness = ca.logic_not(motion.felt) * motion.slip / _ROUGH_SLIP
    fastest = ca.fmax(_FASTEST / (1 + roughness), _ON_ROUGH_ESTIMATE) * restraint
    composed = clip(fastest[0] * composure, _UNDER_CHATTER, fastest[0])
    fastest[0] = ca.if_else(motion.felt, composed, fastest[0])  # Otherwise ringing already counts as noise.
    fastest[1] = ca.fmin(fastest[1], ca.if_else(motion.felt, _FASTEST, _FASTEST_INFERRED_LIFT))
    horizontal, vertical = ca.vertsplit(ca.fmax(ca.fmin(wanted, fastest), _SLOWEST))
    return ca.vertcat(horizontal, horizontal, vertical)


def _peak_power(filters: Filters, name: str, signal: ca.SX) -> ca.SX:
    """Return the power of a horizontal axis and of the vertical one, which rises fast and falls slowly."""
    power = ca.vertcat(ca.sumsqr(signal[:2]) / 2, signal[2] ** 2)
    recent = filters.low_pass(f"{name}_recent", power, _ATTACK)
    last = filters.recall(f"{name}_power", ca.DM.zeros(2))
    return filters.store(f"{name}_power", ca.fmax(recent, last + (recent - last) * filters.dt / _RELEASE))


def _kalman_step(
    filters: Filters,
    estimate: ca.SX,
    regressors: ca.SX,
    innovation: ca.SX,
    bandwidth: ca.SX,
    trusted: ca.SX,
    loop_is_measured: ca.SX,
) -> ca.SX:
    """The noise is measured, so that a gust or a knock, which only the bias can explain, spares the drags."""
    power = ca.sumsqr(innovation)
    noise = _LEAST_NOISE + _CORRELATION * (filters.low_pass("power", power, _NOISE_MEMORY) + power) / 2
    speeds = UNKNOWNS.join(thrust_scale=bandwidth[2], bias=bandwidth)
    slow_drift = _SLOW_DRIFT + (1 - loop_is_measured) * _PROVISIONAL_DRIFT
    drift = trusted * filters.dt * (noise * speeds**2 * _QUICK_DRIFT + slow_drift)
    covariance = filters.recall("covariance", ca.diag(_SPREAD**2))
    noises = ca.repmat(noise / filters.dt, 3)
    estimate, covariance = kalman_update(estimate, covariance, regressors, innovation, drift, noises)

    # Stop the uncertainty of whatever a long hover does not show from growing for ever.
    shrink = ca.diag(ca.fmin(1, _WIDEST / ca.sqrt(ca.diag(covariance))))
    filters.store("covariance", shrink @ covariance @ shrink)
    return estimate
