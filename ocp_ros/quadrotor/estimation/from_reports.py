"""The state from what the vehicle's own filter reports, the gyro and the specific force.

A Crazyflie's filter knows nothing of drag or wind, so its velocity and tilt are wrong while they act, and its
position less so. That shows as slip: the position moves further than the velocity says, and the attitude
turns further than the gyro says. Each report is trusted as far as its slip allows, so a clean state passes
almost unchanged.

The slip is also the sum of that filter's corrections, which are in proportion to its position's error:

    p_reported = p − response · slip        v_reported = v − lag · v̇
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
_POSITION_PER_SLIP = 6e-4  # s³
_VELOCITY_PER_SLIP = 1.5  # s
_ATTITUDE_PER_SLIP = 1.5  # s³
# The share of the first two that counts on each axis without an accelerometer. The reported height is then
# followed closely, since a wrong motor lag would mislead the prediction from the thrust.
_WITHOUT_ACCELEROMETER = ca.DM([1, 1, 0.02])
# (m/s)²/s of the prediction. A position that walks with a density q is as good as the prediction at
# ω² = this / q, and there its error has a density of q² / this.
_USUAL_ERROR = 3e-4
_MOST_WANDER = 2e-3  # m²·s: any more, and the estimate would stray from the position for many seconds.

_SLIP_SMOOTHING = 0.06  # s: keeps the position's rounding out of the slip that corrects it.

# How far a working filter's reports can be from the truth, drift aside.
_LEASH = 0.025  # m,
_WALK_TIME = 1.0  # plus this many s of a walk,
_LONGEST_LEASH = 0.05  # up to this many m.
_STRAYING_MEMORY = 1.0  # s

# A position has jumped if it is further than this from where it was expected.
_JUMP = 0.05  # m,
_JUMP_TIMING = 0.015  # plus this many s of travel,
_JUMP_DRIFT = 0.3  # plus this speed in m/s, across a gap,
_JUMP_WALK = 5.0  # plus this many standard deviations of its walk.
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
    largest += _JUMP_WALK * ca.sqrt(filters.recall("walk", 0) * dt)
    foreseen_travel = dt * (motion.velocity + motion.last_velocity) / 2
    jumped = ca.logic_not(filters.fresh) * (rotations.norm(travel - foreseen_travel) > largest)
    steady = ca.logic_not(ca.logic_or(jumped, filters.fresh))
    slipped = steady * (travel - expected_travel)
    power = _slip_powers(filters, slip(filters, "velocity", slipped), drive.measured)
    walk = wander(filters, "position", slipped)
    filters.store("walk", walk[0])
    walking = ca.fmin(walk**2 / _USUAL_ERROR, _MOST_WANDER)

    quick_slip = filters.low_pass("quick_slip", slipped / dt, _SLIP_SMOOTHING)
    corrected = report.position + motion.learned["response"] * quick_slip
    track = Monitor(filters, "position", corrected - tracked.position)
    noise = track.white_noise(*_POSITION_NOISE, steady, track.across(motion.velocity))
    jitter = track.jitter(motion.velocity, noise, steady)
    # However rough the reports are, an estimate that strays far from them has been misled by something else.
    leash_squared = ca.fmin(_LEASH**2 + _WALK_TIME * walk[0], _LONGEST_LEASH**2)
    straying = ca.sumsqr(report.position - tracked.position) / leash_squared
    straying = ca.fmax(straying, filters.low_pass("straying", steady * straying, _STRAYING_MEMORY))
    distrust = ca.if_else(drive.measured, 1, _WITHOUT_ACCELEROMETER)
    position = Measurement(
        innovation=track.innovation,
        effect=tracked.position_error + motion.velocity * error.jitter - quick_slip * error.response,
        variance=noise + distrust / (1 + straying**2) * (_POSITION_PER_SLIP * power + walking) / dt,
        counts=steady,
    )
    speed = Monitor(filters, "speed", unlagged - tracked.velocity)
    velocity = Measurement(
        innovation=speed.innovation,
        effect=tracked.velocity_error + acceleration * (error.jitter - error.velocity_lag),
        variance=speed.white_noise(*_VELOCITY_NOISE, steady) + distrust * _VELOCITY_PER_SLIP * power / dt,
        counts=steady,
    )
    turn = AttitudeCheck(filters, motion, report.quaternion_xyzw, motion.attitude, present=1)
    turn_slip = turn.gyro_trust * beyond_noise(turn.slip_power)
    attitude = Measurement(
        innovation=turn.innovation,
        effect=error.attitude + motion.angular_velocity * error.jitter,
        variance=turn.noise + _ATTITUDE_PER_SLIP * turn_slip / dt,
        counts=steady * turn.counts,
    )
    expected = 3 * noise + ca.fmin(ca.sum1(position.variance), leash_squared / 4)
    expected += jitter * ca.sumsqr(motion.velocity)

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
    fields = {"source": Source.REPORTED, "velocity_lag": ca.fmax(lag, 0), "slip": ca.sqrt(power[0])}
    return Solution(motion, jumped, fields)


def _slip_powers(filters: Filters, slipping: ca.SX, felt: ca.SX) -> ca.SX:
    """Return the slip's power for each axis. With an accelerometer to go by, any slip counts for all."""
    powers = ca.vertcat(ca.sumsqr(slipping[:2]), 2 * slipping[2] ** 2)
    horizontal, vertical = ca.vertsplit(beyond_noise(slip_power(filters, "velocity", powers)))
    return ca.vertcat(horizontal, horizontal, vertical + felt * horizontal)
