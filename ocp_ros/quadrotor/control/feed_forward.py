"""Thrust and body rates that would fly the reference exactly, by differential flatness."""

from __future__ import annotations

from typing import Any

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor.estimation.forces import DRIFT_SMOOTHING, Forces
from ocp_ros.quadrotor.loop import GYRO_LAG, Loop
from ocp_ros.quadrotor.policy import FeedForward, clip
from ocp_ros.quadrotor.rotations import UP, norm
from ocp_ros.quadrotor.signals import GRAVITY

_MOST_JERK, _MOST_SNAP = 150.0, 300.0  # m/s³ and m/s⁴: beyond these, the reference has jumped.


def feed_forward(
    filters: Filters, sample: Any, rotation: ca.SX, forces: Forces, loop: Loop | None, period: ca.SX
) -> FeedForward:
    """Cancel the estimated forces and, given a `loop`, send each command early by its own delay and lag.

    With f the thrust vector that the reference needs and n its direction, the thrust is |f|, and the body
    turns at n × ḟ / |f|.
    """
    jerk = clip(sample.target_jerk, -_MOST_JERK, _MOST_JERK)
    snap = clip(filters.slope("snap", jerk, period / 2), -_MOST_SNAP, _MOST_SNAP)
    f = sample.target_acceleration + GRAVITY * UP - forces.bias + forces.drag * sample.target_velocity
    f_dot = jerk + forces.drag * sample.target_acceleration
    f_ddot = snap + forces.drag * jerk

    size = ca.fmax(norm(f), 0.2 * GRAVITY)
    n = f / size
    size_dot = ca.dot(n, f_dot)
    turn = ca.cross(n, f_dot) / size
    # Tilting about a changing axis twists the body; this much yaw rate keeps the heading.
    yaw_rate = sample.target_heading_rate - turn[2] / ca.fmax(1 + n[2], 0.5)
    axis = rotation[:, 2]
    thrust = forces.axial_drag * ca.dot(axis, sample.target_velocity)
    if loop is not None:
        wait = loop.delay + period / 2  # A command is held for a period.
        size_ddot = ca.dot(n, f_ddot) + (ca.sumsqr(f_dot) - size_dot**2) / size
        thrust += (wait + loop.motor_lag) * (
            size_dot + forces.axial_drag * ca.dot(axis, sample.target_acceleration)
        )
        thrust += wait * (wait / 2 + loop.motor_lag) * size_ddot
        turn_dot = (ca.cross(n, f_ddot) - 2 * size_dot * turn) / size - yaw_rate * ca.cross(n, turn)
        behind = (1 / loop.rate_gain + loop.rate_damping) * turn_dot
        turn += (wait - GYRO_LAG) * turn_dot + filters.high_pass(
            "behind", behind, 1 / (loop.rate_integral + 1e-3)
        )
        # Turn with the estimate too, or the tilt would follow a gust only as fast as the attitude loop.
        drift = filters.slope("drag_change", forces.drag, DRIFT_SMOOTHING) * sample.target_velocity
        turn += ca.cross(n, drift - filters.slope("bias_change", forces.bias, DRIFT_SMOOTHING)) / size
    return FeedForward(f, thrust, ca.vertcat(rotation[:, :2].T @ turn, yaw_rate))
