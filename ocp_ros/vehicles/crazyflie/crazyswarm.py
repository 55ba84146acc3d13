"""Fitting into a Crazyswarm2 lab: its crazyflies.yaml, and its server. Needs no cflib."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ocp_ros.settings import InputError, Setting
from ocp_ros.settings.errors import suggestion
from ocp_ros.settings.files import read_yaml
from ocp_ros.vehicles.crazyflie.uri import check_uri

EMERGENCY = "/all/emergency"  # What its gamepad's red button calls,
LAND = "/all/land"  # and its `back` button.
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


def read_robot(path: str | Path, name: str | None) -> Robot:
    """Return a robot, or the only one that is enabled. As in the server, its parameters go over its type's,
    and those over everyone's.
    """
    content = read_yaml(path)
    try:
        robots = {str(key): robot for key, robot in _section(content, "robots").items()}
        name = _choose(robots, name)
        robot = _section(robots, name)
        types = _section(content, "robot_types")
        uri = robot.get("uri")
        kind = robot.get("type", "")
        if not isinstance(uri, str):
            raise InputError(f"robot {name} has no uri")
        if not isinstance(kind, str) or (kind and kind not in types):
            raise InputError(f"robot {name} is of type {kind!r}, which robot_types lacks")
        parameters: dict[str, float] = {}
        for level in (_section(content, "all"), _section(types, kind), robot):
            parameters |= _parameters(_section(level, "firmware_params"))
        return Robot(name, check_uri(uri), parameters)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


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


def _choose(robots: Mapping[str, Any], name: str | None) -> str:
    if not robots:
        raise InputError("it has no `robots`: give Crazyswarm2's crazyflies.yaml")
    if name is None:
        enabled = [key for key in robots if _section(robots, key).get("enabled", True)]
        if len(enabled) != 1:
            raise InputError(f"choose one of its robots with --robot: {', '.join(robots)}")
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
