"""Tables, reports and events as ROS messages.

Each of them names the graph that sent it, so that two graphs in one namespace ignore each other.
A node that was started by hand has no graph name: it hears, and is heard by, all.
"""

from __future__ import annotations

import array
import contextlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from std_msgs.msg import Float64MultiArray, MultiArrayDimension, MultiArrayLayout

from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.signals import Event
from ocp_ros.settings import InputError

OK = DiagnosticStatus.OK
WARN = DiagnosticStatus.WARN
ERROR = DiagnosticStatus.ERROR
_FINGERPRINT = "layout:"  # How the label of a table's columns begins.


class LayoutError(InputError):
    """A table does not have the fields that its reader expects."""


def same_graph(ours: str, theirs: str) -> bool:
    """Say whether a node of graph `ours` should hear a message from graph `theirs`."""
    return ours == theirs or not ours or not theirs


def to_stamp(time: float) -> Time:
    whole, fraction = divmod(time, 1.0)
    return Time(sec=int(whole), nanosec=min(round(fraction * 1e9), 999_999_999))


def from_stamp(stamp: Time) -> float:
    """Return a stamp or a duration in seconds."""
    return stamp.sec + stamp.nanosec * 1e-9


def fingerprint(layout: Layout) -> str:
    """Return a label that changes with any field's name, size or place."""
    fields = ",".join(f"{name}={size}" for name, size in layout.sizes.items())
    return f"{_FINGERPRINT}{zlib.crc32(fields.encode()):08x}"


def table(rows: Array, layout: Layout, graph: str = "") -> Float64MultiArray:
    """Return rows of `layout` as a message. Its rows are labelled with the graph, and its columns with
    the layout's fingerprint.
    """
    dimensions = [
        MultiArrayDimension(label=graph, size=len(rows), stride=rows.size),
        MultiArrayDimension(label=fingerprint(layout), size=layout.size, stride=layout.size),
    ]
    return Float64MultiArray(layout=MultiArrayLayout(dim=dimensions), data=array.array("d", rows.tobytes()))


def graph_of(message: Float64MultiArray) -> str:
    """Return the name of the graph that sent a table, if it has one."""
    return message.layout.dim[0].label if message.layout.dim else ""


def rows(message: Float64MultiArray, layout: Layout) -> Array:
    """Return a table's rows, or raise LayoutError. Whole rows with no labels are taken on trust."""
    data = np.frombuffer(message.data)
    if _is_of_another_version(message, layout):
        raise LayoutError("its sender runs another version of ocp_ros: install the same one for every node")
    if data.size % layout.size:
        raise LayoutError(f"it holds {data.size} numbers, which are not whole rows of {layout.size}")
    return data.reshape(-1, layout.size)


def _is_of_another_version(message: Float64MultiArray, layout: Layout) -> bool:
    dimensions = message.layout.dim
    if len(dimensions) == 1:  # Version 0.1 gave one dimension, as wide as a row, and no fingerprint.
        return dimensions[0].size not in (0, layout.size, len(message.data), len(message.data) / layout.size)
    labels = {dimension.label for dimension in dimensions if dimension.label.startswith(_FINGERPRINT)}
    return bool(labels - {fingerprint(layout)})


@dataclass(frozen=True)
class Report:
    """How a node or vehicle is: a level, a sentence and named figures. It travels as a DiagnosticStatus."""

    level: bytes
    message: str
    values: Mapping[str, Any] = field(default_factory=dict)

    def to_message(self, name: str, graph: str) -> DiagnosticStatus:
        values = [KeyValue(key=key, value=str(value)) for key, value in self.values.items()]
        return DiagnosticStatus(
            level=self.level, name=name, message=self.message, hardware_id=graph, values=values
        )

    @classmethod
    def from_message(cls, message: DiagnosticStatus) -> Report:
        """Values come back as floats or booleans where they read as such."""
        return cls(message.level, message.message, {item.key: _value(item.value) for item in message.values})


def _value(text: str) -> Any:
    with contextlib.suppress(ValueError):
        return float(text)
    return {"True": True, "False": False, "None": None}.get(text, text)


def event_to_message(event: Event, graph: str) -> DiagnosticStatus:
    return Report(OK, event.message, {"time": event.time, "kind": event.kind}).to_message(event.source, graph)


def event_from_message(message: DiagnosticStatus) -> Event:
    values = Report.from_message(message).values
    time = values["time"] if isinstance(values.get("time"), float) else 0.0
    return Event(time, message.name, str(values.get("kind", "")), message.message)
