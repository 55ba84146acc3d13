import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros import InputError, load_config
from ocp_ros.vehicles.crazyflie.budget import share_radios
from ocp_ros.vehicles.crazyflie.pacing import Pacer


def fleet(*uris, mocap="/poses"):
    config = load_config("cf21", {"crazyflie.mocap": mocap})
    return {f"cf{n}": config.replace({"crazyflie.uri": uri}) for n, uri in enumerate(uris, 1)}


def on_radio(count, radio=0, channel="80/2M"):
    return [f"radio://{radio}/{channel}/E7E7E7E7{radio}{n}" for n in range(count)]


@pytest.mark.parametrize(
    ("count", "mocap", "expected"),
    [
        (1, "/poses", (100, 100, False, 0.22)),
        (2, "/poses", (100, 100, True, 0.54)),
        (3, "/poses", (100, 50, True, 0.76)),
        (4, "/poses", (50, 50, True, 0.78)),
        (5, "/poses", (50, 50, False, 0.85)),
        (3, "", (100, 0, False, 0.66)),
        (5, "", (50, 0, False, 0.85)),
    ],
)
def test_rates_fall_as_a_radio_fills(count, mocap, expected):
    (share,) = share_radios(fleet(*on_radio(count), mocap=mocap))
    assert (share.accelerometer_hz, share.pose_hz, share.broadcast, share.load) == pytest.approx(expected)


def test_each_radio_has_its_own_budget_and_a_cable_has_none():
    shares = share_radios(fleet(*on_radio(2), *on_radio(4, 1, "90/2M"), "usb://0", "udp://127.0.0.1:1"))
    assert [share.vehicles for share in shares] == [("cf1", "cf2"), ("cf3", "cf4", "cf5", "cf6")]


@pytest.mark.parametrize(
    "uris",
    [
        ("radio://0/80/2M/E7E7E7E701", "radio://0/80/2M/A7A7A7A701"),
        ("radio://0/80/2M/E7E7E7E701", "radio://0/90/2M/E7E7E7E702"),
        ("udp://127.0.0.1:1?radio=0&id=1", "udp://127.0.0.1:2?radio=0"),
    ],
)
def test_nothing_is_broadcast_that_a_vehicle_would_miss_or_take_for_its_own(uris):
    assert not share_radios(fleet(*uris))[0].broadcast


@pytest.mark.parametrize(
    ("uris", "cause"),
    [
        (on_radio(6), "room for 5 vehicles, not for 6 .* another radio"),
        (on_radio(1, channel="80/250K"), "set them to 2M"),
        (on_radio(1) + on_radio(1, 1), "cf1 and cf2 are on two radios but one channel, 80"),
    ],
)
def test_what_cannot_be_carried_is_refused(uris, cause):
    with pytest.raises(InputError, match=cause):
        share_radios(fleet(*uris))


@given(st.integers(20, 400), st.sampled_from([50, 100]), st.integers(0, 99))
def test_a_pacer_keeps_to_its_rate_and_thins_no_slower_stream(camera_hz, rate, seed):
    jitter = random.Random(seed)
    pacer = Pacer(rate)
    sent = 0
    for frame in range(2 * camera_hz):
        now = (frame + 0.2 * jitter.random()) / camera_hz
        if pacer.is_due(now):
            pacer.note_sent(now)
            sent += 1
    assert sent <= 2 * rate + 2
    assert sent == 2 * camera_hz if camera_hz <= rate else sent > 1.5 * rate
