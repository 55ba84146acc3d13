"""Reading and writing the firmware's parameters, with a deadline and in spite of lost packets.

cflib's own calls are not used: `get_value` returns a cached value, and one lost reply blocks every later
`set_value`.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping

from cflib.crazyflie.param import (
    MISC_CHANNEL,
    MISC_GET_DEFAULT_VALUE,
    MISC_PERSISTENT_STORE,
    READ_CHANNEL,
    WRITE_CHANNEL,
)
from cflib.crazyflie.param import ParamTocElement as Entry
from cflib.crtp.crtpstack import CRTPPort

from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.link import RESEND_PERIOD, Link

TIMEOUT = 2.0  # s for an answer: forty tries.
# s. Storing may have to compact the memory, which stalls the firmware. Its queues hold 16 packets, and
# overflow if the request is repeated meanwhile.
_STORE_TIME = 4.0


class Parameters:
    """The vehicle's parameters by name. All but `post` wait for the vehicle: keep them out of the loop."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._entries = {
            f"{group}.{name}": entry
            for group, entries in link.cf.param.toc.toc.items()
            for name, entry in entries.items()
        }

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    @property
    def names(self) -> list[str]:
        return list(self._entries)

    def read(self, name: str, timeout: float = TIMEOUT) -> float:
        """Return the value that the vehicle holds now."""
        entry = self._entry(name)
        request = struct.pack("<H", entry.ident)
        reply = self._ask(name, READ_CHANNEL, request, timeout, echo=request + b"\0")
        return struct.unpack(entry.pytype, reply)[0]

    def default(self, name: str, timeout: float = TIMEOUT) -> float:
        """Return the value that was compiled in, whatever has been written or stored since."""
        entry = self._entry(name)
        request = struct.pack("<BH", MISC_GET_DEFAULT_VALUE, entry.ident)
        return struct.unpack(entry.pytype, self._ask(name, MISC_CHANNEL, request, timeout))[0]

    def write(self, name: str, value: float, timeout: float = TIMEOUT) -> None:
        """Return once the vehicle has echoed this very value."""
        self._ask(name, WRITE_CHANNEL, self._pack(name, value), timeout)

    def apply(self, values: Mapping[str, float]) -> None:
        """Write `values` in order, and read each back: the firmware may refuse one that it has echoed."""
        for name, value in values.items():
            self.write(name, value)
        for name, value in values.items():
            held = self.read(name)
            if self._pack(name, held) != self._pack(name, value):
                raise LinkError(f"{name} was set to {value:g} but reads {held:g}: flash a stock release")

    def post(self, name: str, value: float) -> None:
        """Send a write once, and do not wait."""
        self._link.send(CRTPPort.PARAM, WRITE_CHANNEL, self._pack(name, value))

    def store(self, name: str) -> None:
        """Make the present value survive a reboot. Writing the memory stalls the vehicle: land first."""
        entry = self._entry(name)
        if not entry.is_persistent():
            raise LinkError(f"the firmware cannot store {name}")
        request = struct.pack("<BH", MISC_PERSISTENT_STORE, entry.ident)
        if self._ask(name, MISC_CHANNEL, request, 3 * _STORE_TIME, resend_period=_STORE_TIME) != b"\0":
            raise LinkError(f"the vehicle could not store {name}")

    def _entry(self, name: str) -> Entry:
        if name not in self._entries:
            raise LinkError(f"the firmware has no parameter {name}: flash a stock release")
        return self._entries[name]

    def _pack(self, name: str, value: float) -> bytes:
        entry = self._entry(name)
        if entry.access == Entry.RO_ACCESS:
            raise LinkError(f"the firmware's {name} is read-only")
        whole = entry.pytype[1] not in "efd"  # The letters of half, single and double precision.
        try:
            if math.isfinite(value) and not (whole and value % 1):
                return struct.pack(f"<H{entry.pytype[1]}", entry.ident, int(value) if whole else value)
        except (struct.error, OverflowError):
            pass
        raise LinkError(f"{name} = {value} does not fit the firmware's {entry.ctype}")

    def _ask(
        self,
        name: str,
        channel: int,
        request: bytes,
        timeout: float,
        echo: bytes | None = None,
        resend_period: float = RESEND_PERIOD,
    ) -> bytes:
        try:
            return self._link.ask(CRTPPort.PARAM, channel, request, timeout, echo, resend_period)
        except TimeoutError:
            raise LinkError(f"no answer about {name} in {timeout:g} s: move the radio closer") from None
