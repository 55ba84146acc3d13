"""Rotations as CasADi expressions. A quaternion is (x, y, z, w) and turns the body frame into the world's.

Every function is differentiable at zero rotation, where a hover sits.
"""

from __future__ import annotations

import math

import casadi as ca

UP = ca.DM([0, 0, 1])
_TINY = 1e-24


def norm(vector: ca.SX) -> ca.SX:
    """|vector|, with a derivative at zero."""
    return ca.sqrt(ca.sumsqr(vector) + _TINY)


def multiply(first: ca.SX, second: ca.SX) -> ca.SX:
    """The quaternion of the matrix product first · second."""
    u, a, v, b = first[:3], first[3], second[:3], second[3]
    return ca.vertcat(a * v + b * u + ca.cross(u, v), a * b - ca.dot(u, v))


def conjugate(quaternion_xyzw: ca.SX) -> ca.SX:
    """The inverse rotation."""
    return ca.vertcat(-quaternion_xyzw[:3], quaternion_xyzw[3])


def matrix(quaternion_xyzw: ca.SX) -> ca.SX:
    """The rotation matrix of a unit quaternion."""
    axis = ca.skew(quaternion_xyzw[:3])
    return ca.DM.eye(3) + 2 * (quaternion_xyzw[3] * axis + axis @ axis)


def rotate(quaternion_xyzw: ca.SX, vector: ca.SX) -> ca.SX:
    """A body vector in the world frame."""
    return matrix(quaternion_xyzw) @ vector


def exp(rotation_vector: ca.SX) -> ca.SX:
    """The quaternion of a turn about `rotation_vector` by its length."""
    angle = norm(rotation_vector)
    return ca.vertcat(ca.sin(angle / 2) / angle * rotation_vector, ca.cos(angle / 2))


def log(quaternion_xyzw: ca.SX) -> ca.SX:
    """The shortest rotation vector, the same for q and −q and for any length of q."""
    sine, cosine = norm(quaternion_xyzw[:3]), quaternion_xyzw[3]
    return 2 * ca.atan(sine / cosine) / sine * quaternion_xyzw[:3]


def tilt_towards(direction: ca.SX) -> ca.SX:
    """The shortest rotation that takes the z axis to `direction`, as a quaternion that is not normalised."""
    return ca.vertcat(-direction[1], direction[0], 0, norm(direction) + direction[2])


def twist(quaternion_xyzw: ca.SX) -> ca.SX:
    """The heading: the turn about z that is left when the tilt is taken out, in (−π, π]."""
    z, w = quaternion_xyzw[2], quaternion_xyzw[3]
    return ca.atan2(2 * z * w, w * w - z * z + 1e-12)


def euler_yaw(quaternion_xyzw: ca.SX) -> ca.SX:
    """The first of the z-y-x Euler angles, for a quaternion of any length."""
    x, y, z, w = ca.vertsplit(quaternion_xyzw)
    return ca.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


def about_z(angle: ca.SX) -> ca.SX:
    """The quaternion of a turn about the z axis."""
    return ca.vertcat(0, 0, ca.sin(angle / 2), ca.cos(angle / 2))


def wrapped(angle: ca.SX) -> ca.SX:
    """The same angle, between −π and π."""
    return angle - 2 * math.pi * ca.floor(angle / (2 * math.pi) + 0.5)
