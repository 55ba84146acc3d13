"""The firmware's parameter service: port 2."""

from __future__ import annotations

import errno
import struct
from collections.abc import Iterable
from typing import NamedTuple

from ocp_sim.emulator.tables import Contents

# An entry's type byte: the number of each `struct` letter, and two flags.
_TYPES = {"b": 0, "B": 8, "H": 9, "I": 10, "f": 6}
_EXTENDED = 0x10
_READ_ONLY = 0x40

# Channels. The remaining one, 2, is for writes.
_CONTENTS = 0
_READ = 1
_MISC = 3

# Commands on the miscellaneous channel. The second forms put a status before their answer.
_EXTENDED_TYPE = 2
_STORE = 3
_STORED_STATE = 4
_CLEAR = 5
_DEFAULT = 6
_EXTENDED_TYPE_2 = 7
_DEFAULT_2 = 8
_FIRST_WITH_SECOND_FORMS = 11  # Protocol.


class Parameter(NamedTuple):
    """One entry of the table. `format` is a `struct` letter."""

    name: str
    format: str
    default: float
    persistent: bool = False
    read_only: bool = False

    @property
    def type_byte(self) -> int:
        """The type and the flags, as the table of contents gives them."""
        return _TYPES[self.format] | _EXTENDED * self.persistent | _READ_ONLY * self.read_only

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
        self._contents = Contents([(entry.name, entry.type_byte) for entry in self._entries])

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
        if command in (_EXTENDED_TYPE_2, _DEFAULT_2) and self._protocol < _FIRST_WITH_SECOND_FORMS:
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
