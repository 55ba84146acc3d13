"""The tables of contents, by which a client finds parameters and log variables."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Sequence

_ITEM = 2  # Asks for one entry, by its number.
_INFO = (
    3  # Asks for the number of entries, and a checksum by which a client knows a table that it has cached.
)


class Contents:
    """Names with their type bytes. An entry's place in the list is its number on the wire."""

    def __init__(self, entries: Sequence[tuple[str, int]]) -> None:
        self._items = [bytes([kind]) + name.replace(".", "\0").encode() + b"\0" for name, kind in entries]

    def answer(self, request: bytes) -> bytes | None:
        """Answer a packet on a table's channel 0."""
        if request[0] == _INFO:
            return struct.pack("<BHI", _INFO, len(self._items), zlib.crc32(b"".join(self._items)))
        if request[0] == _ITEM:
            (number,) = struct.unpack_from("<H", request, 1)
            return request[:3] + self._items[number] if number < len(self._items) else request[:1]
        return None
