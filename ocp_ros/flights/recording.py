"""A flight's recording: which topics it has, and how it is written and read.

Each file stores the names and sizes of its tables' fields, and is read by those names. So a recording
opens whole after fields have been added, moved or removed. A field that it lacks reads as NaN, unless
its value at the time is known.
"""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ocp_ros.flights import cdr
from ocp_ros.flights.bag import BagWriter, bag_files, read_file
from ocp_ros.flights.bag_index import Stamped
from ocp_ros.flights.log import BATTERY, TRUTH, FlightLog
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.quadrotor.signals import Event
from ocp_ros.settings import InputError
from ocp_ros.settings.catalog.controller import GAIN_NAMES
from ocp_ros.settings.files import check_version, user_path

RECORDING_VERSION = 1
RECORDING = "recording"  # The bag's name in a flight's folder.
MAX_RECORDING_BYTES = 4_000_000_000  # Ten hours at 100 Hz. A flight is held in memory, at 1.3 kB a step.
BLOCK_SECONDS = 0.05  # s of a table in one message, whatever the loop's rate: viewers then play smoothly.
_BATTERY_BLOCK_SECONDS = 1.0  # s: its rows are few and slow.
STRETCH_ROWS = 10_000  # Of a whole flight, written at once: about 10 MB.
_GAINS_EVERY = 5  # Messages of /steps to one of /gains, since gains move slowly.
# What an older recording lacks of these was neutral then. A newer gain's logarithm is zero where it is.
_ZERO_IF_ABSENT = {"log_gains", "wanted_log_gains", "rate_kick", "source"}
# Fields that an older recording lacks, each with the one that held the same quantity then.
_FORMERLY = {
    "reported_position": "position",
    "reported_velocity": "velocity",
    "reported_quaternion_xyzw": "quaternion_xyzw",
    "asked_position": "target_position",
}

TABLES = {"/steps": RECORD, "/updates": UPDATE, "/truth": TRUTH, "/battery": BATTERY}
TYPES = {
    **dict.fromkeys(TABLES, cdr.TABLE),
    "/events": cdr.LOG,
    # The rest repeat parts of /steps, for viewers.
    "/pose": cdr.POSE,
    "/target": cdr.POSE,
    "/gains": cdr.NAMED_VALUES,
}


class Recorder:
    """Collects a flight, and writes what it has at each `flush`. A disk that fails never stops it."""

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        self.error: str | None = None  # Why the last flush was lost.
        self._bag = BagWriter(folder / RECORDING, TYPES)
        self._rows: dict[str, list[Array]] = {topic: [] for topic in TABLES}
        self._events: list[Event] = []
        self.facts: dict[str, Any] = {}  # All that was noted.
        self._notes = {
            "version": str(RECORDING_VERSION),
            "fields": json.dumps({topic: layout.sizes for topic, layout in TABLES.items()}),
        }
        self.set_settings(settings)

    def set_settings(self, settings: Mapping[str, Any]) -> None:
        """Store the settings that the flight starts with, in place of earlier ones."""
        self._notes["settings"] = json.dumps(dict(settings))

    def add_steps(self, rows: Any) -> None:
        """Take a copy of one `RECORD` vector, or of several."""
        self._add("/steps", rows)

    def add_updates(self, rows: Any) -> None:
        """Take a copy of one `UPDATE` vector, or of several."""
        self._add("/updates", rows)

    def add_truth(self, rows: Any) -> None:
        """Take a copy of one `TRUTH` vector, or of several."""
        self._add("/truth", rows)

    def add_battery(self, rows: Any) -> None:
        """Take a copy of one `BATTERY` vector, or of several."""
        self._add("/battery", rows)

    def add_event(self, event: Event) -> None:
        """Take an event."""
        self._events.append(event)

    def add_log(self, log: FlightLog) -> None:
        """Write a whole flight's tables and events, a stretch at a time so that no table is ever copied."""
        tables: dict[str, Any] = {
            "/steps": log.steps,
            "/updates": log.updates,
            "/truth": log.truth,
            "/battery": log.battery,
        }
        clocks = {
            topic: np.maximum.accumulate(rows[:, TABLES[topic].time])
            for topic, rows in tables.items()
            if rows is not None
        }
        events = deque(log.events)
        start = -np.inf
        for end in (*clocks["/steps"][STRETCH_ROWS::STRETCH_ROWS], np.inf):
            for topic, clock in clocks.items():
                self._add(topic, tables[topic][slice(*np.searchsorted(clock, (start, end)))])
            while events and events[0].time < end:
                self.add_event(events.popleft())
            self.flush()
            if self.error:
                return
            start = end

    def note(self, **outcome: Any) -> None:
        """Store `crashed`, `failure` or any of the flight's `facts`, in place of earlier values.

        None removes one.
        """
        self.facts = {name: value for name, value in (self.facts | outcome).items() if value is not None}

    def flush(self) -> None:
        """Write all that has come since the last flush. It then survives a SIGKILL."""
        messages = [
            (cdr.nanoseconds(event.time), "/events", cdr.encode_event(event)) for event in self._events
        ]
        for topic, blocks in self._rows.items():
            if blocks:
                messages.extend(_messages(topic, blocks[0] if len(blocks) == 1 else np.concatenate(blocks)))
                blocks.clear()
        outcome = json.dumps(self.facts, default=lambda value: np.asarray(value).tolist())
        try:
            self._bag.write(_interleaved(messages), self._notes | {"outcome": outcome})
            self._events.clear()  # They are few, so on a full disk they wait for room.
            self.error = None
        except OSError as error:
            self._fail(error)

    def close(self) -> None:
        """Flush, and finish the file."""
        self.flush()
        try:
            self._bag.close()
        except OSError as error:
            self._fail(error)

    def _add(self, topic: str, rows: Any) -> None:
        if len(rows):
            self._rows[topic].append(np.array(rows, float).reshape(-1, TABLES[topic].size))

    def _fail(self, error: OSError) -> None:
        self.error = f"cannot write to {self._bag.folder.parent}: {error.strerror}"


