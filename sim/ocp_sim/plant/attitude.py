"""The plant's own quaternion algebra, on CasADi vectors in xyzw order.

It repeats the controller's on purpose: a mistake in shared code would cancel itself in simulation.
"""

from typing import Any

import casadi as ca

UP = ca.DM([0, 0, 1])  # The z axis, of the world or of the body.


def to_world(attitude: Any, vector: Any) -> Any:
    """Return a body-frame vector in the world frame."""
    twice = 2 * ca.cross(attitude[:3], vector)
    return vector + attitude[3] * twice + ca.cross(attitude[:3], twice)


def to_body(attitude: Any, vector: Any) -> Any:
    """Return a world-frame vector in the body frame."""
    return to_world(ca.vertcat(-attitude[:3], attitude[3]), vector)


def turned(attitude: Any, angles: Any) -> Any:
    """Return `attitude` after a small turn by the body-frame rotation vector `angles`.

    The series of tan(θ/2)/θ is right to 1e-9 rad at 35 rad/s for 2 ms, and needs no case for θ = 0.
    """
    square = ca.sumsqr(angles)
    half = angles * (1 / 2 + square / 24 + square**2 / 240)
    result = product(attitude, ca.vertcat(half, 1))
    return result / ca.norm_2(result)


def rotated(attitude: Any, angles: Any) -> Any:
    """Return `attitude` after a turn of any size by the body-frame rotation vector `angles`."""
    angle = ca.sqrt(ca.sumsqr(angles) + 1e-24)
    result = product(attitude, ca.vertcat(angles * (ca.sin(angle / 2) / angle), ca.cos(angle / 2)))
    return result / ca.norm_2(result)


def product(first: Any, second: Any) -> Any:
    """Return Hamilton's product: the turn `first`, then the turn `second` about the axes that it leaves."""
    axis = first[3] * second[:3] + second[3] * first[:3] + ca.cross(first[:3], second[:3])
    return ca.vertcat(axis, first[3] * second[3] - ca.dot(first[:3], second[:3]))


def between(start: Any, end: Any) -> Any:
    """Return the turn from attitude `start` to attitude `end`, in the body frame."""
    return product(ca.vertcat(-start[:3], start[3]), end)


def heading(attitude: Any) -> Any:
    """Return the z-y-x Euler yaw, in radians."""
    forward = to_world(attitude, ca.DM([1, 0, 0]))
    return ca.atan2(forward[1], forward[0])


def upright(attitude: Any) -> Any:
    """Return the cosine of the tilt."""
    return 1 - 2 * ca.sumsqr(attitude[:2])
