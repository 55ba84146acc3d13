"""One whole step of the state estimator as a kernel, from poses or from the vehicle's reports."""

from __future__ import annotations

import functools
import math
from typing import Any

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.estimation import from_poses, from_reports, timing
from ocp_ros.quadrotor.estimation.inertial import Drive, InertialFilter
from ocp_ros.quadrotor.estimation.samples import ESTIMATE, POSE, REPORT, THRUST_MODEL
from ocp_ros.quadrotor.estimation.thrust_curve import ThrustCurve
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.records import Source
from ocp_ros.quadrotor.rotations import UP
from ocp_ros.quadrotor.signals import GRAVITY

SETUP = Layout(period=1, gyro_lag=1)

_SOLVERS = {Source.POSES: from_poses.solve, Source.REPORTED: from_reports.solve}
# s. The force estimator learns from this filter's velocity, so only its slow part may come back here.
_MODEL_SMOOTHING = 1.0


@functools.cache
def estimation_kernel(source: Source) -> Kernel:
    """Build the step for one source. Each estimator runs its own copy."""
    layouts = {"report": REPORT, "pose": POSE, "setup": SETUP, "model": THRUST_MODEL}
    symbols = {name: ca.SX.sym(name, layout.size) for name, layout in layouts.items()}
    report, pose, setup, model = (layout.split(symbols[name]) for name, layout in layouts.items())
    first = ca.SX.sym("first")
    last_time = ca.SX.sym("last_time")

    clock = timing.place(report.time, last_time, setup.period, first)
    length = ca.norm_2(report.quaternion_xyzw)
    sound = clock.usable * timing.physical(report) * (length > timing.LEAST_QUATERNION)
    report.time = clock.time
    report.quaternion_xyzw /= length
    filters = Filters(clock.dt, fresh=ca.logic_not(clock.continuous))
    drive = _drive(filters, report, model)
    solution = _SOLVERS[source](filters, report, pose, drive, setup.gyro_lag)

    motion = solution.motion
    tracked = motion.tracked()
    estimate = ESTIMATE.join(
        time=clock.time,
        position=tracked.position,
        velocity=tracked.velocity,
        height=motion.learned["height"],
        quaternion_xyzw=motion.attitude,
        body_rates=report.body_rates,
        force=_force(clock.dt, motion, drive),
        jumped=solution.jumped,
        **solution.fields,
    )
    accepted = sound * timing.in_range(estimate[1 : ESTIMATE.force.start])
    estimate[ESTIMATE.time] = ca.if_else(accepted, clock.time, math.nan)
    outputs = {
        "estimate": estimate,
        "memory": ca.if_else(sound, filters.new, filters.old),
        "last_time": ca.if_else(sound, clock.time, last_time),
        # A filter that has lost its way on a sound report starts again at the next.
        "first": ca.if_else(sound, ca.logic_not(accepted), first),
    }
    inputs = {**symbols, "first": first, "last_time": last_time, "memory": filters.old}
    return Kernel(f"estimate_{source.name.lower()}", inputs, outputs)


def _force(dt: ca.SX, motion: InertialFilter, drive: Drive) -> ca.SX:
    """Return v̇ + g over the step.

    Where an accelerometer shows it, the corrections to the velocity are left out. They are mostly the other
    sensors' errors, and cancelling those as a force would shake the vehicle.
    """
    velocity = ca.if_else(drive.measured, motion.predicted_velocity, motion.velocity)
    return (velocity - motion.last_velocity) / dt + GRAVITY * UP


def _drive(filters: Filters, report: Any, model: Any) -> Drive:
    """Return the accelerometer's specific force, or else the one that the commands should have given."""
    measured = ca.sumsqr(report.specific_force) > 0
    rotation = rotations.matrix(report.quaternion_xyzw)
    scale = filters.low_pass("thrust_scale", model.thrust_scale, _MODEL_SMOOTHING)
    curve = ThrustCurve(model.bend, hover=GRAVITY / scale)
    thrust = scale * Loop(*ca.vertsplit(model.loop)).thrust(filters, curve.thrust(model.thrust), sections=2)
    drag = (model.drag + model.axial_drag * UP) * (rotation.T @ report.velocity)
    standing = GRAVITY * rotation[2, :].T
    modelled = ca.if_else(report.airborne, thrust * UP - drag, standing)
    return Drive(
        report.body_rates, ca.if_else(measured, report.specific_force, modelled), measured, report.airborne
    )
