"""The state from what the vehicle's own filter reports, the gyro and the specific force.

A Crazyflie's filter knows nothing of drag or wind, so its velocity and tilt are wrong while they act, and its
position less so. That shows as slip: the position moves further than the velocity says, and the attitude
turns further than the gyro says. Each report is trusted as far as its slip allows, so a clean state passes
almost unchanged.

That filter's position is pushed along by its wrong velocity, until its corrections make up for it:

    p_reported = p + response · (v_reported − v)        v_reported = v − lag · v̇
"""

from __future__ import annotations

from typing import Any

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.estimation.attitude import AttitudeCheck, gyro_doubt
from ocp_ros.quadrotor.estimation.inertial import Doubt, Drive, InertialFilter, Measurement, Pose, Unknown
from ocp_ros.quadrotor.estimation.monitor import Monitor, beyond_noise, slip, slip_power, wander
from ocp_ros.quadrotor.estimation.solution import Solution, unforeseen_acceleration
from ocp_ros.quadrotor.records import Source

_VELOCITY_LAG = Unknown(size=1, guess=0.0, spread=0.02, drift=2e-4, lowest=-0.01, highest=0.15)  # s
_RESPONSE = Unknown(size=1, guess=0.0, spread=0.05, drift=1e-2, lowest=0.0, highest=0.3)  # s
_GYRO_LAG_SPREAD = 0.003  # s

_POSITION_NOISE = (1e-3, 1e-4)  # m: a first guess, and the least that is believed.
_VELOCITY_NOISE = (0.01, 1e-3)  # m/s, likewise.
# Errors that last are worth many samples of white noise. These turn a slip's power into spectral densities.
_POSITION_PER_SLIP = 1e-3  # s³
_VELOCITY_PER_SLIP = 2.0  # s
_ATTITUDE_PER_SLIP = 2.0  # s³
# (m/s)²/s of the prediction. A position that walks with a density q is as good as the prediction at
# ω² = this / q, and there its error has a density of q² / this.
_USUAL_ERROR = 2e-4
_MOST_WANDER = 2e-3  # m²·s: any more, and the estimate would stray from the position for many seconds.

# A position has jumped if it is further than this from where it was expected.
_JUMP = 0.05  # m,
_JUMP_TIMING = 0.015  # plus this many s of travel,
_JUMP_DRIFT = 0.3  # plus this speed in m/s, across a gap.
_HEADING_SPREAD = 0.05  # rad


def solve(filters: Filters, report: Any, pose: Any, drive: Drive, gyro_lag: ca.SX) -> Solution:
    """Write one step, from a `REPORT` by field."""
    dt = filters.dt
    start = Pose(report.position, report.quaternion_xyzw)
    doubt = Doubt(filters.recall("acceleration_doubt", 0), gyro_doubt(filters, report.body_rates))
    unknowns = {
        "gyro_lag": Unknown(1, gyro_lag, _GYRO_LAG_SPREAD, drift=1e-4, lowest=-0.01, highest=0.02),
        "velocity_lag": _VELOCITY_LAG,
        "response": _RESPONSE,
    }
    motion = InertialFilter(filters, drive, doubt, start, report.velocity, unknowns)
    error = motion.error
    tracked = motion.tracked()

    lag = motion.learned["velocity_lag"]
    acceleration = filters.low_pass("lagged_acceleration", motion.acceleration, ca.fmax(lag, 0))
    unlagged = report.velocity + lag * acceleration
    travel = report.position - filters.previous("reported_position", report.position)
    expected_travel = dt * (unlagged + filters.previous("reported_velocity", unlagged)) / 2
    largest = _JUMP + _JUMP_TIMING * rotations.norm(motion.velocity) + _JUMP_DRIFT * dt
    foreseen_travel = dt * (motion.velocity + motion.last_velocity) / 2
    jumped = ca.logic_not(filters.fresh) * (rotations.norm(travel - foreseen_travel) > largest)
    steady = ca.logic_not(ca.logic_or(jumped, filters.fresh))
    slipped = steady * (travel - expected_travel)
    power = beyond_noise(slip_power(filters, "velocity", slip(filters, "velocity", slipped)))

    velocity_error = unlagged - tracked.velocity
    response = motion.learned["response"]
    corrected = report.position - response * velocity_error
    track = Monitor(filters, "position", corrected - tracked.position)
    noise = track.white_noise(*_POSITION_NOISE, steady, track.across(motion.velocity))
    jitter = track.jitter(motion.velocity, noise, steady)
    walking = ca.fmin(wander(filters, slipped) ** 2 / _USUAL_ERROR, _MOST_WANDER)
    position = Measurement(
        innovation=track.innovation,
        effect=tracked.position_error
        + motion.velocity * error.jitter
        + velocity_error * error.response
        - response * tracked.velocity_error,
        variance=noise + (_POSITION_PER_SLIP * power + walking) / dt,
        counts=steady,
    )
    speed = Monitor(filters, "speed", velocity_error)
    velocity = Measurement(
        innovation=speed.innovation,
        effect=tracked.velocity_error + acceleration * (error.jitter - error.velocity_lag),
        variance=speed.white_noise(*_VELOCITY_NOISE, steady) + _VELOCITY_PER_SLIP * power / dt,
        counts=steady,
    )
    turn = AttitudeCheck(filters, motion, report.quaternion_xyzw, motion.attitude, present=1)
    turn_slip = beyond_noise(turn.slip_power)
    attitude = Measurement(
        innovation=turn.innovation,
        effect=error.attitude + motion.angular_velocity * error.jitter,
        variance=turn.noise + ca.logic_not(turn.gyro_wrong) * _ATTITUDE_PER_SLIP * turn_slip / dt,
        counts=steady * turn.counts,
    )
    expected = ca.sum1(position.variance) + motion.variance("position") + jitter * ca.sumsqr(motion.velocity)

    # In the air, the gyro carries the attitude past a flip, unless the whole state has moved.
    reoriented = turn.flipped * ca.logic_or(jumped, ca.logic_not(drive.airborne))
    again = Pose(
        motion.position + report.position - tracked.position,
        ca.if_else(reoriented, report.quaternion_xyzw, motion.attitude),
    )
    restarting = ca.logic_or(ca.logic_not(steady), reoriented)
    motion.restart(restarting, again, _HEADING_SPREAD)

    going_on = ca.logic_not(restarting)
    measurements = [part._replace(counts=part.counts * going_on) for part in (position, velocity, attitude)]
    position_left, velocity_left, attitude_left = motion.correct(measurements, jitter)
    track.keep(going_on * position_left, 1)
    speed.keep(velocity_left, 1)
    turn.monitor.keep(ca.logic_not(reoriented) * attitude_left, ca.logic_or(turn.counts, reoriented))
    filters.store("acceleration_doubt", going_on * unforeseen_acceleration(track, expected, motion.velocity))
    return Solution(motion, jumped, {"source": Source.REPORTED, "velocity_lag": ca.fmax(lag, 0)})
