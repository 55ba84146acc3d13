"""`ocp sim`: one flight in lock step, and its folder of results."""

from __future__ import annotations

import argparse
import sys

from ocp_ros.cli.flight_options import add_flight_arguments, resolve
from ocp_ros.cli.progress import progress
from ocp_ros.cli.result import Result
from ocp_ros.flights.advice import describe
from ocp_ros.flights.folder import new_folder, save
from ocp_ros.flights.metrics import summarise
from ocp_sim.lockstep import Simulation
from ocp_sim.scenarios import DEFAULT_SCENARIO

_OFF_TRAJECTORY = 15  # s: about what take-off, entry and landing take.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flight_arguments(parser)


def run(args: argparse.Namespace) -> Result:
    config, scenario = resolve(args), args.scenario or DEFAULT_SCENARIO
    simulation = Simulation(config, args.seed)
    folder = new_folder(args.out, scenario)
    for note in simulation.flight.notes:
        print(note, file=sys.stderr)
    with progress(config["flight.duration"] + _OFF_TRAJECTORY, "simulated seconds") as report:
        try:
            log = simulation.run(report)
        except KeyboardInterrupt:
            log = simulation.log("Interrupted.")
    log.facts["scenario"] = scenario
    page = save(log, folder)
    summary = summarise(log) | {"out": folder, "report": page, "notes": list(simulation.flight.notes)}
    return Result(summary, describe(summary), ok=not (log.crashed or log.failure))
