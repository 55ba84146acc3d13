"""One whole control step as a kernel: estimator, feed-forward, policy, limits and monitor."""

from __future__ import annotations

import functools

import casadi as ca

from ocp_ros.learning.filters import Filters
from ocp_ros.learning.kernel import Kernel
from ocp_ros.learning.layout import Layout
from ocp_ros.quadrotor import policy, rotations
from ocp_ros.quadrotor.control.anticipation import WINDOW, anticipate, unestimated
from ocp_ros.quadrotor.control.feed_forward import feed_forward
from ocp_ros.quadrotor.control.forces import UNKNOWNS, estimate_forces
from ocp_ros.quadrotor.control.oscillation import oscillation
from ocp_ros.quadrotor.control.probe import probe
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.records import LOOP, RECORD, UPDATE
from ocp_ros.quadrotor.signals import GRAVITY, Mode
from ocp_ros.settings.catalog.controller import GAIN_NAMES

# What the caller gives at each step: the fields of a record from `time` through `mode`.
SAMPLE = Layout(**dict(list(RECORD.sizes.items())[1 : list(RECORD.sizes).index("mode") + 1]))
# What changes now and then.
SETUP = Layout(
    period=1,
    most_thrust=1,
    most_rate=1,
    first_guess=UNKNOWNS.size,
    goal_log_gains=len(GAIN_NAMES),
    wanted_log_gains=len(GAIN_NAMES),
    slew=1,
    epoch=1,
    rollbacks=1,
    may_learn=1,
    forecast=WINDOW.size,
)
# What the caller needs at once. `accepted` is 0 for a sample that changed nothing.
ANSWER = Layout(
    accepted=1, thrust=1, heading=1, rate_xy=1, rate_z=1, tilt_oscillation=1, thrust_oscillation=1
)

_LONGEST_STEP = 0.25  # s: a longer gap is not integrated over.
_TUNER_TIMEOUT = 1.0  # s: a dead tuner's probe and confidences lapse.


