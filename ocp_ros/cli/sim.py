"""`ocp sim`: one flight in lock step, and its folder of results."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from ocp_ros.cli.flight_options import add_flight_arguments, announce_gains, number, resolve
from ocp_ros.cli.progress import progress
from ocp_ros.cli.result import Result
from ocp_ros.flights.console import describe
from ocp_ros.flights.folder import new_folder, save_and_summarise
from ocp_ros.settings import Config
from ocp_sim.lockstep import Simulation
from ocp_sim.scenarios import DEFAULT_SCENARIO

_OFF_TRAJECTORY = 15  # s: about what take-off, entry and landing take.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flight_arguments(parser)
    add = parser.add_argument_group("a fleet").add_argument
    add("--crazyswarm", metavar="FILE", help="a crazyflies.yaml, for --all")
    add("--all", action="store_true", help="simulate every enabled robot, from its initial_position")
    add("--formation", metavar="SHAPE", help="carry a line, circle, grid or wedge along the trajectory")
    add("--spacing", metavar="METRES", type=number(0.0, 0.1, 100, "m"), help="between its neighbours (0.7)")


def run(args: argparse.Namespace) -> Result:
    if args.all or any(option is not None for option in (args.crazyswarm, args.formation, args.spacing)):
        from ocp_ros.cli import fleet_sim  # Its imports would slow a single flight by 0.3 s.

        return fleet_sim.run(args)
    config = resolve(args)
    seconds = config["flight.duration"] + _OFF_TRAJECTORY
    summary = simulate(config, args, args.scenario or DEFAULT_SCENARIO, seconds)
    return Result(summary, describe(summary), ok=not (summary["crashed"] or summary["failure"]))


def simulate(config: Config, args: argparse.Namespace, name: str, expected_seconds: float) -> dict[str, Any]:
    """Fly in lock step into a new folder, and return the summary. Ctrl-C saves what there is."""
    simulation = Simulation(config, args.seed)
    notes = announce_gains(args, config)
    folder = new_folder(args.out, name)
    for note in simulation.flight.notes:
        print(note, file=sys.stderr)
    with progress(expected_seconds, "simulated seconds") as report:
        try:
            log = simulation.run(report)
        except KeyboardInterrupt:
            log = simulation.log("Interrupted.")
    log.facts["scenario"] = args.scenario or DEFAULT_SCENARIO
    return save_and_summarise(log, folder) | {"notes": [*notes, *simulation.flight.notes]}
