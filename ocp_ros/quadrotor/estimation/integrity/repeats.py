"""Measurements that repeat themselves exactly, as those of no working sensor do."""

from __future__ import annotations

from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.estimation import timing
from ocp_ros.quadrotor.estimation.integrity.counters import unchanged_for
from ocp_ros.quadrotor.estimation.integrity.layouts import Footing, Positioning, in_free_flight

FROZEN_TIME = 0.15  # s for which no real sensor repeats itself.
_FROZEN_AXIS_TIME = 1.0  # s, likewise for one coordinate, which a good hover can hold for a moment.
_MOVING = 0.3  # m/s: more than a filter's velocity is off by in a calm hover, and 45 mm in `FROZEN_TIME`.
_LIVELY = 2e-3  # rad/s: a gyro that changes this much from one sample to the next is a real one.
_LEAST_RATE = 5e-4  # rad/s: half of the least that a Crazyflie reports, and more than any rounding error.
_LIVELINESS_SMOOTHING = 0.1  # s: ten samples.


class Repeats(NamedTuple):
    """What stands still."""

    frozen: ca.SX  # The alarm.
    all_frozen: ca.SX  # Whether the whole state does.
    gyro_stuck: ca.SX


def check_repeats(filters: Filters, reading: Any) -> Repeats:
    """Write one step, from a `READING` by field."""
    lifted = reading.footing != Footing.STANDING
    clear_of_floor = reading.footing != Footing.NEAR_FLOOR

    # A noiseless simulation repeats itself too, but then its gyro shows nothing at all.
    gyro = ca.if_else(timing.in_range(reading.gyro), reading.gyro, 0)
    change = gyro - filters.previous("last_gyro", gyro)
    lively = filters.low_pass("liveliness", rotations.norm(change), _LIVELINESS_SMOOTHING) > _LIVELY
    noisy = ca.mmin(filters.low_pass("axis_liveliness", ca.fabs(change), _FROZEN_AXIS_TIME)) > _LIVELY / 2

    by_reports = ca.horzcat(reading.reported_position, reading.reported_velocity)
    flown_on_reports = reading.positioning == Positioning.REPORTS
    motion_for = unchanged_for(filters, "motion", by_reports)
    gyro_for = unchanged_for(filters, "gyro", reading.gyro)
    all_for = (rotations.norm(gyro) > _LEAST_RATE) * ca.fmin(motion_for, gyro_for)
    moving = rotations.norm(reading.reported_velocity) > _MOVING
    position_for = unchanged_for(filters, "position", reading.reported_position, moving)
    # A frozen position may have noise on it. Zeros for a velocity may only mean that none is measured.
    has_velocity = rotations.norm(reading.reported_velocity) > 0
    velocity_for = unchanged_for(filters, "velocity", reading.reported_velocity, has_velocity)
    reports_for = ca.fmax(lively * ca.fmax(motion_for, velocity_for), position_for)
    frozen_for = ca.fmax(flown_on_reports * lifted * reports_for, all_for)

    # In a hover, nothing else tells a vehicle that drifts along a frozen axis from one that leans on a wind.
    measured = ca.if_else(flown_on_reports, by_reports, ca.horzcat(reading.pose_position, ca.DM.zeros(3)))
    axes_for = [unchanged_for(filters, f"axis_{axis}", measured[axis, :], lifted) for axis in range(3)]
    axis_for = in_free_flight(reading.footing) * noisy * ca.mmax(ca.vertcat(*axes_for))
    return Repeats(
        frozen=ca.fmax(clear_of_floor * frozen_for / FROZEN_TIME, axis_for / _FROZEN_AXIS_TIME),
        all_frozen=clear_of_floor * (all_for > FROZEN_TIME / 2),
        gyro_stuck=gyro_for > FROZEN_TIME,
    )
