"""How long `ocp flights` takes on a folder of 10,000 flights, whose files the system has read before."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from ocp_ros.flights.logbook.entry import entry_of
from ocp_ros.flights.logbook.index import SUMMARY_FILE
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario

FLIGHTS = 10_000
AIRFRAMES = 20
_RUNS = 3  # Of each command. The quickest counts, so that the first, which is cold, does not.
_COMMANDS = {
    "list_s": (),
    "json_s": ("--json",),
    "filter_s": ("--airframe", "cf7", "--last", "10"),
    "page_s": ("--airframe", "cf7", "--page"),
}


def run() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder))
        return {
            name: min(_seconds(folder, *words) for _ in range(_RUNS)) for name, words in _COMMANDS.items()
        }


def fill(folder: Path) -> None:
    """Write the entry of one simulated flight many times over, an hour apart. A listing reads no more."""
    entry = entry_of(fly(load_scenario(overrides={"flight.duration": 12})), folder)
    first = datetime.fromisoformat(entry["time"])
    for number in range(FLIGHTS):
        started = first + timedelta(hours=number)
        flight = folder / f"{started:%Y-%m-%d_%H-%M-%S}_figure8"
        flight.mkdir()
        own = {"time": started.isoformat(), "airframe": f"cf{number % AIRFRAMES}"}
        (flight / SUMMARY_FILE).write_text(json.dumps(entry | own, indent=1))


def _seconds(*words: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "ocp_ros", "flights", *words], check=True, capture_output=True)
    return time.perf_counter() - started
