"""What a fleet's flight leaves in its folder and on the terminal. Each vehicle has its own folder inside."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ocp_ros.fleet.paste import block_to_paste
from ocp_ros.fleet.report import fleet_report, outcome_text
from ocp_ros.fleet.roster import Roster
from ocp_ros.flights.folder import REPORT_FILE
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.storage import as_input_error, write_atomically
from ocp_ros.settings import InputError

PASTE_FILE = "paste.yaml"
_MOST_EVENTS = 8  # On the terminal. The report has all.


def conclude(
    folder: Path,
    roster: Roster,
    logs: Mapping[str, FlightLog],
    summaries: Mapping[str, Mapping[str, Any]],
    outcome: Mapping[str, Any],
) -> dict[str, Any]:
    """Write the one report and the block to paste, and return the fleet's summary, even on a full disk.

    `summaries` are the vehicles' usual ones, and `outcome` is the coordinator's.
    """
    left_out = outcome["left_out"]
    vehicles = {
        name: {**each, "failure": left_out.get(name) or each["failure"]} for name, each in summaries.items()
    }
    failures = [
        outcome["failure"],
        *(f"{name}: {each['failure']}" for name, each in vehicles.items() if each["failure"]),
    ]
    separation = outcome["separation"]
    data = {
        "crashed": any(each["crashed"] for each in vehicles.values()),
        "failure": " ".join(filter(None, failures)) or None,
        "min_separation_m": min(separation["distances"], default=None),
        "nearest_pair": separation["nearest_pair"],
        "separation_measured_on": "truth" if separation.get("true") else "estimate",
        "events": outcome["events"],
        "vehicles": vehicles,
        "out": folder,
        "report": folder / REPORT_FILE,
        "paste": block_to_paste(logs, vehicles),
    }
    try:
        with as_input_error(folder):
            if data["paste"]:
                write_atomically(folder / PASTE_FILE, data["paste"].encode())
            page = fleet_report(data, roster, logs, separation)
            write_atomically(folder / REPORT_FILE, page.encode(errors="replace"))
    except InputError as error:
        data["report"] = None
        data["failure"] = f"{data['failure'] or ''} The fleet's report was not saved: {error}.".strip()
    return data


def describe(data: Mapping[str, Any]) -> str:
    """Return the fleet's summary as lines for a terminal."""
    rows = list(_rows(data))
    width = max(len(label) for label, _ in rows) + 2
    text = "\n".join(f"{label:<{width}}{words}" for label, words in rows)
    return f"{text}\n\n{data['paste'].rstrip()}" if data["paste"] else text


def _rows(data: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    events = data["events"]
    for event in events[:_MOST_EVENTS]:
        yield f"{event['time']:.1f} s", event["message"]
    if len(events) > _MOST_EVENTS:
        yield "", f"... and {len(events) - _MOST_EVENTS} more events, in the report."
    for name, summary in data["vehicles"].items():
        yield name, outcome_text(summary)
    if data["min_separation_m"] is not None:
        source = "" if data["separation_measured_on"] == "truth" else ", by their estimates"
        yield (
            "Separation",
            f"{data['min_separation_m']:.2f} m at least, of {' and '.join(data['nearest_pair'])}{source}",
        )
    yield "Report", str(data["report"] or data["failure"])
