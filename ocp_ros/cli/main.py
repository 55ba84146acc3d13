"""`ocp`: finds the command, runs it, prints its result and sets the exit status.

A command is a module with `add_arguments(parser)` and `run(args) -> Result`. Only the chosen one is imported.
"""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import ocp_ros

COMMANDS = {
    "sim": "fly one simulated flight, faster than real time",
    "up": "run the ROS 2 graph in real time, in simulation or on a Crazyflie",
    "compare": "fly every tuner on the same scenario, or on your own robot",
    "campaign": "fly many randomised flights",
    "emulate": "serve a simulated Crazyflie to cflib",
    "check": "run the preflight checks on a Crazyflie",
    "tune": "take off, tune, compare before and after, and land",
    "gui": "open the live tuning panel",
    "report": "rebuild a flight's report, or set flights side by side",
    "identify": "fit a vehicle profile to a flight log",
    "export": "print tuned onboard gains for Crazyswarm2 or cfclient",
    "prediction-power": "say how much control cost a forecast can save",
    "settings": "list every setting, with its default, range and meaning",
    "bench": "run the benchmarks",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 when done, 1 if the flight or check failed, and 2 for bad input."""
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    parser = _Parser(prog="ocp", description="Tune a quadcopter's controller while it flies.")
    parser.add_argument("--version", action="version", version=ocp_ros.__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == words[0]:
            module = import_module(f"ocp_ros.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    args = parser.parse_args(words)
    try:
        with contextlib.redirect_stdout(sys.stderr if args.json else sys.stdout):
            result = module.run(args)
    except ocp_ros.InputError as error:
        print(f"ocp {args.command}: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    if output := result.json() if args.json else result.text:
        print(output)
    return 0 if result.ok else 1
