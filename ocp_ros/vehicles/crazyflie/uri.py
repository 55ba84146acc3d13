"""Checking a cflib address without opening it."""

import re

from ocp_ros.settings import InputError

_FORMS = re.compile(
    r"radio://\w+/(?P<channel>\d{1,3})(/(250K|1M|2M)(/[0-9A-F]{1,10})?)?/?(\?rate_limit=[1-9]\d*)?"
    r"|usb://\d+"
    r"|(udp|tcp)://[\w.-]+:(?P<port>\d{1,5})/?",
    re.IGNORECASE | re.ASCII,
)


def is_emulator(uri: str) -> bool:
    """Say whether an address is on this machine, where no aircraft can be."""
    return bool(re.match(r"(udp|tcp)://(127\.|localhost:)", uri))


def check_uri(uri: str) -> str:
    """Return `uri` in the letter case that cflib needs: it would read `250k` as 2M, and hear nothing."""
    match = _FORMS.fullmatch(uri.strip())
    if not match or int(match["channel"] or 0) > 125 or not 0 < int(match["port"] or 1) < 65536:
        raise InputError(
            f"{uri!r} is not a Crazyflie address: write radio://0/CHANNEL/2M/ADDRESS (channel 0 to 125), "
            "as cfclient shows it, or udp://127.0.0.1:PORT for `ocp emulate`"
        )
    address, mark, query = match[0].lower().partition("?")
    scheme, _, rest = address.rstrip("/").partition("://")
    return f"{scheme}://{rest.upper() if scheme == 'radio' else rest}{mark}{query}"
