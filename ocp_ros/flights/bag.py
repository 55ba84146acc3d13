"""A rosbag2 folder of MCAP files that survives a killed writer and a full disk."""

from __future__ import annotations

import contextlib
import fcntl
import io
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from mcap.exceptions import McapError
from mcap.records import Channel, Message, Metadata
from mcap.stream_reader import StreamReader
from mcap.writer import MCAP0_MAGIC, Writer
from zstandard import ZstdError

from ocp_ros.flights.bag_index import BagIndex, Stamped
from ocp_ros.flights.cdr import definition
from ocp_ros.flights.storage import write_atomically

NOTES = "ocp_ros"  # The name of our metadata records.
# A file's index stays in memory until it closes, so a long flight moves on to another file.
WRITES_PER_FILE = 1200  # Ten minutes of the recorder's flushes.
MAX_RECORD_BYTES = 2**26  # Far more than any of ours: a damaged length is not believed.

Notes = dict[str, str]


class _Part:
    """One MCAP file that is being written."""

    def __init__(self, file: IO[bytes], types: Mapping[str, str]) -> None:
        self.mcap = Writer(file)
        self._notes = Notes()
        self.mcap.start(profile="ros2")
        schemas = {
            name: self.mcap.register_schema(name, "ros2msg", definition(name).encode())
            for name in dict.fromkeys(types.values())
        }
        self._channels = {
            topic: self.mcap.register_channel(topic, "cdr", schemas[name], {"offered_qos_profiles": ""})
            for topic, name in types.items()
        }

    def add(self, item: Stamped | Notes) -> None:
        if isinstance(item, tuple):
            stamp, topic, data = item
            self.mcap.add_message(self._channels[topic], stamp, data, stamp)
        elif item != self._notes:
            self.mcap.add_metadata(NOTES, item)
            self._notes = item


class BagWriter:
    """Adds files to the bag in `folder`, after any that an earlier writer left."""

    def __init__(self, folder: Path, types: Mapping[str, str]) -> None:
        self.folder = folder
        self._types = types
        self._file: IO[bytes] | None = None
        self._writes = 0
        self._index = BagIndex(folder, types)
        self._index.resume()

    def write(self, messages: Sequence[Stamped], notes: Notes) -> None:
        """Hand `messages` to the operating system. After an OSError, the next call starts a new file.

        `notes` are stored when they change, and at the start of every file, so that each can be read alone.
        """
        if self._writes >= WRITES_PER_FILE:
            self.close()
        try:
            if self._file is None:
                self._open()
            self._part.add(notes)
            for message in messages:
                self._part.add(message)
            self._part.mcap.flush()
        except OSError:
            self._release()
            raise
        self._writes += 1
        self._index.count(self._path.name, messages)
        self._index.write()

    def close(self) -> None:
        """Finish the open file with its summary."""
        if self._file is not None:
            try:
                self._part.mcap.finish()
                self._file.flush()
            finally:
                self._release()

    def _open(self) -> None:
        self.folder.mkdir(exist_ok=True)
        earlier = bag_files(self.folder)
        self._path = self.folder / f"{self.folder.name}_{_number(earlier[-1]) + 1 if earlier else 0}.mcap"
        self._file = self._path.open("xb")
        with contextlib.suppress(OSError):  # Some network drives have no locks.
            fcntl.flock(self._file, fcntl.LOCK_EX)  # Tells `mend` that the file is still growing.
        self._part = _Part(self._file, self._types)

    def _release(self) -> None:
        file = self._file
        writes = self._writes
        self._file = None
        self._writes = 0
        if file is not None:
            with contextlib.suppress(OSError):
                file.close()
            if not writes and not any(isinstance(item, tuple) for item in read_file(self._path)):
                self._path.unlink()  # Otherwise each retry on a full disk would leave a file.


def mend(folder: Path, types: Mapping[str, str]) -> bool:
    """Give a summary to each file whose writer died, and say whether there was one.

    We read a file without its summary, but some tools do not.
    """
    mended = 0
    with contextlib.suppress(OSError):  # A writer is at work, or there is no room: the bag stays as it is.
        mended = sum(_finish(path, types) for path in bag_files(folder))
        if mended:
            index = BagIndex(folder, types)
            for path in bag_files(folder):
                index.count(path.name, [item for item in read_file(path) if isinstance(item, tuple)])
            index.write()
    return bool(mended)


def _finish(path: Path, types: Mapping[str, str]) -> bool:
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        if _has_end(file):
            return False
        size = file.tell()
        file.seek(0)
        items = list(_items(file))
        if file.tell() < size or any(isinstance(item, tuple) and item[1] not in types for item in items):
            return False  # Damaged in the middle, or with more topics than ours: a copy would lose something.
    whole = io.BytesIO()
    part = _Part(whole, types)
    for item in items:
        part.add(item)
    part.mcap.finish()
    write_atomically(path, whole.getvalue(), durable=True)
    return True


def is_finished(folder: Path) -> bool:
    """Say whether every file of a bag has its end, so that no writer is adding to it."""
    for path in bag_files(folder):
        with path.open("rb") as file:
            if not _has_end(file):
                return False
    return True


def _has_end(file: IO[bytes]) -> bool:
    size = file.seek(0, io.SEEK_END)
    file.seek(max(size - len(MCAP0_MAGIC), 0))
    return file.read() == MCAP0_MAGIC


def bag_files(folder: Path) -> list[Path]:
    """Return a bag's files in the order in which they were written."""
    return sorted(folder.glob("*.mcap"), key=_number)


def _number(path: Path) -> int:
    digits = path.stem.rpartition("_")[2]
    return int(digits) if digits.isdecimal() else -1


def read_file(path: Path) -> Iterator[Stamped | Notes]:
    """Yield an MCAP file's messages and our notes, as far as it is whole. No index is needed."""
    with path.open("rb") as file:
        yield from _items(file)


def _items(file: IO[bytes]) -> Iterator[Stamped | Notes]:
    topics: dict[int, str] = {}
    with contextlib.suppress(McapError, ZstdError, struct.error, ValueError, KeyError):
        for record in StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records:
            if isinstance(record, Message):
                yield record.log_time, topics[record.channel_id], record.data
            elif isinstance(record, Channel):
                topics[record.id] = record.topic
            elif isinstance(record, Metadata) and record.name == NOTES:
                yield record.metadata
