"""`ocp bench`: run one benchmark, or the quick ones."""

from __future__ import annotations

import argparse
import pkgutil
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

import ocp_sim.benchmarks
from ocp_ros.cli.result import Result

_QUICK = ("kernel", "autopilot", "report", "mpc")  # Each takes seconds, and needs no ROS or data set.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = [
        found.name for found in pkgutil.iter_modules(ocp_sim.benchmarks.__path__) if found.name[0] != "_"
    ]
    parser.add_argument("name", nargs="?", choices=names, help=f"default: {', '.join(_QUICK)}")


def run(args: argparse.Namespace) -> Result:
    figures = _measure(args.name) if args.name else {name: _measure(name) for name in _QUICK}
    return Result(figures, "\n".join(_lines(figures)))


def _measure(name: str) -> dict[str, Any]:
    try:
        return dict(import_module(f"ocp_sim.benchmarks.{name}").run())
    except ModuleNotFoundError as error:
        return {"skipped": f"needs {error.name}"}


def _lines(figures: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in figures.items():
        if isinstance(value, Mapping):
            yield f"{indent}{name}"
            yield from _lines(value, indent + "  ")
        else:
            yield f"{indent + name:<40} {f'{value:.4g}' if isinstance(value, float) else value}"
