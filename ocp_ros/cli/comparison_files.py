"""The files that both kinds of `ocp compare` write, and the text that they print."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ocp_ros.cli.table import text_table
from ocp_ros.flights import page
from ocp_ros.flights.chart import Chart
from ocp_ros.flights.figures import save_figure
from ocp_ros.flights.folder import REPORT_FILE
from ocp_ros.flights.spreadsheet import write_csv


def write_results(folder: Path, results: Mapping[str, Mapping[str, Any]]) -> None:
    """Write a row for each tuner, with those of its results that fit in a cell."""
    columns = [key for key, value in results["guarded"].items() if isinstance(value, (str, int, float))]
    rows = ([name, *(result.get(key) for key in columns)] for name, result in results.items())
    write_csv(folder / "results.csv", ["name", *columns], rows)


def write_figures(folder: Path, figures: Mapping[str, Sequence[Chart]], suffix: str) -> None:
    """Write each figure, beside its CSV."""
    for name, charts in figures.items():
        save_figure(charts, folder / f"{name}.{suffix}")


def write_report(
    folder: Path,
    *,
    title: str,
    about: str,
    heading: str,
    table: Sequence[Sequence[str]],
    charts: Mapping[str, Sequence[Chart]],
) -> str:
    """Write the page: `table`, header first, under `heading`, then `charts` by heading. Return it as text."""
    header, *rows = table
    parts = [page.tag("h1", title), page.tag("p", about, css="quiet")]
    parts += [page.tag("h2", heading), page.table(header, rows)]
    for name, section in charts.items():
        parts += [page.tag("h2", name), page.grid(section)]
    (folder / REPORT_FILE).write_text(page.document(title, *parts), encoding="utf-8", errors="replace")
    return f"{title}: {about}\n{text_table(header, rows)}\nReport: {folder / REPORT_FILE}"
