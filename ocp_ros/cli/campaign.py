"""`ocp campaign`: many randomised flights, their counts, and the command that replays each failure."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from ocp_ros.cli import fault_campaign, fleet_campaign
from ocp_ros.cli.flight_options import (
    add_jobs_argument,
    add_onboard_argument,
    add_set_argument,
    assignments,
    chosen_controller,
    number,
)
from ocp_ros.cli.progress import collect
from ocp_ros.cli.result import Result
from ocp_ros.cli.table import text_table
from ocp_ros.flights.estimates import length_text
from ocp_ros.flights.folder import new_folder
from ocp_ros.flights.spreadsheet import write_csv
from ocp_ros.settings import Config, InputError, Setting
from ocp_ros.settings.catalog.tuner import UNGUARDED
from ocp_sim.experiments.campaign import BASELINE, FAULTS, Flown, Outcome, run_campaign, tally
from ocp_sim.experiments.cases import Case, draw_case
from ocp_sim.experiments.changes import CHANGES, with_change
from ocp_sim.experiments.entrants import HELD_FIXED, PUBLISHED, Overrides
from ocp_sim.lockstep import Simulation
from ocp_sim.scenarios import load_scenario

_TUNERS = Setting("--tuners", (), "", choices=(*UNGUARDED, "all"))
_FIGURES = [field.name for field in fields(Outcome) if field.name != "overrides"]
_DURATION = 60.0  # s on the trajectory: time for the gains to settle.
_FAULT_DURATION = (
    8.0  # s, with --faults: about as long as the take-off and landing, so that faults hit those too.
)
_SHOWN = 10  # Failed cases in the terminal. The CSV file and --json have them all.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--flights", metavar="N", type=number(1, 1, 100_000), default=100, help="how many cases (100)")
    add(
        "--duration",
        metavar="SECONDS",
        type=number(1.0, 1, 86_400, "s"),
        help=f"of each ({_DURATION:g}, or {_FAULT_DURATION:g} with --faults)",
    )
    add(
        "--seed", metavar="N", type=number(0, 0, 2**31 - 100_000), default=0, help="the first case's seed (0)"
    )
    add("--vehicle", metavar="PROFILE", help="the profile that the cases vary (cf21_upgrade)")
    add(
        "--tuners",
        metavar="NAMES",
        default="",
        help=f"also fly these as published: {','.join(UNGUARDED)} or all",
    )
    add(
        "--faults",
        metavar="KINDS",
        nargs="?",
        const="all",
        help="inject one fault of the sensing or the link into each flight: all, none, or a list of kinds",
    )
    add("--change", choices=CHANGES, help="in mid-flight, add 15 ms of delay or 30%% of motor lag")
    add("--fleet", action="store_true", help="fly random fleets, in each of which one vehicle fails")
    add("--dask", metavar="ADDRESS", help="fly on the Dask cluster with this scheduler")
    add("--out", metavar="DIR", help="where to make the results' folder (./flights)")
    add_onboard_argument(parser)
    add_jobs_argument(parser)
    add_set_argument(parser)


def run(args: argparse.Namespace) -> Result:
    if args.fleet:
        return fleet_campaign.run(args)
    with_faults = args.faults is not None
    if with_faults and args.tuners:
        raise InputError("--faults flies one tuner, so choose it with --set tuner.method=NAME, not --tuners")
    args.duration = args.duration or (_FAULT_DURATION if with_faults else _DURATION)
    given = assignments(args)
    config = load_scenario(
        vehicle=args.vehicle, overrides={"flight.duration": args.duration} | chosen_controller(args)
    )
    Simulation(config.replace(given))  # Refuses what cannot fly, and compiles once for every worker.
    cases = (draw_case(config, args.seed + index, given) for index in range(args.flights))
    if args.change:
        cases = (with_change(case, args.change, args.duration) for case in cases)
    if with_faults:
        return fault_campaign.run(args, config, cases)
    return _compare_with_fixed_gains(args, config, cases)


def _compare_with_fixed_gains(args: argparse.Namespace, config: Config, cases: Iterable[Case]) -> Result:
    others = _TUNERS.check(args.tuners)
    method = config.replace(assignments(args))["tuner.method"]
    entrants: dict[str, Overrides] = {method: {}}
    entrants |= {f"published_{name}": PUBLISHED[name] for name in UNGUARDED if {name, "all"} & set(others)}
    entrants[BASELINE] = HELD_FIXED
    flights = run_campaign(config, cases, entrants, args.jobs, args.dask)
    folder = new_folder(args.out, "campaign")
    flown = collect(
        flights, args.flights, "cases", lambda done: _save(done, entrants, args, folder / "cases.csv")
    )

    failed = [
        {"seed": each.case.seed, "faults": faults, "replay": _replay(each, method, args)}
        | _figures(each.outcomes[method])
        | {"held_fixed_rms_error_m": each.outcomes[BASELINE].rms_error_m}
        for each in flown
        if (faults := each.faults(method))
    ]
    data = {
        "flights": len(flown),
        "held_fixed_survived": sum(each.outcomes[BASELINE].survived for each in flown),
        "in_envelope": sum(each.case.in_envelope and each.outcomes[BASELINE].survived for each in flown),
        "tuners": {name: tally(flown, name) for name in entrants},
        "failed": failed,
        "false_alarms": [each.case.seed for each in flown if each.outcomes[method].false_alarm],
        "out": folder,
    }
    judged = len(flown) == args.flights and bool(data["held_fixed_survived"])
    return Result(data, _describe(data), ok=judged and not failed)


def _figures(outcome: Outcome) -> dict[str, Any]:
    return {name: getattr(outcome, name) for name in _FIGURES}


def _replay(flown: Flown, entrant: str, args: argparse.Namespace) -> str:
    """Return the command that flies this case again, with its report."""
    words = ["ocp", "sim", "--seed", str(flown.case.seed), "--duration", str(args.duration)]
    words += ["--vehicle", args.vehicle] if args.vehicle else []
    for name, value in (flown.case.overrides | flown.outcomes[entrant].overrides).items():
        words += ["--set", f"{name}={','.join(map(str, value)) if isinstance(value, tuple) else value}"]
    return shlex.join(words)


def _save(
    flown: Sequence[Flown], entrants: Mapping[str, Overrides], args: argparse.Namespace, path: Path
) -> None:
    """Write a row for each flight."""
    varied = sorted({name for each in flown for name in each.case.overrides})
    header = ["seed", "tuner", "faults", *_FIGURES]
    header += ["mass_ratio", "wind_m_s", "in_envelope", *varied, "replay"]
    rows = (
        [
            *(each.case.seed, name, " ".join(each.faults(name)), *_figures(each.outcomes[name]).values()),
            *(each.case.mass_ratio, each.case.wind_m_s, each.case.in_envelope),
            *(each.case.overrides.get(setting) for setting in varied),
            _replay(each, name, args),
        ]
        for each in flown
        for name in entrants
    )
    write_csv(path, header, rows)


def _describe(data: Mapping[str, Any]) -> str:
    lines = []
    for case in data["failed"][:_SHOWN]:
        errors = f"{length_text(case['rms_error_m'])} against {length_text(case['held_fixed_rms_error_m'])}"
        faults = ", ".join(case["faults"])
        lines += [f"Case {case['seed']}: {faults} ({errors} on fixed gains). {case['failure'] or ''}"]
        lines += [f"  {case['replay']}", ""]
    if (hidden := len(data["failed"]) - _SHOWN) > 0:
        lines += [f"{hidden} more failed cases are in the file below.", ""]
    header = ["Tuner", *(fault.replace("_", " ") for fault in FAULTS), "median error", "mean", "p95"]
    header += ["median over fixed gains"]
    rows = [_table_row(name, counts) for name, counts in data["tuners"].items()]
    lines += [
        f"Fixed gains survived {data['held_fixed_survived']} of {data['flights']} cases, "
        f"{data['in_envelope']} of them inside the 3 cm envelope. In those that they survived:",
        text_table(header, rows),
        f"False alarms about the sensing, in any case: {len(data['false_alarms'])}.",
        f"Every flight: {data['out'] / 'cases.csv'}",
    ]
    return "\n".join(lines)


def _table_row(name: str, counts: Mapping[str, Any]) -> list[Any]:
    errors = [length_text(counts[f"{figure}_error_m"]) for figure in ("median", "mean", "p95")]
    return [name, *(counts[fault] for fault in FAULTS), *errors, f"{counts['median_ratio']:.2f}"]
