"""A bag's metadata.yaml, in rosbag2's version 5, which every ROS 2 since Humble reads."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from ocp_ros.flights.storage import write_atomically
from ocp_ros.settings import InputError
from ocp_ros.settings.files import read_yaml

INDEX_FILE = "metadata.yaml"
_ROOT = "rosbag2_bagfile_information"

Stamped = tuple[int, str, bytes]  # Nanoseconds, topic, CDR.


class BagIndex:
    """Counts a bag's messages, by file and by topic. `types` has each topic's message type."""

    def __init__(self, folder: Path, types: Mapping[str, str]) -> None:
        self._path = folder / INDEX_FILE
        self._types = types
        self._files: dict[str, tuple[int, int, int]] = {}  # First stamp, last stamp, messages.
        self._topics: Counter[str] = Counter()

    def resume(self) -> None:
        """Go on from an earlier writer's counts, if it left any."""
        with contextlib.suppress(InputError):
            index = read_yaml(self._path)[_ROOT]
            for file in index["files"]:
                first = file["starting_time"]["nanoseconds_since_epoch"]
                self._files[file["path"]] = (
                    first,
                    first + file["duration"]["nanoseconds"],
                    file["message_count"],
                )
            for topic in index["topics_with_message_count"]:
                self._topics[topic["topic_metadata"]["name"]] = topic["message_count"]

    def count(self, file: str, messages: Sequence[Stamped]) -> None:
        """Add messages that were written to `file`."""
        if stamps := [message[0] for message in messages]:
            first, last, count = self._files.get(file, (stamps[0], stamps[0], 0))
            self._files[file] = (min(first, *stamps), max(last, *stamps), count + len(stamps))
            self._topics.update(message[1] for message in messages)

    def write(self) -> None:
        """Replace the file."""
        firsts, lasts, counts = zip(*self._files.values() or [(0, 0, 0)], strict=True)
        topic = {"serialization_format": "cdr", "offered_qos_profiles": ""}
        index = {
            "version": 5,
            "storage_identifier": "mcap",
            **_extent(min(firsts), max(lasts), sum(counts)),
            "topics_with_message_count": [
                {"topic_metadata": {"name": name, "type": kind, **topic}, "message_count": self._topics[name]}
                for name, kind in self._types.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": list(self._files),
            "files": [{"path": name, **_extent(*extent)} for name, extent in self._files.items()],
        }
        write_atomically(self._path, yaml.safe_dump({_ROOT: index}, sort_keys=False).encode())


def _extent(first: int, last: int, count: int) -> dict[str, Any]:
    return {
        "starting_time": {"nanoseconds_since_epoch": first},
        "duration": {"nanoseconds": last - first},
        "message_count": count,
    }
