"""How long a flight takes to save, to report on and to open in a browser, from 40 s to 70 minutes."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ocp_ros.flights.folder import new_folder, save
from ocp_ros.flights.log import TRUTH, FlightLog
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario


def run() -> dict[str, Any]:
    def flown(vehicle: str, seconds: float) -> FlightLog:
        return fly(load_scenario("fan", vehicle, {"flight.duration": seconds}))

    ten_minutes = flown("cf21_upgrade", 600)
    return {
        "40_s": _measure(flown("cf21_upgrade", 40)),
        "10_min": _measure(ten_minutes),
        "10_min_at_500_hz": _measure(flown("ideal", 600)),
        "70_min": _measure(_repeated(ten_minutes, 7)),
    }


def _measure(log: FlightLog) -> dict[str, Any]:
    """`save_s` is the recording, the gains and the report. `ocp_report_s` is the whole command."""
    with tempfile.TemporaryDirectory() as out:
        folder = new_folder(out, "bench")
        started = time.perf_counter()
        page = save(log, folder)
        saved = time.perf_counter()
        subprocess.run([sys.executable, "-m", "ocp_ros", "report", folder], check=True, capture_output=True)
        return {
            "save_s": saved - started,
            "ocp_report_s": time.perf_counter() - saved,
            "browser_s": browser_seconds(page),
            "report_mb": page.stat().st_size / 1e6,
            "recording_mb": sum(path.stat().st_size for path in folder.rglob("*.mcap")) / 1e6,
        }


def browser_seconds(page: Path) -> float | str:
    """Return how long Chromium takes to start, draw the page into a picture, and quit."""
    if not (chromium := shutil.which("chromium")):
        return "needs chromium"
    options = ["--headless", "--disable-gpu", "--window-size=1280,900", f"--screenshot={page}.png"]
    options += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options += ["--no-sandbox"] * (os.geteuid() == 0)  # Chromium does not start as root without it.
    with tempfile.TemporaryDirectory() as profile:
        started = time.perf_counter()
        subprocess.run(
            [chromium, *options, f"--user-data-dir={profile}", page], check=True, capture_output=True
        )
        return time.perf_counter() - started


def _repeated(log: FlightLog, times: int) -> FlightLog:
    """Return a flight flown several times over."""
    tables: dict[str, Any] = {}
    for name, layout in (("steps", RECORD), ("updates", UPDATE), ("truth", TRUTH)):
        rows = getattr(log, name)
        tables[name] = np.tile(rows, (times, 1))
        tables[name][:, layout.time] += np.arange(times).repeat(len(rows)) * (log.elapsed[-1] + 1)
    return replace(log, **tables)
