"""The raw sensors against each other and against the commands, with no regard to the estimate."""

from __future__ import annotations

import itertools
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
# if those two differ by under this share of that: with the rates followed, and as a feed-forward.
_AGREE = (0.6, 0.9)
_LEAP = 0.2  # rad in one step, more than the gyro: no vehicle turns so fast.

# States that are later than their stamps say: the gyro then follows a delayed copy of the commanded rates.
_TRIAL_DELAYS = (0.11, 0.18, 0.28, 0.45)  # s: the least is more than a slow motor and a slow link add up to.
_SWING_MEMORY = 0.5  # s: a swing is the rates' integral over this long, so that an offset does not count,
_SWING_SMOOTHING = 0.08  # smoothed twice over so many s, so that neither does a limit cycle at 4 Hz.
_FORCE_WEIGHT = 0.3  # rad/s for each m/s² of thrust: either then strays from its model about as much.
_FULL_THRUST = 0.95  # Of the most thrust: beyond it the motors have none left to turn the vehicle on time.
_FIT_TIME = 0.5  # s over which each fit is judged: about one period of the swings that a delay causes.
_LEAST_MISFIT = 0.09  # rad RMS between the swings of the gyro and of the commands,
_EXPLAINED = 0.25  # of whose square a delay must leave no more than this share,
_EXPLAINED_WITH_FORCE = 0.08  # or this one if the accelerometer counts, which a change of the load misleads.
_HICCUP = 0.025  # s: a state this much later than usual means that commands were held up too,
_HICCUP_TIME = 0.2  # and these s pass before the rates follow them again.
_USUAL_AGE_SMOOTHING = 0.5  # s

# The accelerometer's z over what the thrust should give. No change of load or battery goes beyond these.
_LEAST_FORCE = 0.4
_MOST_FORCE = 2.2
_SLOWEST_MOTORS = 0.2  # s of lag and delay beyond the model's.
_THRUST_MOVES = 1.0  # m/s³: a change of the thrust that any accelerometer shows within a few samples.
_WRONG_FORCE_TIME = 0.06  # s: longer than a bump.

_FROZEN_TIME = 0.15  # s for which no real sensor repeats itself.
_FROZEN_AXIS_TIME = 1.0  # s, likewise for one coordinate, which a good hover can hold for a moment.
_LIVELY = 2e-3  # rad/s: a gyro that changes this much from one sample to the next is a real one.
_LIVELINESS_SMOOTHING = 0.1  # s
_LEAST_JOLT = 5.0  # m/s² more than gravity: with less, an accelerometer has only come back to life.
_JOLT_SMOOTHING = 0.05  # s: a touchdown is quicker than this, and the motors are slower.


class SensorCheck(NamedTuple):
    """Fields of `ALARMS` and `EVIDENCE`."""

    frozen: ca.SX
    all_frozen: ca.SX
    gyro: ca.SX
    gyro_late: ca.SX
    late: ca.SX
    force: ca.SX
    attitude_jumped: ca.SX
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
    leap = rates.measured * filters.dt * (rotations.norm(rates.attitude) - rotations.norm(rates.gyro)) > _LEAP
    attitude_jumped = filters.store("leapt", ca.logic_or(filters.recall("leapt", 0), airborne * leap))
    outvoted *= ca.logic_not(attitude_jumped)
    gyro_unchanged = _unchanged_for(filters, "gyro", reading.gyro)
    stuck = gyro_unchanged > _FROZEN_TIME

    spare_thrust = (
        filters.low_pass("used_thrust", reading.thrust / trust.most_thrust, _SLOWEST_MOTORS) < _FULL_THRUST
    )
    gyro_late, late = _lateness(filters, reading, reckoning, commanded * spare_thrust)

    # A noiseless simulation repeats itself too, but then its gyro shows nothing at all.
    gyro = ca.if_else(timing.in_range(reading.gyro), reading.gyro, 0)
    change = rotations.norm(gyro - filters.previous("last_gyro", gyro))
    lively = filters.low_pass("liveliness", change, _LIVELINESS_SMOOTHING) > _LIVELY
    motion = ca.vertcat(reading.reported_position, reading.reported_velocity)
    motion_unchanged = _unchanged_for(filters, "motion", motion)
    flown_on = (reading.positioning == Positioning.REPORTS) * ca.logic_not(standing)
    axis_frozen = airborne * _axis_unchanged_for(filters, reading, gyro) / _FROZEN_AXIS_TIME
    all_unchanged = (rotations.norm(gyro) > _LIVELY) * ca.fmin(motion_unchanged, gyro_unchanged)
    frozen_for = ca.fmax(flown_on * lively * motion_unchanged, all_unchanged)

    force = ca.if_else(reckoning.has_force, reading.specific_force, 0)
    return SensorCheck(
        frozen=ca.fmax(clear_of_floor * frozen_for / _FROZEN_TIME, axis_frozen),
        all_frozen=clear_of_floor * (all_unchanged > _FROZEN_TIME / 2),
        gyro=airborne * ca.if_else(stuck, gyro_attitude, outvoted * against_gyro) / _WRONG_GYRO,
        gyro_late=trust.follows_rates * airborne * gyro_late,
        late=trust.follows_rates * airborne * late,
        force=_wrong_force(filters, reading, reckoning) / _WRONG_FORCE_TIME,
        attitude_jumped=attitude_jumped,
        gyro_attitude=gyro_attitude,
        gyro_commands=gyro_commands,
        attitude_commands=attitude_commands,
        jolt=trust.accelerometer
        * reckoning.has_force
        * (force[2] > GRAVITY + _LEAST_JOLT)
        * filters.high_pass("jolt", force[2], _JOLT_SMOOTHING),
    )


