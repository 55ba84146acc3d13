"""`ocp campaign --faults`: one fault in each randomised flight, and how the flights ended."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from ocp_ros.cli.flight_options import assignments
from ocp_ros.cli.progress import collect
from ocp_ros.cli.result import Result
from ocp_ros.cli.table import text_table
from ocp_ros.flights.folder import new_folder
from ocp_ros.flights.spreadsheet import write_csv
from ocp_ros.settings import Config, Setting
from ocp_sim.experiments.cases import Case
from ocp_sim.experiments.fault_campaign import (
    BREACHES,
    Ending,
    FaultyFlight,
    keeps_promises,
    run_fault_campaign,
    tally_endings,
)
from ocp_sim.experiments.faults import KINDS

_CHOICE = Setting("--faults", (), "", choices=(*KINDS, "all", "none"))
_SHOWN = 10  # Failed flights in the terminal. The CSV file and --json have them all.


def run(args: argparse.Namespace, config: Config, cases: Iterable[Case]) -> Result:
    """Fly each case once, with a fault of one of the kinds that `--faults` names."""
    chosen = _CHOICE.check(args.faults or "all")
    kinds = [kind for kind in KINDS if kind in chosen or "all" in chosen]
    flights = run_fault_campaign(config, cases, kinds, args.jobs, args.dask)
    folder = new_folder(args.out, "faults")
    flown = collect(flights, args.flights, "flights", lambda done: _save(done, args, folder / "cases.csv"))

    by_kind = {kind: [each for each in flown if _kind(each) == kind] for kind in kinds}
    failed = [each for each in flown if each.ending.breaches or (each.ending.alarm and not kinds)]
    tally = tally_endings(flown)
    data = {
        **tally,
        "kinds": {kind: tally_endings(group) for kind, group in by_kind.items() if group},
        "failed": [_row(each, args) for each in failed],
        "out": folder,
    }
    return Result(data, _describe(data), ok=len(flown) == args.flights and keeps_promises(tally, bool(kinds)))


def _kind(flight: FaultyFlight) -> str:
    return flight.fault.kind if flight.fault else "none"


def _row(flight: FaultyFlight, args: argparse.Namespace) -> dict[str, Any]:
    fault = flight.fault
    return {
        "seed": flight.case.seed,
        "sensing": flight.case.overrides["plant.sensing"],
        "fault": _kind(flight),
        "target": fault.target if fault else None,
        "start_s": fault.start if fault else None,
        "end_s": fault.end if fault else None,
        "breaches": " ".join(flight.ending.breaches),
        **asdict(flight.ending),
        "replay": _replay(flight.case.seed, args),
    }


def _replay(seed: int, args: argparse.Namespace) -> str:
    """Return the command that flies this case again. The kinds of fault are part of what a seed draws."""
    words = ["ocp", "campaign", "--faults", args.faults or "all", "--flights", "1", "--seed", str(seed)]
    words += ["--duration", f"{args.duration:g}"]
    words += ["--vehicle", args.vehicle] if args.vehicle else []
    words += ["--change", args.change] if args.change else []
    for name, value in assignments(args).items():
        words += ["--set", f"{name}={value}"]
    return shlex.join(words)


def _save(flown: Sequence[FaultyFlight], args: argparse.Namespace, path: Path) -> None:
    """Write a row for each flight."""
    header = ["seed", "sensing", "fault", "target", "start_s", "end_s", "breaches"]
    header += [*(field.name for field in fields(Ending)), "replay"]
    write_csv(path, header, (list(_row(flight, args).values()) for flight in flown))


def _describe(data: Mapping[str, Any]) -> str:
    lines = []
    for row in data["failed"][:_SHOWN]:
        what = row["breaches"].replace(" ", ", ").replace("_", " ") or "false alarm"
        lines += [
            f"Case {row['seed']} ({row['sensing']}, fault: {row['fault']}): {what}. {row['failure'] or ''}"
        ]
        lines += [f"  {row['replay']}", ""]
    if (hidden := len(data["failed"]) - _SHOWN) > 0:
        lines += [f"{hidden} more failed flights are in the file below.", ""]
    counts = ("flights", "ended_early", "sensing_alarms", *BREACHES)
    rows = [
        [name, *(tally[count] for count in counts), f"{tally['mean_touchdown_m_s']:.2f} m/s"]
        for name, tally in {**data["kinds"], "In all": data}.items()
    ]
    lines += [
        text_table(["Fault", *(count.replace("_", " ") for count in counts), "mean touchdown"], rows),
        f"At worst the vehicle was {max(data['worst_past_side_m'], 0):.2f} m past the fence's side, "
        f"and {max(data['worst_past_top_m'], 0):.2f} m past its top.",
        f"Every flight: {data['out'] / 'cases.csv'}",
    ]
    return "\n".join(lines)
