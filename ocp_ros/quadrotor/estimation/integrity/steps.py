"""A step of the reported velocity that no force made.

A drift that shows in the velocity too is self-consistent from then on, so its start is the only chance to see
it. A filter's honest correction is a step as well, but it moves the position with it.
"""

from __future__ import annotations

from typing import Any

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.estimation import timing
from ocp_ros.quadrotor.estimation.integrity.layouts import Footing, Positioning
from ocp_ros.quadrotor.estimation.integrity.reckoning import Reckoning

_LEAST_STEP = (0.13, 0.3)  # m/s, with an accelerometer and without, when a string's tug goes unfelt,
_NOISE_FACTOR = 7.0  # and this many times the RMS of the steps
_NOISE_MEMORY = 2.0  # over so many s,
_CORRECTION_FACTOR = 1.5  # and this many times the largest correction
_CORRECTION_MEMORY = 20.0  # in so many.
_LONGEST_STEP = 0.035  # s between two states. Across a longer gap the forces are not known well enough.
_CORRECTION_TIME = 0.025  # s: a correction of the velocity moves the position by more than this much of it,
_STAMP_ERROR = 0.003  # beyond the travel in so many s.


def check_steps(filters: Filters, reading: Any, reckoning: Reckoning) -> ca.SX:
    """Return the latest step over its limit, from a `READING` by field."""
    dt = filters.dt
    velocity = reading.reported_velocity
    before = filters.previous("step_velocity", velocity)
    # A change that either witness explains is no step, or a failed accelerometer would convict the velocity.
    step = ca.fmin(
        rotations.norm(velocity - before - dt * reckoning.acceleration),
        rotations.norm(velocity - before - dt * reckoning.modelled_acceleration),
    )
    moved = reading.reported_position - filters.previous("step_position", reading.reported_position)
    slid = rotations.norm(moved - dt * (velocity + before) / 2)
    counts = reckoning.judged * timing.in_range(ca.vertcat(step, slid)) * (dt < _LONGEST_STEP)
    step = ca.if_else(counts, step, 0)

    mean_square = filters.previous("step_noise", filters.low_pass("step_power", step**2, _NOISE_MEMORY))
    least = ca.if_else(reckoning.has_force, *_LEAST_STEP)
    alone = slid < _CORRECTION_TIME * step + _STAMP_ERROR * rotations.norm(before)
    largest = filters.recall("largest_correction", 0) * (1 - dt / _CORRECTION_MEMORY)
    filters.store("largest_correction", ca.fmax(largest, ca.logic_not(alone) * step))
    usual = ca.fmax(_NOISE_FACTOR * ca.sqrt(mean_square), _CORRECTION_FACTOR * largest)
    limit = ca.fmax(least, usual) + dt * reckoning.force_change
    flown_on = (reading.positioning == Positioning.REPORTS) * (reading.footing == Footing.FLYING)
    return flown_on * alone * step / limit
