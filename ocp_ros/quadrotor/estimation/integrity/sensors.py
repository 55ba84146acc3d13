"""The raw sensors against each other and against the commands, with no regard to the estimate."""

from __future__ import annotations

from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.estimation import timing
from ocp_ros.quadrotor.estimation.integrity.layouts import Footing, Positioning
from ocp_ros.quadrotor.estimation.integrity.reckoning import Reckoning
from ocp_ros.quadrotor.signals import GRAVITY

_RATE_MEMORY = 2.0  # s over which the disagreements of the body rates add up.
_WRONG_GYRO = 0.2  # rad by which the gyro may stray from both the attitude and the commands,
_AGREE = (
    0.6,
    0.9,
)  # if those two differ by under this share of that: followed as rates, or as a feed-forward.
_UNRESPONSIVE = 0.3  # rad by which it may stray from the commands alone,
_STRAYING = 0.6  # at this many rad/s,
_KNOCK_TIME = 0.25  # for longer than the s that a knock lasts.
_STILL = 0.08  # rad/s: a vehicle that turns no faster may be standing on something.
_HICCUP = 0.025  # s: a state this much later than usual means that commands were held up too,
_HICCUP_TIME = 0.2  # and these s pass before the rates follow them again.
_USUAL_AGE_SMOOTHING = 0.5  # s

# The accelerometer's z over what the thrust should give. No change of load or battery goes beyond these.
_LEAST_FORCE = 0.5
_MOST_FORCE = 2.2
_THRUST_MOVES = 1.0  # m/s³: a change of the thrust that any accelerometer shows within a few samples.
_WRONG_FORCE_TIME = 0.06  # s: longer than a bump.

_FROZEN_TIME = 0.15  # s for which no real sensor repeats itself.
_LIVELY = 2e-3  # rad/s: a gyro that changes this much from one sample to the next is a real one.
_LIVELINESS_SMOOTHING = 0.1  # s
_JOLT_SMOOTHING = 0.05  # s: a touchdown is quicker than this, and the motors are slower.


class SensorCheck(NamedTuple):
    """Fields of `ALARMS` and `EVIDENCE`."""

    frozen: ca.SX
    all_frozen: ca.SX
    gyro: ca.SX
    unresponsive: ca.SX
    force: ca.SX
    gyro_attitude: ca.SX
    gyro_commands: ca.SX
    attitude_commands: ca.SX
    jolt: ca.SX


def check_sensors(filters: Filters, reading: Any, trust: Any, reckoning: Reckoning) -> SensorCheck:
    """Write one step, from a `READING` and a `TRUST` by field."""
    standing = reading.footing == Footing.STANDING
    clear_of_floor = reading.footing != Footing.NEAR_FLOOR
    airborne = clear_of_floor * (reading.footing >= Footing.FLYING)

    rates = reckoning.rates
    commanded = rates.measured * airborne * _link_is_smooth(filters, reading)
    gyro_attitude = _drift(
        filters, "gyro_attitude", rates.measured * clear_of_floor, rates.gyro, rates.attitude
    )
    gyro_commands = _drift(filters, "gyro_commands", commanded, rates.gyro, rates.commands)
    attitude_commands = _drift(filters, "attitude_commands", commanded, rates.attitude, rates.commands)
    against_gyro = ca.fmin(gyro_attitude, gyro_commands)
    outvoted = attitude_commands < ca.if_else(trust.follows_rates, *_AGREE) * against_gyro
    gyro_unchanged = _unchanged_for(filters, "gyro", reading.gyro)
    stuck = gyro_unchanged > _FROZEN_TIME

    straying = commanded * (rotations.norm((rates.gyro - rates.commands)[:2]) > _STRAYING)
    unresponsive = ca.fmin(gyro_commands / _UNRESPONSIVE, _tally(filters, "strayed", straying) / _KNOCK_TIME)
    may_stand = (reading.footing >= Footing.LANDING) * (rotations.norm(rates.gyro[:2]) < _STILL)

    # A noiseless simulation repeats itself too, but then its gyro shows nothing at all.
    gyro = ca.if_else(timing.in_range(reading.gyro), reading.gyro, 0)
    change = rotations.norm(gyro - filters.previous("last_gyro", gyro))
    lively = filters.low_pass("liveliness", change, _LIVELINESS_SMOOTHING) > _LIVELY
    motion = ca.vertcat(reading.reported_position, reading.reported_velocity)
    motion_unchanged = _unchanged_for(filters, "motion", motion)
    flown_on = (reading.positioning == Positioning.REPORTS) * ca.logic_not(standing)
    all_unchanged = (rotations.norm(gyro) > _LIVELY) * ca.fmin(motion_unchanged, gyro_unchanged)

    force = ca.if_else(reckoning.has_force, reading.specific_force, 0)
    return SensorCheck(
        frozen=clear_of_floor * ca.fmax(flown_on * lively * motion_unchanged, all_unchanged) / _FROZEN_TIME,
        all_frozen=clear_of_floor * (all_unchanged > _FROZEN_TIME / 2),
        gyro=airborne * ca.if_else(stuck, gyro_attitude, outvoted * against_gyro) / _WRONG_GYRO,
        unresponsive=trust.follows_rates * airborne * ca.logic_not(may_stand) * unresponsive,
        force=_wrong_force(filters, reading, reckoning) / _WRONG_FORCE_TIME,
        gyro_attitude=gyro_attitude,
        gyro_commands=gyro_commands,
        attitude_commands=attitude_commands,
        jolt=reckoning.has_force * filters.high_pass("jolt", force[2], _JOLT_SMOOTHING),
    )


