"""Thrust and body rates that would fly the reference exactly, by differential flatness."""

from __future__ import annotations

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.quadrotor.estimation.forces import Forces
from ocp_ros.quadrotor.laws.context import Sample
from ocp_ros.quadrotor.loop import GYRO_LAG, Loop
from ocp_ros.quadrotor.policy import LEAST_LIFT, FeedForward, clip
from ocp_ros.quadrotor.rotations import UP, norm
from ocp_ros.quadrotor.signals import GRAVITY

# Beyond these, the reference has jumped.
_MOST_JERK = 150.0  # m/s³
_MOST_SNAP = 1500.0  # m/s⁴, where the reference gives it,
_MOST_DERIVED_SNAP = 300.0  # and where it is the change of the jerk.
_MOST_TURN_ACCELERATION = 1000.0  # rad/s³
_LEAST_INTEGRAL = 1e-3  # 1/s: keeps a time constant finite where the rate loop has no integral.


def reference_snap(filters: Filters, jerk: ca.SX, given: ca.SX, is_given: ca.SX, period: ca.SX) -> ca.SX:
    """Return the snap that the reference gives, or else the change of its jerk."""
    derived = filters.slope("snap", clip(jerk, -_MOST_JERK, _MOST_JERK), period / 2)
    derived = clip(derived, -_MOST_DERIVED_SNAP, _MOST_DERIVED_SNAP)
    return ca.if_else(is_given, clip(given, -_MOST_SNAP, _MOST_SNAP), derived)


def feed_forward(
    filters: Filters, sample: Sample, rotation: ca.SX, forces: Forces, loop: Loop | None, period: ca.SX
) -> FeedForward:
    """Cancel the estimated forces and, given a `loop`, send each command early by its own delay and lag.

    With f the thrust vector that the reference needs and n its direction, the thrust is |f|, and the body
    turns at n × ḟ / |f|.
    """
    jerk = clip(sample.target_jerk, -_MOST_JERK, _MOST_JERK)
    force = sample.target_acceleration + GRAVITY * UP - forces.bias + forces.drag * sample.target_velocity
    force_rate = jerk + forces.drag * sample.target_acceleration
    force_acceleration = sample.target_snap + forces.drag * jerk

    size = ca.fmax(norm(force), LEAST_LIFT)
    direction = force / size
    size_rate = ca.dot(direction, force_rate)
    turn = ca.cross(direction, force_rate) / size
    # Tilting about a changing axis twists the body; this much yaw rate keeps the heading.
    yaw_rate = sample.target_heading_rate - turn[2] / ca.fmax(1 + direction[2], 0.5)
    axis = rotation[:, 2]
    thrust = forces.axial_drag * ca.dot(axis, sample.target_velocity)
    if loop is None:
        rates = rotation[:, :2].T @ turn
        return FeedForward(force, thrust, ca.vertcat(rates, yaw_rate), rates)

    wait = loop.delay + period / 2  # A command is held for a period.
    size_acceleration = ca.dot(direction, force_acceleration) + (ca.sumsqr(force_rate) - size_rate**2) / size
    thrust_rate = size_rate + forces.axial_drag * ca.dot(axis, sample.target_acceleration)
    lag = loop.motor_lag + forces.extra_lag
    thrust += (wait + lag) * thrust_rate + wait * (wait / 2 + lag) * size_acceleration

    # In the body's frame, which turns about the thrust axis meanwhile.
    turn_rate = (ca.cross(direction, force_acceleration) - 2 * size_rate * turn) / size
    turn_rate -= yaw_rate * ca.cross(direction, turn)
    turn_acceleration = filters.slope("turn_acceleration", turn_rate, period / 2)
    turn_acceleration = clip(turn_acceleration, -_MOST_TURN_ACCELERATION, _MOST_TURN_ACCELERATION)
    gyro = turn - GYRO_LAG * turn_rate
    # The inverse of the rate loop's transfer function, to second order in s.
    lead = wait - GYRO_LAG - loop.rate_kick
    turn += lead * turn_rate + (lead**2 + loop.rate_kick**2) / 2 * turn_acceleration
    trailing = (1 / loop.rate_gain + loop.rate_damping) * (turn_rate + lead * turn_acceleration)
    trailing += (loop.motor_lag + GYRO_LAG) / loop.rate_gain * turn_acceleration
    # The loop trails its command only until its integral has caught up.
    turn += filters.high_pass("trailing", trailing, 1 / (loop.rate_integral + _LEAST_INTEGRAL))

    # Move with the estimate too, or a gust would be met only as fast as the attitude loop and the motors are.
    gust_turn = -ca.cross(direction, forces.change) / size
    thrust -= loop.motor_lag * ca.dot(direction, forces.change)
    to_body = rotation[:, :2].T
    # A tracked point above the centre of mass swings as the vehicle turns, so the centre must move less.
    swing = ca.cross(turn_rate, direction) - ca.sumsqr(gyro) * direction
    force -= forces.height * swing
    return FeedForward(force, thrust, ca.vertcat(to_body @ (turn + gust_turn), yaw_rate), to_body @ gyro)
