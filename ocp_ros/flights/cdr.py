"""The ROS 2 messages in a recording, to and from their bytes, with no ROS installed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_typestore

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import Event

TABLE = "std_msgs/msg/Float64MultiArray"
POSE = "geometry_msgs/msg/PoseStamped"
LOG = "rcl_interfaces/msg/Log"
NAMED_VALUES = "sensor_msgs/msg/JointState"
WORLD_FRAME = "world"

_STORE = get_typestore(Stores.ROS2_JAZZY)
_TYPES: dict[str, Any] = {name.rpartition("/")[2]: kind for name, kind in _STORE.types.items()}


def definition(message_type: str) -> str:
    """Return a type's `ros2msg` text, with that of every type it uses."""
    return _STORE.generate_msgdef(message_type, ros_version=2)[0]


def encode_table(rows: Array) -> bytes:
    """Return a two-dimensional array as one message."""
    count, width = rows.shape
    dimension = _TYPES["MultiArrayDimension"]
    shape = [dimension("row", count, count * width), dimension("field", width, width)]
    return _encode(_TYPES["Float64MultiArray"](_TYPES["MultiArrayLayout"](shape, 0), rows.ravel()))


def decode_table(data: bytes) -> Array:
    """Return the numbers of `encode_table`, row after row."""
    message: Any = _STORE.deserialize_cdr(data, TABLE)
    return message.data


def encode_pose(time: float, position: Sequence[float], quaternion_xyzw: Sequence[float]) -> bytes:
    """Return a pose in the world frame."""
    pose = _TYPES["Pose"](_TYPES["Point"](*position), _TYPES["Quaternion"](*quaternion_xyzw))
    return _encode(_TYPES["PoseStamped"](_header(time), pose))


def encode_named_values(time: float, names: Sequence[str], values: Array) -> bytes:
    """Return numbers with their names, in the form that plotting tools label."""
    return _encode(_TYPES["JointState"](_header(time), list(names), values, np.empty(0), np.empty(0)))


def encode_event(event: Event) -> bytes:
    """Return an event as a log line, whose `name` is its source and whose `function` is its kind."""
    log = _TYPES["Log"]
    level = log.WARN if event.source in ("guard", "link") else log.INFO
    message = event.message.encode(errors="replace").decode()
    return _encode(log(_stamp(event.time), level, event.source, message, "", event.kind, 0))


def decode_event(data: bytes) -> Event:
    """Return the event of `encode_event`."""
    line: Any = _STORE.deserialize_cdr(data, LOG)
    return Event(line.stamp.sec + line.stamp.nanosec / 1e9, line.name, line.function, line.msg)


def nanoseconds(time: float) -> int:
    """Return a time as ROS counts it. Times that it cannot hold become zero."""
    return round(time * 1e9) if 0 <= time < 2**31 else 0


def _stamp(time: float) -> Any:
    return _TYPES["Time"](*divmod(nanoseconds(time), 10**9))


def _header(time: float) -> Any:
    return _TYPES["Header"](_stamp(time), WORLD_FRAME)


def _encode(message: Any) -> bytes:
    return bytes(_STORE.serialize_cdr(message, message.__msgtype__))
