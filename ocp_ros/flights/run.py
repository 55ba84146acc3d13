"""A run of the nodes, recorded as it flies. Every take-off in it is a flight with its own folder."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ocp_ros.flights.acceptance import best_calm_lap
from ocp_ros.flights.bag import bag_files, mend
from ocp_ros.flights.folder import (
    REPORT_FILE,
    SETTINGS_FILE,
    conclude,
    first_facts,
    read_judged,
    save_settings,
    summary_of,
)
from ocp_ros.flights.gains import GAINS_FILE, origin_of, save_gains
from ocp_ros.flights.laps import LapStream, complete_laps
from ocp_ros.flights.log import FLYING_PHASES, FlightLog, with_changes
from ocp_ros.flights.recording import RECORDING, TYPES, Recorder, read_flight
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.mission.tuning_result import TUNING_PHASES, gains_moved
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Event
from ocp_ros.settings import InputError

# Of what a flight notes, these hold for the whole run. The rest, such as a failure, end with their flight.
OF_THE_VEHICLE = ("seed", "serial", "sensing", "emulated", "simulated")
_RESTING_READINGS = 20  # Of the battery before a take-off: the two seconds that its sag is measured from.
_SAME_GAINS = 1.001  # Gains within this factor differ only by their rounding.


class FlightWriter(Recorder):
    """Records one flight as it flies. If it is killed, the gains of its best lap so far are on disk.

    `on_lap` is told each lap's number and its RMS error by the estimate, as the report will number it.
    """

    def __init__(
        self,
        folder: Path,
        settings: Mapping[str, Any],
        on_lap: Callable[[int, float], None] | None = None,
        laps_flown: int = 0,
    ) -> None:
        self._settings_are_saved = (folder / SETTINGS_FILE).exists()
        super().__init__(folder, settings)
        self.folder = folder
        self._settings = settings
        self._on_lap = on_lap
        self._laps = LapStream()
        self._laps_flown = laps_flown
        self._best_error = math.inf
        self._rollbacks = math.inf
        self._unsaved_gains: dict[str, float] | None = None
        self._saved_gains_are_void = False

    def start_with(self, settings: Mapping[str, Any]) -> None:
        """Take the settings that are in force at the take-off."""
        self._settings = settings
        self._settings_are_saved = False
        self.set_settings(settings)

    def add_steps(self, rows: Any) -> None:
        """Take one `RECORD` vector, or several."""
        super().add_steps(rows)
        rows = np.array(rows, float).reshape(-1, RECORD.size)
        if not len(rows):
            return
        if stretch := self._laps.add(rows):
            self._take_laps(stretch)
        # A tuning's gains count only once they are compared, and the guard may have rejected the best lap's.
        if rows[-1, RECORD.rollbacks] > self._rollbacks or rows[-1, RECORD.phase] in TUNING_PHASES:
            self._saved_gains_are_void = True
            self._unsaved_gains = None
            self._best_error = math.inf
        self._rollbacks = rows[-1, RECORD.rollbacks]

    def flush(self) -> None:
        """Write all that has come since the last flush."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if self._saved_gains_are_void:
                (self.folder / GAINS_FILE).unlink(missing_ok=True)
                self._saved_gains_are_void = False
            super().flush()
            if not self._settings_are_saved:
                save_settings(self._settings, self.folder)
                self._settings_are_saved = True
            if self._unsaved_gains:
                self._save_gains(self._unsaved_gains)
                self._unsaved_gains = None
        except OSError as error:
            self._fail(error)

    def _take_laps(self, stretch: FlightLog) -> None:
        for lap in complete_laps(stretch):
            self._laps_flown += 1
            if self._on_lap:
                self._on_lap(self._laps_flown, lap.rms_error)
        best = best_calm_lap(stretch)
        of_a_tuning = np.isin(stretch.steps[:, RECORD.phase], TUNING_PHASES).any()
        if best and best.rms_error < self._best_error and not of_a_tuning:
            self._unsaved_gains = best.gains
            self._best_error = best.rms_error

    def _save_gains(self, gains: Mapping[str, float]) -> None:
        unproven = {"accepted": False, "reason": "They flew the best lap of a recording that was cut short."}
        save_gains(
            self.folder / GAINS_FILE,
            gains,
            self._settings["nominal.name"],
            self.folder.name,
            origin=origin_of(self._settings, self.facts) | unproven,
            settings={"tuner.pinned": self._settings.get("tuner.pinned")},
            keep_previous=False,
        )


