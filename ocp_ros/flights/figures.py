"""Charts as figures for a paper: PDF, SVG or PNG, each beside a CSV of what it shows."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ocp_ros.flights.chart import GREY, RAMP, Chart, Series
from ocp_ros.flights.spreadsheet import write_csv

FORMATS = ("pdf", "svg", "png")
PANEL_INCHES = (3.5, 2.6)  # One column of a two-column paper.
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e8ec",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "text.parse_math": False,  # A dollar sign in a user's name is just that.
}


def save_figure(charts: Chart | Sequence[Chart], path: Path, columns: int = 3) -> Path:
    """Draw a chart, or a grid of them, in the format of `path`'s suffix, with its data beside it as CSV."""
    import matplotlib
    from matplotlib.figure import Figure

    charts = [charts] if isinstance(charts, Chart) else list(charts)
    columns = min(columns, len(charts))
    rows = math.ceil(len(charts) / columns)
    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows), layout="constrained")
        for index, chart in enumerate(charts):
            _draw(figure.add_subplot(rows, columns, index + 1), chart)
        _add_legends(figure)
        figure.savefig(path)
    header = ("chart", "series", "x_label", "y_label", "x", "y", "low", "high", "shade")
    write_csv(path.with_suffix(".csv"), header, (row for chart in charts for row in _rows(chart)))
    return path


def _draw(axes: Any, chart: Chart) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

    bars = [series for series in chart.series if series.style == "bars"]
    for series, colour in zip(chart.series, chart.colours(), strict=True):
        x = np.asarray(series.x, float)
        y = np.asarray(series.y, float)
        if series.band is not None:
            axes.fill_between(x, *series.band, color=colour, alpha=0.18, linewidth=0)
        if series.shade is not None:
            _draw_shaded(axes, series, chart.shade_label)
        elif series.style == "bars":
            width = 0.8 / len(bars)
            place = next(index for index, other in enumerate(bars) if other is series)
            axes.bar(x - 0.4 + (place + 0.5) * width, y, width, color=colour, label=series.label)
        else:
            form = {"line": "-", "dashed": "--", "points": "o-", "guide": "-"}[series.style]
            broad = {"linewidth": 4, "zorder": 1} if series.style == "guide" else {}
            axes.plot(x, y, form, color=colour, label=series.label, **broad)
    for start, end in chart.shaded:
        axes.axvspan(start, end, color="#f1f3f6", linewidth=0, zorder=0)
    for stretch in chart.stretches:
        axes.axvspan(stretch.start, stretch.end, color=stretch.colour, linewidth=0, zorder=0)
    for mark in chart.x_marks:
        axes.axvline(mark.at, color=mark.colour, linewidth=0.6, alpha=0.6)
    for mark in chart.y_marks:
        axes.axhline(mark.at, color=mark.colour, linewidth=0.7, linestyle=":")
        place = axes.get_yaxis_transform()
        axes.text(1, mark.at, mark.label, transform=place, ha="right", va="bottom", color=GREY, fontsize=7)
    axes.set(title=textwrap.fill(chart.title, 40), xlabel=chart.x_label, ylabel=chart.y_label)
    if chart.log_y:
        axes.set_yscale("log")
        plain = FuncFormatter(lambda value, _: f"{value:g}")
        low, high = axes.get_ylim()
        axes.yaxis.set(major_formatter=plain, minor_formatter=plain if high < 8 * low else NullFormatter())
        if 8 * low <= high < 300 * low:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    if chart.equal:
        axes.set_aspect("equal", adjustable="datalim")
    if all(np.asarray(series.x).dtype.kind == "i" for series in chart.series):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_shaded(axes: Any, series: Series, label: str) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.colors import LinearSegmentedColormap

    points = np.column_stack([series.x, series.y])
    ramp = LinearSegmentedColormap.from_list("ramp", RAMP)
    segments: Any = np.stack([points[:-1], points[1:]], axis=1)
    line = LineCollection(segments, array=np.asarray(series.shade)[1:], cmap=ramp, capstyle="round")
    axes.add_collection(line)
    axes.autoscale_view()
    axes.figure.colorbar(line, ax=axes, label=label)


def _add_legends(figure: Any) -> None:
    """Put one legend under the figure if all its charts agree on one, and otherwise a legend in each."""
    entries = {axes: axes.get_legend_handles_labels() for axes in figure.axes}
    entries = {axes: entry for axes, entry in entries.items() if len(entry[1]) > 1}
    if len({tuple(labels) for _, labels in entries.values()}) == 1:
        handles, labels = next(iter(entries.values()))
        inches = 0.45 + 0.055 * max(map(len, labels))  # Of the widest entry.
        per_row = max(1, int(figure.get_figwidth() / inches))
        figure.legend(handles, labels, loc="outside lower center", ncols=per_row)
    else:
        for axes in entries:
            axes.legend()


def _rows(chart: Chart) -> Iterator[tuple[Any, ...]]:
    for series in chart.series:
        columns = (series.x, series.y, *(series.band or (None, None)), series.shade)
        lists = [
            [""] * len(series.x) if values is None else np.asarray(values).tolist() for values in columns
        ]
        for values in zip(*lists, strict=True):
            yield (chart.title, series.label, chart.x_label, chart.y_label, *values)
