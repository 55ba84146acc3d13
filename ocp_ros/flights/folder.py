"""A flight's folder: its recording, the settings that fly it again, its gains, its summary and its report."""

from __future__ import annotations

import itertools
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

import ocp_ros
from ocp_ros.flights import condition
from ocp_ros.flights.acceptance import Decision, decide, unreported_fault
from ocp_ros.flights.advice import advise
from ocp_ros.flights.bag import mend
from ocp_ros.flights.gains import GAINS_FILE, origin_of, save_gains
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.logbook.entry import write_entry
from ocp_ros.flights.logbook.index import DEFAULT_FOLDER, SUMMARY_FILE
from ocp_ros.flights.metrics import summarise
from ocp_ros.flights.onboard import learned_settings
from ocp_ros.flights.recording import RECORDING, TYPES, Recorder, read_flight
from ocp_ros.flights.report import flight_report
from ocp_ros.flights.storage import as_input_error, write_atomically
from ocp_ros.settings import InputError
from ocp_ros.settings.catalog.trajectory import BUILT_IN_TRAJECTORIES
from ocp_ros.settings.files import user_path

SETTINGS_FILE = "settings.yaml"
SETTINGS_VERSION = 1
TRAJECTORY_FILE = "trajectory.csv"
REPORT_FILE = "report.html"
_LONGEST_NAME = (
    60  # Characters of a scenario's name in its folder's: at 4 bytes each, a file name holds them.
)


def new_folder(out: str | Path | None, name: str) -> Path:
    """Make and return a folder inside `out` that no other flight has, even one that starts at once."""
    parent = user_path(out or DEFAULT_FOLDER).absolute()
    word = re.sub(r"[^\w-]+", "_", Path(name).stem)[:_LONGEST_NAME]
    stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{word}"
    with as_input_error(parent):
        parent.mkdir(parents=True, exist_ok=True)
        for count in itertools.count(1):
            folder = parent / (stem if count == 1 else f"{stem}-{count}")
            try:
                folder.mkdir()
                break
            except FileExistsError:
                continue
    return folder


@contextmanager
def results_folder(out: str | Path | None, name: str) -> Iterator[Path]:
    """Yield a `new_folder` for long work, so that a bad `out` is refused first. Left empty, it goes."""
    folder = new_folder(out, name)
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()


def first_facts() -> dict[str, str]:
    """Return what a flight notes of itself as it begins."""
    return {"software": ocp_ros.__version__, "started": datetime.now().astimezone().isoformat()}


def save(log: FlightLog, folder: Path) -> Path:
    """Write a whole flight into `folder`, and return its report's path."""
    log.name = folder.name
    log.facts = first_facts() | log.facts
    log.failure = log.failure or unreported_fault(log)
    with as_input_error(folder):
        save_settings(log.settings, folder)
    recorder = Recorder(folder, log.settings)
    recorder.note(**log.facts | {"crashed": log.crashed, "failure": log.failure})
    recorder.add_log(log)
    error = recorder.error
    recorder.close()
    if error or recorder.error:
        raise InputError(error or recorder.error)
    return conclude(log, folder)


def save_and_summarise(log: FlightLog, folder: Path) -> dict[str, Any]:
    """Save a whole flight and return its summary, which a full disk does not lose."""
    try:
        save(log, folder)
    except InputError as error:
        return summary_of(log, folder, f"The flight was not saved whole: {error}.")
    return summary_of(log, folder)


def summary_of(log: FlightLog, folder: Path, trouble: str | None = None) -> dict[str, Any]:
    """Return what a command prints of a flight. `trouble` is what kept its report from being written."""
    summary = summarise(log) | {"out": folder, "advice": advise(log)}
    summary["report"] = None if trouble else folder / REPORT_FILE
    summary["failure"] = " ".join(filter(None, (log.failure, trouble))) or None
    return summary


def finish(folder: Path) -> FlightLog:
    """Read back a flight that was recorded as it flew, and write its gains, its summary and its report."""
    log = read_judged(folder)
    mend(folder / RECORDING, TYPES)
    conclude(log, folder)
    return log


def read_judged(path: str | Path) -> FlightLog:
    """Return a recorded flight, with any fault that it shows as its `failure`."""
    log = read_flight(path)
    log.failure = log.failure or unreported_fault(log)
    return log


def recover(log: FlightLog, folder: Path) -> None:
    """Do for a flight's folder what a killed recorder could not: finish its files, and write the rest."""
    mend(folder / RECORDING, TYPES)
    decision = decide(log)
    was_concluded = (folder / SUMMARY_FILE).exists()
    if decision.gains and not was_concluded and not (folder / GAINS_FILE).exists():
        _save_gains(decision, log, folder)
    if not was_concluded:
        write_entry(log, folder)


def conclude(log: FlightLog, folder: Path) -> Path:
    """Write what follows from a flight's recording, the smallest first, and return its report's path."""
    decision = decide(log)
    with as_input_error(folder):
        if decision.gains:
            (folder / GAINS_FILE).unlink(missing_ok=True)  # On a full disk, no gains beat a rejected lap's.
            _save_gains(decision, log, folder)
        write_entry(log, folder)
        write_atomically(folder / REPORT_FILE, flight_report(log).encode(errors="replace"))
    return folder / REPORT_FILE


def _save_gains(decision: Decision, log: FlightLog, folder: Path) -> None:
    mass = condition.weighed_mass(log)
    origin = origin_of(log.settings, log.facts) | {
        "software": log.facts.get("software"),
        "weighed_mass_g": round(1e3 * mass, 2) if mass else None,
        "rms_error_m": float(f"{decision.rms_error:.4g}") if decision.rms_error else None,
        "accepted": decision.accepted,
        "reason": decision.reason,
    }
    settings = {"tuner.pinned": log.final_settings.get("tuner.pinned")}
    if decision.accepted:
        settings |= learned_settings(log)
    save_gains(
        folder / GAINS_FILE,
        decision.gains,
        log.setting("nominal.name"),
        folder.name,
        origin=origin,
        settings=settings,
        keep_previous=False,
    )


def save_settings(settings: Mapping[str, Any], folder: Path) -> None:
    """Write every setting, as a scenario that flies the same flight, and a copy of its trajectory file."""
    content: dict[str, Any] = {"version": SETTINGS_VERSION}
    trajectory = user_path(settings.get("trajectory.name", ""))
    if str(trajectory).lower() not in BUILT_IN_TRAJECTORIES and trajectory.is_file():
        shutil.copyfile(trajectory, folder / TRAJECTORY_FILE)
        settings = {**settings, "trajectory.name": TRAJECTORY_FILE}
    for name, value in settings.items():
        section, _, rest = name.partition(".")
        content.setdefault(section, {})[rest] = list(value) if isinstance(value, tuple) else value
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    write_atomically(folder / SETTINGS_FILE, text.encode())
