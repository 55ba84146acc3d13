"""The HTML report of several flights side by side."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ocp_ros.flights.advice import advise
from ocp_ros.flights.estimates import length_text, value_text
from ocp_ros.flights.findings import findings
from ocp_ros.flights.laps import PathFlown, complete_laps
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import summarise
from ocp_ros.flights.page import advice_list, banner, document, figure, grid, table, tag
from ocp_ros.flights.plots import comparison_charts
from ocp_ros.flights.provenance import sensing_text, where_text
from ocp_ros.flights.report import event_table
from ocp_ros.flights.verdict import verdict
from ocp_ros.quadrotor.improvement import improvement

_METHODS = ("nominal.name", "tuner.method", "estimator.method")
_DATE = r"^[\d-]{10}_[\d-]{8}_"


def labelled(logs: Sequence[FlightLog]) -> dict[str, FlightLog]:
    """Return flights by short labels: a number, the name without its date, and the methods that differ."""
    methods = [name for name in _METHODS if len({log.setting(name) for log in logs}) > 1]
    flights = {}
    for number, log in enumerate(logs, 1):
        words = dict.fromkeys([re.sub(_DATE, "", log.name), *map(log.setting, methods)])
        flights[f"{number}. {', '.join(words)}"] = log
    return flights


def ranking(flights: Mapping[str, FlightLog]) -> str:
    """Say which flight tracked best, if those that ended well flew the same path and were measured alike."""
    sound = {label: log for label, log in flights.items() if not (log.crashed or log.failure)}
    laps = {label: flown for label, log in sound.items() if (flown := complete_laps(log))}
    if not laps:
        return "None ended well after a whole lap."
    paths = {label: [PathFlown.of(sound[label], lap) for lap in laps[label]] for label in laps}
    first, *others = (path for flown in paths.values() for path in flown)
    if not all(map(first.is_like, others)):
        each = "; ".join(f"{paths[label][-1]} in flight {label}" for label in laps)
        return f"They are not ranked, since they flew different paths, and a smaller one is easier: {each}."
    if len({sound[label].truth is None for label in laps}) > 1:
        return "They are not ranked, since some errors are true ones and others are by the estimate."
    errors = {label: summarise(sound[label])["rms_error_m"] for label in laps}
    best, *rest = sorted(errors, key=errors.__getitem__)
    sentence = f"Lowest RMS error: {length_text(errors[best])}, in flight {best}."
    if rest:
        second, leader = ([sound[label].error[lap.rows] for lap in laps[label]] for label in (rest[0], best))
        if not improvement(second, leader).better:
            sentence += f" Its laps cannot be told from those of flight {rest[0]}."
    return sentence


def comparison_report(logs: Sequence[FlightLog]) -> str:
    """Return a page that sets flights side by side."""
    flights = labelled(logs)
    charts = comparison_charts(flights)
    summaries = [summarise(log) for log in logs]
    over_time = [figure(charts.pop(name), 6) for name in ("lap_error", "error") if name in charts]
    differing = (row for row in _rows([log.settings for log in logs]) if len(set(row[1:])) > 1)
    return document(
        f"{len(logs)} flights",
        banner("", f"{len(logs)} flights side by side", ranking(flights)),
        tag("h2", "Results"),
        table(("", *flights), _rows(list(map(_results, logs, summaries)))),
        advice_list([f"{label}: {line}" for label, log in flights.items() for line in advise(log)]),
        tag("h2", "Tracking"),
        tag("div", *over_time, css="grid6"),
        tag("h2", "Paths from above"),
        grid(list(charts.values())),
        tag("h2", "Saved gains"),
        table(("", *flights), _rows([summary["gains"] for summary in summaries])),
        tag("h2", "Settings that differ"),
        table(("", *flights), differing),
        *(part for label, log in flights.items() for part in event_table(log, f"Events of {label}")),
    )


def _results(log: FlightLog, summary: Mapping[str, Any]) -> dict[str, str]:
    laps = summary["lap_rms_error_m"] or [math.nan]
    column = {
        "Folder": log.name,
        "Flown": f"{where_text(summary['where'])} of {summary['airframe']}",
        "Sensing": sensing_text(summary["sensing"] or ""),
        "Path as flown": summary["path"] or "",
        "Outcome": ". ".join(filter(None, (verdict(log).headline, log.failure))),
        "RMS error": length_text(summary["rms_error_m"]),
        "First lap": length_text(laps[0]),
        "Last lap": length_text(laps[-1]),
        "Largest error": length_text(summary["max_error_m"]),
        "On the trajectory": f"{summary['tracked_s']:.0f} s",
    }
    return column | {item.subject: item.value for item in findings(log)}


def _rows(columns: Sequence[Mapping[str, Any]]) -> list[tuple[str, ...]]:
    """Return a row for each name in any of the mappings."""
    names = dict.fromkeys(name for column in columns for name in column)
    return [(name, *(value_text(column.get(name, "")) for column in columns)) for name in names]
