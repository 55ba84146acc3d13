"""From `--crazyswarm FILE --all` and a flight's options to the fleet's roster."""

from __future__ import annotations

import argparse
import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ocp_ros.cli.flight_options import LAST, announce_gains, resolve
from ocp_ros.fleet.roster import Roster
from ocp_ros.settings import Config, InputError, Setting
from ocp_ros.settings.config import flatten
from ocp_ros.settings.errors import about, suggestion
from ocp_ros.settings.files import built_in_names, read_yaml, user_path
from ocp_ros.vehicles.crazyflie.crazyswarm import Robot, read_robots

SECTION = "ocp"  # Of a robot, or of its type, in crazyflies.yaml. Crazyswarm2 ignores it.
_OWN_OPTIONS = ("vehicle", "payload", "gains", "set")
_PAYLOAD = Setting("payload", 0.0, "", "g", 0, 50_000)
_STARTED_BY_THE_FLEET = {"flight.auto_take_off": False}

Overrides = Mapping[str, Any] | Callable[[Robot], Mapping[str, Any]]


class FileRoster(Roster):
    """A roster from crazyflies.yaml, with each robot's entry and the command's options for it."""

    def __init__(
        self, robots: list[Robot], configs: dict[str, Config], arguments: dict[str, argparse.Namespace]
    ) -> None:
        super().__init__({robot.name: robot.initial_position for robot in robots}, configs)
        self.robots = robots
        self.arguments = arguments

    def announce_gains(self) -> dict[str, list[str]]:
        """Say where any robot's starting gains do not belong to it. Returns what was said, by name."""
        return {name: announce_gains(self.arguments[name], self.configs[name]) for name in self.names}


def resolve_fleet(
    args: argparse.Namespace, overrides: Overrides | None = None, simulated: bool = True
) -> FileRoster:
    """Return every enabled robot with its settings. A robot's own options go over the command's."""
    if args.crazyswarm is None:
        raise InputError("--all flies the robots of a crazyflies.yaml: add --crazyswarm FILE")
    if args.name is not None:
        raise InputError("with --all, each airframe has its name from the file: leave out --name")
    robots = read_robots(args.crazyswarm)
    content = read_yaml(args.crazyswarm)
    folder = user_path(args.crazyswarm).absolute().parent
    configs = {}
    arguments = {}
    for robot in robots:
        given = dict(overrides(robot) if callable(overrides) else overrides or {})
        if simulated:
            given["plant.start"] = (*robot.initial_position[:2], 0.0)
        with about(robot.name):
            arguments[robot.name] = _arguments(args, robot.name, _own_options(content, robot.name), folder)
            configs[robot.name] = resolve(arguments[robot.name], given, simulated).replace(
                _STARTED_BY_THE_FLEET
            )
    args.seed = arguments[robots[0].name].seed
    with about(args.crazyswarm):
        return FileRoster(robots, configs, arguments)


def _own_options(content: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Return a robot's options over its type's. `set` holds dotted settings."""
    robot = {str(key): entry for key, entry in content["robots"].items()}[name]
    kind = (content.get("robot_types") or {}).get(robot.get("type")) or {}
    options: dict[str, Any] = {"set": {}}
    for level in (kind, robot):
        section = level.get(SECTION) or {}
        if not isinstance(section, dict) or not isinstance(section.get("set") or {}, dict):
            raise InputError(f"`{SECTION}` and its `set` must hold `name: value` lines, not {section!r}")
        for key, value in section.items():
            option = str(key).strip().lower()
            if option not in _OWN_OPTIONS:
                known = f"{', '.join(_OWN_OPTIONS)}{suggestion(option, _OWN_OPTIONS)}"
                raise InputError(f"`{SECTION}` has {key!r}, which is none of {known}")
            if option == "set":
                options["set"] |= flatten(section.get("set") or {})
            elif value is not None:
                options[option] = value
    return options


def _arguments(
    args: argparse.Namespace, name: str, options: Mapping[str, Any], folder: Path
) -> argparse.Namespace:
    """Return the command's options for one robot. Its files are found from the folder of crazyflies.yaml."""
    own = copy.copy(args)
    own.name = name
    own.set = [*args.set, *(f"{setting}={value}" for setting, value in options["set"].items())]
    if "payload" in options:
        own.payload = _PAYLOAD.check(str(options["payload"]).strip().removesuffix("g"))
    for option, words in (("vehicle", built_in_names("vehicles")), ("gains", [LAST])):
        if option in options:
            value = str(options[option]).strip()
            setattr(own, option, value if value.lower() in words else str(folder / user_path(value)))
    return own
