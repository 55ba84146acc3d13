"""An airframe's page: its thrust margin, motor lag, battery sag and error, flight by flight."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ocp_ros.flights.chart import Chart, Series
from ocp_ros.flights.laps import PathFlown
from ocp_ros.flights.logbook.index import Entry
from ocp_ros.flights.logbook.listing import HEADER, row_of
from ocp_ros.flights.logbook.wear import LEAST_FLIGHTS, signs_of_wear
from ocp_ros.flights.page import advice_list, banner, document, figure, table, tag
from ocp_ros.flights.provenance import where_text

_MOST_ROWS = 500  # Of the table, which a browser lays out slowly. The charts have every flight.
_MOST_PATHS = 6  # In the chart of errors: as many as its colours tell apart.


def airframe_page(entries: Sequence[Entry]) -> str:
    """Return the page of one airframe's flights, oldest first."""
    latest = entries[-1]
    signs = signs_of_wear(entries)
    if signs:
        headline = f"{latest['label']} is wearing"
    elif len(entries) < LEAST_FLIGHTS:
        headline = f"{latest['label']} has flown too little to judge its wear"
    else:
        headline = f"{latest['label']} shows no wear"
    marks = (where_text(latest["where"]) + "s", latest["vehicle"], latest["address"], latest["serial"])
    span = f"{len(entries)} flights, from {entries[0]['time'][:10]} to {latest['time'][:10]}."
    numbered = list(enumerate(entries, 1))
    rows = ((number, *row_of(entry)) for number, entry in reversed(numbered[-_MOST_ROWS:]))
    return document(
        latest["label"],
        banner(" · ".join(filter(None, marks)), headline, span, "bad" if signs else "neutral"),
        advice_list(signs),
        tag("h2", "Flight by flight"),
        tag("div", *(figure(chart, 3) for chart in airframe_charts(entries)), css="grid6"),
        tag("h2", "Flights, newest first"),
        table(("No.", *HEADER), rows),
    )


def airframe_charts(entries: Sequence[Entry]) -> list[Chart]:
    """Return the charts for which the flights have data."""

    def series(label: str, key: str, factor: float, shown: Sequence[Entry] = entries) -> Series:
        folders = {entry["folder"] for entry in shown if entry[key]}
        numbers = [number for number, entry in enumerate(entries, 1) if entry["folder"] in folders]
        values = [factor * entries[number - 1][key] for number in numbers]
        return Series(label, np.array(numbers, int), np.array(values), "points")

    errors = [
        series(label, "final_rms_error_m", 1e3, flights) for label, flights in _by_path(entries).items()
    ]
    charts = [
        Chart(
            "Thrust margin",
            "flight",
            "most thrust over hover thrust",
            [series("margin", "thrust_margin", 1)],
            caption="A payload lowers it too.",
        ),
        Chart("Motor lag", "flight", "lag (ms)", [series("lag", "motor_lag_s", 1e3)]),
        Chart(
            "Battery sag",
            "flight",
            "sag (V)",
            [series("sag", "battery_sag_v", 1)],
            caption="From rest to the first seconds of flight.",
        ),
        Chart(
            "Error on the accepted gains",
            "flight",
            "RMS error (mm)",
            errors,
            caption="By the estimate. Each path has its own line, since a smaller one is easier.",
        ),
    ]
    return [chart for chart in charts if any(len(line.x) for line in chart.series)]


def _by_path(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    """Return the flights on each of the paths that were flown most lately."""
    groups: dict[PathFlown, list[Entry]] = {}
    for entry in reversed(entries):
        if entry["path"] and entry["final_rms_error_m"]:
            path = PathFlown(**entry["path"] | {"size_m": tuple(entry["path"]["size_m"])})
            known = path if path in groups else next((other for other in groups if other.is_like(path)), path)
            if known in groups or len(groups) < _MOST_PATHS:
                groups.setdefault(known, []).append(entry)
    return {str(path): flights for path, flights in groups.items()}
