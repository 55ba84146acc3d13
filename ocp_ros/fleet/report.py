"""A fleet's flight as one offline page, with a link to each vehicle's own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import numpy as np

from ocp_ros.fleet.roster import Roster
from ocp_ros.flights import page
from ocp_ros.flights.chart import ALARM, GREY, Chart, Mark, Series
from ocp_ros.flights.estimates import length_text
from ocp_ros.flights.folder import REPORT_FILE
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.provenance import where_text
from ocp_ros.flights.thinning import extremes

_PATH_POINTS = 40_000  # For all vehicles together: the page then opens at once.
_MOST_LEGEND = 12  # Vehicles in a chart of errors. Those with the largest are shown.
_MARKED = ("separation", "hazard", "dropped", "failsafe")  # The kinds of event that the chart marks.


def outcome_text(summary: Mapping[str, Any]) -> str:
    """Return one vehicle's result in a line."""
    if summary["crashed"] or summary["failure"]:
        ending = "Crashed" if summary["crashed"] else "Ended early"
        return f"{ending}: {summary['failure'] or 'it hit the floor.'}"
    if summary.get("outcome"):
        before = length_text(summary["before_rms_error_m"])
        after = length_text(summary["after_rms_error_m"])
        return f"{before} before, {after} after, by the estimate. {summary['reason']}"
    if not summary.get("tracked_s"):
        return "It did not reach its trajectory."
    source = "" if summary.get("error_measured_on") == "truth" else ", by the estimate"
    return f"RMS error {length_text(summary['rms_error_m'])} over {summary['tracked_s']:.0f} s{source}"


def fleet_report(
    data: Mapping[str, Any], roster: Roster, logs: Mapping[str, FlightLog], separation: Mapping[str, Any]
) -> str:
    """Return the page for what `results.conclude` gives."""
    flown = {name: log for name, log in logs.items() if len(log.steps) > 1}
    charts = [_paths(roster, flown), _lap_errors(data["vehicles"])]
    content = [
        _banner(data, roster),
        page.tag("h2", "Vehicles"),
        _vehicle_table(data["vehicles"]),
        page.tag("h2", "Paths and errors"),
        page.grid([each for each in charts if each.series]),
    ]
    if separation["times"]:
        content += [page.tag("h2", "Separation"), page.grid([_separation(separation, data, roster)])]
    if data["events"]:
        rows = ((f"{event['time']:.1f}", event["message"]) for event in data["events"])
        content += [page.tag("h2", "Events"), page.table(("Time (s)", "What happened"), rows)]
    if data["paste"]:
        content += [page.tag("h2", "To paste"), page.tag("div", page.tag("pre", data["paste"]), css="sheet")]
    return page.document(data["out"].name, *content)


def _banner(data: Mapping[str, Any], roster: Roster) -> page.Html:
    vehicles = data["vehicles"]
    count = len(vehicles)
    failed = [name for name, each in vehicles.items() if each["crashed"] or each["failure"]]
    if failed:
        headline = f"{len(failed)} of {count} vehicles did not finish: {', '.join(failed)}"
    elif data["failure"]:
        headline = "The flight ended early"
    elif any(each.get("outcome") for each in vehicles.values()):
        kept = sum(bool(each["accepted"]) for each in vehicles.values())
        headline = f"{kept} of {count} vehicles keep their tuned gains"
    else:
        headline = f"{count} of {count} vehicles finished their flights"
    least = data["min_separation_m"]
    detail = data["failure"] or ""
    if least is not None:
        source = "truly" if data["separation_measured_on"] == "truth" else "by their estimates"
        detail += (
            f" The nearest two, {' and '.join(data['nearest_pair'])}, were {source} {least:.2f} m apart."
        )
    places = dict.fromkeys(where_text(each["where"]) for each in vehicles.values() if each.get("where"))
    too_near = least is not None and least < roster.keep_out.radius
    tone = "bad" if data["crashed"] or data["failure"] else "neutral" if too_near else "good"
    return page.banner(" · ".join([data["out"].name, *places]), headline, detail.strip(), tone)


def _vehicle_table(vehicles: Mapping[str, Mapping[str, Any]]) -> page.Html:
    rows = []
    for name, summary in vehicles.items():
        link = page.tag("a", name, href=f"{quote(name)}/{REPORT_FILE}") if summary.get("report") else name
        rows.append((link, outcome_text(summary), " ".join(summary.get("advice", ()))))
    return page.table(("Vehicle", "Result", "Advice"), rows)


def _paths(roster: Roster, logs: Mapping[str, FlightLog]) -> Chart:
    stride = 1 + sum(len(log.steps) for log in logs.values()) // _PATH_POINTS
    series = [Series(name, *log.position[::stride, :2].T) for name, log in logs.items()]
    west, south, _ = roster.fence.low
    east, north, _ = roster.fence.high
    fence = Series(
        "fence", [west, east, east, west, west], [south, south, north, north, south], "dashed", GREY
    )
    return Chart("From above", "x (m)", "y (m)", [*series, fence], equal=True)


def _lap_errors(vehicles: Mapping[str, Mapping[str, Any]]) -> Chart:
    laps = {name: each["lap_rms_error_m"] for name, each in vehicles.items() if each.get("lap_rms_error_m")}
    worst = sorted(laps, key=lambda name: -laps[name][-1])[:_MOST_LEGEND]
    series = [
        Series(name, 1 + np.arange(len(errors)), 1e3 * np.array(errors), "points")
        for name, errors in laps.items()
        if name in worst
    ]
    caption = (
        f"The {len(worst)} vehicles with the largest in their last laps." if len(laps) > len(worst) else ""
    )
    return Chart("Error by lap", "lap", "RMS error (mm)", series, log_y=True, caption=caption)


def _separation(separation: Mapping[str, Any], data: Mapping[str, Any], roster: Roster) -> Chart:
    times, distances = extremes(np.array(separation["times"]), np.array(separation["distances"]))
    return Chart(
        "Distance between the nearest two",
        "time (s)",
        "distance (m)",
        [Series("nearest two", times, distances)],
        x_marks=[
            Mark(each["time"], each["message"], ALARM) for each in data["events"] if each["kind"] in _MARKED
        ],
        y_marks=[Mark(roster.keep_out.radius, "keep-out", ALARM)],
    )
