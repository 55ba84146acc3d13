"""`ocp tune`: preflight, take-off, laps before, tuning, laps after, and landing."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from ocp_ros.cli import check
from ocp_ros.cli.flight_options import add_flight_arguments, announce_gains, assignments, resolve
from ocp_ros.cli.hardware_options import (
    DeclinedError,
    add_graph_arguments,
    confirm_flight,
    from_vehicle,
    hardware_overrides,
    require_someone_to_ask,
)
from ocp_ros.cli.result import Result
from ocp_ros.cli.sim import simulate
from ocp_ros.cli.tuning_outcome import tuning_outcome
from ocp_ros.flights.folder import new_folder
from ocp_ros.nodes.graph import claim, describe
from ocp_ros.nodes.runner import no_flight, require_ros, run_graph
from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.checks import plan
from ocp_ros.quadrotor.mission.tuning import PERIOD, check_tuning_path, gains_are_held, longest_flight
from ocp_ros.settings import Config, InputError
from ocp_ros.vehicles.crazyflie.errors import LinkError

_TUNING = {"flight.auto_take_off": True, "flight.auto_tune": True}
# On its own figure-8 the procedure flies no trajectory, so none may be refused for want of room.
_OWN_FIGURE_8 = {"trajectory.name": "hover"}
_USERS_PATH = {"flight.tune_on_trajectory": True}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target", nargs="?", metavar="URI", help="the Crazyflie's address; a scenario, or nothing, simulates"
    )
    add_flight_arguments(parser, scenario=False)
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> Result:
    is_address = ":/" in (args.target or "")
    args.uri = args.target if is_address else None
    args.scenario = None if is_address else args.target
    if args.duration is not None:
        raise InputError("a tuning flight chooses its own duration: leave out --duration, or use ocp up")
    users_path = args.trajectory or "trajectory.name" in assignments(args)
    overrides = _TUNING | (_USERS_PATH if users_path else _OWN_FIGURE_8)
    if args.all:
        return _tune_fleet(args, overrides)
    overrides |= hardware_overrides(args)
    config = resolve(args, overrides, simulated=args.uri is None)
    seconds = check_tuning(config)
    if args.uri:
        return _fly(config, args, overrides, seconds)
    return tuning_outcome(simulate(config, args, "tune", seconds))


def check_tuning(config: Config) -> float:
    """Refuse a tuning flight that cannot work, and return how long it may be in the air, in s."""
    if gains_are_held(config):
        raise InputError("the gains are held by tuner.method, tuner.paused or controller.compare")
    if not config["flight.tune_on_trajectory"]:
        return longest_flight(PERIOD)
    thrust_to_weight = thrust.expected_thrust_to_weight(config)
    trajectory, _ = plan(config, thrust_to_weight)
    lap_seconds = trajectory.fitted(thrust_to_weight)[0].duration
    check_tuning_path(trajectory.name, lap_seconds, trajectory.demand.top_speed)
    return longest_flight(lap_seconds)


def _tune_fleet(args: argparse.Namespace, overrides: dict[str, Any]) -> Result:
    """Tune every robot of the file: on its radio or, given a scenario, simulated in lock step."""
    # One vehicle's tuning does not wait for these.
    from ocp_ros.cli import fleet_sim, fleet_up
    from ocp_ros.cli.fleet_hardware import check_options
    from ocp_ros.cli.fleet_options import resolve_fleet
    from ocp_ros.fleet import tasks

    if not args.scenario:
        return fleet_up.run(args, overrides, check_tuning, lambda summary: tuning_outcome(summary).data)
    check_options(args)
    roster = resolve_fleet(args, overrides)
    for config in roster.configs.values():
        check_tuning(config)
    return fleet_sim.simulate(roster, tasks.Tune(), args)


def _fly(config: Config, args: argparse.Namespace, overrides: dict[str, Any], seconds: float) -> Result:
    require_someone_to_ask(args)
    require_ros()
    claim(args.namespace)
    preflight = check.outcome(check.run_checks(config, args))
    if not preflight.ok:
        failures = "; ".join(item["message"] for item in preflight.data["checks"] if not item["ok"])
        return Result({**no_flight(failures), **preflight.data}, preflight.text, ok=False)
    print(preflight.text, file=sys.stderr)
    space = " x ".join(f"{length:g}" for length in config["safety.space"])
    duration = "a minute" if seconds <= 60 else f"{seconds:.0f} s"
    try:
        config = from_vehicle(args, config, overrides)
        notes = announce_gains(args, config)
        confirm_flight(f"Fly for up to {duration} inside {space} m?", args)
    except (DeclinedError, LinkError) as error:
        return Result(no_flight(str(error)), str(error), ok=False)
    folder = new_folder(args.out, "tune")
    graph = describe(
        config, folder, hardware={}, start="tune", namespace=args.namespace, network=args.network
    )
    summary: dict[str, Any] = run_graph(graph) | {"notes": notes}
    if not summary["out"]:
        return Result(summary, summary["failure"], ok=False)
    return tuning_outcome(summary)
