"""Fitting into a Crazyswarm2 lab: its crazyflies.yaml, and its server. Needs no cflib."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ocp_ros.settings import InputError, Setting
from ocp_ros.settings.errors import suggestion
from ocp_ros.settings.files import read_yaml
from ocp_ros.vehicles.crazyflie.uri import Address, check_uri

FLEET = "all"  # The namespace of the services that reach every robot.
EMERGENCY = f"/{FLEET}/emergency"  # What its gamepad's red button calls,
LAND = f"/{FLEET}/land"  # and its `back` button.
MOST_ROBOTS = 200  # More is a slip in a generated file: every pair of them must be kept apart.
_FOOTPRINT = 0.13  # m across a Crazyflie's propellers: two that are nearer would touch.
_ROBOT_NAME = re.compile(r"[A-Za-z]\w{0,63}", re.ASCII)
_SERVER = "crazyflie_server"[:15]  # Linux keeps this much of a process's name.
_NAME = re.compile(r"\w+\.\w+", re.ASCII)
# A flight sets the first two itself. The rest are actions, which may spin motors, or defeat the stop.
_NEVER_WRITTEN = re.compile(
    r"stabilizer\.controller|flightmode\..*|stabilizer\.stop|motorPowerSet\..*|.*\.reset.*"
    r"|system\.(arm|forceArm|storageReformat)|health\.start.*"
)


@dataclass(frozen=True)
class Robot:
    """One entry of the file. Its name is also its body's in motion capture."""

    name: str
    uri: str
    parameters: dict[str, float]
    initial_position: tuple[float, ...] = (0.0, 0.0, 0.0)  # m


def read_robot(path: str | Path, name: str | None) -> Robot:
    """Return a robot, or the only one that is enabled."""
    content = read_yaml(path)
    with _naming(path):
        return _robot(content, _choose(_entries(content), name))


def read_robots(path: str | Path) -> list[Robot]:
    """Return every enabled robot. Two at one address, or at one place, are refused."""
    content = read_yaml(path)
    with _naming(path):
        entries = _entries(content)
        names = _enabled(entries)
        if not names:
            raise InputError(f"none of its robots is enabled: {', '.join(entries)}")
        if len(names) > MOST_ROBOTS:
            raise InputError(f"it enables {len(names)} robots, and a fleet has at most {MOST_ROBOTS}")
        robots = [_robot(content, name) for name in names]
        for robot in robots:
            _check_member(robot.name, _section(entries, robot.name))
        for first, second in itertools.combinations(robots, 2):
            _check_distinct(first, second)
        return robots


def firmware_params(parameters: Mapping[str, float]) -> str:
    """Return parameters as the file holds them."""
    groups: dict[str, dict[str, float]] = {}
    for name, value in parameters.items():
        group, _, short = name.partition(".")
        groups.setdefault(group, {})[short] = value
    return yaml.safe_dump({"firmware_params": groups}, sort_keys=False).rstrip()


def to_text(parameters: Mapping[str, float]) -> str:
    """Return parameters as the setting `crazyflie.parameters` holds them."""
    return " ".join(f"{name}={value!r}" for name, value in parameters.items())


def from_text(text: str) -> dict[str, float]:
    """Return those of `crazyflie.parameters` that may be written."""
    pairs = (word.partition("=") for word in text.split())
    values = {name: _number(name, value) for name, _, value in pairs}
    return {name: value for name, value in values.items() if not _NEVER_WRITTEN.fullmatch(name)}


def running_server() -> int | None:
    """Return the process id of a Crazyswarm2 server on this machine, if there is one."""
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (entry / "comm").read_bytes().strip() == _SERVER.encode():
                return int(entry.name)
    return None


@contextmanager
def _naming(path: str | Path) -> Iterator[None]:
    """Begin any refusal with the file's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _entries(content: Mapping[Any, Any]) -> dict[str, Any]:
    entries = {str(name): entry for name, entry in _section(content, "robots").items()}
    if not entries:
        raise InputError("it has no `robots`: give Crazyswarm2's crazyflies.yaml")
    return entries


def _enabled(entries: Mapping[str, Any]) -> list[str]:
    """The switch is read as a setting is, so a quoted "false" does not fly."""
    return [
        name
        for name in entries
        if Setting(f"{name}.enabled", True, "").check(_section(entries, name).get("enabled", True))
    ]


def _robot(content: Mapping[Any, Any], name: str) -> Robot:
    """As in the server, a robot's parameters go over its type's, and those over everyone's."""
    entry = _section(_entries(content), name)
    types = _section(content, "robot_types")
    uri = entry.get("uri")
    kind = entry.get("type", "")
    if not isinstance(uri, str):
        raise InputError(f"robot {name} has no uri")
    if not isinstance(kind, str) or (kind and kind not in types):
        raise InputError(f"robot {name} is of type {kind!r}, which robot_types lacks")
    parameters: dict[str, float] = {}
    for level in (_section(content, "all"), _section(types, kind), entry):
        parameters |= _parameters(_section(level, "firmware_params"))
    place = Setting(f"{name}.initial_position", Robot.initial_position, "", "m")
    position = place.check(entry.get("initial_position") or place.default)
    return Robot(name, check_uri(uri), parameters, position)


def _check_member(name: str, entry: Mapping[Any, Any]) -> None:
    """A fleet's robot has a namespace and a folder of its name, and a place in the room."""
    if not _ROBOT_NAME.fullmatch(name) or name == FLEET:
        raise InputError(
            f"a robot cannot be called {name!r}: use letters, digits and underscores, a letter first, "
            f"and not {FLEET!r}"
        )
    if not entry.get("initial_position"):
        raise InputError(f"robot {name} has no initial_position")


def _check_distinct(first: Robot, second: Robot) -> None:
    both = f"robots {first.name} and {second.name}"
    if Address.of(first.uri).vehicle == Address.of(second.uri).vehicle:
        raise InputError(f"{both} have one address, {first.uri}: give each its own in cfclient")
    if math.dist(first.initial_position[:2], second.initial_position[:2]) < _FOOTPRINT:
        place = ", ".join(f"{coordinate:g}" for coordinate in first.initial_position)
        raise InputError(f"{both} stand at one place, [{place}]: give each its own initial_position")


def _choose(robots: Mapping[str, Any], name: str | None) -> str:
    if name is None:
        enabled = _enabled(robots)
        if len(enabled) != 1:
            raise InputError(f"choose one of its robots with --robot, or give --all: {', '.join(robots)}")
        return enabled[0]
    name = name.strip()
    if name not in robots:
        raise InputError(f"it has no robot {name!r}, only {', '.join(robots)}{suggestion(name, robots)}")
    return name


def _section(parent: Mapping[Any, Any], name: Any) -> Mapping[Any, Any]:
    """Return what is under a name. With all of its lines commented out, that is nothing."""
    section = parent.get(name) or {}
    if not isinstance(section, dict):
        raise InputError(f"{name} must hold `name: value` lines, not {section!r}")
    return section


def _parameters(groups: Mapping[Any, Any]) -> dict[str, float]:
    """ROS reads `group.name: value` as it does the nested form."""
    flat = {}
    for group, content in groups.items():
        if "." in str(group):
            flat[str(group)] = content
        else:
            flat |= {f"{group}.{name}": value for name, value in _section(groups, group).items()}
    return {name: _number(name, value) for name, value in flat.items()}


def _number(name: str, value: Any) -> float:
    """YAML reads `1e-3` as text, and the shipped file has just that."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} is not the name of a firmware parameter, such as kalman.pNAcc_xy")
    return float(value if isinstance(value, bool) else Setting(name, 0.0, "").check(value))
