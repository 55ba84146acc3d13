"""A flight's folder: its recording, the settings that fly it again, its gains and its report."""

from __future__ import annotations

import itertools
import math
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ocp_ros.flights.bag import mend
from ocp_ros.flights.gains import GAINS_FILE, save_gains
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import LapStream, best_calm_lap, best_gains
from ocp_ros.flights.recording import RECORDING, TYPES, Recorder, read_flight
from ocp_ros.flights.report import flight_report
from ocp_ros.flights.storage import as_input_error, write_atomically
from ocp_ros.kernels.layout import Array
from ocp_ros.settings import InputError
from ocp_ros.settings.catalog.trajectory import BUILT_IN_TRAJECTORIES
from ocp_ros.settings.files import user_path

DEFAULT_PARENT = "flights"
SETTINGS_FILE = "settings.yaml"
SETTINGS_VERSION = 1
TRAJECTORY_FILE = "trajectory.csv"
REPORT_FILE = "report.html"


def new_folder(out: str | Path | None, name: str) -> Path:
    """Make and return a folder inside `out` that no other flight has, even one that starts at once."""
    parent = user_path(out or DEFAULT_PARENT).absolute()
    word = re.sub(r"[^\w-]+", "_", Path(name).stem)[:60]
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


def save(log: FlightLog, folder: Path) -> Path:
    """Write a whole flight into `folder`, and return its report's path."""
    log.name = folder.name
    with as_input_error(folder):
        _save_settings(log.settings, folder)
    recorder = Recorder(folder, log.settings)
    recorder.note(**log.facts | {"crashed": log.crashed, "failure": log.failure})
    recorder.add_log(log)
    error = recorder.error
    recorder.close()
    if error := error or recorder.error:
        raise InputError(error)
    return _conclude(log, folder)


def finish(folder: Path) -> FlightLog:
    """Read back a flight that was recorded as it flew, and write its gains and its report."""
    log = read_flight(folder)
    mend(folder / RECORDING, TYPES)
    _conclude(log, folder)
    return log


def recover(log: FlightLog, folder: Path) -> None:
    """Do for a flight's folder what a killed recorder could not: finish its files, and write its gains."""
    mend(folder / RECORDING, TYPES)
    if not (folder / GAINS_FILE).exists() and (gains := best_gains(log)):
        _save_gains(gains, log.settings, folder)


class FlightWriter(Recorder):
    """Records a flight as it flies. The gains of its best lap so far are always on disk."""

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        super().__init__(folder, settings)
        self._folder, self._settings = folder, settings
        self._laps = LapStream()
        self._best_error = math.inf

    def flush(self) -> None:
        """Write all that has come since the last flush."""
        fresh = np.concatenate(self._rows["/steps"]) if self._rows["/steps"] else None
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            super().flush()
            if not (self._folder / SETTINGS_FILE).exists():
                _save_settings(self._settings, self._folder)
            if fresh is not None:
                self._keep_best_gains(fresh)
        except OSError as error:
            self._fail(error)

    def _keep_best_gains(self, fresh: Array) -> None:
        stretch = self._laps.add(fresh)
        if stretch and (lap := best_calm_lap(stretch)) and lap.rms_error < self._best_error:
            _save_gains(lap.gains, self._settings, self._folder)
            self._best_error = lap.rms_error


def _conclude(log: FlightLog, folder: Path) -> Path:
    with as_input_error(folder):
        if gains := best_gains(log):
            _save_gains(gains, log.settings, folder)
        write_atomically(folder / REPORT_FILE, flight_report(log).encode(errors="replace"))
    return folder / REPORT_FILE


def _save_gains(gains: Mapping[str, float], settings: Mapping[str, Any], folder: Path) -> None:
    save_gains(folder / GAINS_FILE, gains, settings["nominal.name"], folder.name, keep_previous=False)


def _save_settings(settings: Mapping[str, Any], folder: Path) -> None:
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
