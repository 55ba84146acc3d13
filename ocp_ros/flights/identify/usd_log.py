"""The binary logs of the Crazyflie's micro-SD card deck, in the firmware's formats 1 and 2.

A log is the byte 0xBC, a version, and a list of events with their variables; then records, each an event's
number, a time and its variables' values; then a CRC-32. A log whose power was cut has no CRC.
"""

from __future__ import annotations

import io
import struct
import zlib
from array import array
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ocp_ros.kernels.layout import Array
from ocp_ros.settings import InputError

MAX_LOG_BYTES = 200_000_000  # An hour at 500 Hz with the deck's most variables: many batteries' worth.
_MAGIC = b"\xbc"
_CLOCKS = {1: ("<u4", 1e-3), 2: ("<u8", 1e-6)}  # By version: a record's time, and the seconds in its unit.
_TYPES = {"b": "i1", "B": "u1", "h": "<i2", "H": "<u2", "i": "<i4", "I": "<u4", "f": "<f4", "e": "<f2"}
_CRC_BYTES = 4


@dataclass(frozen=True)
class UsdLog:
    """Each variable's times, in s, and its values. `whole` is false if the log was cut short or damaged."""

    variables: dict[str, tuple[Array, Array]]
    whole: bool


@dataclass
class _Event:
    periodic: bool
    names: list[str]
    record: np.dtype
    starts: array[int] = field(default_factory=lambda: array("q"))  # Of its records, in the file.


def is_usd_log(path: Path) -> bool:
    """Say whether a file begins as such a log does. No UTF-8 text can."""
    try:
        with path.open("rb") as file:
            return file.read(1) == _MAGIC
    except OSError:
        return False


def read_usd_log(path: Path) -> UsdLog:
    """Return a log's variables. One that several events hold comes from the periodic one."""
    if (size := path.stat().st_size) > MAX_LOG_BYTES:
        raise InputError(f"{path} has {size:,} bytes; the limit is {MAX_LOG_BYTES:,}")
    content = path.read_bytes()
    stream = io.BytesIO(content)
    try:
        version, count = struct.unpack("<xHH", stream.read(5))
        if version not in _CLOCKS:
            raise InputError(f"{path} is a micro-SD log of format {version}; this ocp_ros reads 1 and 2")
        clock, tick = _CLOCKS[version]
        events = dict(_read_event(stream, clock) for _ in range(count))
    except (struct.error, KeyError, IndexError, UnicodeDecodeError):
        raise InputError(f"{path} begins as a micro-SD log, but its list of variables is damaged") from None
    whole = zlib.crc32(content[:-_CRC_BYTES]) == int.from_bytes(content[-_CRC_BYTES:], "little")
    _find_records(content[:-_CRC_BYTES] if whole else content, stream.tell(), events)

    variables = {}
    for event in sorted(events.values(), key=lambda event: (event.periodic, len(event.starts))):
        if event.starts:
            at_every_byte = sliding_window_view(np.frombuffer(content, np.uint8), event.record.itemsize)
            rows = at_every_byte[np.asarray(event.starts)].view(event.record)[:, 0]
            time = tick * rows["f1"].astype(float)
            with np.errstate(invalid="ignore"):  # A damaged float may be a signalling NaN.
                for index, name in enumerate(event.names, 2):
                    variables[name] = (time, rows[f"f{index}"].astype(float))
    return UsdLog(variables, whole)


def _read_event(stream: io.BytesIO, clock: str) -> tuple[int, _Event]:
    """Read an event's number, its name and its variables, each of which is written as `name(type)`."""
    (number,) = struct.unpack("<H", stream.read(2))
    name = _read_text(stream)
    (count,) = struct.unpack("<H", stream.read(2))
    variables = [_read_text(stream) for _ in range(count)]
    record = np.dtype(",".join(["<u2", clock, *(_TYPES[variable[-2]] for variable in variables)]))
    return number, _Event(name == "fixedFrequency", [variable[:-3] for variable in variables], record)


def _read_text(stream: io.BytesIO) -> str:
    text = bytearray()
    while (byte := stream.read(1)) not in (b"\0", b""):
        text += byte
    return text.decode()


def _find_records(content: bytes, start: int, events: dict[int, _Event]) -> None:
    """Note where each record starts, up to the first that is unknown or cut off."""
    while event := events.get(int.from_bytes(content[start : start + 2], "little")):
        end = start + event.record.itemsize
        if end > len(content):
            return
        event.starts.append(start)
        start = end
