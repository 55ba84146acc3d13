"""A flight's entry in the logbook: the small JSON file that stands for it in every listing."""

from __future__ import annotations

import json
import math
import re
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from ocp_ros.flights import condition
from ocp_ros.flights.acceptance import decide, is_tuning_flight
from ocp_ros.flights.laps import path_flown, rms
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.logbook.index import SUMMARY_FILE, SUMMARY_VERSION, Entry
from ocp_ros.flights.storage import write_atomically
from ocp_ros.flights.verdict import verdict

_DATED = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")


def entry_of(log: FlightLog, folder: Path) -> Entry:
    """Return a flight's entry. What is unknown is None."""
    decision = decide(log)
    path = path_flown(log)
    weighed = condition.weighed_mass(log)
    hover = condition.hover_command(log)
    lag = condition.motor_lag(log)
    own_figure_8 = is_tuning_flight(log) and not log.settings.get("flight.tune_on_trajectory")
    entry = {
        "version": SUMMARY_VERSION,
        "time": log.facts.get("started") or _guessed_start(folder),
        **asdict(log.provenance),
        "kind": "tuning" if is_tuning_flight(log) else "flight",
        "trajectory": "figure8" if own_figure_8 else Path(log.setting("trajectory.name")).name,
        "path": asdict(path) if path else None,
        "payload_g": 1e3 * log.setting("nominal.payload"),
        "announced_mass_g": 1e3 * condition.announced_mass(log),
        "weighed_mass_g": 1e3 * weighed if weighed else None,
        "hover_command_g": 1e3 * hover if hover else None,
        "pinned": list(log.final_settings.get("tuner.pinned", ())),
        "crashed": bool(log.crashed),
        "failure": log.failure,
        "headline": verdict(log).headline,
        "accepted": decision.accepted,
        "tuned": decision.tuned,
        "rms_error_m": rms(log.error[log.tracking]),
        "final_rms_error_m": decision.rms_error,
        "thrust_margin": condition.thrust_margin(log),
        "motor_lag_s": lag,
        "battery_sag_v": condition.battery_sag(log),
        "note": log.setting("logbook.note"),
        "software": log.facts.get("software"),
    }
    return {name: _plain(value) for name, value in entry.items()}


def write_entry(log: FlightLog, folder: Path) -> None:
    """Write a flight's entry into its folder."""
    write_atomically(folder / SUMMARY_FILE, json.dumps(entry_of(log, folder), indent=1).encode())


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    return None if value == "" else value


def _guessed_start(folder: Path) -> str:
    """Return when a flight began that did not note it: by its folder's name, or else by its files' age."""
    try:
        start = datetime.strptime(_DATED.findall(folder.name)[0], "%Y-%m-%d_%H-%M-%S")
    except (IndexError, ValueError):
        start = datetime.fromtimestamp(
            min(path.stat().st_mtime for path in [folder, *folder.rglob("*.mcap")])
        )
    return start.astimezone().isoformat()
