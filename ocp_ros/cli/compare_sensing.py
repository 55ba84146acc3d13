"""`ocp compare --sensing`: our controller beside its rivals, with a column for each kind of sensing."""

from __future__ import annotations

import argparse
import re
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from ocp_ros.cli.comparison_files import write_report
from ocp_ros.cli.progress import progress
from ocp_ros.cli.result import Result
from ocp_ros.flights.folder import REPORT_FILE, results_folder
from ocp_ros.flights.spreadsheet import write_csv
from ocp_ros.settings import Config, InputError
from ocp_sim.experiments.compare import Contest, lap_times
from ocp_sim.experiments.compare_charts import beside_rivals

Results = Mapping[str, Mapping[str, Any]]  # One contest's, by the name of the entry.

# The table's rows. Those that a contest lacks are left out.
_ROWS = (
    "guarded",
    "estimator",
    "mpc",
    "mpc_best",
    "mellinger",
    "lee",
    "mgaps_weighed",
    "mgaps",
    "mgaps_best",
)
_CSV_COLUMNS = ("title", "rms_error_m", "rms_error_sd_m", "rate_effort", "thrust_effort", "failures")


def run(args: argparse.Namespace, scenario: str, config: Config, seeds: Sequence[int]) -> Result:
    contests = {
        sensed["plant.sensing"]: Contest(sensed, seeds, not args.no_sweep, only=_ROWS)
        for sensed in _each_sensing(config, args.sensing)
    }
    done = count(1)
    with (
        results_folder(args.out, f"compare_{Path(scenario).name}") as folder,
        progress(sum(contest.flights for contest in contests.values()), "flights") as report,
    ):
        for contest in contests.values():
            contest.run(args.jobs, lambda: report(next(done)))
        results = {kind: contest.summary() for kind, contest in contests.items()}
        _write_results(folder, results)
    over_seeds = f"mean of {len(seeds)} seeds (worst seed)" if len(seeds) > 1 else "one seed"
    text = write_report(
        folder,
        title=f"The controllers on {Path(scenario).stem}",
        about=f"simulated {config['nominal.name']}, {config['flight.duration']:g} s in "
        f"{lap_times(contests.values())}, true RMS error in mm, {over_seeds}",
        heading="Position error",
        table=_table(results),
        charts={
            "Error per lap, within one standard deviation": [
                beside_rivals(contest, kind) for kind, contest in contests.items()
            ]
        },
    )
    data = {"scenario": scenario, "seeds": list(seeds), "sensing": results}
    files = {"out": folder, "report": folder / REPORT_FILE}
    return Result(data | files, text, ok=not any(each["guarded"]["failures"] for each in results.values()))


def _each_sensing(config: Config, kinds: str) -> list[Config]:
    names = re.findall(r"[^\s,;]+", kinds)
    if not names:
        raise InputError("--sensing needs at least one kind, such as mocap,lighthouse,flow")
    return [config.replace({"plant.sensing": name}) for name in names]


def _write_results(folder: Path, by_sensing: Mapping[str, Results]) -> None:
    rows = (
        [kind, name, *(result[column] for column in _CSV_COLUMNS)]
        for kind, results in by_sensing.items()
        for name, result in results.items()
    )
    write_csv(folder / "results.csv", ["sensing", "name", *_CSV_COLUMNS], rows)


def _table(by_sensing: Mapping[str, Results]) -> list[list[str]]:
    """Return the header, then a row for each controller."""
    first = next(iter(by_sensing.values()))
    rows = [["", *by_sensing]]
    for name in _ROWS:
        if name in first:
            rows.append([first[name]["title"], *(_cell(results[name]) for results in by_sensing.values())])
    return rows


def _cell(result: Mapping[str, Any]) -> str:
    """A flight that ended early has an error that would flatter it, so none is shown beside a failure."""
    errors = result["seed_rms_error_m"]
    if result["failures"]:
        return f"{result['failures']} of {len(errors)} failed"
    mean = f"{1000 * result['rms_error_m']:.1f}"
    return f"{mean} ({1000 * max(errors):.1f})" if len(errors) > 1 else mean
