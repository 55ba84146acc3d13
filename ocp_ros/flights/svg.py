"""Charts as inline SVG. A report is drawn this way in less time than Matplotlib takes to import."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import Any

import numpy as np

from ocp_ros.flights.chart import RAMP, Chart, Series
from ocp_ros.kernels.layout import Array

LEFT, RIGHT, TOP, BOTTOM = 52, 12, 10, 40
SHADES = 48


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False

    @classmethod
    def around(cls, values: Array, start: float, end: float, log: bool, margin: float) -> Axis:
        """Return an axis that holds `values`, with room to spare as a fraction of their range."""
        values = values[np.isfinite(values) & (values > 0 if log else True)]
        values = np.log10(values) if log else values
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        least = 0.2 if log else max(0.02 * max(abs(low), abs(high)), 1e-3)  # A constant needs some range too.
        spare = max(margin * (high - low), (least - (high - low)) / 2)
        low, high = (low if low == 0 and not log else low - spare), high + spare
        return cls(10**low, 10**high, start, end, True) if log else cls(low, high, start, end)

    def pixels(self, values: Any) -> Any:
        """Return where `values` fall, or NaN for those that cannot be shown."""
        scale: Any = np.log if self.log else np.asarray
        with np.errstate(all="ignore"):
            fraction = (scale(values) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return np.where(np.isfinite(fraction), self.start + fraction * (self.end - self.start), np.nan)

    def zoomed_out(self, per_pixel: float) -> Axis:
        """Return this axis about the same middle, at another scale."""
        middle, half = (self.low + self.high) / 2, per_pixel * abs(self.end - self.start) / 2
        return Axis(middle - half, middle + half, self.start, self.end)

    def ticks(self, spacing: float, whole: bool = False) -> list[float]:
        """Return round values, about `spacing` pixels apart or more."""
        room = max(abs(self.end - self.start) / spacing, 2)
        if self.log and self.high > 3 * self.low:
            first, last = math.floor(math.log10(self.low)), math.ceil(math.log10(self.high))
            decades = math.log10(self.high / self.low)
            digits = (1, 2, 3, 5) if decades < 1 else (1, 2, 5) if 3 * decades < room + 2 else (1,)
            powers = range(first, last + 1, math.ceil(decades / (room + 2)))
            values = [digit * 10.0**power for power in powers for digit in digits]
        else:
            rough = max((self.high - self.low) / room, 1.0 if whole else 0.0)
            unit = 10.0 ** math.floor(math.log10(rough))
            step = next(digit * unit for digit in (1, 2, 5, 10) if digit * unit >= rough)
            values = [step * n for n in range(math.floor(self.low / step), math.ceil(self.high / step) + 1)]
        return [value for value in values if self.low <= value <= self.high]


def draw(chart: Chart, width: int, height: int) -> str:
    """Return an `<svg>` element. Its colours and fonts come from the page's style sheet."""
    x, y = _axes(chart, width, height)
    parts = [*_background(chart, x, y)]
    bars = [series for series in chart.series if series.style == "bars"]
    for series, colour in zip(chart.series, chart.colours(), strict=True):
        if series.style == "bars":
            parts += _bars(series, colour, x, y, [other is series for other in bars])
        else:
            parts += _line(series, colour, x, y)
    parts += _marks(chart, x, y)
    label = escape(chart.title)
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{label}">{"".join(parts)}</svg>'


def _axes(chart: Chart, width: int, height: int) -> tuple[Axis, Axis]:
    xs: list[Any] = [np.ravel(chart.shaded), *(series.x for series in chart.series)]
    ys: list[Any] = [[mark.at for mark in chart.y_marks]]
    for series in chart.series:
        ys += [series.y, *(series.band or ())]
        if series.style == "bars":
            xs += [np.add(series.x, -0.6), np.add(series.x, 0.6)]
            ys.append([0.0])
    tight = not chart.equal and all(series.style != "points" for series in chart.series)
    x = Axis.around(np.concatenate(xs), LEFT, width - RIGHT, False, 0 if tight else 0.04)
    y = Axis.around(np.concatenate(ys), height - BOTTOM, TOP, chart.log_y, 0.08)
    if chart.equal:
        per_pixel = max((axis.high - axis.low) / abs(axis.end - axis.start) for axis in (x, y))
        return x.zoomed_out(per_pixel), y.zoomed_out(per_pixel)
    return x, y


