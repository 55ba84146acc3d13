"""One whole control step as a kernel: timing, estimator, the control law, and the monitor."""

from __future__ import annotations

import functools
from types import SimpleNamespace

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor import policy, rotations
from ocp_ros.quadrotor.control.anticipation import WINDOW
from ocp_ros.quadrotor.control.oscillation import oscillation
from ocp_ros.quadrotor.estimation.forces import UNKNOWNS, estimate_forces
from ocp_ros.quadrotor.law import CASCADE, CONSTANTS, Law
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
    constants=CONSTANTS.size,
    attitude_integral=2,
    mass_ratio=1,
)
# What the caller needs at once. `accepted` is 0 for a sample that changed nothing.
ANSWER = Layout(
    accepted=1, thrust=1, heading=1, rate_xy=1, rate_z=1, tilt_oscillation=1, thrust_oscillation=1
)

_LARGEST = 1e7  # Of any number in a sample but its time.
_LONGEST_STEP = 0.25  # s: a longer gap is not integrated over.
_TUNER_TIMEOUT = 1.0  # s: a dead tuner's probe and confidences lapse.


@functools.cache
def control_kernel(estimator: str, law: Law = CASCADE) -> Kernel:
    """Build the step for one estimator and law. Each controller runs its own copy."""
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
    fresh = symbols["fresh"]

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
    slew = setup.slew * ca.fmin(dt, 2 * (period := _period(filters, setup.period)))
    log_gains = last.log_gains + policy.clip(setup.goal_log_gains - last.log_gains, -slew, slew)
    k = policy.Gains.from_log(log_gains)
    felt = law.feedback(loop, k.rate[0])
    forces = estimate_forces(
        filters,
        estimator,
        setup.first_guess,
        felt,
        last_thrust,
        rotation[:, 2],
        now.position,
        now.velocity,
        trusted,
        update.measured,
    )
    action = law.act(
        SimpleNamespace(
            filters=filters,
            now=now,
            rotation=rotation,
            airborne=airborne,
            setup=setup,
            period=period,
            update=update,
            tuner_alive=airborne * (ca.fabs(now.time - update.time) < _TUNER_TIMEOUT),
            loop=loop,
            forces=forces,
            estimating=estimator != "none",
            log_gains=log_gains,
            k=k,
        )
    )
    counting = airborne * (1 - symbols["restart_monitor"])
    swinging = oscillation(filters, action.motion - action.expected, action.expected, counting)

    record = RECORD.join(
        sequence=last.sequence + 1,
        **vars(now),
        **action.fields,
        **{name: value for name, value in forces._asdict().items() if name != "velocity"},
        log_gains=log_gains,
        wanted_log_gains=setup.wanted_log_gains,
        epoch=setup.epoch,
        rollbacks=setup.rollbacks,
        jumped=jumped,
        oscillation=ca.mmax(swinging),
    )
    in_order = ca.logic_not(continuous * (elapsed < -setup.period))
    # NaN fails these comparisons too. No sample that passes can overflow a filter, and so block the next.
    sane = (ca.sumsqr(symbols["sample"][1:]) < _LARGEST**2) * (ca.fabs(now.time) < 1e12) * (length > 0.1)
    accepted = in_order * sane * (ca.sumsqr(filters.new) < ca.inf)
    answer = ANSWER.join(
        accepted=accepted,
        thrust=record[RECORD.thrust],
        heading=record[RECORD.heading_command],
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
    return Kernel("control", {**symbols, "memory": filters.old}, outputs | action.outputs)


def _period(filters: Filters, stated: ca.SX) -> ca.SX:
    """The period as it is, whatever was stated."""
    return filters.low_pass("period", ca.fmin(filters.dt, 4 * stated), 1.0)


def _jumped(filters: Filters, name: str, position: ca.SX, velocity: ca.SX) -> ca.SX:
    """Whether a position or velocity has changed by more than motion, noise and stamp jitter explain."""
    dt, before = filters.dt, filters.previous(f"{name}_velocity", velocity)
    surprise = position - filters.previous(f"{name}_position", position) - dt * (velocity + before) / 2
    too_far = ca.norm_2(surprise) > 0.05 + 0.015 * ca.norm_2(velocity) + 0.3 * dt
    return ca.logic_not(filters.fresh) * ca.logic_or(too_far, ca.norm_2(velocity - before) > 0.5 + 30 * dt)
