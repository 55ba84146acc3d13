"""`ocp up`: the node graph in real time. The launch files get their graph from here too."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ocp_ros.cli import fleet_up
from ocp_ros.cli.flight_options import add_flight_arguments, announce_gains, resolve
from ocp_ros.cli.hardware_options import (
    DeclinedError,
    add_graph_arguments,
    confirm_flight,
    from_vehicle,
    hardware_overrides,
    require_someone_to_ask,
)
from ocp_ros.cli.result import Result
from ocp_ros.flights import console
from ocp_ros.flights.folder import new_folder
from ocp_ros.flights.gains import is_saved_gains
from ocp_ros.nodes.graph import Graph, claim, describe
from ocp_ros.nodes.runner import no_flight, require_ros, run_graph
from ocp_ros.quadrotor.mission import check_trajectory
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.files import read_settings
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.requirements import check_hardware
from ocp_sim.scenarios import DEFAULT_SCENARIO


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flight_arguments(parser)
    add = parser.add_argument
    add("--params-file", metavar="FILE", help="a ROS 2 parameter file of settings, or saved gains")
    add("--wait", action="store_true", help="wait for the take_off service, and stay up after landing")
    add("--use-sim-time", action="store_true", help="run on the simulator's /clock")
    add("--remote-tuner", action="store_true", help="start no tuner, and wait for one started by hand")
    add("--uri", help="fly the Crazyflie at this address, such as radio://0/80/2M/E7E7E7E7E7")
    add("--own-vehicle", action="store_true", help="start no vehicle's node, and fly your own bridge")
    add_graph_arguments(parser)


def run(args: argparse.Namespace) -> Result:
    if args.all:
        return fleet_up.run(args, fleet_overrides(args))
    require_ros()
    try:
        graph = plan(args)
    except (DeclinedError, LinkError) as error:
        return Result(no_flight(str(error)), str(error), ok=False)
    print(f"Starting the nodes in {graph.namespace}. Ctrl-C lands; a second one cuts.", file=sys.stderr)
    summary = run_graph(graph)
    text = console.describe(summary) if summary["out"] else summary["failure"]
    return Result(summary, text, ok=not (summary["crashed"] or summary["failure"]))


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Return these arguments of `ocp up`, or raise InputError."""
    parser = argparse.ArgumentParser(exit_on_error=False)
    add_arguments(parser)
    try:
        return parser.parse_args(words)
    except argparse.ArgumentError as error:
        raise InputError(str(error)) from None


def fleet_overrides(args: argparse.Namespace) -> dict[str, Any]:
    """Return the settings that `ocp up` gives to each robot of a fleet."""
    return _overrides(args, is_real=not args.scenario)


def plan(args: argparse.Namespace) -> Graph:
    """Check all input, try a Crazyflie's link, ask before a real flight, and return the graph."""
    config, overrides = _settings(args)
    is_crazyflie = args.uri is not None
    is_real = is_crazyflie or args.own_vehicle
    check = check_trajectory(config)
    if not check.ok:
        raise InputError(check.message)
    claim(args.namespace)
    start = "wait"
    if config["flight.auto_take_off"] and not args.wait:
        start = "tune" if config["flight.auto_tune"] else "take_off"
    must_confirm = is_real and start != "wait"
    if must_confirm:
        require_someone_to_ask(args)
    if is_crazyflie:
        config = from_vehicle(args, config, overrides)
    announce_gains(args, config)
    if must_confirm:
        what = f"{config['trajectory.name']} at {config['flight.height']:g} m"
        confirm_flight(
            f"Take off, and fly {what} on {config['crazyflie.uri'] or config['nominal.name']}?", args
        )
    folder = new_folder(args.out, config["nominal.name"] if is_real else args.scenario or DEFAULT_SCENARIO)
    return describe(
        config.replace({"flight.auto_take_off": start != "wait"}),
        folder,
        hardware={} if is_crazyflie else None,
        own_vehicle=args.own_vehicle,
        start=start,
        once=start == "tune" or (start == "take_off" and config["flight.duration"] > 0),
        namespace=args.namespace,
        network=args.network,
        use_sim_time=args.use_sim_time,
        seed=args.seed,
        tuner=not args.remote_tuner,
    )


def _settings(args: argparse.Namespace) -> tuple[Config, dict[str, Any]]:
    of_hardware = hardware_overrides(args)
    is_crazyflie = args.uri is not None
    is_real = is_crazyflie or args.own_vehicle
    if is_crazyflie and args.own_vehicle:
        raise InputError("--own-vehicle starts no Crazyflie: leave out its URI")
    if is_crazyflie and args.use_sim_time:
        raise InputError("a real vehicle cannot run on simulated time")
    overrides = _overrides(args, is_real) | of_hardware
    config = resolve(args, overrides, simulated=not is_real)
    if is_crazyflie:
        check_hardware(config)
        return config, overrides
    if args.own_vehicle and config["onboard.controller"] != "none":
        raise InputError("--onboard tunes a Crazyflie's firmware, and no other vehicle's")
    # The saved settings of a real flight can be flown in simulation.
    return config.replace({"crazyflie.uri": ""}), overrides


def _overrides(args: argparse.Namespace, is_real: bool) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    if is_real:
        overrides |= {"trajectory.name": "hover"} if args.wait else {"flight.auto_take_off": True}
    if args.params_file is not None:
        if is_saved_gains(args.params_file):
            args.gains = args.gains or args.params_file  # So that their vehicle is checked.
        overrides |= _read_parameters(args.params_file)
    return overrides


def _read_parameters(path: str | Path) -> dict[str, Any]:
    """Return the settings in a parameter file, whichever nodes it addresses."""
    values: dict[str, Any] = {}
    for key, value in read_settings(path, 1).items():
        node, _, name = key.rpartition("ros__parameters.")
        if node and "." not in name:  # Not a setting: use_sim_time, or what saved gains say of themselves.
            continue
        if values.setdefault(name, value) != value:
            raise InputError(f"{path}: {name} is given twice")
    return values
