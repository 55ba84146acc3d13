"""A mission's goals as the named values of a service's request, and back."""

from __future__ import annotations

import dataclasses
import pathlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ocp_ros.quadrotor.mission.goals import FlyPath, Goal, GoTo, Land, TakeOff
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.settings import InputError, Setting
from ocp_ros.settings.errors import suggestion

SERVICES: dict[type[Goal], str] = {
    TakeOff: "mission/take_off",
    GoTo: "mission/go_to",
    FlyPath: "mission/fly_path",
    Land: "mission/land",
}
# Only their types count: a value may be given as text, and the flight judges whether it can be flown.
_ARGUMENTS = {
    name: Setting(name, example, "")
    for name, example in {
        "height": 0.0,
        "duration": 0.0,
        "position": (0.0, 0.0, 0.0),
        "heading": 0.0,
        "relative": False,
        "path": "",
        "laps": 0,
        "time_scale": 0.0,
        "size": 0.0,
        "reverse": False,
    }.items()
}
_SAMPLES = ("times", "positions", "headings")  # In place of `path`: lists of numbers, x, y, z by turns.


def to_arguments(goal: Goal) -> dict[str, Any]:
    """Return a goal's fields as ROS can hold them, or raise InputError."""
    given = {field.name: getattr(goal, field.name) for field in dataclasses.fields(goal)}
    samples = {}
    if isinstance(given.get("path"), Path):
        path = given.pop("path")
        arrays = {name: getattr(path, name) for name in _SAMPLES}
        samples = {name: np.ravel(array).tolist() for name, array in arrays.items() if array is not None}
    elif "path" in given and pathlib.Path(str(given["path"])).is_file():
        given["path"] = pathlib.Path(given["path"]).absolute()  # The controller runs in another folder.
    return samples | {
        name: _ARGUMENTS[name].check(value) for name, value in given.items() if value is not None
    }


def from_arguments(kind: type[Goal], arguments: Mapping[str, Any]) -> Goal:
    """Return the goal that a request describes, or raise InputError."""
    fields = {field.name: field for field in dataclasses.fields(kind)}
    values: dict[str, Any] = {}
    if kind is FlyPath and "path" not in arguments and "times" in arguments:
        values["path"] = _path(*(arguments.get(name) for name in _SAMPLES))
        arguments = {name: value for name, value in arguments.items() if name not in _SAMPLES}
    for name, value in arguments.items():
        if name not in fields:
            raise InputError(
                f"there is no argument {name!r}, only {', '.join(fields)}{suggestion(name, fields)}"
            )
        values[name] = _ARGUMENTS[name].check(value)
    for name, field in fields.items():
        if name not in values and field.default is dataclasses.MISSING:
            raise InputError(f"the argument {name} is missing")
    return kind(**values)


def _path(times: Any, positions: Any, headings: Any) -> Path:
    if np.size(positions) % 3:
        raise InputError("positions must hold x, y and z for each of the times")
    return Path(times, np.reshape(positions, (-1, 3)), headings)
