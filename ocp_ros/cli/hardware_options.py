"""The options that go with a Crazyflie's address, and asking before anything spins."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Mapping
from typing import Any

from ocp_ros.cli.flight_options import resolve
from ocp_ros.nodes.graph import DEFAULT_NAMESPACE
from ocp_ros.settings import Config, InputError
from ocp_ros.vehicles.crazyflie import crazyswarm
from ocp_ros.vehicles.crazyflie.onboard.builds import adapt_to_build
from ocp_ros.vehicles.crazyflie.onboard.setpoints import first_parameters
from ocp_ros.vehicles.crazyflie.uri import check_uri

DEFAULT_MOCAP_TOPIC = "/poses"


class DeclinedError(Exception):
    """The user did not confirm a flight."""


def add_graph_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of any command that may reach a Crazyflie. The command adds its own `uri`."""
    add = parser.add_argument
    add("--namespace", default=DEFAULT_NAMESPACE, help=f"the vehicle's namespace ({DEFAULT_NAMESPACE})")
    add("--network", action="store_true", help="let other machines reach the nodes, and so fly the vehicle")
    add = parser.add_argument_group("on a Crazyflie").add_argument
    add(
        "--mocap",
        nargs="?",
        const=DEFAULT_MOCAP_TOPIC,
        metavar="TOPIC",
        help=f"forward motion-capture poses from this topic ({DEFAULT_MOCAP_TOPIC})",
    )
    add("--body", metavar="NAME", help="the vehicle's name, if the topic is a NamedPoseArray")
    add("--crazyswarm", metavar="FILE", help="take the URI, body and parameters from this crazyflies.yaml")
    add("--robot", metavar="NAME", help="which of its robots, if more than one is enabled")
    add("--all", action="store_true", help="every enabled robot of that file, as one fleet")
    add("--allow-unguarded", action="store_true", help="allow the tuners mgaps, difftune and orpf")
    add("--yes", action="store_true", help="do not ask before the motors start")


def hardware_overrides(args: argparse.Namespace) -> dict[str, Any]:
    """Return the options as settings: none without `args.uri`, which `--crazyswarm` fills in."""
    options = {name: getattr(args, name) for name in ("mocap", "body", "allow_unguarded")}
    given = {name: value for name, value in options.items() if value}
    named = {}
    if args.crazyswarm is not None:
        robot = crazyswarm.read_robot(args.crazyswarm, args.robot)
        args.uri = args.uri or robot.uri
        named["logbook.airframe"] = robot.name
        given["parameters"] = crazyswarm.to_text(robot.parameters)
        if (args.mocap or "").endswith(DEFAULT_MOCAP_TOPIC.lstrip("/")):
            given.setdefault("body", robot.name)
    elif args.robot is not None:
        raise InputError("--robot names an entry of a crazyflies.yaml: add --crazyswarm FILE")
    if args.uri is None:
        if getattr(args, "own_vehicle", False) and list(given) == ["allow_unguarded"]:
            return {"crazyflie.allow_unguarded": True}
        if given:
            raise InputError(f"--{next(iter(given)).replace('_', '-')} needs a Crazyflie's URI")
        return {}
    given["uri"] = check_uri(args.uri)
    return named | {f"crazyflie.{name}": value for name, value in given.items()}


def from_vehicle(args: argparse.Namespace, config: Config, overrides: Mapping[str, Any]) -> Config:
    """Return `config` with what only the vehicle can say. This connects, and may raise LinkError.

    That is its serial number, its firmware's thrust scale and, for an onboard controller, the gains to
    start from where the lab's file names none.
    """
    # Once cflib is known to be there.
    from ocp_ros.vehicles.crazyflie.connection import visit
    from ocp_ros.vehicles.crazyflie.onboard.vehicle import read_build, read_parameters

    if config["onboard.controller"] != "none":
        lab = crazyswarm.from_text(config["crazyflie.parameters"])
        ours = first_parameters(config)
        others = {name: value for name, value in lab.items() if name not in ours}
        config = resolve(args, overrides, simulated=False, firmware=read_parameters(config) | lab)
        config = config.replace({"crazyflie.parameters": crazyswarm.to_text(others)})
    with visit(config) as connection:
        return adapt_to_build(config, read_build(connection)).replace({"logbook.serial": connection.serial})


def require_someone_to_ask(args: argparse.Namespace) -> None:
    """Refuse, before anything starts, if `confirm` could not be answered."""
    if not (args.yes or (sys.stdin and sys.stdin.isatty())):
        raise InputError("there is no terminal to ask on before the motors start: add --yes")


def confirm_flight(question: str, args: argparse.Namespace) -> None:
    """Ask before a take-off, and raise DeclinedError unless the answer is yes."""
    if not confirm(f"Ctrl-C lands, and a second one cuts. {question}", args):
        raise DeclinedError("Not flown.")


def confirm(question: str, args: argparse.Namespace) -> bool:
    """Ask on the terminal, unless `--yes` has answered. Anything but yes is no."""
    require_someone_to_ask(args)
    if args.yes:
        return True
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
