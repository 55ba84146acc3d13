"""What a fleet can be asked to do. SI units, in the frame that all its vehicles share."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ocp_ros.quadrotor.signals import Vector
from ocp_ros.settings import InputError
from ocp_ros.settings.errors import suggestion


@dataclass(frozen=True)
class TakeOff:
    """Rise in step to `height` above the take-off points, and hover. The default is `flight.height`."""

    height: float | None = None


@dataclass(frozen=True)
class GoTo:
    """Move all by `offset`, or some to `positions`, by name. Ways that cross are flown in turn."""

    offset: Vector | None = None
    positions: Mapping[str, Vector] | None = None


@dataclass(frozen=True)
class FlyTrajectory:
    """Take off, have each fly `trajectory.name` for `flight.duration`, and land."""


@dataclass(frozen=True)
class Tune:
    """Take off, have each fly its tuning flight, and land."""


@dataclass(frozen=True)
class Formation:
    """Take up a shape, carry it along a path, and hover at the end.

    `shape` is a name in `shapes.SHAPES`, with neighbours `spacing` apart, or a row of x, y, z for each place.
    `path` is that of the shape's centre: a `Path` in the world, or the name of a built-in trajectory or a
    file, which is put in the middle of the fence. With none the shape stays where the vehicles are.
    The path is slowed if it is faster than `speed`. It is flown once, or in a loop for `duration`.
    """

    shape: Any = "circle"
    path: Any = None
    spacing: float = 0.7
    speed: float = 0.5
    duration: float | None = None


@dataclass(frozen=True)
class ChangeShape:
    """Change the formation's shape while it goes on along its path."""

    shape: Any
    spacing: float = 0.7


@dataclass(frozen=True)
class Land:
    """Land in step: each at its take-off point or, without `home`, as near as can be to where it is."""

    home: bool = True


Task = TakeOff | GoTo | FlyTrajectory | Tune | Formation | ChangeShape | Land

# The tasks that take arguments over ROS, by the names of their services.
SERVICES: dict[str, type[Task]] = {
    "hover": TakeOff,
    "go_to": GoTo,
    "formation": Formation,
    "change_shape": ChangeShape,
}


def from_arguments(kind: type[Task], arguments: Mapping[str, Any]) -> Task:
    """Return a task from a service's flat arguments.

    `positions.NAME` is one vehicle's position. A `shape` of numbers lists x, y and z of each place in turn.
    """
    fields = [field.name for field in dataclasses.fields(kind)]
    values: dict[str, Any] = {}
    for name, value in arguments.items():
        field, _, vehicle = name.partition(".")
        if field not in fields:
            raise InputError(f"{name!r} is none of {', '.join(fields)}{suggestion(name, fields)}")
        if bool(vehicle) != (field == "positions"):
            raise InputError(f"{name!r} is not understood: a vehicle's place is given as positions.NAME")
        if vehicle:
            values.setdefault(field, {})[vehicle] = value
        else:
            values[field] = value
    if kind is ChangeShape and "shape" not in values:
        raise InputError("a change of shape needs a `shape`")
    return kind(**values)
