"""`ocp report`: rebuild a flight's report, set flights side by side, or export them."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from ocp_ros.cli.result import Result
from ocp_ros.settings import InputError
from ocp_ros.settings.files import user_path

COMPARISON_FILE = "comparison.html"
MOST_FLIGHTS = 50  # Side by side. Each is held in memory, and has a column of every table.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument(
        "flights", nargs="+", metavar="FLIGHT", help="a flight's folder, or a folder of flights"
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="PATH",
        help=f"an .html file or a folder (default: the flight's folder; for several, ./{COMPARISON_FILE})",
    )
    parser.add_argument(
        "--csv", action="store_true", help="also export each flight's tables, laps and events"
    )
    parser.add_argument(
        "--figures",
        type=str.lower,
        choices=("pdf", "svg", "png"),
        help="also write each chart as a figure, beside a CSV of its data",
    )


def run(args: argparse.Namespace) -> Result:
    """Write the page, and beside it whatever else was asked for."""
    from ocp_ros.flights.advice import advise
    from ocp_ros.flights.console import describe
    from ocp_ros.flights.export import export_csv
    from ocp_ros.flights.figures import save_figure
    from ocp_ros.flights.folder import REPORT_FILE, read_judged, recover
    from ocp_ros.flights.metrics import summarise
    from ocp_ros.flights.plots import comparison_charts, flight_charts
    from ocp_ros.flights.recording import find_flights
    from ocp_ros.flights.report import flight_report
    from ocp_ros.flights.side_by_side import comparison_report, labelled, ranking
    from ocp_ros.flights.storage import as_input_error, write_atomically

    flights = [flight for path in args.flights for flight in find_flights(path)]
    if len(flights) > MOST_FLIGHTS:
        raise InputError(
            f"{len(flights):,} flights are too many for one page, which takes {MOST_FLIGHTS}: "
            "find the ones that you want with ocp flights"
        )
    logs = [read_judged(flight) for flight in flights]
    single = len(logs) == 1
    own = flights[0] / REPORT_FILE if flights[0].is_dir() else flights[0].with_suffix(".html")
    page = _page_path(args.out, own if single else Path(COMPARISON_FILE))
    data: dict[str, Any] = {"report": page, "out": page.parent}
    with as_input_error(page):
        page.parent.mkdir(parents=True, exist_ok=True)
        html = flight_report(logs[0]) if single else comparison_report(logs)
        write_atomically(page, html.encode(errors="replace"))
        if single and args.out is None and flights[0].is_dir():
            recover(logs[0], flights[0])
        if args.csv:
            data["csv"] = page.parent / "csv"
            for number, log in enumerate(logs, 1):
                export_csv(log, data["csv"] if single else data["csv"] / f"{number}_{log.name}")
        if args.figures:
            data["figures"] = page.parent / "figures"
            charts = flight_charts(logs[0]) if single else comparison_charts(labelled(logs))
            for name, chart in charts.items():
                save_figure(chart, data["figures"] / f"{name}.{args.figures}")

    results = [{"name": log.name, **summarise(log), "advice": advise(log)} for log in logs]
    blocks = [f"{result['name']}\n{describe(result)}" for result in results]
    if not single:
        data["ranking"] = ranking(labelled(logs))
        blocks.append(data["ranking"])
    titles = {"report": "Report", "csv": "CSV", "figures": "Figures"}
    written = [f"{title:12}{data[name]}" for name, title in titles.items() if name in data]
    text = "\n\n".join([*blocks, "\n".join(written)])
    return Result((results[0] if single else {}) | data | {"flights": results}, text)


def _page_path(out: Path | None, default: Path) -> Path:
    if out is None:
        return default.absolute()
    out = user_path(out).absolute()
    return out if out.suffix.lower() in (".html", ".htm") else out / default.name
