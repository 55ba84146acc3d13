"""The tables of the control loop, as the bytes of a std_msgs/Float64MultiArray.

rclpy writes and reads the first message of each length. All that precedes the numbers is the same in every
later one, so those are joined and split here, which spares the loop the making of message objects.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator

import numpy as np
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Float64MultiArray

from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.nodes import messages
from ocp_ros.nodes.messages import LayoutError
from ocp_ros.nodes.topics import COMMAND_FIELDS, MEASUREMENT_FIELDS
from ocp_ros.quadrotor.signals import Command, Pose, State

__all__ = ["CommandWire", "LayoutError", "MeasurementWire", "TableWire"]

_FLOAT_BYTES = 8
_MOST_LENGTHS = 256  # Headers that are remembered, so that memory stays flat whatever a sender does.
_NO_SETPOINT = (0.0,) * COMMAND_FIELDS.sizes["onboard"]
_NO_TILT = (0.0, 0.0, 0.0)  # With `has_tilt`.
_NO_ORIENTATION = (0.0, 0.0, 0.0, 0.0)
_ZERO = (0.0, 0.0, 0.0)


class TableWire:
    """Rows of a layout, labelled with the graph's name and the layout's fingerprint."""

    def __init__(self, layout: Layout, graph: str) -> None:
        self._layout = layout
        self._graph = graph
        self._sent_headers: dict[int, bytes] = {}  # By the length of the numbers.
        self._heard_headers: dict[int, bytes] = {}  # By the length of the message. Each passed the checks.

    def encode(self, data: bytes) -> bytes:
        """`data` is whole rows of float64, as from `ndarray.tobytes`."""
        header = self._sent_headers.get(len(data))
        if header is not None:
            return header + data
        rows = np.frombuffer(data).reshape(-1, self._layout.size)
        raw = serialize_message(messages.table(rows, self._layout, self._graph))
        _remember(self._sent_headers, len(data), raw, data)
        return raw

    def numbers(self, raw: bytes) -> bytes:
        """Return the rows as bytes: none if another graph sent them. Raises LayoutError for other fields."""
        header = self._heard_headers.get(len(raw))
        if header is not None and raw.startswith(header):
            return raw[len(header) :]
        message = deserialize_message(raw, Float64MultiArray)
        if not messages.same_graph(self._graph, messages.graph_of(message)):
            return b""
        data = messages.rows(message, self._layout).tobytes()
        _remember(self._heard_headers, len(raw), raw, data)
        return data

    def decode(self, raw: bytes) -> Array:
        """Return `numbers` as an array of rows."""
        return np.frombuffer(self.numbers(raw)).reshape(-1, self._layout.size)


def _remember(headers: dict[int, bytes], length: int, raw: bytes, data: bytes) -> None:
    """Keep what precedes `data` in a message, if the middleware lays the numbers out as this machine does."""
    if len(headers) >= _MOST_LENGTHS:
        headers.clear()
    if len(data) >= _FLOAT_BYTES and raw.endswith(data):
        headers[length] = raw[: -len(data)]


class CommandWire:
    """A `Command`, and the number of the controller that sent it, as one row of `COMMAND_FIELDS`."""

    _ROW = struct.Struct(f"{COMMAND_FIELDS.size}d")

    def __init__(self, graph: str) -> None:
        self._table = TableWire(COMMAND_FIELDS, graph)

    def encode(self, command: Command, stamp: float, sender: float) -> bytes:
        """`stamp` is that of the state that the command answers, as the vehicle sent it."""
        onboard = _NO_SETPOINT if command.onboard is None else command.onboard.tolist()
        tilt = _NO_TILT if command.tilt is None else (1.0, *command.tilt)
        control = (command.thrust, *command.body_rates, command.heading, *command.rate_gains)
        row = self._ROW.pack(*control, stamp, sender, *onboard, *tilt)
        return self._table.encode(row)

    def decode(self, raw: bytes) -> tuple[Command, float] | None:
        """Return None for another graph's command, or for one that is not finite."""
        data = self._table.numbers(raw)
        if not data:
            return None
        row = self._ROW.unpack_from(data, -self._ROW.size)
        if not math.isfinite(sum(row)):
            return None
        field = COMMAND_FIELDS
        command = Command(
            row[field.thrust],
            row[field.body_rates],
            row[field.heading],
            row[field.rate_gains],
            row[field.stamp],
        )
        if row[field.onboard] != _NO_SETPOINT:
            command.onboard = np.array(row[field.onboard])
        if row[field.has_tilt]:
            command.tilt = row[field.tilt]
        return command, row[field.sender]


class MeasurementWire:
    """States and poses as rows of `MEASUREMENT_FIELDS`."""

    _ROW = struct.Struct(f"{MEASUREMENT_FIELDS.size}d")

    def __init__(self, graph: str) -> None:
        self._table = TableWire(MEASUREMENT_FIELDS, graph)

    def encode(self, measurements: list[State | Pose], now: float, stamp_offset: float = 0.0) -> bytes:
        """`now` is on the measurements' clock. `stamp_offset` is added to each of their times."""
        return self._table.encode(b"".join(self._pack(item, now, stamp_offset) for item in measurements))

    def decode(self, raw: bytes) -> Iterator[tuple[State | Pose, float]]:
        """Yield each measurement, and the age that it had when it was sent."""
        field = MEASUREMENT_FIELDS
        for row in self._ROW.iter_unpack(self._table.numbers(raw)):
            measurement: State | Pose
            if row[field.is_pose]:
                orientation = row[field.quaternion_xyzw] if row[field.is_complete] else None
                measurement = Pose(row[field.time], row[field.position], orientation)
            else:
                measurement = State(
                    row[field.time],
                    row[field.position],
                    row[field.velocity],
                    row[field.quaternion_xyzw],
                    row[field.body_rates],
                    row[field.specific_force] if row[field.is_complete] else None,
                )
            yield measurement, row[field.age]

    def _pack(self, item: State | Pose, now: float, stamp_offset: float) -> bytes:
        if isinstance(item, Pose):
            is_complete = item.quaternion_xyzw is not None
            attitude = _NO_ORIENTATION if item.quaternion_xyzw is None else item.quaternion_xyzw
            rest = (*attitude, *_ZERO, *_ZERO, *_ZERO)
        else:
            is_complete = item.specific_force is not None
            specific_force = _ZERO if item.specific_force is None else item.specific_force
            rest = (*item.quaternion_xyzw, *item.velocity, *item.body_rates, *specific_force)
        stamp = item.time + stamp_offset
        return self._ROW.pack(
            isinstance(item, Pose), is_complete, stamp, now - item.time, *item.position, *rest
        )
