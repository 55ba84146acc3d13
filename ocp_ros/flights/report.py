"""The HTML report of one flight, and of several side by side."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ocp_ros.flights.advice import advise
from ocp_ros.flights.chart import ALARM, PALETTE
from ocp_ros.flights.estimates import GAIN_COLOURS, length_text, value_text
from ocp_ros.flights.findings import findings, verdict
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import best_gains, named_gains, summarise
from ocp_ros.flights.page import Html, document, figure, grid, key, table, tag
from ocp_ros.flights.plots import comparison_charts, event_colour, flight_charts
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD, UPDATE, Activity
from ocp_ros.settings.catalog.controller import GAIN_NAMES

MOST_EVENTS = 500
_METHODS = ("nominal.name", "tuner.method", "estimator.method")
_DATE = r"^[\d-]{10}_[\d-]{8}_"
_CALM = {
    Activity.WAITING: "#d5d9e0",
    Activity.LEARNING: PALETTE[0],
    Activity.CONVERGED: PALETTE[2],
    Activity.FIXED: "#9aa3b0",
    Activity.PAUSED: PALETTE[6],
    Activity.UNEXCITED: PALETTE[5],
    Activity.SATURATED: PALETTE[4],
    Activity.OVERRULED: PALETTE[3],
    Activity.IDENTIFYING: PALETTE[7],
}


def flight_report(log: FlightLog) -> str:
    """Return a page that says whether tracking got better, and why."""
    result, charts = verdict(log), flight_charts(log)
    header = tag(
        "header",
        tag("p", _identity(log), css="quiet"),
        tag("h1", result.headline),
        tag("p", result.detail),
        css=result.tone,
    )
    cards = (
        tag(
            "div",
            tag("p", item.subject, css="quiet"),
            tag("b", item.value),
            tag("p", item.meaning, css="quiet"),
            css="card",
        )
        for item in findings(log)
    )
    parts = [header, tag("div", *cards, css="cards"), *_advice(advise(log))]

    def section(title: str, *names: str) -> list[Html]:
        present = [charts[name] for name in names if name in charts]
        return [tag("h2", title), grid(present)] if present else []

    if charts:
        against = "the simulator's true position" if log.truth is not None else "the vehicle's own estimate"
        note = (
            f"Errors are measured on {against}. Grey bands are off the trajectory, and triangles are events."
        )
        timeline = [figure(charts["error"], 6)] if "error" in charts else []  # It may never have lifted off.
        timeline += _activity(log)
        if "gains" in charts:  # A vehicle may have none to tune.
            timeline += [figure(charts["gains"], 4), _gain_table(log)]
        parts += section("Tracking", "lap_error", "path_top", "path_side")
        parts += [
            tag("h2", "What the tuner did"),
            tag("div", *timeline, css="grid6"),
            tag("p", note, css="quiet"),
        ]
        parts += section("What it learned of the vehicle", "mass", "wind", "delay", "margins", "confidence")
        parts += section("Limits", "thrust", "oscillation", "timing")
    settings = table(
        ("Setting", "At the start"), ((name, value_text(value)) for name, value in log.settings.items())
    )
    parts += [*_events(log, "Events"), tag("details", tag("summary", "All settings"), settings)]
    return document(log.name, *parts)


def labelled(logs: Sequence[FlightLog]) -> dict[str, FlightLog]:
    """Return flights by short labels: a number, the name without its date, and the methods that differ."""
    methods = [name for name in _METHODS if len({log.setting(name) for log in logs}) > 1]
    return {
        f"{number}. "
        + ", ".join(dict.fromkeys([re.sub(_DATE, "", log.name), *map(log.setting, methods)])): log
        for number, log in enumerate(logs, 1)
    }


def comparison_report(logs: Sequence[FlightLog]) -> str:
    """Return a page that sets flights side by side."""
    flights = labelled(logs)
    charts = comparison_charts(flights)
    summaries = {label: summarise(log) for label, log in flights.items()}
    sound = {
        label: summary["rms_error_m"]
        for label, summary in summaries.items()
        if not (summary["crashed"] or summary["failure"]) and np.isfinite(summary["rms_error_m"])
    }
    best = min(sound, key=sound.__getitem__, default=None)
    detail = (
        f"Lowest RMS error: {length_text(sound[best])}, in flight {best}." if best else "None ended well."
    )
    parts = [
        tag("header", tag("h1", f"{len(logs)} flights side by side"), tag("p", detail)),
        tag("h2", "Results"),
        table(("", *flights), _results(logs, list(summaries.values()))),
        *_advice([f"{label}: {line}" for label, log in flights.items() for line in advise(log)]),
        tag("h2", "Tracking"),
        tag(
            "div",
            *(figure(charts.pop(name), 6) for name in ("lap_error", "error") if name in charts),
            css="grid6",
        ),
        tag("h2", "Paths from above"),
        grid(list(charts.values())),
        tag("h2", "Saved gains"),
        table(("", *flights), _rows([summary["gains"] for summary in summaries.values()])),
        tag("h2", "Settings that differ"),
        table(
            ("", *flights), (row for row in _rows([log.settings for log in logs]) if len(set(row[1:])) > 1)
        ),
    ]
    for label, log in flights.items():
        parts += _events(log, f"Events of {label}")
    return document(f"{len(logs)} flights", *parts)


def _identity(log: FlightLog) -> str:
    trajectory = Path(log.setting("trajectory.name")).name
    words = (
        log.name,
        log.setting("nominal.name"),
        "tuning flight" if Phase.BEFORE in log.steps[:, RECORD.phase] else trajectory,
        f"tuner {log.setting('tuner.method')}",
        f"estimator {log.setting('estimator.method')}",
        f"{log.elapsed[-1] if len(log.steps) else 0:.0f} s",
    )
    return " · ".join(words)


def _advice(lines: Sequence[str]) -> list[Html]:
    return [tag("ul", *(tag("li", line) for line in lines), css="advice")] if lines else []


def _activity(log: FlightLog) -> Iterator[Html]:
    """Yield a strip, on the error chart's time axis, of what the tuner was doing."""
    if not len(log.updates) or log.elapsed[-1] <= 0:
        return
    times = log.elapsed_at(log.updates[:, UPDATE.time])
    order = np.argsort(times, kind="stable")
    latest = np.searchsorted(times[order], np.linspace(0, log.elapsed[-1], 1000), side="right") - 1
    codes = np.where(latest < 0, Activity.WAITING, log.updates[order[latest], UPDATE.activity])
    codes = np.where(np.isin(codes, list(Activity)), codes, Activity.WAITING).astype(int)
    runs = [(Activity(run[0]), len(run)) for run in np.split(codes, np.flatnonzero(np.diff(codes)) + 1)]
    cells = (
        tag("i", title=what.sentence, style=f"flex:{n};background:{_CALM.get(what, ALARM)}")
        for what, n in runs
    )
    keys = (
        key(f"{what.name.lower()} {np.mean(codes == what):.0%}", _CALM.get(what, ALARM))
        for what in dict.fromkeys(what for what, _ in runs)
    )
    caption = tag("figcaption", tag("b", "The tuner's state"), " ", *keys)
    yield tag("figure", caption, tag("div", *cells, css="strip"), css="span6")


