"""`ocp prediction-power`: the control cost that each forecast of a recorded disturbance can save."""

from __future__ import annotations

import argparse
from dataclasses import asdict

from ocp_ros.cli.flight_options import number
from ocp_ros.cli.result import Result
from ocp_ros.cli.table import text_table
from ocp_ros.flights.forecast_data import quadrotor_system, read_data
from ocp_ros.predictive.linear import read_system
from ocp_ros.predictive.series_power import CONFIDENCE, MAX_INPUTS, MEMORY, Power, series_power
from ocp_ros.settings import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "COLUMNS is a list such as w0,w1 or 'w*'. Row t's forecast is known before row t's disturbance acts."
    )
    add = parser.add_argument
    add("data", metavar="DATA", help="a CSV file, or a flight's folder")
    add("--system", metavar="FILE", help="YAML with A, B, Q, R and optionally E (the quadrotor's)")
    add("--disturbance", metavar="COLUMNS", help="the disturbance (a flight's own)")
    add("--forecast", metavar="COLUMNS", action="append", help="a forecast; may be repeated (a flight's own)")
    add(
        "--rate",
        metavar="HZ",
        type=number(1.0, 0.1, 1e4, "Hz"),
        help="rows a second, for the quadrotor (100)",
    )
    add(
        "--memory",
        metavar="ROWS",
        type=number(1, 1, MAX_INPUTS),
        default=MEMORY,
        help=f"history that a controller may use ({MEMORY})",
    )


def run(args: argparse.Namespace) -> Result:
    system = read_system(args.system) if args.system else None
    if system and args.rate:
        raise InputError("--rate is for the quadrotor's system; that of --system already takes a step a row")
    data = read_data(args.data)
    disturbance = args.disturbance or data.disturbance
    names = args.forecast or data.forecasts
    if not disturbance or not names:
        raise InputError(
            f"say which columns to judge, with {'--forecast' if disturbance else '--disturbance'} COLUMNS"
        )
    w = data.columns(disturbance)
    forecasts = [data.columns(name) for name in names]
    rate = args.rate or data.settings["nominal.rate"]
    about = args.system or f"the quadrotor at {rate:g} Hz, where cost is in m²"
    system = system or quadrotor_system(data.settings, w.shape[1], rate)
    powers = [series_power(system, w, forecast, args.memory) for forecast in forecasts]

    header = ("forecast", "saves per step", f"{CONFIDENCE:.0%} interval", "of the cost", "MSE", "raw MSE")
    lines = [
        f"{len(w):,} rows, on {about}.",
        f"With no forecast: cost {powers[0].cost_per_step:.4g} per step, MSE {powers[0].mse_without:.4g}.",
        text_table(header, map(_row, names, powers)),
        *(
            f"{name}: no saving is shown by this data."
            for name, p in zip(names, powers, strict=True)
            if not p.interval[0]
        ),
    ]
    results = [{"columns": name, **asdict(power)} for name, power in zip(names, powers, strict=True)]
    return Result({"rows": len(w), "confidence": CONFIDENCE, "forecasts": results}, "\n".join(lines))


def _row(name: str, power: Power) -> tuple[str, ...]:
    return (
        name,
        f"{power.power_per_step:.4g}",
        "{:.4g} to {:.4g}".format(*power.interval),
        f"{min(power.power_per_step / (power.cost_per_step or 1), 1):.1%}",
        f"{power.mse:.4g}",
        "" if power.raw_mse is None else f"{power.raw_mse:.4g}",
    )
