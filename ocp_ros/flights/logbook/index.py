"""Reading a folder of flights. It needs only their entries, so it imports nothing that is slow."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from ocp_ros.flights.gains import GAINS_FILE, fits_weight
from ocp_ros.flights.provenance import REAL, SIMULATED, Provenance
from ocp_ros.settings import InputError
from ocp_ros.settings.files import check_version, user_path

DEFAULT_FOLDER = "flights"
SUMMARY_FILE = "summary.json"
SUMMARY_VERSION = 1
MAX_SUMMARY_BYTES = 1_000_000  # An entry takes under 1,000, and its note: more is another program's file.
_DEEPEST = 3  # Levels of folders that are searched: by project, by day, and a fleet's by vehicle.

Entry = dict[str, Any]

_TEXT = (str,)
_TEXT_OR_NONE = (str, type(None))
_NUMBER = (int, float)
_NUMBER_OR_NONE = (int, float, type(None))
# What listings and pages read of an entry. One that differs is made anew from its recording.
_FIELDS = {
    **dict.fromkeys(("time", "vehicle", "controller", "where"), _TEXT),
    **dict.fromkeys(("airframe", "address", "serial", "sensing", "failure", "note"), _TEXT_OR_NONE),
    **dict.fromkeys(("payload_g", "announced_mass_g"), _NUMBER),
    **dict.fromkeys(("weighed_mass_g", "hover_command_g"), _NUMBER_OR_NONE),
    **dict.fromkeys(("rms_error_m", "final_rms_error_m"), _NUMBER_OR_NONE),
    **dict.fromkeys(("thrust_margin", "motor_lag_s", "battery_sag_v"), _NUMBER_OR_NONE),
    **dict.fromkeys(("crashed", "accepted", "tuned"), (bool,)),
    "path": (dict, type(None)),
}


@dataclass
class Logbook:
    """The entries of a folder's flights, oldest first.

    Each gains its `folder`, that folder's `name` under the one that was searched, and its airframe's `label`.
    """

    entries: list[Entry] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)  # Why, by folder.


def read_logbook(folder: str | Path) -> Logbook:
    """Return the flights in a folder and in the folders under it."""
    folder = user_path(folder).absolute()
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    logbook = Logbook()
    logbook.entries = sorted(_entries(str(folder), _DEEPEST, logbook.unreadable), key=_order)
    # A flight that was given no name takes the latest one that its serial number had.
    names = {
        entry["serial"]: entry["airframe"]
        for entry in logbook.entries
        if entry["serial"] and entry["airframe"]
    }
    for entry in logbook.entries:
        unnamed = entry["serial"] or entry["address"] or entry["vehicle"]
        entry["name"] = entry["folder"][len(str(folder)) + 1 :] or folder.name
        entry["label"] = entry["airframe"] or names.get(entry["serial"]) or unnamed
    return logbook


def last_accepted(folder: str | Path, config: Mapping[str, Any]) -> Path:
    """Return the gains that were last tuned and accepted for the airframe and the weight of `config`."""
    ours = Provenance.of(config)
    entries = read_logbook(folder).entries if user_path(folder).is_dir() else []
    tuned = [
        entry
        for entry in reversed(entries)
        if entry["tuned"] and _is_for(entry, ours) and Path(entry["folder"], GAINS_FILE).is_file()
    ]
    if not tuned:
        raise InputError(f"no flight in {folder} has accepted gains for {ours.label}: tune it first")
    today = 1e3 * (config["nominal.mass"] + config["nominal.payload"])
    fitting = [
        entry for entry in tuned if fits_weight(today, entry["announced_mass_g"], entry["weighed_mass_g"])
    ]
    # A flight that weighed far more than was announced may have had weak motors, as this one then has too.
    announced = [entry for entry in tuned if fits_weight(today, entry["announced_mass_g"], None)]
    if not (fitting or announced):
        masses = sorted({round(entry["announced_mass_g"]) for entry in tuned})
        raise InputError(
            f"{ours.label} has no accepted gains in {folder} for {today:.0f} g, only for "
            f"{', '.join(map(str, masses))} g: check --payload, or tune it first"
        )
    return Path((fitting or announced)[0]["folder"], GAINS_FILE)


def _is_for(entry: Entry, ours: Provenance) -> bool:
    """Say whether an entry is of our airframe and controller. An aircraft takes only an aircraft's gains."""
    if (entry["vehicle"], entry["controller"]) != (ours.vehicle, ours.controller):
        return False
    if ours.where == REAL and entry["where"] != REAL:
        return False
    if ours.serial and entry["serial"]:
        return bool(ours.serial == entry["serial"])
    if ours.airframe:
        return bool(ours.airframe.casefold() == entry["label"].casefold())
    if ours.address:
        return bool(ours.address == entry["address"])
    return not (entry["airframe"] or entry["address"]) and (entry["where"] == SIMULATED) == (
        ours.where == SIMULATED
    )


def _order(entry: Entry) -> tuple[float, str]:
    return entry["epoch_s"], entry["folder"]


def _entries(folder: str, depth: int, unreadable: dict[str, str]) -> Iterator[Entry]:
    """Yield the flight that `folder` is, or those under it. Paths stay text, since `Path` is slow."""
    try:
        entry = _stored(folder) or _from_recording(folder)
        children = [] if entry or not depth else [item.path for item in os.scandir(folder) if item.is_dir()]
    except (InputError, OSError) as error:
        unreadable[folder] = str(error)
        return
    if entry:
        entry["folder"] = folder
        yield entry
    for child in children:
        yield from _entries(child, depth - 1, unreadable)


def _stored(folder: str) -> Entry | None:
    """Return a folder's entry, or None if it has none that is whole: its recording can give another."""
    path = f"{folder}/{SUMMARY_FILE}"
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            entry = json.loads(file.read(MAX_SUMMARY_BYTES))
        version = entry["version"]
        is_whole = all(type(entry.get(name, ...)) in kinds for name, kinds in _FIELDS.items())
        if is_whole:
            entry["epoch_s"] = datetime.fromisoformat(entry["time"]).timestamp()
    except (FileNotFoundError, ValueError, KeyError, TypeError, RecursionError):
        return None
    if version != SUMMARY_VERSION:
        check_version(path, version, SUMMARY_VERSION)
    return entry if is_whole else None


def _from_recording(folder: str) -> Entry | None:
    """Return the entry of a flight from an older release, or of a killed one, and store it for next time."""
    recording = Path(folder, "recording")
    if not recording.is_dir():
        return None
    from ocp_ros.flights.bag import is_finished
    from ocp_ros.flights.folder import read_judged
    from ocp_ros.flights.logbook.entry import entry_of, write_entry

    log = read_judged(folder)
    if is_finished(recording):
        with suppress(OSError):  # A folder that is only read is listed all the same.
            write_entry(log, Path(folder))
    entry = entry_of(log, Path(folder))
    return entry | {"epoch_s": datetime.fromisoformat(entry["time"]).timestamp()}
