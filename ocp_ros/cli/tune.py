"""`ocp tune`: preflight, take-off, laps before, tuning, laps after, and landing."""

from __future__ import annotations

import argparse
import shlex
import sys
from pathlib import Path
from typing import Any

from ocp_ros.cli import check
from ocp_ros.cli.flight_options import add_flight_arguments, resolve
from ocp_ros.cli.hardware_options import (
    DeclinedError,
    add_graph_arguments,
    confirm_flight,
    from_vehicle,
    hardware_overrides,
    require_someone_to_ask,
)
from ocp_ros.cli.result import Result
from ocp_ros.flights.estimates import length_text
from ocp_ros.flights.folder import new_folder, save
from ocp_ros.flights.gains import GAINS_FILE
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import summarise
from ocp_ros.flights.recording import read_flight
from ocp_ros.nodes.graph import claim, describe
from ocp_ros.nodes.runner import no_flight, require_ros, run_graph
from ocp_ros.quadrotor.mission import Phase, compare_laps
from ocp_ros.quadrotor.mission.tuning import gains_are_held
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import Config, InputError
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_sim.lockstep import Simulation

# The procedure brings its own trajectory, so no other may be refused for want of room.
_TUNING = {"flight.auto_take_off": True, "flight.auto_tune": True, "trajectory.name": "hover"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target", nargs="?", metavar="URI", help="the Crazyflie's address; a scenario, or nothing, simulates"
    )
    add_flight_arguments(parser, scenario=False)
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> Result:
    args.uri, args.scenario = (args.target, None) if ":/" in (args.target or "") else (None, args.target)
    overrides = _TUNING | hardware_overrides(args)
    if args.trajectory or args.duration is not None:
        raise InputError(
            "a tuning flight chooses its own trajectory and duration: give --space, or use ocp up"
        )
    config = resolve(args, overrides, simulated=args.uri is None)
    if gains_are_held(config):
        raise InputError("the gains are held by tuner.method, tuner.paused or controller.compare")
    return _fly(config, args, overrides) if args.uri else _simulate(config, args)


def _simulate(config: Config, args: argparse.Namespace) -> Result:
    simulation = Simulation(config, args.seed)
    folder = new_folder(args.out, "tune")
    page = save(log := simulation.run(), folder)
    return _verdict(log, summarise(log) | {"out": folder, "report": page})


def _fly(config: Config, args: argparse.Namespace, overrides: dict[str, Any]) -> Result:
    require_someone_to_ask(args)
    require_ros()
    claim(args.namespace)
    if not (preflight := check.outcome(check.run_checks(config, args))).ok:
        failures = "; ".join(item["message"] for item in preflight.data["checks"] if not item["ok"])
        return Result({**no_flight(failures), **preflight.data}, preflight.text, ok=False)
    print(preflight.text, file=sys.stderr)
    space = " x ".join(f"{length:g}" for length in config["safety.space"])
    try:
        config = from_vehicle(args, config, overrides)
        confirm_flight(f"Fly for up to a minute inside {space} m?", args)
    except (DeclinedError, LinkError) as error:
        return Result(no_flight(str(error)), str(error), ok=False)
    folder = new_folder(args.out, "tune")
    graph = describe(
        config, folder, hardware={}, start="tune", namespace=args.namespace, network=args.network
    )
    if not (summary := run_graph(graph))["out"]:
        return Result(summary, summary["failure"], ok=False)
    return _verdict(read_flight(folder), summary)


def _verdict(log: FlightLog, summary: dict[str, Any]) -> Result:
    """Say how the gains compare, and leave a file of gains only if they are better."""
    comparison, gains_file = compare_laps(log.steps), Path(summary["out"], GAINS_FILE)
    better = bool(comparison and comparison.better and not summary["crashed"])
    if not better:
        gains_file.unlink(missing_ok=True)
    if not comparison:
        summary["failure"] = summary["failure"] or "The flight ended before the result was measured."
    flying = [phase for phase in Phase if phase.flying]
    airborne = log.elapsed[[phase in flying for phase in log.steps[:, RECORD.phase]]]
    summary |= {
        "before_rms_error_m": comparison.before if comparison else None,
        "after_rms_error_m": comparison.after if comparison else None,
        "better": better,
        "saved": gains_file if better else None,
        "airborne_s": float(airborne[-1] - airborne[0]) if len(airborne) else 0.0,
    }
    lines = []
    if summary["crashed"] or summary["failure"]:
        lines.append(f"{'Crashed' if summary['crashed'] else 'Failed'}. {summary['failure'] or ''}".strip())
    if comparison:
        lines.append(f"Before      {length_text(comparison.before)}")
        lines.append(f"After       {length_text(comparison.after)}")
    lines.append(f"In the air  {summary['airborne_s']:.0f} s")
    lines.append(
        f"Gains       {gains_file if better else 'not saved: none proved better than the starting ones'}"
    )
    lines.append(f"Report      {summary['report']}")
    if better and log.settings["onboard.controller"] != "none":
        lines.append(f"Next        ocp export {shlex.quote(str(summary['out']))}")
    return Result(summary, "\n".join(lines), ok=not (summary["crashed"] or summary["failure"]))