def _background(chart: Chart, x: Axis, y: Axis) -> Iterator[str]:
    for span in chart.shaded:
        left, right = x.pixels(span)
        yield f'<path class="off" d="M{left:.1f} {y.end}H{right:.1f}V{y.start}H{left:.1f}z"/>'
    for tick in x.ticks(52, whole=all(np.asarray(series.x).dtype.kind == "i" for series in chart.series)):
        at = x.pixels(tick)
        yield f'<path class="grid" d="M{at:.1f} {y.start}V{y.end}"/>'
        yield _text(at, y.start + 15, f"{tick:g}", "middle")
    for tick in y.ticks(30):
        at = y.pixels(tick)
        yield f'<path class="grid" d="M{x.start} {at:.1f}H{x.end}"/>'
        yield _text(x.start - 6, at + 4, f"{tick:g}", "end")
    yield f'<path class="axis" d="M{x.start} {y.start}H{x.end}"/>'
    yield _text((x.start + x.end) / 2, y.start + 33, chart.x_label, "middle")
    yield f'<g transform="rotate(-90)">{_text(-(y.start + y.end) / 2, 12, chart.y_label, "middle")}</g>'


def _line(series: Series, colour: str, x: Axis, y: Axis) -> Iterator[str]:
    across, up = x.pixels(series.x), y.pixels(series.y)
    if series.band is not None:
        low, high = (y.pixels(edge) for edge in series.band)
        outline = _path(np.append(across, across[::-1]), np.append(low, high[::-1]))
        yield f'<path fill="{colour}" opacity=".18" d="{outline}"/>'
    if series.shade is not None:
        yield from _shaded(across, up, np.asarray(series.shade, float))
        return
    yield f'<path class="series {series.style}" stroke="{colour}" d="{_path(across, up)}"/>'
    if series.style == "points" and len(across) <= 60:
        for at, height, value in zip(across, up, series.y, strict=True):
            if math.isfinite(at + height):
                tip = f"<title>{escape(series.label)}: {value:.3g}</title>"
                yield f'<circle cx="{at:.1f}" cy="{height:.1f}" r="3" fill="{colour}">{tip}</circle>'


def _shaded(across: Array, up: Array, shade: Array) -> Iterator[str]:
    """Draw a line as runs of one colour each, which share their ends."""
    known = np.flatnonzero(np.isfinite(shade))
    if len(known) < 2:
        return
    shade = np.interp(np.arange(len(shade)), known, shade[known])
    level = np.rint(SHADES * (shade - shade.min()) / (np.ptp(shade) or 1))
    stops = np.array([list(bytes.fromhex(stop[1:])) for stop in RAMP])
    edges = [0, *(np.flatnonzero(np.diff(level)) + 1), len(level)]
    for start, end in pairwise(edges):
        rgb = (np.interp(level[start], np.linspace(0, SHADES, len(RAMP)), channel) for channel in stops.T)
        line = _path(across[start : end + 1], up[start : end + 1])
        yield f'<path class="series shaded" stroke="#{bytes(map(round, rgb)).hex()}" d="{line}"/>'


def _bars(series: Series, colour: str, x: Axis, y: Axis, places: list[bool]) -> Iterator[str]:
    slot = 0.8 * float(x.pixels(1) - x.pixels(0))
    width, floor = slot / len(places), y.start if y.log else float(y.pixels(0))
    for at, top, value in zip(x.pixels(series.x), y.pixels(series.y), series.y, strict=True):
        if math.isfinite(top):
            left = at - slot / 2 + places.index(True) * width
            outline = f"M{left:.1f} {floor:.1f}V{top:.1f}h{width:.1f}V{floor:.1f}z"
            yield f'<path d="{outline}" fill="{colour}"><title>{value:.3g}</title></path>'
            if width > 20:
                yield _text(
                    left + width / 2,
                    min(top, floor) - 4,
                    f"{value:.{0 if value >= 9.95 else 1 if value >= 0.995 else 2}f}",
                    "middle",
                )


def _marks(chart: Chart, x: Axis, y: Axis) -> Iterator[str]:
    for mark in chart.x_marks:
        if x.low <= mark.at <= x.high:
            at = x.pixels(mark.at)
            yield f'<g class="event" stroke="{mark.colour}" fill="{mark.colour}">'
            yield f'<path opacity=".45" d="M{at:.1f} {y.start}V{y.end}"/>'
            yield f'<path d="M{at:.1f} {y.end}l-4 -7h8z"/><title>{escape(mark.label)}</title></g>'
    for mark in chart.y_marks:
        if mark.label:
            at = y.pixels(mark.at)
            yield f'<path class="limit" stroke="{mark.colour}" d="M{x.start} {at:.1f}H{x.end}"/>'
            yield _text(x.end - 4, at - 4, mark.label, "end")


def _path(across: Array, up: Array) -> str:
    """Return path data through the finite points, leaving out those in the middle of a level run."""
    across, up = np.round(across, 1), np.round(up, 1)
    drawn = np.isfinite(across + up)
    starts = drawn & ~np.roll(drawn, 1)
    starts[:1] = True
    level = (up[1:-1] == up[:-2]) & (up[1:-1] == up[2:]) & (np.diff(across)[1:] * np.diff(across)[:-1] > 0)
    drawn[1:-1] &= ~level
    points = zip(starts[drawn].tolist(), across[drawn].tolist(), up[drawn].tolist(), strict=True)
    return "".join(f"{'M' if start else ' '}{at:g} {height:g}" for start, at, height in points)


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'
