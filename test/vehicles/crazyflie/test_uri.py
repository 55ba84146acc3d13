import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.settings import InputError
from ocp_ros.vehicles.crazyflie.uri import check_uri


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("radio://0/80/2M/E7E7E7E7E7", "radio://0/80/2M/E7E7E7E7E7"),
        (" Radio://0/80/250k/e7e7e7e701/\n", "radio://0/80/250K/E7E7E7E701"),
        ("radio://0/80/2m?rate_limit=500", "radio://0/80/2M?rate_limit=500"),
        ("UDP://127.0.0.1:19850/", "udp://127.0.0.1:19850"),
        ("usb://0", "usb://0"),
    ],
)
def test_an_address_is_read_as_it_was_meant(typed, meant):
    assert check_uri(typed) == meant


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "0/80/2M",
        "radio://0/126/2M",
        "radio://0/80/3M",
        "radio://0/80/2M/XYZ",
        "udp://127.0.0.1",
        "udp://a:0",
    ],
)
def test_anything_else_is_refused_with_an_example(typed):
    with pytest.raises(InputError, match="radio://0/CHANNEL"):
        check_uri(typed)


@given(st.sampled_from(["", "radio://", "radio://0/", "udp://h:"]), st.text("0123456789/2MKe:?", max_size=12))
def test_checking_twice_changes_nothing(start, rest):
    try:
        uri = check_uri(start + rest)
    except InputError:
        return
    assert check_uri(uri) == uri
