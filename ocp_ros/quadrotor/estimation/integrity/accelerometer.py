"""The accelerometer against the thrust."""

from __future__ import annotations

from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor.estimation.integrity.counters import tally, unchanged_for
from ocp_ros.quadrotor.estimation.integrity.layouts import Footing
from ocp_ros.quadrotor.estimation.integrity.reckoning import Reckoning
from ocp_ros.quadrotor.estimation.integrity.repeats import FROZEN_TIME
from ocp_ros.quadrotor.signals import GRAVITY

# Its z over what the thrust should give. No change of load or battery goes beyond these,
_LEAST_FORCE = 0.35
_MOST_FORCE = 2.2
_WRONG_FORCE_TIME = 0.15  # for more than the s that a bump lasts, or the tug of a load on a string.
_SLOWEST_MOTORS = 0.2  # s of lag and delay beyond the model's.
_THRUST_MOVES = 1.0  # m/s³: a change of the thrust that any accelerometer shows within a few samples.
_LEAST_JOLT = 5.0  # m/s² more than gravity: with less, an accelerometer has only come back to life.
_JOLT_SMOOTHING = 0.05  # s: a touchdown is quicker than this, and the motors are slower.


class ForceCheck(NamedTuple):
    """Fields of `EVIDENCE`."""

    force: ca.SX
    jolt: ca.SX


def check_accelerometer(filters: Filters, reading: Any, trust: Any, reckoning: Reckoning) -> ForceCheck:
    """Write one step, from a `READING` and a `TRUST` by field."""
    felt = ca.if_else(reckoning.has_force, reading.specific_force[2], 0)
    flying = reading.footing == Footing.FLYING
    lift = reckoning.lift
    least_lift = ca.fmin(ca.fmin(lift, filters.low_pass("slow_lift", lift, _SLOWEST_MOTORS)), GRAVITY)
    least = _LEAST_FORCE * ca.if_else(reading.footing == Footing.STANDING, GRAVITY, least_lift)
    most = _MOST_FORCE * ca.fmax(lift, GRAVITY)
    impossible = ca.logic_or(felt < least, flying * (felt > most))

    thrust_moved = ca.fabs(lift - filters.previous("lift", lift)) > _THRUST_MOVES * filters.dt
    stuck = flying * thrust_moved * (unchanged_for(filters, "force", reading.specific_force) > FROZEN_TIME)
    wrong_for = tally(filters, "wrong_force", reckoning.has_force * ca.logic_or(impossible, stuck))

    pushed_up = trust.accelerometer * (felt > GRAVITY + _LEAST_JOLT)
    return ForceCheck(
        wrong_for / _WRONG_FORCE_TIME, pushed_up * filters.high_pass("jolt", felt, _JOLT_SMOOTHING)
    )
