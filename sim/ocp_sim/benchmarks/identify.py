"""`ocp identify`: each real flight in $NANOBENCH predicted from the other, and a million-row log."""

from __future__ import annotations

import itertools
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from ocp_ros.flights.identify.columns import read_trace
from ocp_ros.flights.identify.prediction import predict
from ocp_ros.flights.identify.vehicle import identify
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import load_config
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario


def run() -> dict[str, Any]:
    folder = os.environ.get("NANOBENCH")
    real = cross_predict(Path(folder)) if folder else "set NANOBENCH to a folder of its CSV files"
    return {"nanobench": real, "rows_100k_s": _seconds(100_000), "rows_1m_s": _seconds(1_000_000)}


def cross_predict(folder: Path) -> dict[str, dict[str, float]]:
    """Return, for each ordered pair of flights, what the first gives and how it predicts the second."""
    vehicle = load_config("cf21")
    traces = {path.stem: read_trace(path, vehicle) for path in sorted(folder.glob("*.csv"))}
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
