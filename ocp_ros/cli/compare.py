"""`ocp compare`: every tuner and rival on one scenario, as a table, a page and figures for a paper."""

from __future__ import annotations

import argparse
import math
from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path
from typing import Any

from ocp_ros.cli import compare_sensing
from ocp_ros.cli.comparison_files import write_figures, write_report, write_results
from ocp_ros.cli.flight_options import add_flight_arguments, add_jobs_argument, number, resolve
from ocp_ros.cli.progress import progress
from ocp_ros.cli.result import Result
from ocp_ros.flights.estimates import length_text
from ocp_ros.flights.figures import FORMATS
from ocp_ros.flights.folder import REPORT_FILE, results_folder
from ocp_ros.settings import InputError
from ocp_sim.experiments.compare import Contest, lap_times
from ocp_sim.experiments.compare_charts import figures
from ocp_sim.scenarios import DEFAULT_SCENARIO


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "SCENARIO may also be a Python file that describes your own robot."
    add_flight_arguments(parser)
    add = parser.add_argument
    add("--seeds", metavar="N", type=number(1, 1, 200), default=5, help="how many seeds, from --seed on (5)")
    add(
        "--sensing",
        metavar="KINDS",
        help="set the controllers side by side on each of these, such as mocap,lighthouse,flow",
    )
    add("--no-sweep", action="store_true", help="fly the baselines at their first settings only")
    add("--format", choices=FORMATS, default="pdf", type=str.lower, help="of the figures (pdf)")
    add_jobs_argument(parser)


def run(args: argparse.Namespace) -> Result:
    scenario = args.scenario or DEFAULT_SCENARIO
    if scenario.lower().endswith(".py"):
        from ocp_ros.cli import compare_robot

        if args.sensing is not None:
            raise InputError("--sensing is for the quadcopter, not for a robot of your own")
        args.seed = args.seed or 0
        return compare_robot.run(args)
    config = resolve(args)
    if config["onboard.controller"] != "none":
        raise InputError(
            "the published tuners cannot tune the firmware's controllers: use ocp tune or ocp sim"
        )
    seeds = range(args.seed, args.seed + args.seeds)
    if args.sensing is not None:
        return compare_sensing.run(args, scenario, config, seeds)
    return _compare_tuners(args, scenario, Contest(config, seeds, not args.no_sweep))


def _compare_tuners(args: argparse.Namespace, scenario: str, contest: Contest) -> Result:
    config = contest.config
    done = count(1)
    with (
        results_folder(args.out, f"compare_{Path(scenario).name}") as folder,
        progress(contest.flights, "flights") as report,
    ):
        contest.run(args.jobs, lambda: report(next(done)))
        results = contest.summary()
        write_results(folder, results)
    charts = figures(contest)
    write_figures(folder, charts, args.format)
    about = (
        f"simulated {config['nominal.name']}, {config['flight.duration']:g} s in {lap_times([contest])}, "
        f"{config['plant.sensing']} sensing"
    )
    text = write_report(
        folder,
        title=f"The tuners on {Path(scenario).stem}",
        about=about + (f", mean of {args.seeds} seeds" if args.seeds > 1 else ", one seed"),
        heading="Position error and control effort",
        table=_table(results, args.seeds),
        charts={
            "Paths of the first seed, from above": charts.pop("trajectories"),
            "Cost and error, within one standard deviation": list(chain(*charts.values())),
        },
    )
    data = {"scenario": scenario, "seeds": list(contest.seeds), "tuners": results}
    files = {"out": folder, "report": folder / REPORT_FILE}
    return Result(data | files, text, ok=not results["guarded"]["failures"])


def _table(results: Mapping[str, Mapping[str, Any]], seeds: int) -> list[list[str]]:
    """Return the header, then a row for each entry."""
    timed = "time_to_expert_s" in results["guarded"]
    header = ["", "RMS error", "last lap", "better than M-GAPS", "RMS rates", "thrust swing", "failed"]
    rows = [[*header, "reaches expert"] if timed else header]
    for name, result in results.items():
        laps = result["lap_rms_error_m"]
        row = [
            result["title"] + _best_settings(name, result["settings"]),
            length_text(result["rms_error_m"]),
            length_text(laps[-1] if laps else math.nan),
            _finite("{:.1f}×", result["times_better_than_mgaps"]),
            _finite("{:.2f} rad/s", result["rate_effort"]),
            _finite("{:.2f} m/s²", result["thrust_effort"]),
            f"{result['failures']} of {seeds}",
        ]
        if timed:
            time = result.get("time_to_expert_s")
            row.append("" if time is None else _finite("{:.1f} s", time, otherwise="never"))
        rows.append(row)
    return rows


def _best_settings(name: str, settings: Mapping[str, Any]) -> str:
    """Return what a sweep chose, to follow its title."""
    if not name.endswith("_best"):
        return ""
    if name == "mpc_best":
        return f" ({settings['tilt_bandwidth']:g} rad/s)"
    episode = "" if name == "mgaps_best" else f", episodes of {settings['tuner.episode']:g} s"
    return f" (rate × {settings['tuner.rate_scale']:g}{episode})"


def _finite(template: str, value: float, otherwise: str = "n/a") -> str:
    return template.format(value) if math.isfinite(value) else otherwise
