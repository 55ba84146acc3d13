"""The state from motion capture's raw poses, the gyro and the specific force.

A pose shows the marker frame, `latency` before it arrived:

    p_seen = p(t − latency)        R_seen = R(t − latency) · exp(marker)

Both unknowns show in flight, since the gyro feels each turn on time and about the body's own axes.
The vehicle's own position and velocity are not used: its filter made them from the same poses, less well.
"""

from __future__ import annotations

from typing import Any

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.estimation.attitude import AttitudeCheck, gyro_doubt
from ocp_ros.quadrotor.estimation.heading import find_heading
from ocp_ros.quadrotor.estimation.inertial import Doubt, Drive, InertialFilter, Measurement, Pose, Unknown
from ocp_ros.quadrotor.estimation.monitor import Monitor, robust
from ocp_ros.quadrotor.estimation.solution import Solution, unforeseen_acceleration
from ocp_ros.quadrotor.policy import clip
from ocp_ros.quadrotor.records import Source
from ocp_ros.quadrotor.rotations import UP

_LATENCY = Unknown(size=1, guess=0.005, spread=0.015, drift=2e-4, lowest=-0.05, highest=0.15)  # s
_MARKER = Unknown(size=3, guess=0.0, spread=0.04, drift=1e-4, lowest=-0.5, highest=0.5)  # rad

_NOISE_GUESS = 1e-3  # m
_LEAST_NOISE = 2e-4  # m
_OUTLIER = 0.04  # m from the prediction, beyond what timing and its own uncertainty explain.
_LATE = 0.03  # s by which a single pose may be late.
_PERSISTENT = 0.2  # s of outliers, after which they are the truth and the estimate moves to them.
_JERK = 30.0  # m/s³ and
_ANGULAR_ACCELERATION = 20.0  # rad/s²: what limits how well a pose is carried to the estimate's time.
_REPORTED_TILT = 0.01  # rad²·s: without an orientation, the vehicle's own tilt is trusted over seconds only.
_HEADING_SPREAD = 0.15  # rad, when it has just been measured or found.
_UNKNOWN_HEADING = 0.3  # s for which a wrong heading keeps an acceleration's error pointing one way.
_HEADING_SLEW = 1.5  # rad/s: a vehicle turns no faster because its heading was found.
_HEADING_SMOOTHING = 0.1  # s


