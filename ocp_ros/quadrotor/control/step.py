"""One whole control step as a kernel: the force estimator, the control law, and the monitor."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor import policy, rotations
from ocp_ros.quadrotor.control.anticipation import WINDOW
from ocp_ros.quadrotor.control.chatter import composure
from ocp_ros.quadrotor.control.feed_forward import reference_snap
from ocp_ros.quadrotor.control.oscillation import oscillation
from ocp_ros.quadrotor.control.softening import thrust_strain
from ocp_ros.quadrotor.estimation import timing
from ocp_ros.quadrotor.estimation.forces import UNKNOWNS, Motion, estimate_forces
from ocp_ros.quadrotor.estimation.samples import ESTIMATE, POSE, REPORT, THRUST_MODEL
from ocp_ros.quadrotor.laws.context import LawSetup, RecordedStep, Sample, StepContext, read
from ocp_ros.quadrotor.laws.law import CONSTANTS, Law
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.records import LOOP, RECORD, UPDATE
from ocp_ros.quadrotor.signals import GRAVITY, Mode
from ocp_ros.settings.catalog.controller import GAIN_NAMES

# What the caller gives at each step, besides the estimate: a `Reference`, and the `Mode`.
TARGET = Layout(
    position=3,
    velocity=3,
    acceleration=3,
    jerk=3,
    snap=3,
    asked=3,
    heading=1,
    heading_rate=1,
    has_snap=1,
    has_asked=1,
    mode=1,
)
# What changes now and then. `LawSetup` describes the fields that a law reads.
SETUP = Layout(
    period=1,  # s between states, as the profile states it.
    most_thrust=1,
    most_rate=1,
    most_slope=1,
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
    "estimate": ESTIMATE.size,
    "report": REPORT.size,
    "pose": POSE.size,
    "target": TARGET.size,
    "setup": SETUP.size,
    "update": UPDATE.size,
    "record": RECORD.size,
    "fresh": 1,  # 1 starts every filter anew.
    "restart_monitor": 1,  # 1 makes the oscillation monitor forget what it has counted.
}

_AFTER_ROLLBACK = 0.35  # What each of the guard's rollbacks leaves of the force estimator's bandwidth.
_TUNER_TIMEOUT = 1.0  # s: a dead tuner's probe and confidences lapse.

# A change of the target is a jump if it is larger than these allow.
_POSITION_NOISE = 0.05  # m
_STAMP_JITTER = 0.015  # s, during which the vehicle travels on.
_VELOCITY_BIAS = 0.3  # m/s
_VELOCITY_NOISE = 0.5  # m/s
_MOST_ACCELERATION = 30.0  # m/s²: more than the motors and gravity give together.


@functools.cache
def control_kernel(estimator: str, law: Law) -> Kernel:
    """Build the step for one estimator and law. Each controller runs its own copy."""
    buffers = {name: ca.SX.sym(name, size) for name, size in _BUFFERS.items()}
    estimate = ESTIMATE.split(buffers["estimate"])
    report = REPORT.split(buffers["report"])
    target = TARGET.split(buffers["target"])
    last = read(RecordedStep, RECORD, buffers["record"])
    setup = buffers["setup"]
    update = buffers["update"]
    fresh = buffers["fresh"]
    loop = Loop(*ca.vertsplit(update[LOOP]))

    clock = timing.place(estimate.time, last.time, setup[SETUP.period], fresh)
    dt = clock.dt
    filters = Filters(dt, fresh)
    period = _measured_period(filters, setup[SETUP.period])
    sample = Sample(
        time=clock.time,
        position=estimate.position,
        velocity=estimate.velocity,
        quaternion_xyzw=estimate.quaternion_xyzw,
        body_rates=estimate.body_rates,
        target_position=target.position,
        target_velocity=target.velocity,
        target_acceleration=target.acceleration,
        target_jerk=target.jerk,
        target_snap=reference_snap(filters, target.jerk, target.snap, target.has_snap, period),
        target_heading=target.heading,
        target_heading_rate=target.heading_rate,
        mode=ca.fmin(target.mode, Mode.AIRBORNE + setup[SETUP.may_learn]),
    )
    rotation = rotations.matrix(sample.quaternion_xyzw)
    airborne = sample.mode > Mode.GROUNDED
    reported = replace(
        sample,
        position=report.position,
        velocity=report.velocity,
        quaternion_xyzw=report.quaternion_xyzw / ca.norm_2(report.quaternion_xyzw),
    )

    # The gains slew towards their goal, and a gap earns them no larger change.
    largest_change = setup[SETUP.slew] * ca.fmin(dt, 2 * period)
    # They all arrive together: tuned gains work as a set, and some without the others might not fly.
    remaining = setup[SETUP.goal_log_gains] - last.log_gains
    share = largest_change / ca.fmax(ca.norm_inf(remaining), 1e-12)
    log_gains = ca.if_else(share >= 1, setup[SETUP.goal_log_gains], last.log_gains + share * remaining)
    gains = policy.Gains.from_log(log_gains)

    strain = thrust_strain(filters, last.saturated * airborne)
    first_guess = setup[SETUP.first_guess]
    forces = estimate_forces(
        filters,
        estimator,
        first_guess,
        loop=law.feedback_loop(loop, gains.rate[0]),
        last_thrust=ca.if_else(fresh, GRAVITY / first_guess[UNKNOWNS.thrust_scale], last.thrust),
        motion=Motion(
            force=estimate.force,
            slip=estimate.slip,
            felt=ca.sumsqr(report.specific_force) > 0,
            velocity=sample.velocity,
            thrust_axis=rotation[:, 2],
            angular_velocity=rotation @ sample.body_rates,
            height=estimate.height,
        ),
        trusted=airborne * clock.continuous * ca.logic_not(estimate.jumped),
        loop_is_measured=update[UPDATE.measured],
        probing=update[UPDATE.probe] > 0,
        # An oscillation may be this estimator's doing, and strained motors cannot follow a quick estimate.
        restraint=ca.vertcat(1 - strain, 1) * _AFTER_ROLLBACK ** setup[SETUP.rollbacks],
        composure=composure(filters, last.rate_error * airborne),
    )

    tuner_alive = airborne * (ca.fabs(sample.time - update[UPDATE.time]) < _TUNER_TIMEOUT)
    fed_back = reported if law.runs_on_board else sample
    action = law.act(
        StepContext(
            filters=filters,
            sample=fed_back,
            rotation=rotations.matrix(fed_back.quaternion_xyzw),
            heading_offset=0 if law.runs_on_board else estimate.heading_offset,
            airborne=airborne,
            period=period,
            setup=read(LawSetup, SETUP, setup),
            loop=loop,
            forces=forces,
            strain=strain,
            estimating=estimator != "none",
            log_gains=log_gains,
            gains=gains,
            probe_strength=tuner_alive * update[UPDATE.probe],
            forecast_confidence=tuner_alive * policy.clip(update[UPDATE.confidence], 0, 1),
        )
    )
    monitoring = airborne * (1 - buffers["restart_monitor"])
    feedback_motion = action.motion - action.expected_motion
    cancelled = ca.DM.zeros(3) if law.runs_on_board else forces.change
    oscillation_levels = oscillation(filters, feedback_motion, action.expected_motion, cancelled, monitoring)

    record = RECORD.join(
        sequence=buffers["record"][RECORD.sequence] + 1,
        **vars(sample),
        **action.record_fields,
        **_measurements(estimate, reported, report.specific_force, POSE.split(buffers["pose"])),
        asked_position=ca.if_else(target.has_asked, target.asked, target.position),
        tracked_height=forces.height,
        strain=strain,
        thrust_bend=forces.curve.bend,
        force_bandwidth=forces.bandwidth[1:],
        thrust_scale=forces.thrust_scale,
        steady_thrust_scale=forces.steady_thrust_scale,
        bias=forces.bias,
        drag=forces.drag,
        axial_drag=forces.axial_drag,
        disturbance=forces.disturbance,
        log_gains=log_gains,
        wanted_log_gains=setup[SETUP.wanted_log_gains],
        epoch=setup[SETUP.epoch],
        rollbacks=setup[SETUP.rollbacks],
        jumped=ca.logic_or(estimate.jumped, _jumped(filters, target.position, target.velocity)),
        oscillation=ca.mmax(oscillation_levels),
    )

    # No sample that passes can overflow a filter, and so block the next.
    accepted = clock.usable * (ca.sumsqr(filters.new) < ca.inf)
    answer = ANSWER.join(
        accepted=accepted,
        thrust=record[RECORD.thrust],
        heading=record[RECORD.heading_command],
        rate_xy=gains.rate[0],
        rate_z=gains.rate[2],
        tilt_oscillation=oscillation_levels[0],
        thrust_oscillation=oscillation_levels[1],
    )
    record = ca.if_else(accepted, record, buffers["record"])
    outputs = {
        "answer": answer,
        "record": record,
        "model": THRUST_MODEL.join(
            thrust=record[RECORD.thrust],
            thrust_scale=record[RECORD.thrust_scale],
            bend=record[RECORD.thrust_bend],
            drag=record[RECORD.drag],
            axial_drag=record[RECORD.axial_drag],
            loop=update[LOOP],
        ),
        "memory": ca.if_else(accepted, filters.new, filters.old),
        "fresh": fresh * ca.logic_not(accepted),
        "restart_monitor": ca.SX(0),
        **action.kernel_outputs,
    }
    return Kernel("control", {**buffers, "memory": filters.old}, outputs)


def _measurements(estimate: Any, reported: Sample, specific_force: ca.SX, pose: Any) -> dict[str, ca.SX]:
    """Return the record's fields that say what the estimate was made from."""
    return {
        "reported_position": reported.position,
        "reported_velocity": reported.velocity,
        "reported_quaternion_xyzw": reported.quaternion_xyzw,
        "specific_force": specific_force,
        "pose_time": pose.time,
        "pose_position": pose.position,
        "pose_quaternion_xyzw": pose.quaternion_xyzw,
        "source": estimate.source,
        "pose_latency": estimate.pose_latency,
        "marker_tilt": estimate.marker_tilt,
        "velocity_lag": estimate.velocity_lag,
        "force": estimate.force,
    }


def _measured_period(filters: Filters, stated_period: ca.SX) -> ca.SX:
    """The mean step over the last second, whatever was stated. A gap counts as four periods at most."""
    return filters.low_pass("period", ca.fmin(filters.dt, 4 * stated_period), 1.0)


def _jumped(filters: Filters, position: ca.SX, velocity: ca.SX) -> ca.SX:
    """Whether the target has changed by more than motion, noise and stamp jitter explain."""
    dt = filters.dt
    last_velocity = filters.previous("target_velocity", velocity)
    last_position = filters.previous("target_position", position)
    unexplained = position - last_position - dt * (velocity + last_velocity) / 2
    allowed = _POSITION_NOISE + _STAMP_JITTER * ca.norm_2(velocity) + _VELOCITY_BIAS * dt
    position_jumped = ca.norm_2(unexplained) > allowed
    velocity_jumped = ca.norm_2(velocity - last_velocity) > _VELOCITY_NOISE + _MOST_ACCELERATION * dt
    return ca.logic_not(filters.fresh) * ca.logic_or(position_jumped, velocity_jumped)
