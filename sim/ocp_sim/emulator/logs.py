"""The firmware's logging service: port 5."""

from __future__ import annotations

import errno
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from ocp_sim.emulator.tables import Contents

DATA_CHANNEL = 2
MAX_BYTES = 26  # Of values in a block: a packet's 30, less the block's number and the time.
MAX_BLOCKS = 16  # The firmware's limit.
# The `struct` letter of each type of variable, by its number on the wire.
_FORMATS = {1: "B", 2: "H", 3: "I", 4: "b", 5: "h", 6: "i", 7: "f", 8: "e"}
_TYPES = {letter: kind for kind, letter in _FORMATS.items()}

# Commands on the control channel.
_DELETE = 2
_START = 3  # With a period in steps of 10 ms.
_STOP = 4
_RESET = 5
_CREATE = 6
_APPEND = 7
_START_MILLISECONDS = 8
_FIRST_WITH_MILLISECONDS = 8  # Protocol.

Variable = tuple[str, Callable[[], float]]  # A `struct` letter, and how to read the value.


@dataclass
class _Block:
    variables: list[Variable] = field(default_factory=list)
    period: int = 0  # ms; zero while stopped.
    due: int = 0


class LogTable:
    """The variables that can be logged, and the blocks that a client has made of them."""

    def __init__(self, variables: Mapping[str, Variable], protocol: int) -> None:
        self.blocks: dict[int, _Block] = {}
        self._readers = [read for _, read in variables.values()]
        self._contents = Contents([(name, _TYPES[letter]) for name, (letter, _) in variables.items()])
        self._protocol = protocol

    def answer(self, channel: int, request: bytes, now: int) -> bytes | None:
        """Act on a packet at `now`, in ms since boot, and return the reply."""
        if channel == 0:
            return self._contents.answer(request)
        command, number = request.ljust(2, b"\0")[:2]
        return bytes([command, number, self._control(command, number, request[2:], now)])

    def due(self, now: int) -> Iterator[bytes]:
        """Yield the data packets to send at `now`."""
        for number, block in self.blocks.items():
            if block.period and now >= block.due:
                block.due += block.period
                values = b"".join(_cast(letter, read()) for letter, read in block.variables)
                yield bytes([number]) + (now & 0xFFFFFF).to_bytes(3, "little") + values

    def _control(self, command: int, number: int, rest: bytes, now: int) -> int:
        if command == _RESET:
            self.blocks.clear()
            return 0
        if command == _CREATE:
            if number in self.blocks:
                return errno.EEXIST
            if len(self.blocks) == MAX_BLOCKS:
                return errno.ENOMEM
            self.blocks[number] = _Block()
        block = self.blocks.get(number)
        if block is None:
            return errno.ENOENT
        if command in (_CREATE, _APPEND):
            return self._append(block, rest)
        if command == _DELETE:
            del self.blocks[number]
        elif command == _STOP:
            block.period = 0
        elif command == _START or (
            command == _START_MILLISECONDS and self._protocol >= _FIRST_WITH_MILLISECONDS
        ):
            block.period = 10 * rest[0] if command == _START else struct.unpack_from("<H", rest)[0]
            block.due = now + block.period
        else:
            return errno.ENOEXEC
        return 0

    def _append(self, block: _Block, entries: bytes) -> int:
        whole = entries[: len(entries) // 3 * 3]  # cflib ends a full packet with a stray byte.
        for kind, number in struct.iter_unpack("<BH", whole):
            letter = _FORMATS.get(kind & 0x0F)
            if number >= len(self._readers) or letter is None:
                return errno.ENOENT
            if struct.calcsize("<" + letter + "".join(held for held, _ in block.variables)) > MAX_BYTES:
                return errno.E2BIG
            block.variables.append((letter, self._readers[number]))
        return 0


def _cast(letter: str, value: float) -> bytes:
    """Convert as C does: towards zero, keeping the low bytes."""
    if letter in "fe":
        with np.errstate(over="ignore"):
            return np.array(value, f"<{letter}").tobytes()
    size = struct.calcsize(letter)
    return (int(value) % 256**size).to_bytes(size, "little")