class RunWriter:
    """Holds the `writer` of the present flight, and begins another at each take-off after the first.

    `on_flight_over` gets the folder of each flight that a later one has ended.
    """

    def __init__(
        self,
        first_folder: Path,
        settings: Mapping[str, Any],
        on_lap: Callable[[int, float], None],
        on_flight_over: Callable[[Path], None],
    ) -> None:
        self.settings = dict(settings)  # As they are now.
        self.previous_failure: str | None = None  # That of the flight before the present one.
        self._first_folder = first_folder
        self._on_lap = on_lap
        self._on_flight_over = on_flight_over
        self.flying: bool | None = None  # Unknown until a step comes, since this may be a restart in the air.
        self._resting_battery: deque[tuple[float, float]] = deque(maxlen=_RESTING_READINGS)
        folder = flight_folders(first_folder)[-1]
        earlier = _recorded_so_far(folder)
        self._has_flown = bool(earlier and earlier.motors_on.any())
        self.writer = FlightWriter(folder, settings, on_lap, len(complete_laps(earlier)) if earlier else 0)
        if not earlier:
            self.writer.note(**first_facts())

    @property
    def has_landed(self) -> bool:
        """Whether the present flight has flown, and its motors are off."""
        return self._has_flown and not self.flying

    def add_steps(self, rows: Array) -> None:
        """Take a batch of `RECORD` rows."""
        flying = np.isin(rows[:, RECORD.phase], FLYING_PHASES)
        if self.flying is None:
            self.flying = bool(flying[0] and self._has_flown)
        take_offs = np.flatnonzero(flying & ~np.append(self.flying, flying[:-1]))
        self.flying = bool(flying[-1])
        for index, batch in enumerate(np.split(rows, take_offs)):
            if index:
                self._take_off(batch[0])
            self.writer.add_steps(batch)

    def add_battery(self, time: float, volts: float) -> None:
        """Take a reading of the battery. Of a wait on the ground, only the last before the take-off stay."""
        if self.flying:
            self.writer.add_battery([time, volts])
        else:
            self._resting_battery.append((time, volts))

    def add_event(self, event: Event) -> None:
        """Take an event, and follow any change of a setting that it tells of."""
        if event.kind == "setting":
            self.settings = with_changes(self.settings, [event])
        self.writer.add_event(event)

    def _take_off(self, step: Array) -> None:
        if self._has_flown:
            ended = self.writer
            ended.close()
            self.previous_failure = ended.facts.get("failure")
            self._on_flight_over(ended.folder)
            number = len(flight_folders(self._first_folder)) + 1
            self.writer = FlightWriter(
                _flight_folder(self._first_folder, number), self.settings, self._on_lap
            )
            self.writer.note(**first_facts())
            self.writer.note(**{name: ended.facts[name] for name in OF_THE_VEHICLE if name in ended.facts})
        self._has_flown = True
        self.writer.add_battery(list(self._resting_battery))
        self._resting_battery.clear()
        self.writer.start_with(self._with_gains(by_name(step[RECORD.log_gains])))

    def _with_gains(self, gains: dict[str, float]) -> dict[str, Any]:
        """Return the settings that start on these gains, which an earlier flight may have tuned."""
        stated = {name: self.settings[f"gains.{name}"] for name in gains}
        scaled = self.settings["controller.gain_scale"] != 1
        if self.writer.folder == self._first_folder and (
            scaled or not gains_moved(stated, gains, _SAME_GAINS)
        ):
            return self.settings
        in_force = {f"gains.{name}": gain for name, gain in gains.items()}
        return self.settings | in_force | {"controller.gain_scale": 1.0}


def flight_folders(first_folder: Path) -> list[Path]:
    """Return the folders of a run's flights, in order."""
    later = (_flight_folder(first_folder, number) for number in itertools.count(2))
    return [first_folder, *itertools.takewhile(Path.exists, later)]


def summarise_run(first_folder: Path, cause: str | None = None, symptom: str | None = None) -> dict[str, Any]:
    """Return the summary of a run's last flight, with those of its `earlier_flights`.

    The launcher may know the `cause` of a failure, which replaces what the flight tells of it, or only a
    `symptom`, which counts if the flight tells of nothing. The run has crashed or failed if any of its
    flights has. InputError says that nothing at all was recorded.
    """
    folders = [folder for folder in flight_folders(first_folder) if bag_files(folder / RECORDING)]
    *earlier, last = folders or [first_folder]
    summary = _summarise_flight(last, cause, symptom)
    summary["earlier_flights"] = [_summarise_flight(folder) for folder in earlier]
    for number, flight in enumerate(summary["earlier_flights"], 1):
        summary["crashed"] |= flight["crashed"]
        if flight["failure"] and not summary["failure"]:
            summary["failure"] = f"In flight {number} of {len(folders)}: {flight['failure']}"
    return summary


def _summarise_flight(folder: Path, cause: str | None = None, symptom: str | None = None) -> dict[str, Any]:
    log = read_judged(folder)
    reported = log.failure
    log.failure = cause or reported or symptom
    trouble = None
    mended = mend(folder / RECORDING, TYPES)
    if log.failure != reported or mended or not (folder / REPORT_FILE).exists():
        try:
            conclude(log, folder)
        except InputError as error:
            trouble = f"The flight is recorded, but not its report: {error}. Make room, then run ocp report."
    return summary_of(log, folder, trouble)


def _flight_folder(first_folder: Path, number: int) -> Path:
    return first_folder.with_name(f"{first_folder.name}_flight{number}")


def _recorded_so_far(folder: Path) -> FlightLog | None:
    """Return what an earlier recorder left of a flight."""
    if bag_files(folder / RECORDING):
        with suppress(InputError):
            return read_flight(folder)
    return None
