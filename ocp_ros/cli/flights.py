"""`ocp flights`: list and filter a folder of flights, and show how an airframe has aged."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from ocp_ros.cli.result import Result
from ocp_ros.flights.logbook.index import DEFAULT_FOLDER, Entry, read_logbook
from ocp_ros.flights.logbook.listing import HEADER, row_of, status_of
from ocp_ros.flights.logbook.wear import signs_of_wear
from ocp_ros.flights.provenance import EMULATED, REAL, SIMULATED
from ocp_ros.flights.storage import as_input_error, write_atomically
from ocp_ros.settings import InputError, Setting
from ocp_ros.settings.errors import suggestion
from ocp_ros.settings.files import user_path

_PAYLOAD = Setting("--payload", 0.0, "", "g", 0, 50_000)
_LAST = Setting("--last", 1, "", "flights", 1, 10**9)
_SAME_PAYLOAD = 0.5  # g: what a kitchen scale resolves.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", default=DEFAULT_FOLDER, metavar="FOLDER", help="a folder of flights (./flights)")
    add("--airframe", "--name", metavar="NAME", help="only this airframe: its name, address or serial number")
    add("--payload", metavar="GRAMS", help="only flights that announced this payload")
    add("--where", type=str.lower, choices=(REAL, EMULATED, SIMULATED), help="only flights of this kind")
    add("--sensing", type=str.lower, metavar="KIND", help="only this sensing, such as mocap")
    add(
        "--gains",
        type=str.lower,
        choices=("accepted", "unchanged", "rejected", "failed", "crashed"),
        help="only flights whose gains ended so",
    )
    add("--since", metavar="DATE", help="only from this day on, such as 2027-01-31")
    add("--until", metavar="DATE", help="only up to this day")
    add("--note", metavar="TEXT", help="only flights whose note contains this")
    add("--last", metavar="N", help="only the latest N of those")
    add(
        "--page",
        nargs="?",
        const="",
        metavar="FILE",
        help="write the airframe's page (airframe_NAME.html in the folder)",
    )


def run(args: argparse.Namespace) -> Result:
    filters = _filters(args)
    count = None if args.last is None else _LAST.check(args.last)
    logbook = read_logbook(args.folder)
    entries = _of_airframe(logbook.entries, args.airframe) if args.airframe else logbook.entries
    for wanted in filters:
        entries = [entry for entry in entries if wanted(entry)]
    entries = entries[-count:] if count else entries
    for folder, why in logbook.unreadable.items():
        print(f"Left out {folder}: {why}", file=sys.stderr)

    airframes = _by_airframe(entries)
    wear: list[dict[str, Any]] = [
        {"airframe": label, "where": where, "flights": len(flights), "wear": signs_of_wear(flights)}
        for (label, where), flights in airframes.items()
    ]
    page = None if args.page is None else _write_page(airframes, args)
    data = {"flights": entries, "airframes": wear, "unreadable": logbook.unreadable, "page": page}
    if args.json:
        return Result(data, "")
    lines = _table(entries) if entries else [f"No flight in {args.folder} matches."]
    lines += [f"{item['airframe']} is wearing. {sign}" for item in wear for sign in item["wear"]]
    lines += [f"Page: {page}"] if page else []
    return Result(data, "\n".join(_CONTROL_CHARACTERS.sub(" ", line) for line in lines))


def _filters(args: argparse.Namespace) -> list[Callable[[Entry], bool]]:
    filters: list[Callable[[Entry], bool]] = []
    if args.payload is not None:
        payload = _PAYLOAD.check(args.payload.strip().removesuffix("g"))
        filters.append(lambda entry: abs(entry["payload_g"] - payload) <= _SAME_PAYLOAD)
    if args.where:
        filters.append(lambda entry: entry["where"] == args.where)
    if args.sensing:
        filters.append(lambda entry: entry["sensing"] == args.sensing)
    if args.gains:
        filters.append(lambda entry: status_of(entry) == args.gains)
    if args.since:
        since = _day("--since", args.since)
        filters.append(lambda entry: entry["time"][:10] >= since)
    if args.until:
        until = _day("--until", args.until)
        filters.append(lambda entry: entry["time"][:10] <= until)
    if args.note:
        filters.append(lambda entry: args.note.casefold() in (entry["note"] or "").casefold())
    return filters


def _day(option: str, text: str) -> str:
    try:
        return date.fromisoformat(text.strip()).isoformat()
    except ValueError:
        raise InputError(
            f"{option} takes a day as YEAR-MONTH-DAY, such as 2027-01-31, not {text!r}"
        ) from None


def _of_airframe(entries: Sequence[Entry], name: str) -> list[Entry]:
    word = name.strip().casefold()
    chosen = [
        entry
        for entry in entries
        if any(word == (entry[mark] or "").casefold() for mark in ("label", "address", "serial"))
    ]
    if not chosen:
        labels = sorted({entry["label"] for entry in entries})
        raise InputError(f"no flight is of the airframe {name!r}{suggestion(name, labels)}")
    return chosen


def _by_airframe(entries: Sequence[Entry]) -> dict[tuple[str, str], list[Entry]]:
    """Group flights by their airframe and by where they flew, since a simulated twin does not wear."""
    labels: dict[str, str] = {}
    groups: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        label = labels.setdefault(entry["label"].casefold(), entry["label"])
        groups.setdefault((label, entry["where"]), []).append(entry)
    return groups


def _write_page(airframes: dict[tuple[str, str], list[Entry]], args: argparse.Namespace) -> Path:
    from ocp_ros.flights.logbook.airframe_page import airframe_page  # It needs NumPy, and a listing does not.

    labels = sorted({label for label, _ in airframes})
    if len(labels) != 1:
        choice = f"choose one of {', '.join(labels)} with --airframe" if labels else "no flight matches"
        raise InputError(f"a page shows one airframe: {choice}")
    label = labels[0]
    flights = next(
        airframes[label, where] for where in (REAL, EMULATED, SIMULATED) if (label, where) in airframes
    )
    word = re.sub(r"[^\w-]+", "_", label)[:60]
    path = user_path(args.page or Path(args.folder, f"airframe_{word}.html")).absolute()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--page names the HTML file to write, and {path} is not one")
    with as_input_error(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, airframe_page(flights).encode(errors="replace"))
    return path


def _table(entries: Sequence[Entry]) -> list[str]:
    rows = [HEADER, *map(row_of, entries)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[-1] = 0  # One long note would pad every line.
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
