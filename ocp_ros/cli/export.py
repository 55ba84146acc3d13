"""`ocp export`: an onboard flight's parameters for Crazyswarm2 or cfclient, or stored on the vehicle."""

from __future__ import annotations

import argparse
import sys

from ocp_ros.cli.result import Result
from ocp_ros.flights.estimates import length_text
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.onboard import Proven, proven_parameters
from ocp_ros.flights.recording import read_flight
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.catalog import SETTINGS
from ocp_ros.vehicles.crazyflie.crazyswarm import firmware_params
from ocp_ros.vehicles.crazyflie.onboard.maps import SELECTOR
from ocp_ros.vehicles.crazyflie.requirements import check_hardware
from ocp_ros.vehicles.crazyflie.uri import check_uri, is_emulator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("flight", metavar="FLIGHT", help="the folder of a flight with --onboard")
    add(
        "--format",
        choices=("crazyswarm", "cfclient"),
        default="crazyswarm",
        help="a block for crazyflies.yaml (the default), or a plain list",
    )
    add("--store", metavar="URI", help="also store them on this vehicle, which must have landed")


def run(args: argparse.Namespace) -> Result:
    log = read_flight(args.flight)
    try:
        proven = proven_parameters(log)
    except InputError as error:
        raise InputError(f"nothing to export from {args.flight}: {error}") from None
    simulated = not proven.uri or is_emulator(proven.uri)
    where = "Flown in SIMULATION ONLY, never on a vehicle" if simulated else f"Flown on {proven.uri}"
    origin = [
        f"The {proven.controller.capitalize()} controller, tuned by ocp_ros in flight {log.name}.",
        f"{where}, with an RMS error of {length_text(proven.rms_error)} in the last lap.",
    ]
    comments = [f"# {' '.join(line.split())}" for line in origin]
    texts = {
        "crazyswarm": "\n".join([*comments, firmware_params(proven.parameters)]),
        "cfclient": "\n".join([*comments, *(f"{name} {value}" for name, value in proven.parameters.items())]),
    }
    if args.store is not None:
        _store(log, proven, check_uri(args.store))
    data = {
        "controller": proven.controller,
        "parameters": proven.parameters,
        "rms_error_m": proven.rms_error,
        "simulated": simulated,
        "stored": args.store is not None,
    }
    return Result(data | texts, texts[args.format])


def _store(log: FlightLog, proven: Proven, uri: str) -> None:
    if proven.controller == "lee":
        raise InputError("the firmware can store none of Lee's parameters: paste them into crazyflies.yaml")
    if not proven.uri or (is_emulator(proven.uri) and not is_emulator(uri)):
        raise InputError("these gains flew in simulation only: tune on the vehicle before storing them on it")
    settings = {setting.name: log.settings.get(setting.name, setting.default) for setting in SETTINGS}
    check_hardware(config := Config(SETTINGS, settings | {"crazyflie.uri": uri}))
    from ocp_ros.vehicles.crazyflie.onboard.vehicle import (
        store_parameters,  # Once cflib is known to be there.
    )

    store_parameters(config, proven.parameters)
    number = proven.parameters[SELECTOR]
    print(
        f"Stored on {uri}. {SELECTOR} cannot be stored: set it to {number} after each start.", file=sys.stderr
    )