def _gain_table(log: FlightLog) -> Html:
    start, saved = named_gains(log.steps[0, RECORD.log_gains]), best_gains(log)
    rows = (
        (
            key(name, GAIN_COLOURS[name], "dashed" if name.endswith("_z") else ""),
            value_text(start[name]),
            value_text(saved[name]),
            f"×{saved[name] / start[name]:.2f}",
        )
        for name in GAIN_NAMES
        if name in log.setting("nominal.tunable")
    )
    return table(("Gain", "Start", "Saved", "Change"), rows, "span2")


def _events(log: FlightLog, title: str) -> list[Html]:
    if not (events := log.events):
        return []
    if len(events) > MOST_EVENTS:
        title = f"{title}: the first and last {MOST_EVENTS // 2} of {len(events)}"
        events = events[: MOST_EVENTS // 2] + events[-MOST_EVENTS // 2 :]
    rows = (
        (
            f"{time:.1f}",
            tag("span", event.source, style=f"color:{event_colour(event) or 'inherit'}"),
            event.message,
        )
        for time, event in zip(log.elapsed_at([event.time for event in events]), events, strict=True)
    )
    return [tag("h2", title), table(("Time (s)", "From", "What happened"), rows)]


def _results(logs: Sequence[FlightLog], summaries: Sequence[dict[str, Any]]) -> list[tuple[str, ...]]:
    columns = []
    for log, summary in zip(logs, summaries, strict=True):
        laps = summary["lap_rms_error_m"] or [np.nan]
        column = {
            "Folder": log.name,
            "Outcome": ". ".join(filter(None, (verdict(log).headline, log.failure))),
            "RMS error": length_text(summary["rms_error_m"]),
            "First lap": length_text(laps[0]),
            "Last lap": length_text(laps[-1]),
            "Largest error": length_text(summary["max_error_m"]),
            "On the trajectory": f"{summary['tracked_s']:.0f} s",
        }
        columns.append(column | {item.subject: item.value for item in findings(log)})
    return _rows(columns)


def _rows(columns: Sequence[Any]) -> list[tuple[str, ...]]:
    """Return a row for each name in any of the mappings."""
    names = dict.fromkeys(name for column in columns for name in column)
    return [(name, *(value_text(column.get(name, "")) for column in columns)) for name in names]
