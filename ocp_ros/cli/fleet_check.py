"""`ocp check --crazyswarm FILE --all`: every robot's preflight, with all of them on their radios at once."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TYPE_CHECKING

import numpy as np

from ocp_ros.cli.fleet_hardware import HardwareFleet
from ocp_ros.cli.preflight import connect, forwarding_poses, outcome
from ocp_ros.cli.result import Result
from ocp_ros.fleet.roster import Roster
from ocp_ros.nodes.interrupts import as_ctrl_c
from ocp_ros.nodes.runner import require_ros
from ocp_ros.quadrotor.mission import Check, check_trajectory
from ocp_ros.settings import InputError
from ocp_ros.vehicles.errors import VehicleError

if TYPE_CHECKING:
    from ocp_ros.vehicles.crazyflie.bridge import Bridge


def run(args: argparse.Namespace) -> Result:
    return run_checks(HardwareFleet(args, {}), args.network)


def run_checks(fleet: HardwareFleet, network: bool) -> Result:
    """Connect to all, check all, and disconnect. Nothing spins."""
    roster = fleet.roster
    if any(config["crazyflie.mocap"] for config in roster.configs.values()):
        require_ros()
    checks: dict[str, list[Check]] = {name: [] for name in roster.names}
    shared = [Check("radio", True, str(share)) for share in fleet.shares]
    bridges: dict[str, Bridge] = {}

    def open_link(name: str) -> None:
        try:
            bridges[name] = connect(roster.configs[name])
        except VehicleError as error:
            checks[name].append(Check("link", False, str(error)))

    def close_link(name: str) -> None:
        try:
            bridges[name].close()
        except VehicleError as error:
            checks[name].append(Check("link", False, str(error)))

    with as_ctrl_c(), ExitStack() as stack:
        stack.callback(_for_each, close_link, bridges)
        _for_each(open_link, roster.names)
        stack.enter_context(forwarding_poses({f"/{name}": each for name, each in bridges.items()}, network))
        _broadcast(fleet, bridges, stack)
        _for_each(lambda name: checks[name].extend(bridges[name].check()), bridges)
        shared.append(check_trajectory(roster.config))
        if all(check.ok for found in checks.values() for check in found):
            shared.append(_check_places(roster, bridges))
    return _outcome(checks, shared)


def _for_each(action: Callable[[str], None], names: Collection[str]) -> None:
    """Act on all robots at once, since each mostly waits for its radio, and return when all are done."""
    with ThreadPoolExecutor(max(len(names), 1)) as pool:
        list(pool.map(action, names))


def _broadcast(fleet: HardwareFleet, bridges: Mapping[str, Bridge], stack: ExitStack) -> None:
    """Send the poses as a flight would, so that a vehicle that does not hear broadcasts fails here."""
    from ocp_ros.vehicles.crazyflie.broadcast import broadcasting

    for share in fleet.shares:
        if connections := [bridges[name].connection for name in share.vehicles if name in bridges]:
            stack.enter_context(broadcasting(connections))


def _check_places(roster: Roster, bridges: Mapping[str, Bridge]) -> Check:
    places = np.array([bridge.connection.feed.states[-1].position for bridge in bridges.values()])
    try:
        roster.check_places(list(bridges), places, roster.keep_out.radius)
    except InputError as error:
        return Check("places", False, str(error))
    return Check("places", True, "all stand apart, and inside the fence")


def _outcome(checks: Mapping[str, list[Check]], shared: list[Check]) -> Result:
    """Show a line for a robot that is ready, and a line for each failure of one that is not."""
    lines = []
    for name, found in checks.items():
        failures = [Check(name, False, f"{check.name}: {check.message}") for check in found if not check.ok]
        lines += failures or [Check(name, True, found[0].message)]
    whole = outcome([*lines, *shared])
    vehicles = {name: outcome(found).data for name, found in checks.items()}
    return Result({**whole.data, "vehicles": vehicles}, whole.text, whole.ok)
