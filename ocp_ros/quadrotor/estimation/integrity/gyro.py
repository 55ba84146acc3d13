"""The gyro against the reported attitude, with the commands and the motion as referees."""

from __future__ import annotations

from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.estimation import timing
from ocp_ros.quadrotor.estimation.integrity.counters import fading_sum
from ocp_ros.quadrotor.estimation.integrity.layouts import Footing, Positioning, in_free_flight
from ocp_ros.quadrotor.estimation.integrity.reckoning import Reckoning
from ocp_ros.quadrotor.signals import GRAVITY

_MEMORY = 2.0  # s over which the disagreements add up.
_WRONG_GYRO = 0.2  # rad by which the gyro may stray from the attitude and from one of the two referees,
_COMMANDS_AGREE = 0.6  # if the commands stray from the attitude by under this share of that,
_MOTION_AGREES = 0.45  # or the motion by under this share.
_LEAST_FOR_MOTION = 0.1  # rad: the motion cannot referee a smaller disagreement.
_LEAP = 0.2  # rad in one step, more than the gyro: no vehicle turns so fast.
_MOTION_SMOOTHING = 0.08  # s, three times over: it leaves 0.03 rad of a Lighthouse's noise.


class GyroCheck(NamedTuple):
    """Fields of `EVIDENCE`."""

    gyro: ca.SX
    attitude_jumped: ca.SX
    gyro_attitude: ca.SX
    gyro_commands: ca.SX
    attitude_commands: ca.SX


def check_gyro(
    filters: Filters, reading: Any, reckoning: Reckoning, commanded: ca.SX, stuck: ca.SX
) -> GyroCheck:
    """Write one step. `commanded` is whether the rates should follow the commands."""
    rates = reckoning.rates
    lifted = (reading.footing != Footing.STANDING) * (reading.footing != Footing.NEAR_FLOOR)

    def drift(name: str, counts: ca.SX, first: ca.SX, second: ca.SX) -> ca.SX:
        """Return the roll and pitch that the difference of two body rates has added up to lately."""
        return fading_sum(filters, name, counts * filters.dt * (first - second)[:2], _MEMORY)

    clear_of_floor = reading.footing != Footing.NEAR_FLOOR
    apart = drift("gyro_attitude", rates.measured * clear_of_floor, rates.gyro, rates.attitude)
    gyro_attitude = rotations.norm(apart)
    gyro_commands = rotations.norm(drift("gyro_commands", commanded, rates.gyro, rates.commands))
    attitude_commands = rotations.norm(drift("attitude_commands", commanded, rates.attitude, rates.commands))
    against_both = ca.fmin(gyro_attitude, gyro_commands)
    by_commands = against_both * (attitude_commands < _COMMANDS_AGREE * against_both)

    smooth_apart = rotations.norm(_smoothed(filters, "apart", apart))
    by_motion = smooth_apart * (
        _tilt_error_by_motion(filters, reading, reckoning) < _MOTION_AGREES * smooth_apart
    )
    # A filter bends its attitude to fit a wrong position, so the commands have the last word.
    commands_object = gyro_commands < attitude_commands
    by_motion *= ca.logic_not(commands_object) * (smooth_apart > _LEAST_FOR_MOTION)

    leap = rates.measured * filters.dt * (rotations.norm(rates.attitude) - rotations.norm(rates.gyro)) > _LEAP
    leapt = ca.logic_or(filters.recall("leapt", 0), in_free_flight(reading.footing) * leap)
    outvoted = ca.logic_not(filters.store("leapt", leapt)) * ca.fmax(by_commands, by_motion)
    wrong_by = lifted * ca.if_else(stuck, gyro_attitude, outvoted)
    return GyroCheck(wrong_by / _WRONG_GYRO, leapt, gyro_attitude, gyro_commands, attitude_commands)


def _tilt_error_by_motion(filters: Filters, reading: Any, reckoning: Reckoning) -> ca.SX:
    """Return the recent change of the reported tilt's error, in rad, from where the force moved the vehicle.

    p̈ = R f − g e_z, so sideways an error of the tilt in R shows as (p̈ − R f) / g.
    """
    by_poses = reading.positioning != Positioning.REPORTS
    position = _held(
        filters, "position", ca.if_else(by_poses, reading.pose_position, reading.reported_position)[:2]
    )
    thrust_only = ca.vertcat(0, 0, reckoning.lift)
    force = ca.if_else(reckoning.has_force, reading.specific_force, thrust_only)
    attitude = reading.reported_quaternion_xyzw / ca.norm_2(reading.reported_quaternion_xyzw)
    felt = _held(filters, "force", (rotations.matrix(attitude) @ force)[:2])

    velocity = filters.slope("seen_velocity", position, _MOTION_SMOOTHING)
    seen = filters.slope("seen_acceleration", velocity, _MOTION_SMOOTHING)
    seen = filters.low_pass("seen_smooth", seen, _MOTION_SMOOTHING)
    error = seen - _smoothed(filters, "felt_force", felt)
    return rotations.norm(filters.high_pass("motion_error", error, _MEMORY)) / GRAVITY


def _smoothed(filters: Filters, name: str, value: ca.SX) -> ca.SX:
    for stage in range(3):
        value = filters.low_pass(f"{name}_{stage}", value, _MOTION_SMOOTHING)
    return value


def _held(filters: Filters, name: str, value: ca.SX) -> ca.SX:
    """Return the last value that was there."""
    last = filters.recall(f"held_{name}", ca.DM.zeros(value.numel()))
    return filters.store(f"held_{name}", ca.if_else(timing.in_range(value), value, last))