def solve(filters: Filters, report: Any, pose: Any, drive: Drive, gyro_lag: ca.SX) -> Solution:
    """Write one step, from a `REPORT` and a `POSE` by field."""
    oriented = ca.sumsqr(pose.quaternion_xyzw) > 0
    age = report.time - pose.time
    start = Pose(
        position=pose.position + (age + _LATENCY.guess) * report.velocity,
        quaternion_xyzw=ca.if_else(oriented, pose.quaternion_xyzw, report.quaternion_xyzw),
    )
    doubt = Doubt(filters.recall("acceleration_doubt", 0), gyro_doubt(filters, report.body_rates))
    # The gyro is the clock that latency is measured against, so its own lag must be taken as known.
    known_lag = Unknown(size=1, guess=gyro_lag, spread=0.0, drift=0.0, lowest=0.0, highest=0.01)
    unknowns = {"gyro_lag": known_lag, "latency": _LATENCY, "marker": _MARKER}
    motion = InertialFilter(filters, drive, doubt, start, report.velocity, unknowns)
    error = motion.error
    tracked = motion.tracked()

    # What the pose should show, `ahead` seconds from now.
    ahead = -age - motion.learned["latency"]
    # With neither an orientation nor an accelerometer, latency cannot be told from drag.
    shift = error.jitter - ca.logic_or(oriented, drive.measured) * error.latency
    travel = ahead * tracked.velocity + ahead**2 / 2 * motion.acceleration
    track = Monitor(filters, "position", pose.position - tracked.position - travel)
    marker = rotations.exp(motion.learned["marker"] + ahead * report.body_rates)
    turn = AttitudeCheck(
        filters,
        motion,
        measured=ca.if_else(oriented, pose.quaternion_xyzw, motion.attitude),
        predicted=rotations.multiply(motion.attitude, marker),
        present=pose.new * oriented,
    )

    gate = _OUTLIER + _LATE * rotations.norm(motion.velocity) + 4 * ca.sqrt(motion.variance("position"))
    outlier = pose.new * (rotations.norm(track.innovation) > gate)
    accepted = pose.new * ca.logic_not(outlier)
    noise = track.white_noise(_NOISE_GUESS, _LEAST_NOISE, accepted, track.across(motion.velocity))
    jitter = track.jitter(motion.velocity, noise, accepted)
    expected = 3 * noise + motion.variance("position")
    expected += (jitter + motion.variance("latency")) * ca.sumsqr(motion.velocity)
    velocity_then = tracked.velocity + ahead * motion.acceleration
    position = Measurement(
        innovation=track.innovation,
        effect=tracked.position_error + ahead * error.velocity + velocity_then * shift,
        variance=robust(noise + (_JERK * ahead**3 / 6) ** 2, track.innovation, expected),
        counts=accepted,
    )

    # For how long the poses' orientation has not been usable.
    unoriented_for = filters.recall("unoriented_for", 1.0) + filters.dt
    unoriented_for = filters.store("unoriented_for", unoriented_for * ca.logic_not(turn.counts))
    measured_heading = unoriented_for < _PERSISTENT
    attitude = Measurement(
        innovation=ca.if_else(measured_heading, turn.innovation, _tilt_towards(report, motion)),
        effect=error.attitude
        + measured_heading * (motion.rotation @ error.marker + motion.angular_velocity * shift),
        variance=ca.if_else(
            measured_heading,
            turn.noise + (_ANGULAR_ACCELERATION * ahead**2 / 2) ** 2,
            _REPORTED_TILT / filters.dt,
        ),
        counts=ca.if_else(measured_heading, turn.counts * accepted, 1 - UP),
    )

    # Three things start the filter again: poses that have moved for good, a new heading, and on the floor
    # an orientation that has changed, since nothing is at stake there.
    rejected_for = filters.recall("rejected_for", 0)
    rejected_for = (
        ca.logic_not(accepted) * (rejected_for + filters.dt) * ca.logic_or(outlier, rejected_for > 0)
    )
    moved = outlier * (rejected_for > _PERSISTENT)
    filters.store("rejected_for", rejected_for * ca.logic_not(moved))
    seen = tracked.position + ca.if_else(accepted, track.innovation, track.residual)
    heading = find_heading(filters, motion.felt, seen, measured_heading)
    reoriented = turn.flipped * ca.logic_not(drive.airborne)
    turned = rotations.multiply(rotations.about_z(heading.turn_now * heading.error), motion.attitude)
    again = Pose(
        position=motion.position + moved * track.innovation,
        quaternion_xyzw=ca.if_else(reoriented, pose.quaternion_xyzw, turned),
    )
    restarting = ca.logic_or(ca.logic_or(moved, reoriented), ca.logic_or(heading.turn_now, filters.fresh))
    motion.restart(restarting, again, heading.known * _HEADING_SPREAD)

    going_on = ca.logic_not(restarting)
    measurements = [part._replace(counts=part.counts * going_on) for part in (position, attitude)]
    position_left, attitude_left = motion.correct(measurements, jitter)
    track.keep(position_left * ca.logic_not(moved), ca.logic_or(accepted, moved))
    turn.monitor.keep(attitude_left * going_on, ca.logic_or(turn.counts, reoriented))
    unforeseen = unforeseen_acceleration(track, expected, motion.velocity)
    unexplained = ca.logic_not(heading.known) * _UNKNOWN_HEADING * ca.sumsqr(motion.felt[:2])
    filters.store("acceleration_doubt", accepted * unforeseen + unexplained)

    return Solution(
        motion,
        jumped=moved,
        fields={
            "source": Source.POSES,
            "pose_latency": motion.learned["latency"],
            "marker_tilt": motion.learned["marker"][:2],
            "heading_offset": _heading_offset(filters, report.quaternion_xyzw, motion.attitude),
        },
    )


def _tilt_towards(report: Any, motion: InertialFilter) -> ca.SX:
    """Return the turn that would give the estimate the reported tilt, whatever the two headings are."""
    up_in_body = rotations.matrix(report.quaternion_xyzw)[2, :].T
    return ca.cross(motion.rotation @ up_in_body, UP)


def _heading_offset(filters: Filters, reported: ca.SX, estimated: ca.SX) -> ca.SX:
    """Return the reported heading less the estimated one: the vehicle holds a heading by its own."""
    difference = rotations.twist(rotations.multiply(reported, rotations.conjugate(estimated)))
    offset = filters.recall("heading_offset", difference)
    remaining = rotations.wrapped(difference - offset)
    rate = clip(remaining / (_HEADING_SMOOTHING + filters.dt), -_HEADING_SLEW, _HEADING_SLEW)
    return filters.store("heading_offset", rotations.wrapped(offset + rate * filters.dt))
