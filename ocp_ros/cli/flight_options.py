"""The options that every flight takes, and the settings that they resolve to."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ocp_ros.flights.gains import load_gains, mismatches
from ocp_ros.flights.logbook.index import DEFAULT_FOLDER, last_accepted
from ocp_ros.settings import Config, InputError, Setting, load_config
from ocp_ros.settings.catalog.onboard import CONTROLLERS
from ocp_ros.settings.files import built_in_names, user_path
from ocp_ros.vehicles.crazyflie.onboard.maps import check_onboard, start_onboard
from ocp_sim.plant.onboard import as_connected
from ocp_sim.scenarios import DEFAULT_SCENARIO, load_scenario

LAST = "last"  # For `--gains`: whichever were last accepted for this airframe and weight.


def number(default: float, low: float, high: float, unit: str = "") -> Callable[[str], Any]:
    """Return an argparse type that reads a number of `default`'s type, as a setting is read."""

    def parse(text: str) -> Any:
        try:
            return Setting("the value", default, "", unit, low, high).check(text.strip().removesuffix(unit))
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse


def add_flight_arguments(parser: argparse.ArgumentParser, scenario: bool = True) -> None:
    """Add the options, and the optional SCENARIO unless `scenario` is false."""
    add = parser.add_argument
    if scenario:
        names = ", ".join(built_in_names("scenarios"))
        add("scenario", nargs="?", metavar="SCENARIO", help=f"{names} or a YAML file ({DEFAULT_SCENARIO})")
    else:
        parser.set_defaults(scenario=None)
    add("--vehicle", metavar="PROFILE", help=f"{', '.join(built_in_names('vehicles'))} or a YAML file")
    add_onboard_argument(parser)
    add(
        "--gains",
        metavar="FILE",
        help=f"start from saved gains: a gains.yaml, a flight's folder, or `{LAST}` for the ones that were "
        "last accepted in --out for this airframe and weight",
    )
    add("--force", action="store_true", help="accept gains that were saved for another vehicle")
    add("--payload", metavar="GRAMS", type=number(0.0, 0, 50_000, "g"), help="the payload that it carries")
    add("--name", metavar="AIRFRAME", help="the airframe's name, for the logbook and the saved gains")
    add("--note", metavar="TEXT", help="a note to keep with the flight")
    add("--space", metavar="XxYxZ", help="the fence around the take-off point, in metres, such as 3x3x2")
    add(
        "--trajectory",
        metavar="FILE",
        help="a built-in trajectory, a Crazyswarm polynomial file, "
        "waypoints (x, y, z, with or without times) or a TUM file",
    )
    add("--duration", metavar="SECONDS", type=number(0.0, 0, 86_400, "s"), help="time on the trajectory")
    add("--seed", metavar="N", type=number(0, 0, 2**31), help="seed of everything random (0)")
    add("--out", metavar="DIR", help="where to make the results' folder (./flights)")
    add_set_argument(parser)


def add_onboard_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--onboard`, which `assignments` reads."""
    parser.add_argument(
        "--onboard", type=str.lower, choices=CONTROLLERS, help="tune this controller of the firmware"
    )


def add_set_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--set`, which `assignments` reads."""
    parser.add_argument(
        "--set", metavar="NAME=VALUE", action="append", default=[], help="change a setting; may be repeated"
    )


def add_jobs_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--jobs`, for commands that fly many flights."""
    parser.add_argument(
        "--jobs", metavar="N", type=number(0, 0, 1024), default=0, help="processes (every core)"
    )


def assignments(args: argparse.Namespace) -> dict[str, str]:
    """Return the values of `--set` by name. The last one for a name counts."""
    values = {"onboard.controller": args.onboard} if getattr(args, "onboard", None) else {}
    for assignment in args.set:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set needs NAME=VALUE, not {assignment!r}")
        values[name.removesuffix(":").strip().lower()] = value.strip()
    return values


def chosen_controller(args: argparse.Namespace) -> dict[str, str]:
    """Return the choice of an onboard controller, if any. It goes in first, since it brings its own gains."""
    return {name: value for name, value in assignments(args).items() if name == "onboard.controller"}


def resolve(
    args: argparse.Namespace,
    overrides: Mapping[str, Any] | None = None,
    simulated: bool = True,
    firmware: Mapping[str, float] | None = None,
) -> Config:
    """Return the flight's settings: profile, scenario, `overrides`, `--gains`, other options, then `--set`.

    A real vehicle (`simulated` false) has no scenario and no `plant` section, and needs an explicit profile.
    With no `--seed`, `args.seed` becomes `tuner.seed`, so that a flight's saved settings replay it.
    An onboard controller starts from the parameters in `firmware`, and else from its stock ones.
    """
    overrides = {**(overrides or {}), **chosen_controller(args)}
    if simulated:
        config = load_scenario(args.scenario or DEFAULT_SCENARIO, args.vehicle, overrides)
    elif args.scenario:
        raise InputError(f"a real vehicle takes no scenario, but got {args.scenario!r}: use --trajectory")
    elif not args.vehicle:
        raise InputError(f"a real vehicle needs --vehicle: {', '.join(built_in_names('vehicles'))} or a file")
    else:
        config = start_onboard(
            load_config(args.vehicle), overrides.get("onboard.controller"), firmware
        ).replace(overrides)
    payload = None if args.payload is None else args.payload / 1000
    options = {
        "nominal.payload": payload,
        "plant.payload": payload if simulated else None,
        "safety.space": None if args.space is None else _lengths(args.space),
        "trajectory.name": args.trajectory,
        "flight.duration": args.duration,
        "tuner.seed": args.seed,
        "logbook.airframe": args.name,
        "logbook.note": args.note,
    }
    given = {name: value for name, value in options.items() if value is not None}
    given |= assignments(args)
    if args.gains is not None:
        config = config.replace(load_gains(_gains_path(args, config.replace(given)), config, args.force))
    config = config.replace(given)
    check_onboard(config)
    if args.seed is None:
        args.seed = config["tuner.seed"]
    return as_connected(config) if simulated else config


def announce_gains(args: argparse.Namespace, config: Config) -> list[str]:
    """Say, before it flies, where `--gains` do not belong to this flight. Returns what was said."""
    if args.gains is None:
        return []
    path = _gains_path(args, config)
    notes = mismatches(path, config)
    if path != args.gains:
        notes.insert(0, f"Starting from the gains of {Path(path).parent}.")
    for note in notes:
        print(note, file=sys.stderr)
    return notes


def _gains_path(args: argparse.Namespace, config: Config) -> str | Path:
    """Return what `--gains` names. The logbook is asked once, so that every step sees the same gains."""
    if args.gains.strip().lower() != LAST or user_path(args.gains).exists():
        return args.gains
    if getattr(args, "last_gains", None) is None:
        args.last_gains = last_accepted(args.out or DEFAULT_FOLDER, config)
    return args.last_gains


def _lengths(space: str) -> str:
    """Turn "3x3x2 m" into a list as settings spell it. Between x's, a comma is a decimal one."""
    return re.sub("[x×]", ";", space.lower().strip().removesuffix("m"))