@functools.cache
def control_kernel(estimator: str) -> Kernel:
    """Build the step for one estimator. Each controller runs its own copy."""
    sizes = {
        "sample": SAMPLE.size,
        "setup": SETUP.size,
        "update": UPDATE.size,
        "record": RECORD.size,
        "fresh": 1,
        "restart_monitor": 1,
    }
    symbols = {name: ca.SX.sym(name, size) for name, size in sizes.items()}
    now, setup, last = (
        SAMPLE.split(symbols["sample"]),
        SETUP.split(symbols["setup"]),
        RECORD.split(symbols["record"]),
    )
    update, loop = UPDATE.split(symbols["update"]), Loop(*ca.vertsplit(symbols["update"][LOOP]))
    fresh, estimating = symbols["fresh"], estimator != "none"

    elapsed = now.time - last.time
    continuous = ca.logic_not(fresh) * (ca.fabs(elapsed) < _LONGEST_STEP)
    filters = Filters(dt := ca.if_else(continuous, ca.fmax(elapsed, 1e-6), setup.period), fresh)
    now.time = ca.if_else(continuous, ca.fmax(now.time, last.time + 1e-6), now.time)
    now.quaternion_xyzw /= (length := ca.norm_2(now.quaternion_xyzw))
    now.mode = ca.fmin(now.mode, Mode.AIRBORNE + setup.may_learn)
    rotation, airborne = rotations.matrix(now.quaternion_xyzw), now.mode > Mode.GROUNDED

    state_jumped = _jumped(filters, "state", now.position, now.velocity)
    jumped = ca.logic_or(state_jumped, _jumped(filters, "target", now.target_position, now.target_velocity))
    last_thrust = ca.if_else(fresh, GRAVITY / setup.first_guess[UNKNOWNS.thrust_scale], last.thrust)
    trusted = airborne * continuous * ca.logic_not(state_jumped)
    forces = estimate_forces(
        filters, estimator, setup.first_guess, loop, last_thrust, rotation[:, 2], now.velocity, trusted
    )
    period = filters.low_pass("period", ca.fmin(dt, 4 * setup.period), 1.0)  # As it is, whatever was stated.
    feed = feed_forward(filters, now, rotation, forces, loop if estimating else None, period)

    tuner_alive = airborne * (ca.fabs(now.time - update.time) < _TUNER_TIMEOUT)
    confidence = filters.low_pass("confidence", tuner_alive * policy.clip(update.confidence, 0, 1), 0.1)
    foreseen = [estimating * part for part in unestimated(filters, setup.forecast, now.time, loop)]
    feed = anticipate(feed, confidence, foreseen[0], foreseen[1], rotation)

    slew = setup.slew * ca.fmin(dt, 2 * period)
    log_gains = last.log_gains + policy.clip(setup.goal_log_gains - last.log_gains, -slew, slew)
    k = policy.Gains.from_log(log_gains)
    integral = filters.recall("integral", ca.DM.zeros(3))
    errors = (integral, now.position - now.target_position, forces.velocity - now.target_velocity)
    most = setup.most_thrust * forces.thrust_scale
    thrust, rates, force = policy.cascade(k, errors, now.quaternion_xyzw, now.target_heading, feed, most)
    filters.store("integral", policy.integrate(integral, errors[1], airborne * dt, estimating))

    expected = ca.vertcat(feed.rates[:2], rotations.norm(feed.force) + feed.thrust)
    swinging = oscillation(
        filters,
        ca.vertcat(rates[:2], thrust) - expected,
        expected,
        airborne * (1 - symbols["restart_monitor"]),
    )
    extra_thrust, extra_rates = probe(filters, tuner_alive * update.probe)
    asked = (thrust + extra_thrust) / forces.thrust_scale
    thrust = policy.clip(asked, ca.fmin(0.15 * setup.most_thrust, 0.25 * GRAVITY), setup.most_thrust)
    heading = rotations.euler_yaw(
        rotations.multiply(rotations.tilt_towards(force), rotations.about_z(now.target_heading))
    )

    record = RECORD.join(
        sequence=last.sequence + 1,
        **vars(now),
        thrust=thrust,
        rate_command=policy.clip(rates + extra_rates, -setup.most_rate, setup.most_rate),
        heading_command=heading,
        log_gains=log_gains,
        wanted_log_gains=setup.wanted_log_gains,
        epoch=setup.epoch,
        rollbacks=setup.rollbacks,
        integral=integral,
        position_error=errors[1],
        velocity_error=errors[2],
        feed_force=feed.force,
        feed_thrust=feed.thrust,
        feed_rates=feed.rates,
        thrust_scale=forces.thrust_scale,
        bias=forces.bias,
        drag=forces.drag,
        axial_drag=forces.axial_drag,
        disturbance=forces.disturbance,
        forecast_force=foreseen[0],
        forecast_rate=foreseen[1],
        confidence=confidence,
        jumped=jumped,
        saturated=ca.logic_or(thrust != asked, rotations.norm(force) > 0.999 * most),
        oscillation=ca.mmax(swinging),
    )
    in_order = ca.logic_not(continuous * (elapsed < -setup.period))
    accepted = in_order * (length > 0.1) * (ca.sumsqr(symbols["sample"]) + ca.sumsqr(filters.new) < 1e24)
    answer = ANSWER.join(
        accepted=accepted,
        thrust=thrust,
        heading=heading,
        rate_xy=k.rate[0],
        rate_z=k.rate[2],
        tilt_oscillation=swinging[0],
        thrust_oscillation=swinging[1],
    )
    outputs = {
        "answer": answer,
        "record": ca.if_else(accepted, record, symbols["record"]),
        "memory": ca.if_else(accepted, filters.new, filters.old),
        "fresh": fresh * ca.logic_not(accepted),
        "restart_monitor": ca.SX(0),
    }
    return Kernel("control", {**symbols, "memory": filters.old}, outputs)


def _jumped(filters: Filters, name: str, position: ca.SX, velocity: ca.SX) -> ca.SX:
    """Whether a position or velocity has changed by more than motion, noise and stamp jitter explain."""
    dt, before = filters.dt, filters.previous(f"{name}_velocity", velocity)
    surprise = position - filters.previous(f"{name}_position", position) - dt * (velocity + before) / 2
    too_far = ca.norm_2(surprise) > 0.05 + 0.015 * ca.norm_2(velocity) + 0.3 * dt
    return ca.logic_not(filters.fresh) * ca.logic_or(too_far, ca.norm_2(velocity - before) > 0.5 + 30 * dt)
