"""The rules for a sample's time stamp and size, which the estimator and the control step share."""

from __future__ import annotations

from typing import Any, NamedTuple

import casadi as ca

LONGEST_STEP = 0.25  # s: a longer gap is not integrated over.
LATEST_TIME = 1e12  # s: beyond any clock in seconds, so a later stamp is in another unit.
LARGEST_VALUE = 1e7  # Of any other number in a sample. Nothing smaller can overflow a filter.
LEAST_QUATERNION = 0.1  # A shorter one is no rotation that was merely left unnormalised.
# Far beyond any quadcopter and the range of its sensors, so a larger reading is a damaged one.
_FASTEST = {"velocity": 200.0, "body_rates": 100.0, "specific_force": 1000.0}  # m/s, rad/s and m/s²
_SHORTEST_STEP = 1e-6  # s: jitter may reverse two stamps, but time never runs backwards here.


class Timing(NamedTuple):
    """Where a sample falls on the clock."""

    time: ca.SX
    dt: ca.SX  # s since the last sample, or one period after a break.
    continuous: ca.SX  # Whether it follows on from the last sample.
    usable: ca.SX  # Whether its stamp is in seconds, and not clearly before the last one.


def place(stamp: ca.SX, last_time: ca.SX, period: ca.SX, first: ca.SX) -> Timing:
    """Return the timing of a sample with this `stamp`."""
    elapsed = stamp - last_time
    continuous = ca.logic_not(first) * (ca.fabs(elapsed) < LONGEST_STEP)
    out_of_order = continuous * (elapsed < -period)
    return Timing(
        time=ca.if_else(continuous, ca.fmax(stamp, last_time + _SHORTEST_STEP), stamp),
        dt=ca.if_else(continuous, ca.fmax(elapsed, _SHORTEST_STEP), period),
        continuous=continuous,
        usable=ca.logic_not(out_of_order) * (ca.fabs(stamp) < LATEST_TIME),
    )


def in_range(values: ca.SX) -> ca.SX:
    """Whether all of `values` are of a physical size. NaN is not."""
    return ca.sumsqr(values) < LARGEST_VALUE**2


def physical(report: Any) -> Any:
    """Whether a `REPORT`, given by field, could be a vehicle's."""
    possible = in_range(report.position) * in_range(report.quaternion_xyzw)
    for name, largest in _FASTEST.items():
        possible *= ca.sumsqr(getattr(report, name)) < largest**2
    return possible
