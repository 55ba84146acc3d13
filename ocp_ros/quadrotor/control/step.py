"""One whole control step as a kernel: timing, estimator, the control law, and the monitor."""

from __future__ import annotations

import functools
from dataclasses import fields, replace

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor import policy, rotations
from ocp_ros.quadrotor.control.anticipation import WINDOW
from ocp_ros.quadrotor.control.oscillation import oscillation
from ocp_ros.quadrotor.estimation.forces import UNKNOWNS, estimate_forces
from ocp_ros.quadrotor.laws.context import LawSetup, RecordedStep, Sample, StepContext, read
from ocp_ros.quadrotor.laws.law import CONSTANTS, Law
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.records import LOOP, RECORD, UPDATE
from ocp_ros.quadrotor.signals import GRAVITY, Mode
from ocp_ros.settings.catalog.controller import GAIN_NAMES

# What the caller gives at each step.
SAMPLE = Layout(**{field.name: RECORD.sizes[field.name] for field in fields(Sample)})
# What changes now and then. `LawSetup` describes the fields that a law reads.
SETUP = Layout(
    period=1,  # s between states, as the profile states it.
    most_thrust=1,
    most_rate=1,
    first_guess=UNKNOWNS.size,  # Where the force estimator starts.
    goal_log_gains=len(GAIN_NAMES),  # What the gains slew to: the wanted ones, unless comparing.
    wanted_log_gains=len(GAIN_NAMES),
    slew=1,  # 1/s: the fastest change of a log gain.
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
_BUFFERS = {
    "sample": SAMPLE.size,
    "setup": SETUP.size,
    "update": UPDATE.size,
    "record": RECORD.size,
    "fresh": 1,  # 1 starts every filter anew.
    "restart_monitor": 1,  # 1 makes the oscillation monitor forget what it has counted.
}

_LARGEST_VALUE = 1e7  # Of any number in a sample but its time. Its square cannot overflow a filter.
_LARGEST_TIME = 1e12  # s: far beyond any clock in seconds.
_LEAST_QUATERNION = 0.1  # A shorter one is no rotation that was merely left unnormalised.
_SHORTEST_STEP = 1e-6  # s: keeps time rising, and divisions by the step finite.
_LONGEST_STEP = 0.25  # s: a longer gap is not integrated over.
_TUNER_TIMEOUT = 1.0  # s: a dead tuner's probe and confidences lapse.

# A change is a jump if it is larger than these allow.
_POSITION_NOISE = 0.05  # m
_STAMP_JITTER = 0.015  # s, during which the vehicle travels on.
_VELOCITY_BIAS = 0.3  # m/s
_VELOCITY_NOISE = 0.5  # m/s
_MOST_ACCELERATION = 30.0  # m/s²: more than the motors and gravity give together.


@functools.cache
def control_kernel(estimator: str, law: Law) -> Kernel:
    """Build the step for one estimator and law. Each controller runs its own copy."""
    buffers = {name: ca.SX.sym(name, size) for name, size in _BUFFERS.items()}
    given = read(Sample, SAMPLE, buffers["sample"])
    last = read(RecordedStep, RECORD, buffers["record"])
    setup = buffers["setup"]
    update = buffers["update"]
    fresh = buffers["fresh"]
    loop = Loop(*ca.vertsplit(update[LOOP]))

    # Timing.
    stated_period = setup[SETUP.period]
    elapsed = given.time - last.time
    continuous = ca.logic_not(fresh) * (ca.fabs(elapsed) < _LONGEST_STEP)
    dt = ca.if_else(continuous, ca.fmax(elapsed, _SHORTEST_STEP), stated_period)
    filters = Filters(dt, fresh)
    quaternion_length = ca.norm_2(given.quaternion_xyzw)
    sample = replace(
        given,
        time=ca.if_else(continuous, ca.fmax(given.time, last.time + _SHORTEST_STEP), given.time),
        quaternion_xyzw=given.quaternion_xyzw / quaternion_length,
        mode=ca.fmin(given.mode, Mode.AIRBORNE + setup[SETUP.may_learn]),
    )
    rotation = rotations.matrix(sample.quaternion_xyzw)
    airborne = sample.mode > Mode.GROUNDED
    state_jumped = _jumped(filters, "state", sample.position, sample.velocity)
    target_jumped = _jumped(filters, "target", sample.target_position, sample.target_velocity)
    period = _measured_period(filters, stated_period)

    # The gains slew towards their goal, and a gap earns them no larger change.
    largest_change = setup[SETUP.slew] * ca.fmin(dt, 2 * period)
    change = policy.clip(setup[SETUP.goal_log_gains] - last.log_gains, -largest_change, largest_change)
    log_gains = last.log_gains + change
    gains = policy.Gains.from_log(log_gains)

    first_guess = setup[SETUP.first_guess]
    forces = estimate_forces(
        filters,
        estimator,
        first_guess,
        loop=law.feedback_loop(loop, gains.rate[0]),
        last_thrust=ca.if_else(fresh, GRAVITY / first_guess[UNKNOWNS.thrust_scale], last.thrust),
        thrust_axis=rotation[:, 2],
        position=sample.position,
        velocity=sample.velocity,
        trusted=airborne * continuous * ca.logic_not(state_jumped),
        measured=update[UPDATE.measured],
    )

    tuner_alive = airborne * (ca.fabs(sample.time - update[UPDATE.time]) < _TUNER_TIMEOUT)
    action = law.act(
        StepContext(
            filters=filters,
            sample=sample,
            rotation=rotation,
            airborne=airborne,
            period=period,
            setup=read(LawSetup, SETUP, setup),
            loop=loop,
            forces=forces,
            estimating=estimator != "none",
            log_gains=log_gains,
            gains=gains,
            probe_strength=tuner_alive * update[UPDATE.probe],
            forecast_confidence=tuner_alive * policy.clip(update[UPDATE.confidence], 0, 1),
        )
    )
    monitoring = airborne * (1 - buffers["restart_monitor"])
    feedback_motion = action.motion - action.expected_motion
    oscillation_levels = oscillation(filters, feedback_motion, action.expected_motion, monitoring)

    record = RECORD.join(
        sequence=buffers["record"][RECORD.sequence] + 1,
        **vars(sample),
        **action.record_fields,
        thrust_scale=forces.thrust_scale,
        bias=forces.bias,
        drag=forces.drag,
        axial_drag=forces.axial_drag,
        disturbance=forces.disturbance,
        log_gains=log_gains,
        wanted_log_gains=setup[SETUP.wanted_log_gains],
        epoch=setup[SETUP.epoch],
        rollbacks=setup[SETUP.rollbacks],
        jumped=ca.logic_or(state_jumped, target_jumped),
        oscillation=ca.mmax(oscillation_levels),
    )

    # NaN fails these comparisons too. No sample that passes can overflow a filter, and so block the next.
    in_order = ca.logic_not(continuous * (elapsed < -stated_period))
    values = ca.vertcat(*(value for name, value in vars(given).items() if name != "time"))
    bounded = (ca.sumsqr(values) < _LARGEST_VALUE**2) * (ca.fabs(sample.time) < _LARGEST_TIME)
    is_rotation = quaternion_length > _LEAST_QUATERNION
    accepted = in_order * bounded * is_rotation * (ca.sumsqr(filters.new) < ca.inf)
    answer = ANSWER.join(
        accepted=accepted,
        thrust=record[RECORD.thrust],
        heading=record[RECORD.heading_command],
        rate_xy=gains.rate[0],
        rate_z=gains.rate[2],
        tilt_oscillation=oscillation_levels[0],
        thrust_oscillation=oscillation_levels[1],
    )
    outputs = {
        "answer": answer,
        "record": ca.if_else(accepted, record, buffers["record"]),
        "memory": ca.if_else(accepted, filters.new, filters.old),
        "fresh": fresh * ca.logic_not(accepted),
        "restart_monitor": ca.SX(0),
        **action.kernel_outputs,
    }
    return Kernel("control", {**buffers, "memory": filters.old}, outputs)


def _measured_period(filters: Filters, stated_period: ca.SX) -> ca.SX:
    """The mean step over the last second, whatever was stated. A gap counts as four periods at most."""
    return filters.low_pass("period", ca.fmin(filters.dt, 4 * stated_period), 1.0)


def _jumped(filters: Filters, name: str, position: ca.SX, velocity: ca.SX) -> ca.SX:
    """Whether a position or velocity has changed by more than motion, noise and stamp jitter explain."""
    dt = filters.dt
    last_velocity = filters.previous(f"{name}_velocity", velocity)
    last_position = filters.previous(f"{name}_position", position)
    unexplained = position - last_position - dt * (velocity + last_velocity) / 2
    allowed = _POSITION_NOISE + _STAMP_JITTER * ca.norm_2(velocity) + _VELOCITY_BIAS * dt
    position_jumped = ca.norm_2(unexplained) > allowed
    velocity_jumped = ca.norm_2(velocity - last_velocity) > _VELOCITY_NOISE + _MOST_ACCELERATION * dt
    return ca.logic_not(filters.fresh) * ca.logic_or(position_jumped, velocity_jumped)
