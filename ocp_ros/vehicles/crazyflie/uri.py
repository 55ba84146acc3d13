"""Reading a cflib address without opening it."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from ocp_ros.settings import InputError

_FORMS = re.compile(
    r"radio://\w+/(?P<channel>\d{1,3})(/(250K|1M|2M)(/[0-9A-F]{1,10})?)?/?(\?rate_limit=[1-9]\d*)?"
    r"|usb://\d+"
    r"|(udp|tcp)://[\w.-]+:(?P<port>\d{1,5})/?(\?radio=\d{1,2}(&id=(?P<id>\d{1,3}))?)?",
    re.IGNORECASE | re.ASCII,
)
_DEFAULT_RATE = "2M"  # What cflib takes where an address leaves these out.
_DEFAULT_ADDRESS = "E7E7E7E7E7"
_LAST_CHANNEL = 125  # 2525 MHz, the top of the radio chip's band.


class Address(NamedTuple):
    """What an address says of a vehicle and its radio.

    An emulator's may name a radio and an id, as in udp://127.0.0.1:19851?radio=0&id=1.
    """

    vehicle: str  # The same for any two addresses that reach one vehicle.
    radio: str = ""  # The dongle, or nothing on a link that is not shared.
    channel: str = ""  # With its data rate, such as "80/2M". One broadcast reaches all who are on it.
    id: int | None = None  # The last byte of its address, by which it finds its pose in a broadcast.

    @classmethod
    def of(cls, uri: str) -> Address:
        """`uri` is as `check_uri` returns it."""
        parts = urlsplit(uri)
        if parts.scheme == "radio":
            number, *rest = parts.path.strip("/").split("/")
            rate = rest[0] if rest else _DEFAULT_RATE
            address = int(rest[1] if rest[1:] else _DEFAULT_ADDRESS, 16)
            channel = f"{int(number)}/{rate}"
            return cls(f"{channel}/{address:010X}", f"radio://{parts.netloc}", channel, address & 0xFF)
        options = {name: int(value) for name, value in parse_qsl(parts.query)}
        vehicle = f"{parts.scheme}://{parts.netloc.replace('localhost', '127.0.0.1')}"
        if "radio" not in options:
            return cls(vehicle)
        radio = f"emulated radio {options['radio']}"
        return cls(vehicle, radio, f"{options['radio']} (emulated)/{_DEFAULT_RATE}", options.get("id"))


def is_emulator(uri: str) -> bool:
    """Say whether an address is on this machine, where no aircraft can be."""
    return bool(re.match(r"(udp|tcp)://(127\.|localhost:)", uri))


def check_uri(uri: str) -> str:
    """Return `uri` in the letter case that cflib needs: it would read `250k` as 2M, and hear nothing."""
    match = _FORMS.fullmatch(uri.strip())
    if not (match and _is_in_range(match)):
        raise InputError(
            f"{uri!r} is not a Crazyflie address: write radio://0/CHANNEL/2M/ADDRESS (channel 0 to 125), "
            "as cfclient shows it, or udp://127.0.0.1:PORT for `ocp emulate`"
        )
    address, mark, query = match[0].lower().partition("?")
    scheme, _, rest = address.rstrip("/").partition("://")
    return f"{scheme}://{rest.upper() if scheme == 'radio' else rest}{mark}{query}"


def _is_in_range(match: re.Match[str]) -> bool:
    channel = int(match["channel"] or 0)
    port = int(match["port"] or 1)
    return channel <= _LAST_CHANNEL and 0 < port < 2**16 and int(match["id"] or 0) < 2**8
