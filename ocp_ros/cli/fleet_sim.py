"""`ocp sim --crazyswarm FILE --all`: a fleet in lock step, and its folder of results."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from ocp_ros.cli.fleet_options import FileRoster, resolve_fleet
from ocp_ros.cli.progress import progress
from ocp_ros.cli.result import Result
from ocp_ros.cli.tuning_outcome import tuning_outcome
from ocp_ros.fleet import results, tasks
from ocp_ros.flights.folder import results_folder, save_and_summarise
from ocp_ros.quadrotor.mission.goals import Outcome
from ocp_ros.quadrotor.mission.tuning import MOST_AIRBORNE
from ocp_ros.settings import InputError
from ocp_ros.settings.errors import about
from ocp_sim.fleet.lockstep import FleetSimulation
from ocp_sim.scenarios import DEFAULT_SCENARIO

_OFF_TRAJECTORY = 20  # s: about what take-off, the moves to and from the stations, and landing take.


def run(args: argparse.Namespace) -> Result:
    if not args.all:
        raise InputError("--crazyswarm, --formation and --spacing simulate a fleet: add --all")
    if args.spacing is not None and args.formation is None:
        raise InputError("--spacing is that of a formation: add --formation SHAPE")
    roster = resolve_fleet(args)
    config = roster.config
    task: tasks.Task = tasks.FlyTrajectory()
    if config["flight.auto_tune"]:
        task = tasks.Tune()
    elif not config["flight.duration"]:
        raise InputError("a flight in lock step needs a duration above 0, since nobody can tell it to land")
    elif args.formation is not None:
        spacing = args.spacing or tasks.Formation.spacing
        task = tasks.Formation(
            args.formation, config["trajectory.name"], spacing, duration=config["flight.duration"]
        )
    return simulate(roster, task, args)


def simulate(roster: FileRoster, task: tasks.Task, args: argparse.Namespace) -> Result:
    """Fly a task to its landing, into a new folder. Ctrl-C saves what there is."""
    tuning = isinstance(task, tasks.Tune)
    seconds = (MOST_AIRBORNE if tuning else roster.config["flight.duration"]) + _OFF_TRAJECTORY
    fleet = FleetSimulation(roster, args.seed)
    fleet.check_length(seconds)
    ticket = fleet.start(task)
    if ticket.progress.outcome is Outcome.REFUSED:
        with about(args.crazyswarm):
            raise InputError(ticket.progress.message)
    notes = roster.announce_gains()
    for note in dict.fromkeys(note for vehicle in fleet.vehicles.values() for note in vehicle.flight.notes):
        print(note, file=sys.stderr)
    scenario = args.scenario or DEFAULT_SCENARIO
    with results_folder(args.out, "fleet_tune" if tuning else f"fleet_{scenario}") as folder:
        stopped = None
        with progress(seconds, "simulated seconds") as fleet.on_step:
            try:
                ticket.wait()
                fleet.finish()
            except KeyboardInterrupt:
                stopped = "Interrupted."
            except InputError as error:  # Its turns took longer than the logs can hold.
                stopped = f"Stopped: {error}."
        logs = fleet.logs()
        summaries: dict[str, dict[str, Any]] = {}
        for name, log in logs.items():
            log.facts["scenario"] = scenario
            log.failure = log.failure or (stopped if fleet.vehicles[name].flight.phase.flying else None)
            (folder / name).mkdir()
            summary = save_and_summarise(log, folder / name)
            summaries[name] = summary | {"notes": [*notes[name], *fleet.vehicles[name].flight.notes]}
        if tuning:
            summaries = {name: dict(tuning_outcome(summary).data) for name, summary in summaries.items()}
        outcome = fleet.outcome()
        outcome["failure"] = outcome["failure"] or stopped
        data = results.conclude(folder, roster, logs, summaries, outcome)
    return Result(data, results.describe(data), ok=not (data["crashed"] or data["failure"]))
