"""`ocp compare my_robot.py`: every tuner on a user's own robot, as a table, a page, figures and arrays."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from ocp_ros.cli.flight_options import assignments
from ocp_ros.cli.progress import progress
from ocp_ros.cli.result import Result
from ocp_ros.cli.table import text_table
from ocp_ros.flights import page
from ocp_ros.flights.figures import save_figure
from ocp_ros.flights.folder import REPORT_FILE, new_folder
from ocp_ros.flights.robot_charts import robot_figures
from ocp_ros.flights.spreadsheet import write_csv
from ocp_ros.learning.checks import whole
from ocp_ros.learning.comparison import BEST, Comparison, compare
from ocp_ros.learning.robot import MAX_STEPS
from ocp_ros.learning.robot_file import blamed_on, load_robot
from ocp_ros.learning.tuners import options_by_method
from ocp_ros.settings import InputError

ARRAYS_FILE = "runs.npz"
ARRAYS_VERSION = 1
_QUADROTOR_ONLY = ("vehicle", "gains", "payload", "space", "trajectory")
_COLUMNS = ("cost_per_step", "regret", "regret_sd", "diverged")


def run(args: argparse.Namespace) -> Result:
    path = Path(args.scenario).expanduser()
    if given := [name for name in _QUADROTOR_ONLY if getattr(args, name) is not None]:
        raise InputError(f"--{given[0]} is for the quadcopter; your robot is described by {path} alone")
    options, robot = options_by_method(assignments(args)), load_robot(path)
    if args.duration is not None:
        if not robot.period:
            raise InputError(f"--duration is in seconds, so the robot in {path} needs a period")
        robot.steps = whole("the number of steps", round(args.duration / robot.period), 1, MAX_STEPS)
    with blamed_on(path):
        robot.run(robot.policy("fixed"), steps=2)  # Finds most mistakes before there is a folder.
        folder = new_folder(args.out, f"compare_{path.stem}")
        with progress(100, "%") as report:
            seeds = range(args.seed, args.seed + args.seeds)
            comparison = compare(
                robot,
                seeds,
                options=options,
                sweep=not args.no_sweep,
                progress=lambda done: report(100 * done),
            )

    results = {name: _summary(comparison, name) for name in comparison.runs}
    rows = ([name, *(result[key] for key in _COLUMNS)] for name, result in results.items())
    write_csv(folder / "results.csv", ["name", *_COLUMNS], rows)
    arrays: dict[str, Any] = {
        f"{name}.{field}": array
        for name, each in comparison.runs.items()
        for field, array in vars(each).items()
    }
    np.savez(folder / ARRAYS_FILE, version=ARRAYS_VERSION, seeds=comparison.seeds, **arrays)
    figures = robot_figures(robot, comparison)
    for name, charts in figures.items():
        save_figure(charts, folder / f"{name}.{args.format}")

    title, about = f"The tuners on {path.stem}", f"{robot.steps:,} steps, mean of {args.seeds} seed(s)"
    header = ("", "cost per step", "regret", "diverged", "rate", "parameters at the end")
    lines = [_row(name, result, args.seeds) for name, result in results.items()]
    html = page.document(
        title,
        page.tag("h1", title),
        page.tag("p", about, css="quiet"),
        page.tag("h2", "Against the best fixed parameters in hindsight"),
        page.table(header, lines),
        page.tag("h2", "Median over the seeds, in a band from 10% to 90%"),
        page.grid([chart for charts in figures.values() for chart in charts]),
    )
    (report_path := folder / REPORT_FILE).write_text(html, encoding="utf-8", errors="replace")
    best = results.pop(BEST)
    data = {
        "robot": path,
        "seeds": comparison.seeds,
        "steps": robot.steps,
        "tuners": results,
        "best_fixed": best,
    }
    text = f"{title}: {about}\n{text_table(header, lines)}\nReport: {report_path}"
    return Result(data | {"out": folder, "report": report_path}, text, ok=not results["guarded"]["diverged"])


def _summary(comparison: Comparison, name: str) -> dict[str, Any]:
    run, regret = comparison.runs[name], comparison.regret(name)[:, -1]
    return {
        "cost_per_step": float(run.costs.mean()),
        "regret": float(regret.mean()) if np.isfinite(regret).all() else np.inf,
        "regret_sd": float(regret.std()) if np.isfinite(regret).all() else np.inf,
        "diverged": int(np.isinf(run.costs[:, -1]).sum()),
        "parameters": run.parameters[:, -1].mean(axis=0),
        "options": dict(comparison.options.get(name, {})),
    }


def _row(name: str, result: dict[str, Any], seeds: int) -> list[str]:
    parameters, rate = result["parameters"], result["options"].get("rate")
    return [
        name,
        f"{result['cost_per_step']:.4g}",
        "" if name == BEST else f"{result['regret']:.4g} ± {result['regret_sd']:.2g}",
        f"{result['diverged']} of {seeds}",
        "" if rate is None else f"{rate:.2g}",
        ", ".join([f"{value:.3g}" for value in parameters[:4]] + ["…"] * (len(parameters) > 4)),
    ]
