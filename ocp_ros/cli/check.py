"""`ocp check`: the preflight checks, and the sign checks of a first flight."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from ocp_ros.cli import fleet_check
from ocp_ros.cli.flight_options import add_flight_arguments, resolve
from ocp_ros.cli.hardware_options import (
    add_graph_arguments,
    confirm,
    hardware_overrides,
    require_someone_to_ask,
)
from ocp_ros.cli.preflight import connect, forwarding_poses, outcome
from ocp_ros.cli.result import Result
from ocp_ros.nodes.graph import check_namespace
from ocp_ros.nodes.interrupts import as_ctrl_c
from ocp_ros.nodes.runner import require_ros
from ocp_ros.quadrotor.mission import Check, check_trajectory
from ocp_ros.settings import Config, InputError
from ocp_ros.vehicles.crazyflie.requirements import check_hardware
from ocp_ros.vehicles.errors import VehicleError

if TYPE_CHECKING:
    from ocp_ros.vehicles.crazyflie.bridge import Bridge

_NEEDED_TO_SPIN = ("link", "firmware", "supervisor")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("uri", nargs="?", metavar="URI", help="the Crazyflie's address, such as radio://0/80/2M/E7E7E7E7E7")
    add(
        "--motors",
        action="store_true",
        help="with the PROPELLERS OFF, check which motors each command drives",
    )
    add("--by-hand", action="store_true", help="check each sign of the state while you move the vehicle")
    add_flight_arguments(parser, scenario=False)
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> Result:
    if args.all:
        return fleet_check.run(args)
    overrides = hardware_overrides(args)
    if not overrides:
        raise InputError("give the Crazyflie's URI, or --crazyswarm FILE")
    # Only the sign check spins motors, with nothing to lift. The watchdog would lock the vehicle after it.
    config = resolve(args, overrides, simulated=False).replace({"crazyflie.watchdog": False})
    if args.motors:
        require_someone_to_ask(args)
    return outcome(run_checks(config, args, signs=True))


def run_checks(config: Config, args: argparse.Namespace, signs: bool = False) -> list[Check]:
    """Connect, run the preflight checks and, with `signs`, those that `args` asks for, and disconnect."""
    check_hardware(config)
    namespace = check_namespace(args.namespace)
    if config["crazyflie.mocap"]:
        require_ros()
    checks: list[Check] = []
    trajectory = check_trajectory(config)
    try:
        with (
            as_ctrl_c(),
            closing(connect(config)) as bridge,
            forwarding_poses({namespace: bridge}, args.network),
        ):
            checks += bridge.check()
            passed = {check.name for check in checks if check.ok}
            if signs and passed.issuperset(_NEEDED_TO_SPIN):
                checks.extend(_sign_checks(bridge, args, located="filter" in passed))
    except VehicleError as error:
        checks.append(Check("link", False, str(error)))
    return [*checks, trajectory]


def _sign_checks(bridge: Bridge, args: argparse.Namespace, located: bool) -> Iterator[Check]:
    from ocp_ros.vehicles.crazyflie import signs

    def say(text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    if args.motors and confirm("The motors will spin. Are all four propellers OFF?", args):
        yield from signs.check_motors(bridge, bridge.connection, say)
    elif args.motors:
        yield Check("motors", False, "not checked: take the propellers off, and answer yes")
    if args.by_hand:
        yield from signs.check_by_hand(lambda: bridge.connection.feed.states[-1], say, located)
