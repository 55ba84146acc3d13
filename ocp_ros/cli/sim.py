"""`ocp sim`: one flight in lock step, and its folder of results."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from ocp_ros.cli.flight_options import add_flight_arguments, announce_gains, resolve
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


def run(args: argparse.Namespace) -> Result:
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
