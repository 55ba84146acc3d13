"""States and poses as the standard geometric messages."""

from __future__ import annotations

import math
from typing import Any

from geometry_msgs.msg import Point, PoseStamped, Quaternion, TransformStamped, Vector3
from nav_msgs.msg import Odometry

from ocp_ros.nodes import messages
from ocp_ros.nodes.frames import WORLD
from ocp_ros.quadrotor.mission import motion
from ocp_ros.quadrotor.signals import State, Vector
from ocp_ros.settings import InputError

_LONGEST_QUATERNION = 10.0  # A longer one was not merely left unnormalised.


def xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def xyzw(quaternion: Any) -> tuple[float, float, float, float]:
    return quaternion.x, quaternion.y, quaternion.z, quaternion.w


def heading_of(quaternion: Quaternion) -> float:
    """Return a rotation's heading in rad, or raise InputError. One that was left all zero has heading 0."""
    norm = math.hypot(*xyzw(quaternion))
    if not norm < _LONGEST_QUATERNION:
        raise InputError("its rotation is not a unit quaternion")
    return motion.heading_of([part / norm for part in xyzw(quaternion)]) if norm else 0.0


def to_odometry(state: State, stamp: float, body_frame: str) -> Odometry:
    """Return a state as Odometry, whose twist is in the body frame."""
    x, y, z, w = state.quaternion_xyzw
    message = Odometry(child_frame_id=body_frame)
    pose = to_pose(stamp, state.position, state.quaternion_xyzw)
    message.header = pose.header
    message.pose.pose = pose.pose
    message.twist.twist.linear = _fill(Vector3, rotate((-x, -y, -z, w), state.velocity))
    message.twist.twist.angular = _fill(Vector3, state.body_rates)
    return message


def from_odometry(message: Odometry) -> State:
    attitude = xyzw(message.pose.pose.orientation)
    return State(
        time=messages.from_stamp(message.header.stamp),
        position=xyz(message.pose.pose.position),
        velocity=rotate(attitude, xyz(message.twist.twist.linear)),
        quaternion_xyzw=attitude,
        body_rates=xyz(message.twist.twist.angular),
    )


def to_pose(stamp: float, position: Vector, quaternion_xyzw: Vector) -> PoseStamped:
    """Return a pose in the world frame."""
    message = PoseStamped()
    message.header.stamp = messages.to_stamp(stamp)
    message.header.frame_id = WORLD
    message.pose.position = _fill(Point, position)
    message.pose.orientation = _fill(Quaternion, quaternion_xyzw)
    return message


def to_transform(pose: PoseStamped, child_frame: str) -> TransformStamped:
    """Return the transform to a frame that has this pose."""
    message = TransformStamped(header=pose.header, child_frame_id=child_frame)
    message.transform.translation = _fill(Vector3, xyz(pose.pose.position))
    message.transform.rotation = pose.pose.orientation
    return message


def rotate(quaternion_xyzw: Vector, vector: Vector) -> tuple[float, float, float]:
    """Return v + w t + u × t, where t = 2 u × v / |q|². On three numbers, plain floats beat any array."""
    x, y, z, w = quaternion_xyzw
    vx, vy, vz = vector
    scale = 2 / (x * x + y * y + z * z + w * w or 1.0)
    tx = scale * (y * vz - z * vy)
    ty = scale * (z * vx - x * vz)
    tz = scale * (x * vy - y * vx)
    return vx + w * tx + y * tz - z * ty, vy + w * ty + z * tx - x * tz, vz + w * tz + x * ty - y * tx


def _fill(kind: type, values: Vector) -> Any:
    return kind(**{axis: float(value) for axis, value in zip("xyzw", values, strict=False)})
