"""A flight's result as a few lines for a terminal."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ocp_ros.flights.estimates import length_text
from ocp_ros.flights.provenance import sensing_text, where_text

_MOST_LAPS = 10  # That fit on a line.


def describe(summary: Mapping[str, Any]) -> str:
    """Return `summarise`'s result, with its `advice`, `report` and `earlier_flights` where it has them."""
    lines = []
    if summary["crashed"] or summary["failure"]:
        outcome = "Crashed" if summary["crashed"] else "Ended early"
        lines.append(f"{outcome}: {summary['failure']}" if summary["failure"] else f"{outcome}.")
    lines += [f"{label:<12}{text}" for label, text in _rows(summary)]
    return "\n".join(lines)


def _rows(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if summary.get("where"):
        yield "Flown", f"{where_text(summary['where'])}; sensing: {sensing_text(summary['sensing'] or '')}"
    yield from _tuning(summary) if summary.get("outcome") else _errors(summary)
    if summary.get("rate_hz") and summary.get("latency_p99_ms"):
        missed = summary.get("missed_fraction")
        loop = f"{summary['rate_hz']:.0f} Hz, {summary['latency_p99_ms']:.2f} ms at p99"
        yield "Loop", loop if missed is None else f"{loop}, {missed:.2%} missed"
    if "outcome" in summary:
        yield "In the air", f"{summary['airborne_s']:.0f} s"
    if summary.get("saved"):
        yield "Gains", str(summary["saved"])
    elif "outcome" in summary:
        yield "Gains", "kept" if summary["accepted"] else "not saved: the starting ones stay"
    elif summary.get("accepted") is False and not (summary["crashed"] or summary["failure"]):
        yield "Gains", f"not accepted. {summary['reason']}"
    for line in summary.get("advice", ()):
        yield "Advice", line
    if summary.get("report"):
        yield "Report", str(summary["report"])
    for flight in summary.get("earlier_flights", ()):
        yield "Earlier", f"{flight['out']}: {flight['failure'] or flight['reason']}"


def _errors(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    error = f"{length_text(summary['rms_error_m'])} over {summary['tracked_s']:.0f} s"
    if not summary["tracked_s"] and (summary.get("hover_rms_error_m") or math.nan) > 0:
        yield "RMS error", f"{length_text(summary['hover_rms_error_m'])} in a hover"
    elif not summary["tracked_s"]:
        yield "RMS error", "none: the trajectory was not reached"
    elif summary.get("error_measured_on") == "truth":
        yield "RMS error", f"{error}; {length_text(summary['estimated_rms_error_m'])} by the estimate"
    else:
        yield "RMS error", f"{error}, by the estimate"
    laps = [length_text(lap) for lap in summary["lap_rms_error_m"]]
    if laps:
        yield "By lap", ", ".join(laps if len(laps) <= _MOST_LAPS else [*laps[:5], "...", *laps[-4:]])


def _tuning(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for side in ("before", "after"):
        text = f"{length_text(summary[f'{side}_rms_error_m'])} by the estimate"
        if side == "before" and summary["starting_gains_lowered"]:
            text += ", at best: the guard had to lower the starting gains"
        elif side == "before" and summary["conditions_changed"]:
            text += ", in its best lap: the wind or the load changed in flight"
        elif (true := summary[f"true_{side}_rms_error_m"]) is not None:
            text += f"; {length_text(true)} true"
        yield side.capitalize(), text
    yield "Verdict", summary["reason"]