def _messages(topic: str, rows: Array) -> Iterator[Stamped]:
    times = rows[:, TABLES[topic].time]
    seconds = _BATTERY_BLOCK_SECONDS if topic == "/battery" else BLOCK_SECONDS
    block_numbers = np.floor(times / seconds + 1e-6)  # A time on an edge is not rounded below it.
    edges = np.flatnonzero(np.diff(block_numbers)) + 1
    for count, block in enumerate(np.split(rows, edges)):
        first = block[0]
        time = float(first[TABLES[topic].time])
        stamp = cdr.nanoseconds(time)
        yield stamp, topic, cdr.encode_table(block)
        if topic == "/steps":
            half = first[RECORD.target_heading] / 2
            heading = (0.0, 0.0, np.sin(half), np.cos(half))
            yield stamp, "/pose", cdr.encode_pose(time, first[RECORD.position], first[RECORD.quaternion_xyzw])
            yield stamp, "/target", cdr.encode_pose(time, first[RECORD.target_position], heading)
            if count % _GAINS_EVERY == 0:
                yield (
                    stamp,
                    "/gains",
                    cdr.encode_named_values(time, GAIN_NAMES, np.exp(first[RECORD.log_gains])),
                )


def _interleaved(messages: list[Stamped]) -> list[Stamped]:
    """Merge the topics by time, keeping each one's own order even where the clock jumped back."""
    latest = dict.fromkeys(TYPES, 0)

    def place(message: Stamped) -> int:
        stamp, topic, _ = message
        latest[topic] = max(latest[topic], stamp)
        return latest[topic]

    return sorted(messages, key=place)


def find_flights(path: str | Path) -> list[Path]:
    """Return the flight's folder that `path` is or lies in, or else the flights in it, oldest first."""
    path = user_path(path)
    if not path.exists():
        raise InputError(f"cannot read {path}: there is no such file or folder")
    if path.suffix == ".mcap" and path.parent.name != RECORDING:
        return [path]
    for folder in (path, *path.resolve().parents[: 1 if path.is_dir() else 2]):
        if (folder / RECORDING).is_dir():
            return [folder]
    if bag_files(path):
        return [path]
    if flights := sorted(bag.parent for bag in path.glob(f"*/{RECORDING}")):
        return flights
    raise InputError(f"{path} is not a flight: it has no {RECORDING}/*.mcap")


