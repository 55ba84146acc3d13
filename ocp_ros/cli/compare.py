"""`ocp compare`: every tuner on one scenario, as a table, a page and figures for a paper."""

from __future__ import annotations

import argparse
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ocp_ros.cli.flight_options import add_flight_arguments, add_jobs_argument, number, resolve
from ocp_ros.cli.progress import progress
from ocp_ros.cli.result import Result
from ocp_ros.cli.table import text_table
from ocp_ros.flights import page
from ocp_ros.flights.estimates import length_text
from ocp_ros.flights.figures import FORMATS, save_figure
from ocp_ros.flights.folder import REPORT_FILE, new_folder
from ocp_ros.flights.spreadsheet import write_csv
from ocp_ros.settings import InputError
from ocp_sim.experiments.compare import Comparison
from ocp_sim.experiments.compare_charts import figures
from ocp_sim.scenarios import DEFAULT_SCENARIO


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "SCENARIO may also be a Python file that describes your own robot."
    add_flight_arguments(parser)
    add = parser.add_argument
    add("--seeds", metavar="N", type=number(1, 1, 200), default=5, help="how many seeds, from --seed on (5)")
    add("--no-sweep", action="store_true", help="fly the baselines at their published settings only")
    add("--format", choices=FORMATS, default="pdf", type=str.lower, help="of the figures (pdf)")
    add_jobs_argument(parser)


def run(args: argparse.Namespace) -> Result:
    scenario = args.scenario or DEFAULT_SCENARIO
    if scenario.lower().endswith(".py"):
        from ocp_ros.cli import compare_robot

        args.seed = args.seed or 0
        return compare_robot.run(args)
    config = resolve(args)
    if config["onboard.controller"] != "none":
        raise InputError(
            "the published tuners cannot tune the firmware's controllers: use ocp tune or ocp sim"
        )
    comparison = Comparison(config, range(args.seed, args.seed + args.seeds), not args.no_sweep)
    folder = new_folder(args.out, f"compare_{Path(scenario).stem}")
    with progress(comparison.flights, "flights") as report:
        comparison.run(args.jobs, report)

    results = comparison.summary()
    columns = [key for key, value in results["guarded"].items() if isinstance(value, (str, int, float))]
    rows = ([name, *(result.get(key) for key in columns)] for name, result in results.items())
    write_csv(folder / "results.csv", ["name", *columns], rows)
    charts = figures(comparison)
    for name, figure in charts.items():
        save_figure(figure, folder / f"{name}.{args.format}")

    header, *lines = _table(results, args.seeds)
    title = f"The tuners on {Path(scenario).stem}"
    about = f"{config['nominal.name']}, {config['flight.duration']:g} s, {config['plant.sensing']} sensing"
    about += f", mean of {args.seeds} seeds" if args.seeds > 1 else ", one seed"
    html = page.document(
        title,
        page.tag("h1", title),
        page.tag("p", about, css="quiet"),
        page.tag("h2", "Position error"),
        page.table(header, lines),
        page.tag("h2", "Paths of the first seed, from above"),
        page.grid(charts.pop("trajectories")),
        page.tag("h2", "Cost and error, within one standard deviation"),
        page.grid([chart for figure in charts.values() for chart in figure]),
    )
    (report_path := folder / REPORT_FILE).write_text(html, encoding="utf-8", errors="replace")
    data = {"scenario": scenario, "seeds": list(comparison.seeds), "tuners": results}
    text = f"{title}: {about}\n{text_table(header, lines)}\nReport: {report_path}"
    return Result(data | {"out": folder, "report": report_path}, text, ok=not results["guarded"]["failures"])


def _table(results: Mapping[str, Mapping[str, Any]], seeds: int) -> list[list[str]]:
    """Return the header, then a row for each entry."""
    timed = "time_to_expert_s" in results["guarded"]
    rows = [["", "RMS error", "last lap", "better than M-GAPS", "failed", *["reaches expert"] * timed]]
    for name, result in results.items():
        title, settings, laps = result["title"], result["settings"], result["lap_rms_error_m"]
        if name.endswith("_best"):
            episode = "" if name == "mgaps_best" else f", episodes of {settings['tuner.episode']:g} s"
            title += f" (rate × {settings['tuner.rate_scale']:g}{episode})"
        row = [title, length_text(result["rms_error_m"]), length_text(laps[-1] if laps else math.nan)]
        row += [f"{result['times_better_than_mgaps']:.1f}×", f"{result['failures']} of {seeds}"]
        if timed:
            time = result.get("time_to_expert_s")
            row.append("" if time is None else f"{time:.1f} s" if math.isfinite(time) else "never")
        rows.append(row)
    return rows
