"""`ocp campaign --fleet`: random fleet flights with one failing vehicle, and how near any two came."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ocp_ros.cli.flight_options import assignments, chosen_controller
from ocp_ros.cli.progress import collect
from ocp_ros.cli.result import Result
from ocp_ros.cli.table import text_table
from ocp_ros.flights.folder import new_folder
from ocp_ros.flights.spreadsheet import write_csv
from ocp_ros.settings import InputError
from ocp_sim.experiments.pool import run_all
from ocp_sim.fleet.campaign import FAULTS, TOO_NEAR, Flown, draw_case, fly_case
from ocp_sim.lockstep import Simulation
from ocp_sim.scenarios import load_scenario

_CHOSEN_BY_EACH_CASE = ("duration", "tuners", "faults", "change")
_FAILED_CASE = (
    "Case {seed} ({mission}, {sensing}; {fault} of {victim} at {fault_time_s:.1f} s): "
    "{nearest_pair} came within {min_separation_m:.2f} m. {others_lost} {failure}"
)
_SHOWN = 10  # Failed cases in the terminal. The CSV file and --json have them all.


def run(args: argparse.Namespace) -> Result:
    for option in _CHOSEN_BY_EACH_CASE:
        if getattr(args, option, None):
            raise InputError(f"--fleet draws its own missions and faults: leave out --{option}")
    given = assignments(args)
    config = load_scenario(vehicle=args.vehicle, overrides=chosen_controller(args))
    Simulation(config.replace(given))  # Refuses what cannot fly, and compiles once for every worker.
    calls = ((config, draw_case(args.seed + index), given) for index in range(args.flights))
    flights = run_all(fly_case, calls, args.jobs, args.dask)
    folder = new_folder(args.out, "fleet_campaign")
    flown = collect(flights, args.flights, "flights", lambda done: _save(done, folder / "cases.csv"))
    data = {
        **_tally(flown),
        "by_fault": {fault: _tally([each for each in flown if each.case.fault == fault]) for fault in FAULTS},
        "failed": [
            _row(each)
            for each in flown
            if each.min_separation_m < TOO_NEAR or each.others_lost or each.failure
        ],
        "out": folder,
    }
    return Result(data, _describe(data), ok=len(flown) == args.flights and not data["failed"])


def _tally(flown: Sequence[Flown]) -> dict[str, Any]:
    separations = [each.min_separation_m for each in flown]
    return {
        "flights": len(flown),
        "too_near": sum(distance < TOO_NEAR for distance in separations),
        "others_lost": sum(bool(each.others_lost) for each in flown),
        "given_up": sum(bool(each.failure) for each in flown),
        "braked_before_the_fault": sum(bool(each.brakes) for each in flown),
        "min_separation_m": min(separations, default=None),
        "median_separation_m": float(np.median(separations)) if flown else None,
    }


def _row(flown: Flown) -> dict[str, Any]:
    case = flown.case
    return {
        "seed": case.seed,
        "mission": case.mission,
        "vehicles": len(case.homes),
        "sensing": case.shared["plant.sensing"],
        "victim": case.victim,
        "fault": case.fault,
        "fault_time_s": case.fault_time,
        "min_separation_m": flown.min_separation_m,
        "nearest_pair": " and ".join(flown.nearest_pair),
        "others_lost": " ".join(flown.others_lost),
        "failure": flown.failure or "",
        "braked_before_the_fault": flown.brakes,
    }


def _save(flown: Sequence[Flown], path: Path) -> None:
    rows = [_row(each) for each in flown]
    if rows:
        write_csv(path, list(rows[0]), (list(row.values()) for row in rows))


def _describe(data: Mapping[str, Any]) -> str:
    lines = [_FAILED_CASE.format(**case).strip() for case in data["failed"][:_SHOWN]]
    if lines:
        lines += ["Fly one again with --fleet --flights 1 --seed N.", ""]
    header = [
        "Fault",
        "flights",
        f"within {TOO_NEAR:g} m",
        "others lost",
        "given up",
        "least (m)",
        "median (m)",
    ]
    counts = ("flights", "too_near", "others_lost", "given_up")
    rows = [
        [
            name,
            *(tally[count] for count in counts),
            f"{tally['min_separation_m']:.2f}",
            f"{tally['median_separation_m']:.2f}",
        ]
        for name, tally in (*data["by_fault"].items(), ("all", data))
        if tally["flights"]
    ]
    lines += [
        text_table(header, rows),
        f"Flights in which the monitor braked before anything had failed: {data['braked_before_the_fault']}.",
        f"Every flight: {data['out'] / 'cases.csv'}",
    ]
    return "\n".join(lines)
