"""A flight as CSV files, for other tools."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ocp_ros.flights.estimates import CONFIDENCES
from ocp_ros.flights.laps import complete_laps
from ocp_ros.flights.log import TRUTH, FlightLog
from ocp_ros.flights.spreadsheet import write_csv
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.records import LOOPS, RECORD, UPDATE
from ocp_ros.settings.catalog.controller import GAIN_NAMES

_SUFFIXES = {
    "log_gains": GAIN_NAMES,
    "peak_sensitivity": LOOPS,
    "quaternion_xyzw": "xyzw",
    "wanted_log_gains": GAIN_NAMES,
    "confidence": CONFIDENCES,
}


def column_names(layout: Layout) -> list[str]:
    """Return a name for each number of a layout, such as `position_x`."""
    names = []
    for field, size in layout.sizes.items():
        suffixes = _SUFFIXES.get(field, "xyz" if size == 3 else range(size))
        names += [field] if size == 1 else [f"{field.removesuffix('_xyzw')}_{suffix}" for suffix in suffixes]
    return names


def export_csv(log: FlightLog, folder: Path) -> list[Path]:
    """Write each of the flight's tables, its laps and its events. Units are SI."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for name, layout, rows in (
        ("steps", RECORD, log.steps),
        ("updates", UPDATE, log.updates),
        ("truth", TRUTH, log.truth),
    ):
        if rows is not None:
            paths.append(_write_table(folder / f"{name}.csv", layout, rows))
    laps = (
        (number, log.steps[lap.rows.start, RECORD.time], lap.rms_error, *lap.gains.values())
        for number, lap in enumerate(complete_laps(log), 1)
    )
    events = ((event.time, event.source, event.kind, event.message) for event in log.events)
    paths.append(write_csv(folder / "laps.csv", ("lap", "time", "rms_error_m", *GAIN_NAMES), laps))
    paths.append(write_csv(folder / "events.csv", ("time", "source", "kind", "message"), events))
    return paths


def _write_table(path: Path, layout: Layout, rows: Array) -> Path:
    # A time since 1970 needs more digits than any measurement has.
    formats = ["%.6f" if column == layout.time else "%.9g" for column in range(layout.size)]
    np.savetxt(path, rows, formats, ",", header=",".join(column_names(layout)), comments="")
    return path
