"""`ocp compare my_robot.py`: every tuner on a user's own robot, as a table, a page, figures and arrays."""

from __future__ import annotations

import argparse
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ocp_ros.cli.comparison_files import write_figures, write_report, write_results
from ocp_ros.cli.flight_options import assignments
from ocp_ros.cli.progress import progress
from ocp_ros.cli.result import Result
from ocp_ros.flights.folder import REPORT_FILE, results_folder
from ocp_ros.flights.robot_charts import robot_figures
from ocp_ros.learning.checks import whole
from ocp_ros.learning.comparison import BEST, TunerComparison, compare
from ocp_ros.learning.robot import MAX_STEPS, Robot
from ocp_ros.learning.robot_file import blamed_on, load_robot
from ocp_ros.learning.tuners import options_by_method
from ocp_ros.settings import InputError
from ocp_ros.settings.files import user_path

ARRAYS_FILE = "runs.npz"
ARRAYS_VERSION = 1
_QUADROTOR_ONLY = ("vehicle", "gains", "payload", "space", "trajectory")
_HEADER = ("", "cost per step", "regret", "diverged", "rate", "parameters at the end")


def run(args: argparse.Namespace) -> Result:
    path = user_path(args.scenario)
    options = options_by_method(assignments(args))
    robot = _robot(path, args)
    seeds = range(args.seed, args.seed + args.seeds)
    with (
        results_folder(args.out, f"compare_{path.name}") as folder,
        blamed_on(path),
        progress(100, "%") as report,
    ):
        comparison = compare(
            robot,
            seeds,
            options=options,
            sweep=not args.no_sweep,
            progress=lambda done: report(100 * done),
            jobs=args.jobs,
        )
        results = {name: _summary(comparison, name) for name in comparison.runs}
        write_results(folder, results)
    _write_arrays(folder, comparison)
    write_figures(folder, figures := robot_figures(robot, comparison), args.format)
    text = write_report(
        folder,
        title=f"The tuners on {path.stem}",
        about=f"{robot.steps:,} steps, mean of {args.seeds} seed(s)",
        heading="Against the best fixed parameters in hindsight",
        table=[_HEADER, *(_row(name, result, args.seeds) for name, result in results.items())],
        charts={"Median over the seeds, in a band from 10% to 90%": list(chain(*figures.values()))},
    )
    best = results.pop(BEST)
    data = {"robot": path, "seeds": comparison.seeds, "steps": robot.steps, "tuners": results}
    data |= {"best_fixed": best, "out": folder, "report": folder / REPORT_FILE}
    return Result(data, text, ok=not results["guarded"]["diverged"])


def _robot(path: Path, args: argparse.Namespace) -> Robot:
    """Return the file's robot, with `--duration` applied."""
    if given := [name for name in _QUADROTOR_ONLY if getattr(args, name) is not None]:
        raise InputError(f"--{given[0]} is for the quadcopter; your robot is described by {path} alone")
    robot = load_robot(path)
    if args.duration is not None:
        if not robot.period:
            raise InputError(f"--duration is in seconds, so the robot in {path} needs a period")
        robot.steps = whole("the number of steps", round(args.duration / robot.period), 1, MAX_STEPS)
    with blamed_on(path):
        robot.run(robot.policy("fixed"), steps=2)  # Finds most mistakes at once.
    return robot


def _write_arrays(folder: Path, comparison: TunerComparison) -> None:
    arrays: dict[str, Any] = {
        f"{name}.{field}": array
        for name, run in comparison.runs.items()
        for field, array in vars(run).items()
    }
    np.savez(folder / ARRAYS_FILE, version=ARRAYS_VERSION, seeds=comparison.seeds, **arrays)


def _summary(comparison: TunerComparison, name: str) -> dict[str, Any]:
    run = comparison.runs[name]
    regret = comparison.regret(name)[:, -1]
    return {
        "cost_per_step": float(run.costs.mean()),
        "regret": float(regret.mean()) if np.isfinite(regret).all() else np.inf,
        "regret_sd": float(regret.std()) if np.isfinite(regret).all() else np.inf,
        "diverged": int(np.isinf(run.costs[:, -1]).sum()),
        "parameters": run.parameters[:, -1].mean(axis=0),
        "options": dict(comparison.options.get(name, {})),
    }


def _row(name: str, result: dict[str, Any], seeds: int) -> list[str]:
    parameters = result["parameters"]
    rate = result["options"].get("rate")
    return [
        name,
        f"{result['cost_per_step']:.4g}",
        "" if name == BEST else f"{result['regret']:.4g} ± {result['regret_sd']:.2g}",
        f"{result['diverged']} of {seeds}",
        "" if rate is None else f"{rate:.2g}",
        ", ".join([f"{value:.3g}" for value in parameters[:4]] + ["…"] * (len(parameters) > 4)),
    ]
