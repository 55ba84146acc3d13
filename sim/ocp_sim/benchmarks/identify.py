"""`ocp identify`: its error bars and predictions on the real flights in $NANOBENCH, and a million-row log."""

from __future__ import annotations

import hashlib
import itertools
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ocp_ros.flights.identify.columns import read_trace
from ocp_ros.flights.identify.fitting import Estimate
from ocp_ros.flights.identify.prediction import predict
from ocp_ros.flights.identify.vehicle_fit import identify
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import InputError, load_config
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario

_PAIR = ("B2_circle_fast_rep1", "B3_figure8_medium_rep1")


def run() -> dict[str, Any]:
    figures: dict[str, Any] = {"nanobench": "set NANOBENCH to a folder of its CSV files"}
    if folder := os.environ.get("NANOBENCH"):
        figures = {"nanobench": cross_predict(Path(folder)), "error_bars": calibration(Path(folder))}
    return figures | {"rows_100k_s": _seconds(100_000), "rows_1m_s": _seconds(1_000_000)}


def calibration(folder: Path) -> dict[str, Any]:
    """Set each flight's values and error bars against the median of all flights, which are of one vehicle.

    `rms_z` is the RMS distance from that median in standard errors: 1 if the bars are right, more if they are
    too narrow. Each flight is fitted again without its battery's voltage, against the same median.
    """
    vehicle = load_config("cf21")
    paths = {hashlib.sha256(path.read_bytes()).digest(): path for path in sorted(folder.glob("*.csv"))}
    fits: dict[str, list[dict[str, Estimate]]] = {"with_voltage": [], "without_voltage": []}
    for path in paths.values():  # The data set holds some flights under several names.
        with suppress(InputError), tempfile.TemporaryDirectory() as scratch:
            fits["with_voltage"].append(identify(read_trace(path, vehicle), vehicle).found)
            copy = without_voltage(path, Path(scratch))
            fits["without_voltage"].append(identify(read_trace(copy, vehicle), vehicle).found)
    figures: dict[str, Any] = {"flights": len(paths), "fitted": len(fits["with_voltage"])}
    for name in ("motor_lag", "drag", "axial_drag"):
        reference = [fit[name].value for fit in fits["with_voltage"] if name in fit]
        for kind, found in fits.items():
            if estimates := [fit[name] for fit in found if name in fit]:
                values, errors = np.array(estimates).T
                z = (values - np.median(reference)) / errors
                figures[f"{name}_{kind}"] = {
                    "determined": len(values),
                    "median": float(np.median(values)),
                    "median_error": float(np.median(errors)),
                    "rms_z": float(np.sqrt(np.mean(z**2))),
                    "within_two_errors": float(np.mean(np.abs(z) < 2)),
                }
    return figures


def without_voltage(path: Path, folder: Path) -> Path:
    """Return a copy of a NanoBench flight in which the battery's column has a name that means nothing."""
    copy = folder / path.name
    copy.write_text(path.read_text().replace("pwr_pm_vbat", "unused", 1))
    return copy


def cross_predict(folder: Path) -> dict[str, dict[str, float]]:
    """Return, for the two flights of the manual, what each gives and how it predicts the other."""
    vehicle = load_config("cf21")
    traces = {name: read_trace(folder / f"{name}.csv", vehicle) for name in _PAIR}
    results = {}
    for fitted, other in itertools.permutations(traces, 2):
        result = identify(traces[fitted], vehicle)
        errors = predict(result, traces[other], vehicle, "cf21")
        results[f"{fitted} -> {other}"] = {
            **{name: estimate.value for name, estimate in result.found.items()},
            **{f"{name}_error_m_s2": error for name, error in errors.items()},
        }
    return results


def _seconds(rows: int) -> float:
    """Time reading and fitting a CSV file of one simulated flight, repeated."""
    config = load_scenario()
    steps = fly(config).steps
    steps = np.resize(steps, (rows, RECORD.size))
    fields = (steps[:, getattr(RECORD, name)] for name in ("position", "quaternion_xyzw", "thrust"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        table = np.column_stack([np.arange(rows) / 100, *fields])
        np.savetxt(path, table, "%.6f", ",", header="time,x,y,z,qx,qy,qz,qw,thrust", comments="")
        start = time.perf_counter()
        identify(read_trace(path, config), config)
        return time.perf_counter() - start
