"""From `--crazyswarm FILE --all` to the settings of a fleet of Crazyflies, on their radios."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ocp_ros.cli.fleet_options import FileRoster, resolve_fleet
from ocp_ros.cli.hardware_options import DEFAULT_MOCAP_TOPIC, from_vehicle
from ocp_ros.nodes.graph import DEFAULT_NAMESPACE
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.errors import about
from ocp_ros.vehicles.crazyflie import crazyswarm
from ocp_ros.vehicles.crazyflie.budget import share_radios
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.requirements import check_hardware

_NAME = "{name}"  # In a topic, it stands for each robot's name.
_OF_ONE_VEHICLE = {
    "uri": "a URI",
    "robot": "--robot",
    "body": "--body",
    "motors": "--motors",
    "by_hand": "--by-hand",
    "own_vehicle": "--own-vehicle",
    "remote_tuner": "--remote-tuner",
    "use_sim_time": "--use-sim-time",
}


def check_options(args: argparse.Namespace) -> None:
    """Refuse the options that make sense for only one vehicle."""
    for option, words in _OF_ONE_VEHICLE.items():
        if getattr(args, option, None):
            raise InputError(f"{words} is for one vehicle: leave it out, or give --robot in place of --all")
    if args.namespace != DEFAULT_NAMESPACE:
        raise InputError("with --all, each robot's namespace is its name: leave out --namespace")


class HardwareFleet:
    """The `roster` of the file's Crazyflies, each held to its share of a radio. None is contacted yet."""

    def __init__(self, args: argparse.Namespace, overrides: Mapping[str, Any]) -> None:
        check_options(args)
        self._args = args
        self._overrides = overrides
        self.roster: FileRoster = resolve_fleet(args, self._overrides_of, simulated=False)
        configs = self.roster.configs
        for name, config in configs.items():
            with about(name):
                check_hardware(config)
        self.shares = share_radios(configs)
        self._settings = {name: share.settings for share in self.shares for name in share.vehicles}
        for name, config in configs.items():
            configs[name] = self._in_the_fleet(name, config)

    def ask_vehicles(self) -> None:
        """Add to the settings what only each vehicle can say. This connects, and may raise LinkError."""
        roster = self.roster

        def ask(robot: crazyswarm.Robot) -> Config:
            name = robot.name
            try:
                config = from_vehicle(roster.arguments[name], roster.configs[name], self._overrides_of(robot))
            except LinkError as error:
                raise LinkError(f"{name}: {error}") from None
            return self._in_the_fleet(name, config)

        with ThreadPoolExecutor(len(roster.names)) as pool:
            roster.configs.update(zip(roster.names, pool.map(ask, roster.robots), strict=True))

    def _in_the_fleet(self, name: str, config: Config) -> Config:
        return config.replace({"flight.auto_take_off": False, **self._settings.get(name, {})})

    def _overrides_of(self, robot: crazyswarm.Robot) -> dict[str, Any]:
        link: dict[str, Any] = {"uri": robot.uri, "parameters": crazyswarm.to_text(robot.parameters)}
        if self._args.allow_unguarded:
            link["allow_unguarded"] = True
        if topic := self._args.mocap:
            link |= _poses_of(robot.name, topic)
        return {**self._overrides, **{f"crazyflie.{name}": value for name, value in link.items()}}


def _poses_of(name: str, topic: str) -> dict[str, str]:
    """A topic that is the same for all robots can only be a NamedPoseArray: no two may get one pose."""
    if _NAME in topic:
        return {"mocap": topic.replace(_NAME, name)}
    if topic.startswith("/") or f"/{topic}" == DEFAULT_MOCAP_TOPIC:
        return {"mocap": f"/{topic.lstrip('/')}", "body": name}
    return {"mocap": topic}  # In the robot's own namespace.
