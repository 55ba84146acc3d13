"""`ocp up` and `ocp tune` with `--crazyswarm FILE --all`: every enabled robot, as one fleet of nodes."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ocp_ros.cli import fleet_check
from ocp_ros.cli.fleet_hardware import HardwareFleet, check_options
from ocp_ros.cli.fleet_options import FileRoster, resolve_fleet
from ocp_ros.cli.hardware_options import DeclinedError, confirm_flight, require_someone_to_ask
from ocp_ros.cli.result import Result
from ocp_ros.fleet import results
from ocp_ros.fleet.monitor import SeparationRecord
from ocp_ros.fleet.roster import Roster
from ocp_ros.flights.folder import new_folder
from ocp_ros.flights.recording import read_flight
from ocp_ros.nodes.fleet_graph import OUTCOME_FILE, describe_fleet, process_of
from ocp_ros.nodes.graph import Graph, claim
from ocp_ros.nodes.runner import require_ros, summarise_flight, supervise
from ocp_ros.settings import Config
from ocp_ros.vehicles.crazyflie.crazyswarm import FLEET
from ocp_ros.vehicles.errors import VehicleError

Summary = dict[str, Any]


class NotReadyError(VehicleError):
    """Some robot failed its preflight checks, which `checks` holds."""

    def __init__(self, checks: Result) -> None:
        super().__init__(checks.text)
        self.checks = checks


def run(
    args: argparse.Namespace,
    overrides: Mapping[str, Any],
    vet: Callable[[Config], object] = lambda config: None,
    judge: Callable[[Summary], Mapping[str, Any]] = dict,
) -> Result:
    """Fly the fleet. `vet` may refuse a robot's settings, and `judge` completes the summary of its flight."""
    require_ros()
    try:
        roster, graph = plan(args, overrides, vet)
    except (DeclinedError, VehicleError) as error:
        unflown = {"crashed": False, "failure": str(error), "min_separation_m": None, "vehicles": {}}
        checks = error.checks.data if isinstance(error, NotReadyError) else {}
        return Result({**unflown, **checks}, str(error), ok=False)
    print(f"Starting {', '.join(roster.names)}. Ctrl-C lands all; a second one cuts.", file=sys.stderr)
    return conclude(roster, graph, supervise(graph), judge)


def plan(
    args: argparse.Namespace,
    overrides: Mapping[str, Any],
    vet: Callable[[Config], object] = lambda config: None,
) -> tuple[FileRoster, Graph]:
    """Check all input and every vehicle, ask before a real flight, and return the fleet and its graph.

    With a scenario, the robots are simulated.
    """
    hardware = None if args.scenario else HardwareFleet(args, overrides)
    if not hardware:
        check_options(args)
    roster = hardware.roster if hardware else resolve_fleet(args, overrides)
    for config in roster.configs.values():
        vet(config)
    start = "tune" if roster.config["flight.auto_tune"] else "take_off"
    if getattr(args, "wait", False):
        start = "wait"
    if hardware and start != "wait":
        require_someone_to_ask(args)
    for namespace in (FLEET, *roster.names):
        claim(namespace)
    if hardware:
        _prepare(hardware, args, start)
    else:
        roster.announce_gains()
    folder = new_folder(args.out, "fleet_tune" if start == "tune" else "fleet")
    once = start == "tune" or (start == "take_off" and roster.config["flight.duration"] > 0)
    return roster, describe_fleet(
        roster, folder, start=start, once=once, network=args.network, seed=args.seed
    )


def conclude(
    roster: Roster,
    graph: Graph,
    statuses: Mapping[str, int],
    judge: Callable[[Summary], Mapping[str, Any]] = dict,
) -> Result:
    """Write the fleet's one report from what its nodes recorded, given its processes' exit statuses."""
    summaries = {}
    logs = {}
    for name, config in roster.configs.items():
        nodes = ("controller", "crazyflie" if config["crazyflie.uri"] else "sim")
        ended = {node: statuses.get(process_of(node, config["crazyflie.uri"]), 0) for node in nodes}
        # Status 1 is any one of a process's nodes', and that node's flight tells its own failure.
        killed = {node: status for node, status in ended.items() if status not in (0, 1)}
        summary = summarise_flight(graph.folder / name, killed)
        summaries[name] = judge(summary) if summary["out"] else summary
        if summary["out"]:
            logs[name] = read_flight(summary["out"])
    data = results.conclude(graph.folder, roster, logs, summaries, _outcome(graph))
    return Result(data, results.describe(data), ok=not (data["crashed"] or data["failure"]))


def _prepare(hardware: HardwareFleet, args: argparse.Namespace, start: str) -> None:
    roster = hardware.roster
    if start != "wait":  # Otherwise motion capture may not be running yet. Each take-off checks anew.
        checks = fleet_check.run_checks(hardware, args.network)
        if not checks.ok:
            raise NotReadyError(checks)
        print(checks.text, file=sys.stderr)
    hardware.ask_vehicles()
    roster.announce_gains()
    if start != "wait":
        space = " x ".join(f"{length:g}" for length in roster.config["safety.space"])
        what = "Tune" if start == "tune" else f"Fly {roster.config['trajectory.name']} with"
        confirm_flight(f"{what} {', '.join(roster.names)} inside {space} m?", args)


def _outcome(graph: Graph) -> Mapping[str, Any]:
    """Return what the fleet's node left of its flight."""
    with suppress(OSError, ValueError):
        return json.loads((graph.folder / OUTCOME_FILE).read_text("utf-8"))
    failure = "The fleet's node ended without a word, and the separation is unknown."
    return {"failure": failure, "left_out": {}, "events": [], "separation": SeparationRecord().as_data()}