def fading_sum(filters: Filters, name: str, change: ca.SX, memory: float) -> ca.SX:
    """Return the sum of the changes, which fades over `memory` seconds."""
    before = filters.recall(name, ca.DM.zeros(*change.shape))
    return filters.store(name, before * (1 - filters.dt / memory) + change)


def _lateness(filters: Filters, reading: Any, reckoning: Reckoning, counts: ca.SX) -> tuple[ca.SX, ca.SX]:
    """Return how clearly the gyro, and both inertial sensors, follow the commands with a long delay.

    The second raises no alarm, since a load that is dropped makes the accelerometer look late too.
    """
    force = ca.if_else(reckoning.has_force, reading.specific_force[2], reckoning.lift)
    thrusts = _FORCE_WEIGHT * filters.high_pass("thrusts", ca.vertcat(force, reckoning.lift), _SWING_MEMORY)
    felt = ca.vertcat(reckoning.rates.gyro[:2], thrusts[0])
    commanded = ca.vertcat(reckoning.rates.commands[:2], thrusts[1])
    both = ca.horzcat(felt, ca.if_else(counts, commanded, felt))
    swings = fading_sum(filters, "swings", filters.dt * both, _SWING_MEMORY)
    swings = filters.low_pass("swings_1", swings, _SWING_SMOOTHING)
    felt, commanded = ca.horzsplit(filters.low_pass("swings_2", swings, _SWING_SMOOTHING))
    trials = [commanded]
    for index, (last, delay) in enumerate(itertools.pairwise((0.0, *_TRIAL_DELAYS))):
        trials.append(filters.delay(f"trial_{index}", trials[-1], delay - last))
    squares = ca.horzcat(*((felt - trial) ** 2 for trial in trials))
    misfits = filters.low_pass("misfits", counts * squares, _FIT_TIME)
    by_gyro = _delay_level(ca.sum1(misfits[:2, :]), _EXPLAINED)
    return by_gyro, ca.fmax(by_gyro, _delay_level(ca.sum1(misfits), _EXPLAINED_WITH_FORCE))


def _delay_level(misfits: ca.SX, explained: float) -> ca.SX:
    return misfits[0] / ca.fmax(ca.mmin(misfits[1:]) / explained, _LEAST_MISFIT**2)


def _axis_unchanged_for(filters: Filters, reading: Any, gyro: ca.SX) -> ca.SX:
    """Return for how long one coordinate of the measured motion has repeated itself, while noise shakes all.

    In a hover nothing else tells a vehicle that drifts along a frozen axis from one that leans into a wind.
    """
    changes = ca.fabs(gyro - filters.previous("gyro_axes", gyro))
    noisy = ca.mmin(filters.low_pass("axis_liveliness", changes, _FROZEN_AXIS_TIME)) > _LIVELY / 2
    by_poses = ca.horzcat(reading.pose_position, ca.DM.zeros(3))
    by_reports = ca.horzcat(reading.reported_position, reading.reported_velocity)
    measured = ca.if_else(reading.positioning == Positioning.REPORTS, by_reports, by_poses)
    flying = reading.footing != Footing.STANDING
    times = [_unchanged_for(filters, f"axis_{axis}", measured[axis, :].T, flying) for axis in range(3)]
    return noisy * ca.mmax(ca.vertcat(*times))


def _wrong_force(filters: Filters, reading: Any, reckoning: Reckoning) -> ca.SX:
    """Return for how long the accelerometer has read what the thrust cannot give."""
    felt = reading.specific_force[2]
    flying = reading.footing == Footing.FLYING
    # Slow motors trail the model, so a thrust that has just risen does not count yet.
    lift = ca.fmin(reckoning.lift, filters.low_pass("slow_lift", reckoning.lift, _SLOWEST_MOTORS))
    least = _LEAST_FORCE * ca.if_else(reading.footing == Footing.STANDING, GRAVITY, lift)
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
    return rotations.norm(fading_sum(filters, name, counts * filters.dt * (first - second)[:2], _RATE_MEMORY))


def _tally(filters: Filters, name: str, holds: ca.SX) -> ca.SX:
    """Count time while something holds, and lose it again while it does not."""
    return filters.store(name, ca.fmax(filters.recall(name, 0) + filters.dt * (2 * holds - 1), 0))


def _unchanged_for(filters: Filters, name: str, values: ca.SX, counts: Any = 1) -> ca.SX:
    same = counts * (ca.sumsqr(values - filters.previous(f"{name}_repeated", values)) == 0)
    return filters.store(f"{name}_unchanged", same * (filters.recall(f"{name}_unchanged", 0) + filters.dt))
