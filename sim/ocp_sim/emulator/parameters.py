"""The firmware's parameter service: port 2."""

from __future__ import annotations

import errno
import struct
from collections.abc import Iterable
from typing import NamedTuple

from ocp_sim.emulator.tables import Contents

_TYPES = {"b": 0, "B": 8, "H": 9, "I": 10, "f": 6}
_EXTENDED, _READ_ONLY = 0x10, 0x40
_CONTENTS, _READ, _WRITE, _MISC = range(4)
_EXTENDED_TYPE, _STORE, _STORED_STATE, _CLEAR, _DEFAULT, _EXTENDED_TYPE_2, _DEFAULT_2 = range(2, 9)


class Parameter(NamedTuple):
    """One entry of the table. `format` is a `struct` letter."""

    name: str
    format: str
    default: float
    persistent: bool = False
    read_only: bool = False

    def pack(self, value: float) -> bytes:
        """Return `value` as it travels."""
        return struct.pack(f"<{self.format}", value)


class ParameterTable(dict[str, float]):
    """The values by name. `stored` is the memory that survives a reboot."""

    def __init__(self, entries: Iterable[Parameter], protocol: int, stored: dict[str, float]) -> None:
        self._entries = list(entries)
        super().__init__({entry.name: stored.get(entry.name, entry.default) for entry in self._entries})
        self.stored = stored
        self._protocol = protocol
        self._contents = Contents(
            [
                (
                    entry.name,
                    _TYPES[entry.format] | _EXTENDED * entry.persistent | _READ_ONLY * entry.read_only,
                )
                for entry in self._entries
            ]
        )

    def answer(self, channel: int, request: bytes) -> bytes | None:
        """Act on a packet, and return the reply, if the firmware gives one."""
        if channel == _CONTENTS:
            return self._contents.answer(request)
        head = request[: 3 if channel == _MISC else 2]
        (number,) = struct.unpack("<H", head[-2:])
        if number >= len(self._entries):
            return head + bytes([errno.ENOENT])
        entry = self._entries[number]
        if channel == _READ:
            return head + b"\0" + entry.pack(self[entry.name])
        if channel == _MISC:
            rest = self._miscellaneous(request[0], entry)
            return None if rest is None else head + rest
        if entry.read_only:
            return None
        (self[entry.name],) = struct.unpack_from(f"<{entry.format}", request, 2)
        return request

    def _miscellaneous(self, command: int, entry: Parameter) -> bytes | None:
        if command in (_EXTENDED_TYPE_2, _DEFAULT_2) and self._protocol < 11:
            return None
        status = b"\0" if command in (_EXTENDED_TYPE_2, _DEFAULT_2) else b""
        if command in (_EXTENDED_TYPE, _EXTENDED_TYPE_2):
            return status + bytes([entry.persistent])
        if command in (_DEFAULT, _DEFAULT_2):
            return status + entry.pack(entry.default)
        if command == _STORE:
            self.stored[entry.name] = self[entry.name]
            return b"\0"
        if command == _CLEAR:
            self.stored.pop(entry.name, None)
            return b"\0"
        if command == _STORED_STATE:
            kept = entry.pack(self.stored[entry.name]) if entry.name in self.stored else b""
            return bytes([bool(kept)]) + entry.pack(entry.default) + kept
        return None
