"""States that are later than their stamps say: the gyro then follows the commands with a delay."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor.estimation.integrity.counters import fading_sum
from ocp_ros.quadrotor.estimation.integrity.reckoning import Reckoning

_TRIAL_DELAYS = (0.11, 0.18, 0.28, 0.45)  # s: the least is more than a slow motor and a slow link add up to.
_SWING_MEMORY = 0.5  # s: a swing is the rates' integral over this long, so that an offset does not count,
_SWING_SMOOTHING = 0.08  # smoothed twice over so many s, so that neither does a limit cycle at 4 Hz.
_FORCE_WEIGHT = 0.3  # rad/s for each m/s² of thrust: either then strays from its model about as much.
_FIT_TIME = 0.5  # s over which each fit is judged: about one period of the swings that a delay causes.
_LEAST_MISFIT = 0.09  # rad RMS between the swings of the gyro and of the commands,
_EXPLAINED = 0.25  # of whose square a delay must leave no more than this share,
_EXPLAINED_WITH_FORCE = 0.08  # or this one if the accelerometer counts, which a change of the load misleads.

_FULL_THRUST = 0.95  # Of the most thrust: beyond it the motors have none left to turn the vehicle on time,
_FULL_THRUST_SMOOTHING = 1.0  # if that lasts for so many s.
_HICCUP = 0.025  # s: a state this much later than usual means that commands were held up too,
_HICCUP_TIME = 0.2  # and these s pass before the rates follow them again.
_USUAL_AGE_SMOOTHING = 0.5  # s: longer than a stall.


class DelayCheck(NamedTuple):
    """How clearly a long delay explains the sensors, over the limit for that."""

    by_gyro: ca.SX
    by_both: ca.SX  # With the accelerometer. It raises no alarm: a dropped load makes that look late too.


def link_is_smooth(filters: Filters, reading: Any) -> ca.SX:
    """Return whether the commands have lately been reaching the vehicle on time, as far as can be told."""
    lateness = filters.high_pass("age", reading.age, _USUAL_AGE_SMOOTHING)
    usual_step = filters.low_pass("usual_step", filters.dt, _USUAL_AGE_SMOOTHING)
    hiccup = ca.fmax(lateness, filters.dt - usual_step) > _HICCUP
    since = ca.logic_not(hiccup) * (filters.recall("since_hiccup", 1) + filters.dt)
    return filters.store("since_hiccup", since) > _HICCUP_TIME


def check_delay(
    filters: Filters, reading: Any, trust: Any, reckoning: Reckoning, commanded: ca.SX
) -> DelayCheck:
    """Write one step. `commanded` is whether the rates should follow the commands."""
    used = filters.low_pass("used_thrust", reading.thrust / trust.most_thrust, _FULL_THRUST_SMOOTHING)
    counts = commanded * (used < _FULL_THRUST)
    force = ca.if_else(reckoning.has_force, reading.specific_force[2], reckoning.lift)
    thrusts = _FORCE_WEIGHT * filters.high_pass("thrusts", ca.vertcat(force, reckoning.lift), _SWING_MEMORY)
    felt = ca.vertcat(reckoning.rates.gyro[:2], thrusts[0])
    asked = ca.if_else(counts, ca.vertcat(reckoning.rates.commands[:2], thrusts[1]), felt)

    swings = fading_sum(filters, "swings", filters.dt * ca.horzcat(felt, asked), _SWING_MEMORY)
    swings = filters.low_pass("swings_1", swings, _SWING_SMOOTHING)
    felt, asked = ca.horzsplit(filters.low_pass("swings_2", swings, _SWING_SMOOTHING))
    trials = [asked]
    for index, (last, delay) in enumerate(itertools.pairwise((0.0, *_TRIAL_DELAYS))):
        trials.append(filters.delay(f"trial_{index}", trials[-1], delay - last))
    squares = ca.horzcat(*((felt - trial) ** 2 for trial in trials))
    misfits = filters.low_pass("misfits", counts * squares, _FIT_TIME)
    by_gyro = _level(ca.sum1(misfits[:2, :]), _EXPLAINED)
    return DelayCheck(by_gyro, ca.fmax(by_gyro, _level(ca.sum1(misfits), _EXPLAINED_WITH_FORCE)))


def _level(misfits: ca.SX, explained: float) -> ca.SX:
    """Take the mean square misfit with no delay, and with each trial's."""
    return misfits[0] / ca.fmax(ca.mmin(misfits[1:]) / explained, _LEAST_MISFIT**2)
