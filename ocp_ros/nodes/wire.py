"""The fast topics as raw bytes, which spares rclpy's Python message objects: most of a message's cost.

The bytes are the standard messages' own (little-endian CDR), so any ROS tool reads and writes them.
A message that is laid out otherwise, such as with another frame name, takes rclpy's ordinary path.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message
from std_msgs.msg import Float64MultiArray

from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.nodes import messages
from ocp_ros.nodes.topics import BODY_FRAME, COMMAND_FIELDS, WORLD_FRAME
from ocp_ros.quadrotor.signals import Command, State, Vector

_LITTLE_ENDIAN = b"\0\1\0\0"
_COUNT = struct.Struct("<I")
_NO_SETPOINT = (0.0,) * COMMAND_FIELDS.sizes["onboard"]


def _text(text: str) -> bytes:
    """Return a CDR string, padded for the 4-byte field that follows."""
    data = text.encode() + b"\0"
    return _COUNT.pack(len(data)) + data + bytes(-len(data) % 4)


class TableWire:
    """Rows of a layout as a Float64MultiArray, whose one dimension is labelled with the graph's name."""

    def __init__(self, layout: Layout, graph: str) -> None:
        self._layout, self._graph = layout, graph
        head = _COUNT.pack(1) + _text(graph) + struct.pack("<III", layout.size, layout.size, 0)
        self._head = _LITTLE_ENDIAN + head
        self._padding = bytes(-(len(head) + _COUNT.size) % 8)
        self._start = len(self._head) + _COUNT.size + len(self._padding)

    def encode(self, data: bytes) -> bytes:
        """`data` is one or more rows of float64, as from `ndarray.tobytes`."""
        return b"".join((self._head, _COUNT.pack(len(data) // 8), self._padding, data))

    def decode(self, raw: bytes) -> Array:
        """Return the rows, which are none if another graph sent them or they are not whole."""
        size = self._layout.size
        if (
            raw.startswith(self._head)
            and len(raw) > self._start
            and (len(raw) - self._start) % (8 * size) == 0
        ):
            return np.frombuffer(raw, offset=self._start).reshape(-1, size)
        message = deserialize_message(raw, Float64MultiArray)
        rows = messages.rows(message, self._layout)
        theirs = message.layout.dim[0].label if message.layout.dim else ""
        return rows if messages.same_graph(self._graph, theirs) else rows[:0]


class CommandWire:
    """A `Command`, and the number of the controller that sent it, as one row of `COMMAND_FIELDS`."""

    _ROW = struct.Struct(f"<{COMMAND_FIELDS.size}d")

    def __init__(self, graph: str) -> None:
        self._table = TableWire(COMMAND_FIELDS, graph)
        self._head = self._table.encode(bytes(self._ROW.size))[: -self._ROW.size]

    def encode(self, command: Command, stamp: float, sender: float) -> bytes:
        """`stamp` is that of the state that the command answers, as the vehicle sent it."""
        onboard = _NO_SETPOINT if command.onboard is None else command.onboard.tolist()
        return self._head + self._ROW.pack(
            command.thrust, *command.body_rates, command.heading, *command.rate_gains, stamp, sender, *onboard
        )

    def decode(self, raw: bytes) -> tuple[Command, float] | None:
        """Return None for another graph's command, or for one that is not finite."""
        if raw[: -self._ROW.size] == self._head:
            row = self._ROW.unpack_from(raw, len(self._head))
        elif len(rows := self._table.decode(raw)):
            row = tuple(rows[-1].tolist())
        else:
            return None
        if sum(row) * 0 != 0:
            return None
        f = COMMAND_FIELDS
        command = Command(row[f.thrust], row[f.body_rates], row[f.heading], row[f.rate_gains], row[f.stamp])
        if (onboard := row[f.onboard]) != _NO_SETPOINT:
            command.onboard = np.array(onboard)
        return command, row[f.sender]


class StateWire:
    """A `State` as Odometry, whose twist is in the body frame. That frame's name carries the graph's."""

    def __init__(self, graph: str) -> None:
        self._graph = graph
        frames = _text(WORLD_FRAME) + _text(f"{BODY_FRAME}_{graph}" if graph else BODY_FRAME)
        self._frames = frames + bytes(-len(frames) % 8)
        covariance = f"{36 * 8}x"
        self._format = struct.Struct(f"<4siI{len(self._frames)}s7d{covariance}6d{covariance}")

    def encode(self, state: State) -> bytes:
        x, y, z, w = state.quaternion_xyzw
        return self._format.pack(
            _LITTLE_ENDIAN,
            *messages.split_seconds(state.time),
            self._frames,
            *state.position,
            *state.quaternion_xyzw,
            *_rotate((-x, -y, -z, w), state.velocity),
            *state.body_rates,
        )

    def decode(self, raw: bytes) -> State | None:
        """Return None for another graph's state."""
        if len(raw) == self._format.size:
            kind, sec, nanosec, frames, px, py, pz, x, y, z, w, vx, vy, vz, p, q, r = self._format.unpack(raw)
            if frames == self._frames and kind == _LITTLE_ENDIAN:
                velocity = _rotate((x, y, z, w), (vx, vy, vz))
                return State(sec + nanosec * 1e-9, (px, py, pz), velocity, (x, y, z, w), (p, q, r))
        message = deserialize_message(raw, Odometry)
        prefix, _, theirs = message.child_frame_id.partition(f"{BODY_FRAME}_")
        if not prefix and not messages.same_graph(self._graph, theirs):
            return None
        pose, twist = message.pose.pose, message.twist.twist
        quaternion = (*messages.xyz(pose.orientation), pose.orientation.w)
        return State(
            messages.from_stamp(message.header.stamp),
            messages.xyz(pose.position),
            _rotate(quaternion, messages.xyz(twist.linear)),
            quaternion,
            messages.xyz(twist.angular),
        )


def _rotate(quaternion_xyzw: Vector, vector: Vector) -> tuple[float, float, float]:
    """Return v + w t + u × t, where t = 2 u × v / |q|². On three numbers, plain floats beat any array."""
    x, y, z, w = quaternion_xyzw
    a, b, c = vector
    scale = 2 / (x * x + y * y + z * z + w * w or 1.0)
    tx, ty, tz = scale * (y * c - z * b), scale * (z * a - x * c), scale * (x * b - y * a)
    return a + w * tx + y * tz - z * ty, b + w * ty + z * tx - x * tz, c + w * tz + x * ty - y * tx


def pose_bytes(time: float, position: Vector, quaternion_xyzw: Vector) -> bytes:
    """Return the body of a PoseStamped in the world frame, for `encode_pose` and `encode_path`."""
    return _header(time) + struct.pack("<4x7d", *position, *quaternion_xyzw)


def encode_pose(pose: bytes) -> bytes:
    return _LITTLE_ENDIAN + pose


def encode_path(time: float, poses: Sequence[bytes]) -> bytes:
    return b"".join((_LITTLE_ENDIAN, _header(time), _COUNT.pack(len(poses)), *poses))


def _header(time: float) -> bytes:
    return struct.pack("<iI", *messages.split_seconds(time)) + _text(WORLD_FRAME)
