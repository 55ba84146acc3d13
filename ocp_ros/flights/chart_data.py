"""A chart as the JSON that a page's script draws. Numbers travel as base64 of 32-bit floats."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from ocp_ros.flights.chart import RAMP, Chart, Series, Stretch

_SHADES = 32  # Steps of colour along a shaded line: too many for the eye to tell apart.
_GREYED = "#f1f3f6"
_BAR_ROOM = 0.6  # Along x, on each side of a bar's middle.
_POINT_ROOM = 0.03  # Of the range of x, so that the outermost markers are whole.


def chart_json(chart: Chart, height: int) -> str:
    """Return JSON that is safe inside a `<script>` element, whatever the labels hold."""
    curve = chart.equal or any(_doubles_back(series) for series in chart.series)
    lines = [
        line
        for series, colour in zip(chart.series, chart.colours(), strict=True)
        for line in (
            _shaded_lines(series) if series.shade is not None else [_line(series, colour, chart, curve)]
        )
    ]
    stretches = [*(Stretch(start, end, "", _GREYED) for start, end in chart.shaded), *chart.stretches]
    content = {
        "x_label": chart.x_label,
        "y_label": chart.y_label,
        "shade_label": chart.shade_label,
        "height": height,
        "curve": curve,
        "equal": chart.equal,
        "log_y": chart.log_y and not curve,
        "whole_x": bool(lines) and all(np.asarray(series.x).dtype.kind == "i" for series in chart.series),
        "range": {"x": _x_range(chart, stretches), "y": _range([series.y for series in chart.series])},
        "series": lines,
        "x_marks": [asdict(mark) for mark in chart.x_marks if np.isfinite(mark.at)],
        "y_marks": [asdict(mark) for mark in chart.y_marks if np.isfinite(mark.at)],
        "stretches": [asdict(stretch) for stretch in stretches],
    }
    return json.dumps(content, default=float, separators=(",", ":")).replace("<", "\\u003c")


def _doubles_back(series: Series) -> bool:
    return series.shade is not None or (series.style == "line" and bool((np.diff(series.x) < 0).any()))


def _line(series: Series, colour: str, chart: Chart, curve: bool) -> dict[str, Any]:
    x = np.asarray(series.x, float)
    kept = np.ones(len(x), bool) if curve else np.isfinite(x)  # On a curve, NaN lifts the pen.

    def shown(values: Any) -> str:
        values = np.asarray(values, float)[kept]
        return _encoded(np.where(values > 0, values, np.nan) if chart.log_y else values)

    return {
        "label": series.label,
        "style": series.style,
        "colour": colour,
        "x": _encoded(x[kept]),
        "y": shown(series.y),
        "band": [shown(edge) for edge in series.band or ()],
    }


def _shaded_lines(series: Series) -> Iterator[dict[str, Any]]:
    """Yield a line as runs of one colour each, which share their ends."""
    shade = np.asarray(series.shade, float)
    known = np.flatnonzero(np.isfinite(shade))
    if len(known) < 2:
        return
    shade = np.interp(np.arange(len(shade)), known, shade[known])
    level = np.rint(_SHADES * (shade - shade.min()) / (np.ptp(shade) or 1))
    stops = np.array([list(bytes.fromhex(stop[1:])) for stop in RAMP])
    stop_levels = np.linspace(0, _SHADES, len(RAMP))
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(level)) + 1), len(level)]):
        colour = bytes(round(np.interp(level[start], stop_levels, channel)) for channel in stops.T)
        run = slice(start, end + 1)
        yield {
            "label": series.label,
            "style": "line",
            "colour": f"#{colour.hex()}",
            "x": _encoded(series.x[run]),
            "y": _encoded(series.y[run]),
            "shade": _encoded(shade[run]),
            "band": [],
        }


def _x_range(chart: Chart, stretches: list[Stretch]) -> list[float]:
    low, high = _range(
        [*(series.x for series in chart.series), *([each.start, each.end] for each in stretches)]
    )
    styles = {series.style for series in chart.series}
    room = _BAR_ROOM if "bars" in styles or low == high else _POINT_ROOM * (high - low) * ("points" in styles)
    return [low, high] if chart.equal else [low - room, high + room]


def _range(arrays: list[Any]) -> list[float]:
    values = np.concatenate([[], *arrays])
    values = values[np.isfinite(values)]
    return [float(values.min()), float(values.max())] if len(values) else [0.0, 1.0]


def _encoded(values: Any) -> str:
    with np.errstate(over="ignore"):  # What is too large becomes infinite, and is left undrawn.
        return base64.b64encode(np.asarray(values, float).astype("<f4").tobytes()).decode()
