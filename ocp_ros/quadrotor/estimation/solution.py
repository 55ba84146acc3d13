"""What the two ways of estimating the state have in common."""

from __future__ import annotations

from typing import Any, NamedTuple

import casadi as ca

from ocp_ros.quadrotor import rotations
from ocp_ros.quadrotor.estimation.inertial import InertialFilter
from ocp_ros.quadrotor.estimation.monitor import Monitor

_LATE = 0.01  # s of travel that a position may trail by, for reasons of timing alone.
_CATCH_UP = 0.1  # s in which the estimate should close a gap that it did not foresee.


class Solution(NamedTuple):
    """One step's corrected filter."""

    motion: InertialFilter
    jumped: ca.SX
    fields: dict[str, Any]  # More fields of `samples.ESTIMATE`.


def unforeseen_acceleration(track: Monitor, expected: ca.SX, velocity: ca.SX) -> ca.SX:
    """Return a spectral density for the next step, if two positions in a row were far from their prediction.

    A knock, such as a touchdown, can fall between two samples of the accelerometer.
    """
    distance = ca.fmin(rotations.norm(track.innovation), rotations.norm(track.residual))
    excess = ca.fmax(distance - 3 * ca.sqrt(expected) - _LATE * rotations.norm(velocity), 0)
    return excess**2 / _CATCH_UP**3