def _wrong_force(filters: Filters, reading: Any, reckoning: Reckoning) -> ca.SX:
    """Return for how long the accelerometer has read what the thrust cannot give."""
    felt = reading.specific_force[2]
    flying = reading.footing == Footing.FLYING
    least = _LEAST_FORCE * ca.if_else(reading.footing == Footing.STANDING, GRAVITY, reckoning.lift)
    most = _MOST_FORCE * ca.fmax(reckoning.lift, GRAVITY)
    wrong = ca.logic_or(felt < least, flying * (felt > most))
    # Under thrust it is never still, unless nothing else changes either.
    thrust_moved = (
        ca.fabs(reckoning.lift - filters.previous("lift", reckoning.lift)) > _THRUST_MOVES * filters.dt
    )
    stuck = flying * thrust_moved * (_unchanged_for(filters, "force", reading.specific_force) > _FROZEN_TIME)
    return _tally(filters, "wrong_force", reckoning.has_force * ca.logic_or(wrong, stuck))


def _link_is_smooth(filters: Filters, reading: Any) -> ca.SX:
    """Return whether the commands have lately been reaching the vehicle on time, as far as can be told."""
    lateness = filters.high_pass("age", reading.age, _USUAL_AGE_SMOOTHING)
    usual_step = filters.low_pass("usual_step", filters.dt, _USUAL_AGE_SMOOTHING)
    hiccup = ca.fmax(lateness, filters.dt - usual_step) > _HICCUP
    since = filters.store(
        "since_hiccup", ca.logic_not(hiccup) * (filters.recall("since_hiccup", 1) + filters.dt)
    )
    return since > _HICCUP_TIME


def _drift(filters: Filters, name: str, counts: ca.SX, first: ca.SX, second: ca.SX) -> ca.SX:
    """Return the tilt that the difference of two body rates has added up to lately."""
    total = filters.recall(name, ca.DM.zeros(2)) * (1 - filters.dt / _RATE_MEMORY)
    return rotations.norm(filters.store(name, total + counts * filters.dt * (first - second)[:2]))


def _tally(filters: Filters, name: str, holds: ca.SX) -> ca.SX:
    """Count time while something holds, and lose it again while it does not."""
    return filters.store(name, ca.fmax(filters.recall(name, 0) + filters.dt * (2 * holds - 1), 0))


def _unchanged_for(filters: Filters, name: str, values: ca.SX) -> ca.SX:
    same = ca.sumsqr(values - filters.previous(f"{name}_repeated", values)) == 0
    return filters.store(f"{name}_unchanged", same * (filters.recall(f"{name}_unchanged", 0) + filters.dt))
