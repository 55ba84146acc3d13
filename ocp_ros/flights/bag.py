"""A rosbag2 folder of MCAP files that survives a killed writer and a full disk."""

from __future__ import annotations

import contextlib
import struct
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import yaml
from mcap.exceptions import McapError
from mcap.records import Channel, Message, Metadata
from mcap.stream_reader import StreamReader
from mcap.writer import Writer
from zstandard import ZstdError

from ocp_ros.flights.cdr import definition
from ocp_ros.flights.storage import write_atomically

NOTES = "ocp_ros"  # The name of our metadata records.
INDEX_FILE = "metadata.yaml"
# A file's index stays in memory until it closes, so a long flight moves on to another file.
WRITES_PER_FILE = 2400
MAX_RECORD_BYTES = 2**26

Stamped = tuple[int, str, bytes]  # Nanoseconds, topic, CDR.


class BagWriter:
    """Adds files to the bag in `folder`, after any that an earlier writer left.

    Every file starts with `notes`, so that it can be read alone.
    """

    def __init__(self, folder: Path, types: Mapping[str, str]) -> None:
        self.folder, self.types = folder, types
        self._file: IO[bytes] | None = None
        self._notes: Mapping[str, str] = {}
        self._writes = 0
        # For each file, the first and last stamps and the messages on each topic.
        self._spans: dict[str, tuple[int, int]] = {}
        self._counts: dict[str, Counter[str]] = {}
        for path in bag_files(folder):
            self._tally(path.name, [item for item in read_file(path) if isinstance(item, tuple)])

    def write(self, messages: Sequence[Stamped], notes: Mapping[str, str]) -> None:
        """Hand `messages` to the operating system. After an OSError, the next call starts a new file."""
        if self._writes >= WRITES_PER_FILE:
            self.close()
        try:
            if self._file is None:
                self._open()
            if notes != self._notes:
                self._mcap.add_metadata(NOTES, dict(notes))
                self._notes = notes
            for stamp, topic, data in messages:
                self._mcap.add_message(self._channels[topic], stamp, data, stamp)
            self._mcap.flush()
        except OSError:
            self._release()
            raise
        self._writes += 1
        self._tally(self._path.name, messages)
        self._write_index()

    def close(self) -> None:
        """Finish the open file with its summary."""
        if self._file is not None:
            try:
                self._mcap.finish()
                self._file.flush()
            finally:
                self._release()

    def _open(self) -> None:
        self.folder.mkdir(exist_ok=True)
        earlier = bag_files(self.folder)
        self._path = self.folder / f"{self.folder.name}_{_number(earlier[-1]) + 1 if earlier else 0}.mcap"
        self._file = self._path.open("xb")
        self._mcap = Writer(self._file)
        self._mcap.start(profile="ros2")
        schemas = {
            name: self._mcap.register_schema(name, "ros2msg", definition(name).encode())
            for name in dict.fromkeys(self.types.values())
        }
        self._channels = {
            topic: self._mcap.register_channel(topic, "cdr", schemas[name], {"offered_qos_profiles": ""})
            for topic, name in self.types.items()
        }

    def _release(self) -> None:
        if self._file is not None:
            with contextlib.suppress(OSError):
                self._file.close()
            if not self._writes and not any(True for _ in read_file(self._path)):
                self._path.unlink(missing_ok=True)  # Otherwise each retry on a full disk leaves a file.
        self._file, self._notes, self._writes = None, {}, 0

    def _tally(self, name: str, messages: Sequence[Stamped]) -> None:
        if messages:
            stamps = [*self._spans.get(name, ()), *(message[0] for message in messages)]
            self._spans[name] = min(stamps), max(stamps)
            self._counts.setdefault(name, Counter()).update(message[1] for message in messages)

    def _write_index(self) -> None:
        """Write rosbag2's metadata in its version 5, which every ROS 2 since Humble reads."""
        total: Counter[str] = sum(self._counts.values(), Counter())
        stamps = [stamp for span in self._spans.values() for stamp in span] or [0]
        topic = {"serialization_format": "cdr", "offered_qos_profiles": ""}
        index = {
            "version": 5,
            "storage_identifier": "mcap",
            **_extent(min(stamps), max(stamps), total),
            "topics_with_message_count": [
                {"topic_metadata": {"name": name, "type": kind, **topic}, "message_count": total[name]}
                for name, kind in self.types.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": list(self._spans),
            "files": [
                {"path": name, **_extent(*span, self._counts[name])} for name, span in self._spans.items()
            ],
        }
        text = yaml.safe_dump({"rosbag2_bagfile_information": index}, sort_keys=False)
        write_atomically(self.folder / INDEX_FILE, text.encode())


def _extent(first: int, last: int, counts: Counter[str]) -> dict[str, Any]:
    return {
        "starting_time": {"nanoseconds_since_epoch": first},
        "duration": {"nanoseconds": last - first},
        "message_count": counts.total(),
    }


def bag_files(folder: Path) -> list[Path]:
    """Return a bag's files in the order in which they were written."""
    return sorted(folder.glob("*.mcap"), key=_number)


def _number(path: Path) -> int:
    digits = path.stem.rpartition("_")[2]
    return int(digits) if digits.isdecimal() else -1


def read_file(path: Path) -> Iterator[Stamped | dict[str, str]]:
    """Yield an MCAP file's messages and our notes, as far as it is whole. No index is needed."""
    topics = {}
    cut_short = (McapError, ZstdError, struct.error, ValueError, KeyError)
    with path.open("rb") as file, contextlib.suppress(*cut_short):
        for record in StreamReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES).records:
            if isinstance(record, Message):
                yield record.log_time, topics[record.channel_id], record.data
            elif isinstance(record, Channel):
                topics[record.id] = record.topic
            elif isinstance(record, Metadata) and record.name == NOTES:
                yield record.metadata