def read_flight(path: str | Path) -> FlightLog:
    """Return the flight in a folder or an MCAP file, with all that was saved of it if it was cut short."""
    flight, *others = find_flights(path)
    if others:
        raise InputError(f"{path} holds {len(others) + 1} flights: name one, such as {others[-1]}")
    tables = {topic: bytearray() for topic in TABLES}  # They grow in place, so no table is held twice.
    events: list[Event] = []
    outcome: dict[str, Any] = {}
    settings = None
    for file in _files_of(flight):
        if notes := _read_part(file, tables, events):
            settings = settings or notes.settings
            outcome |= notes.outcome
    if settings is None:
        raise InputError(f"{flight} holds no recording by ocp_ros")
    return FlightLog(
        settings={
            name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()
        },
        steps=np.frombuffer(tables["/steps"]),
        updates=np.frombuffer(tables["/updates"]),
        events=list(dict.fromkeys(events)),  # A restarted recorder is sent the latest events again.
        truth=np.frombuffer(tables["/truth"]),
        crashed=bool(outcome.pop("crashed", False)),
        failure=outcome.pop("failure", None),
        facts=outcome,
        name=flight.resolve().name,
        battery=np.frombuffer(tables["/battery"]),
    )


def _files_of(flight: Path) -> list[Path]:
    files = [flight] if flight.is_file() else bag_files(flight / RECORDING) or bag_files(flight)
    if (size := sum(file.stat().st_size for file in files)) > MAX_RECORDING_BYTES:
        remedy = f": name one of its files, such as {files[-1]}" if len(files) > 1 else ""
        raise InputError(f"{flight} has {size:,} bytes; the limit is {MAX_RECORDING_BYTES:,}{remedy}")
    return files


class _Notes(NamedTuple):
    """What a file says of its flight, and the layouts that its tables were written in."""

    settings: dict[str, Any]
    outcome: dict[str, Any]
    layouts: dict[str, Layout]


def _read_part(file: Path, tables: Mapping[str, bytearray], events: list[Event]) -> _Notes | None:
    """Add one file's rows to `tables` and its events to `events`, and return its last notes."""
    notes = None
    try:
        for item in read_file(file):
            if isinstance(item, dict):
                notes = _parse_notes(file, item) or notes
                continue
            _, topic, data = item
            if notes and topic in notes.layouts and topic in tables:
                rows = _by_name(cdr.decode_table(data), notes.layouts[topic], TABLES[topic])
                tables[topic].extend(rows.tobytes())
            elif notes and topic == "/events":
                events.append(cdr.decode_event(data))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{file} is damaged: its tables do not have the fields that it lists") from None
    return notes


def _parse_notes(file: Path, texts: Mapping[str, str]) -> _Notes | None:
    """Return None for notes that are damaged, or that a full disk cut short. MCAP gives them no checksum."""
    if "version" in texts:
        check_version(file, texts["version"], RECORDING_VERSION)
    try:
        layouts = {topic: Layout(**sizes) for topic, sizes in json.loads(texts["fields"]).items()}
        return _Notes(dict(json.loads(texts["settings"])), dict(json.loads(texts["outcome"])), layouts)
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


def _by_name(numbers: Array, stored: Layout, layout: Layout) -> Array:
    """Return rows that were written in the `stored` layout in today's."""
    rows = numbers.reshape(-1, stored.size)
    if stored.sizes == layout.sizes and list(stored.sizes) == list(layout.sizes):
        return rows
    table = np.full((len(rows), layout.size), np.nan)
    for name in _ZERO_IF_ABSENT & layout.sizes.keys():
        table[:, layout.span(name, name)] = 0.0
    for here, there in _columns_by_name(tuple(stored.sizes.items()), layout):
        table[:, here] = rows[:, there]
    return table


@lru_cache
def _columns_by_name(sizes: tuple[tuple[str, int], ...], layout: Layout) -> list[tuple[slice, slice]]:
    """Return the columns of each field in today's `layout`, and in a stored one with these `sizes`."""
    stored = Layout(**dict(sizes))
    pairs = []
    for name, size in layout.sizes.items():
        source = name if name in stored.sizes else _FORMERLY.get(name, "")
        if source in stored.sizes:
            width = min(stored.sizes[source], size)
            here = layout.span(name, name).start
            there = stored.span(source, source).start
            pairs.append((slice(here, here + width), slice(there, there + width)))
    return pairs
