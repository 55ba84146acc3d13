"""`ocp export`: an onboard flight's parameters for Crazyswarm2 or cfclient, or stored on the vehicle."""

from __future__ import annotations

import argparse
import math
import sys
from pathlib import Path

from ocp_ros.cli.result import Result
from ocp_ros.fleet.results import PASTE_FILE
from ocp_ros.flights.estimates import length_text
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.onboard import Proven, proven_parameters
from ocp_ros.flights.provenance import EMULATED, REAL, sensing_text
from ocp_ros.flights.recording import read_flight
from ocp_ros.flights.storage import as_input_error
from ocp_ros.quadrotor.onboard.filter_values import PARAMETERS as FILTER_PARAMETERS
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.catalog import SETTINGS
from ocp_ros.vehicles.crazyflie.crazyswarm import firmware_params
from ocp_ros.vehicles.crazyflie.requirements import check_hardware
from ocp_ros.vehicles.crazyflie.uri import check_uri, is_emulator

_SAME_MASS = 0.03  # Relative: about what a battery's charge changes a weighing by.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "flight", metavar="FLIGHT", help="the folder of a flight with --onboard, or of a fleet's"
    )
    parser.add_argument(
        "--format",
        choices=("crazyswarm", "cfclient"),
        default="crazyswarm",
        help="a block for crazyflies.yaml (the default), or a plain list",
    )
    parser.add_argument(
        "--store", metavar="URI", help="also store them on this vehicle, which must have landed"
    )


def run(args: argparse.Namespace) -> Result:
    if (Path(args.flight) / PASTE_FILE).is_file():
        return _export_fleet(args)
    log = read_flight(args.flight)
    try:
        proven = proven_parameters(log)
    except InputError as error:
        raise InputError(f"nothing to export from {args.flight}: {error}") from None
    # A line break in a name would end the comment, and what followed would be read as a parameter.
    comments = [f"# {' '.join(line.split())}" for line in _describe(log, proven)]
    plain_list = [f"{name} {value}" for name, value in proven.parameters.items()]
    texts = {
        "crazyswarm": "\n".join([*comments, firmware_params(proven.parameters)]),
        "cfclient": "\n".join([*comments, *plain_list]),
    }
    if args.store is not None:
        _store(log, proven, check_uri(args.store))
    data = {
        "controller": proven.controller,
        "parameters": proven.parameters,
        "mass_kg": proven.mass,
        "rms_error_m": proven.rms_error,
        "simulated": log.provenance.where != REAL,
        "stored": args.store is not None,
    }
    return Result(data | texts, texts[args.format])


def _export_fleet(args: argparse.Namespace) -> Result:
    """Return the one block that a fleet's flight has left for all of its vehicles."""
    if args.store is not None or args.format != "crazyswarm":
        raise InputError(f"{args.flight} holds a fleet's flight: give one vehicle's folder inside it")
    path = Path(args.flight) / PASTE_FILE
    with as_input_error(path):
        text = path.read_text(encoding="utf-8", errors="replace").rstrip()
    return Result({"crazyswarm": text}, text)


def _describe(log: FlightLog, proven: Proven) -> list[str]:
    """Return where the parameters come from, and what they are good for."""
    origin = log.provenance
    where = (
        f"Flown on {origin.label}" if origin.where == REAL else "Flown in SIMULATION ONLY, never on a vehicle"
    )
    lines = [
        f"The {proven.controller.capitalize()} controller, tuned by ocp_ros in flight {log.name}.",
        f"{where}, with an RMS error of {length_text(proven.rms_error)} in the last lap.",
        f"For a mass of {1000 * proven.mass:.1f} g, payload included.",
    ]
    lee_mass = proven.parameters.get("ctrlLee.mass", proven.mass)
    if not math.isclose(lee_mass, proven.mass, rel_tol=_SAME_MASS):
        lines.append(
            f"The motors give {proven.mass / lee_mass:.2f} times the force that this firmware asks for, and "
            "ctrlLee.mass makes up for that. Tune again after flashing another build."
        )
    if proven.parameters.keys() & set(FILTER_PARAMETERS):
        lines.append(
            f"The filter's values are for {sensing_text(origin.sensing)}. Remove them for motion capture."
        )
    return lines


def _store(log: FlightLog, proven: Proven, uri: str) -> None:
    if proven.controller == "lee":
        raise InputError("the firmware can store none of Lee's parameters: paste them into crazyflies.yaml")
    where = log.provenance.where
    if not (where == REAL or (where == EMULATED and is_emulator(uri))):
        raise InputError("these gains flew in simulation only: tune on the vehicle before storing them on it")
    settings = {setting.name: log.settings.get(setting.name, setting.default) for setting in SETTINGS}
    config = Config(SETTINGS, settings | {"crazyflie.uri": uri})
    check_hardware(config)
    # Imported only now that cflib is known to be there.
    from ocp_ros.vehicles.crazyflie.onboard.vehicle import store_parameters

    left_out = store_parameters(config, proven.parameters)
    print(f"Stored on {uri}.", file=sys.stderr)
    for name, value in left_out.items():
        print(f"{name} cannot be stored: set it to {value} after each start.", file=sys.stderr)
