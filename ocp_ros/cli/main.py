"""`ocp`: finds the command, runs it, prints its result and sets the exit status.

A command is a module with `add_arguments(parser)` and `run(args) -> Result`. Only the chosen one is imported.
"""

from __future__ import annotations

import argparse
import contextlib
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import ocp_ros
from ocp_ros.cli.result import Result
from ocp_ros.vehicles.errors import VehicleError

COMMANDS = {
    "sim": "fly one simulated flight, faster than real time",
    "up": "run the ROS 2 graph in real time, in simulation or on a Crazyflie",
    "compare": "fly every tuner on the same scenario, or on your own robot",
    "campaign": "fly many randomised flights",
    "robots": "try the default tuner on many random robots",
    "emulate": "serve a simulated Crazyflie to cflib",
    "check": "run the preflight checks on a Crazyflie",
    "tune": "take off, tune, compare before and after, and land",
    "gui": "open the live tuning panel",
    "report": "rebuild a flight's report, or set flights side by side",
    "flights": "list the flights in a folder, or show how an airframe has aged",
    "identify": "fit a vehicle profile to a flight log",
    "export": "print tuned onboard gains for Crazyswarm2 or cfclient",
    "prediction-power": "say how much control cost a forecast can save",
    "bitrate": "play network traces through SODA and its rivals",
    "settings": "list every setting, with its default, range and meaning",
    "bench": "run the benchmarks",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 when done, 1 if the flight or check failed, and 2 for bad input."""
    if argv is None:  # The process is ours.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # On small matrices, threads only spin.
        gc.set_threshold(100_000)  # Imports make many objects and little garbage.
        argv = sys.argv[1:]
    try:
        return _run(_parse(argv or ["--help"]))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `ocp settings | head`. Python would try again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="ocp", description="Tune a quadcopter's controller while it flies.")
    parser.add_argument("--version", action="version", version=ocp_ros.__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == words[0]:
            module = import_module(f"ocp_ros.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
            command.set_defaults(run=module.run)
    return parser.parse_args(words)


def _run(args: argparse.Namespace) -> int:
    try:
        with contextlib.redirect_stdout(sys.stderr if args.json else sys.stdout):
            result = args.run(args)
    except (ocp_ros.InputError, VehicleError) as error:
        print(f"ocp {args.command}: {' '.join(str(error).splitlines())}", file=sys.stderr)
        if not isinstance(error, VehicleError):
            return 2
        result = Result({"crashed": False, "failure": str(error)}, "", ok=False)
    if output := result.json() if args.json else result.text:
        print(output, flush=True)
    return 0 if result.ok else 1
