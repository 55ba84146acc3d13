"""Conversions between ROS messages and the product's own types.

Every message names the graph that sent it, so that two graphs in one namespace ignore each other.
A node that was started by hand has no graph name: it hears, and is heard by, all.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import MultiDOFJointTrajectory

from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.signals import Event, Reference

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


def same_graph(ours: str, theirs: str) -> bool:
    """Say whether a node of graph `ours` should hear a message from graph `theirs`."""
    return ours == theirs or not ours or not theirs


def split_seconds(time: float) -> tuple[int, int]:
    """Return the whole seconds and the nanoseconds of a ROS stamp."""
    whole, fraction = divmod(time, 1.0)
    return int(whole), min(round(fraction * 1e9), 999_999_999)


def to_stamp(time: float) -> Time:
    sec, nanosec = split_seconds(time)
    return Time(sec=sec, nanosec=nanosec)


def from_stamp(stamp: Time) -> float:
    return stamp.sec + stamp.nanosec * 1e-9


def rows(message: Float64MultiArray, layout: Layout) -> Array:
    """Return a table's rows. A message that does not hold whole rows of `layout` has none."""
    data = np.frombuffer(message.data)
    return (data[:0] if data.size % layout.size else data).reshape(-1, layout.size)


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
    time = values.get("time")
    return Event(
        time if isinstance(time, float) else 0.0, message.name, str(values.get("kind", "")), message.message
    )


def reference_from_message(message: MultiDOFJointTrajectory) -> Reference | None:
    """Return the first point of a streamed trajectory, in the world frame, or None if it has none."""
    if not message.points or not (point := message.points[0]).transforms:
        return None
    q = point.transforms[0].rotation
    heading = np.arctan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)
    reference = Reference(xyz(point.transforms[0].translation), heading=float(heading))
    if point.velocities:
        reference.velocity = xyz(point.velocities[0].linear)
        reference.heading_rate = point.velocities[0].angular.z
    if point.accelerations:
        reference.acceleration = xyz(point.accelerations[0].linear)
    return reference


def xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z
