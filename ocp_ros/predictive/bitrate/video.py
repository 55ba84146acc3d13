"""A video that is cut into segments, each encoded at every bitrate of a ladder."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.settings.errors import InputError, about
from ocp_ros.settings.files import read_lines

MAX_RUNGS = 24  # Real ladders have 3 to 15, and the number of plans grows steeply with them.
MAX_SEGMENTS = 20_000  # Over five hours, in segments of 1 s.
_MAX_BYTES = 20_000_000  # More than a file at both of those limits takes.


def ladder(bitrates: ArrayLike) -> Array:
    """Return bitrates as an array, or refuse them if they are no ladder."""
    rates = numbers(bitrates, "the bitrates")
    if rates.ndim != 1 or not 2 <= len(rates) <= MAX_RUNGS:
        raise InputError(f"a ladder is a list of 2 to {MAX_RUNGS} bitrates, not {rates.size}")
    if rates[0] <= 0 or (np.diff(rates) <= 0).any():
        raise InputError("the bitrates must be above 0, and rise from each to the next")
    return rates


def utilities(bitrates: Array) -> Array:
    """Return log(r / r_min) / log(r_max / r_min) for each rung: 0 for the lowest, and 1 for the highest."""
    return np.log(bitrates / bitrates[0]) / np.log(bitrates[-1] / bitrates[0])


def numbers(values: Any, what: str) -> Array:
    """Return `values` as an array of finite numbers."""
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be numbers, in rows of one length") from None
    if not np.isfinite(array).all():
        raise InputError(f"{what} must be finite numbers, with none missing")
    return array


def parse_json(lines: list[str]) -> Any:
    """Return the content of a JSON file, with its keys in lower case."""
    try:
        return json.loads(
            "\n".join(lines), object_hook=lambda item: {key.strip().lower(): item[key] for key in item}
        )
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None


class Video:
    """`sizes[segment, rung]` is in bits. Every segment plays for `segment_duration`."""

    def __init__(self, bitrates: ArrayLike, segment_duration: float, sizes: ArrayLike) -> None:
        self.bitrates = ladder(bitrates)
        self.utilities = utilities(self.bitrates)
        duration = numbers(segment_duration, "the segments' duration")
        if duration.ndim or duration <= 0:
            raise InputError("the segments' duration must be one number above 0")
        self.segment_duration = float(duration)
        self.sizes = numbers(sizes, "the segments' sizes")
        if self.sizes.ndim != 2 or self.sizes.shape[1] != len(self.bitrates):
            raise InputError(f"each segment needs {len(self.bitrates)} sizes, one for each bitrate")
        if not 1 <= len(self.sizes) <= MAX_SEGMENTS:
            raise InputError(f"the video has {len(self.sizes):,} segments; it may have 1 to {MAX_SEGMENTS:,}")
        if (self.sizes <= 0).any():
            segment = np.argwhere(self.sizes <= 0)[0, 0]
            raise InputError(f"segment {segment + 1} has a size of 0 or less")

    @classmethod
    def constant(cls, bitrates: ArrayLike, segment_duration: float, segments: int) -> Video:
        """Return a video whose every segment has exactly its nominal bitrate."""
        return cls(bitrates, segment_duration, np.tile(ladder(bitrates) * segment_duration, (segments, 1)))

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def duration(self) -> float:
        return len(self) * self.segment_duration


def read_video(path: str | Path) -> Video:
    """Return the video in one of Sabre's JSON files."""
    lines = read_lines(path, _MAX_BYTES)
    with about(path):
        content = parse_json(lines)
        for key in ("bitrates_kbps", "segment_duration_ms", "segment_sizes_bits"):
            if not isinstance(content, dict) or key not in content:
                raise InputError(f"not a video: it has no {key}")
        bitrates = 1000 * numbers(content["bitrates_kbps"], "bitrates_kbps")
        duration = numbers(content["segment_duration_ms"], "segment_duration_ms") / 1000
        return Video(bitrates, duration.tolist(), content["segment_sizes_bits"])
