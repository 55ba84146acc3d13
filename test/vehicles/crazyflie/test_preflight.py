import dataclasses
import math

import pytest
from fixtures.emulator import motion_capture, wait_until

pytest.importorskip("cflib")

from ocp_ros.vehicles.crazyflie import positioning, preflight
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_sim.plant.body import BODY

QUICK = {"crazyflie.estimate_timeout": 1}
MOCAP = {"crazyflie.mocap": "/poses"}


@pytest.fixture(autouse=True)
def patience(request, monkeypatch):
    """Wait briefly for what the test's `advice` says will never come, and long for all else."""
    advice = request.node.callspec.params.get("advice", "") if hasattr(request.node, "callspec") else ""
    monkeypatch.setattr(preflight, "_LINK_PATIENCE", 0.5 if "radio" in advice or "2M" in advice else 30)
    monkeypatch.setattr(positioning, "_FIRST_POSE", 0.3 if "no pose" in advice else 30)
    monkeypatch.setattr(positioning, "_SAMPLE_MS", 30)


def failures(bridge):
    wait_until(lambda: len(bridge.connection.feed.states) >= 30)
    return {check.name: check.message for check in bridge.check() if not check.ok}


@pytest.mark.parametrize(
    ("emulated", "settings", "name", "advice"),
    [
        ({"settings": {"plant.loss": 0.4}}, {}, "link", "move the radio closer"),
        ({"settings": {"plant.delay": 0.1}}, {}, "link", "2M channel"),
        ({"vehicle": "cf21_brushless"}, {"crazyflie.brushless": False}, "firmware", "use cf21_brushless"),
        ({"positioning": "mocap"}, {}, "positioning", "fit a Lighthouse or Flow deck, or give --mocap"),
        ({"positioning": "mocap"}, MOCAP, "positioning", "no pose is arriving on /poses"),
        ({"settings": {"plant.start": (31, 0, 0)}}, QUICK, "filter", "move the origin"),
        ({"settings": {"plant.attitude_bias": 0.2}}, {}, "level", "level floor"),
        ({"settings": {"plant.battery": 0.2}}, {}, "battery", "charge or change it"),
        ({}, {"nominal.payload": 0.029}, "thrust", "remove 6 g"),
    ],
)
def test_each_failure_says_what_to_do(emulate, bridge_to, emulated, settings, name, advice):
    found = failures(bridge_to(emulate(**emulated), settings))
    assert list(found) == [name]
    assert advice in found[name]


def test_a_blind_filter_is_steady_but_is_refused_and_nothing_is_armed(emulate, bridge_to):
    (emulator := emulate("cf21_brushless")).inject("positioning")
    bridge = bridge_to(emulator, QUICK)
    with pytest.raises(LinkError, match=r"unsure by 10\.00 m.*Lighthouse deck is calibrated"):
        bridge.clear()
    assert not emulator.cf.supervisor.armed
    emulator.inject("positioning", 0)
    bridge.connection.config = bridge.config.replace({"crazyflie.estimate_timeout": 20})
    assert not failures(bridge)


def test_what_the_firmware_reports_is_refused(emulate, bridge_to):
    bridge = bridge_to(emulator := emulate())
    wait_until(lambda: bridge.preflight.link().ok)
    emulator.cf.on_charger = True
    assert "unplug the cable" in bridge.preflight.supervisor().message
    emulator.inject("tumble")
    wait_until(lambda: "stand it upright" in bridge.preflight.supervisor().message)
    emulator.cf.parameters["motorPowerSet.enable"] = 1
    assert "defeats the emergency stop" in bridge.preflight.firmware().message
    emulator.cf.parameters["system.selftestPassed"] = 0
    assert "self-test" in bridge.preflight.firmware().message
    link = bridge.connection.link
    link.identity = dataclasses.replace(link.identity, device="Crazyflie Bolt")
    assert "only the Crazyflie 2" in bridge.preflight.firmware().message


def test_a_crash_is_cleared_by_the_next_take_off(emulate, bridge_to):
    supervisor = (emulator := emulate()).cf.supervisor
    with emulator.lock:
        supervisor._enter(type(supervisor.stage).CRASHED, emulator.cf.now)
    bridge = bridge_to(emulator)
    assert "after a crash" in bridge.check()[2].message
    assert not bridge.condition()[1]["crashed"]  # It was not in a flight of ours.
    bridge.clear()
    assert supervisor.can_fly and not supervisor.crashed


def test_a_heading_that_has_not_settled_is_refused(emulate, bridge_to):
    bridge = bridge_to(emulator := emulate(), QUICK)

    def turn(*_):  # The gyro shows nothing of it.
        half = emulator.cf.vehicle.time / 4
        with emulator.lock:
            emulator.cf.vehicle.body[BODY.quaternion_xyzw] = (0, 0, math.sin(half), math.cos(half))

    with motion_capture(emulator, turn):
        assert "still turning" in failures(bridge)["filter"]


@pytest.mark.parametrize(
    ("protocol", "orientation", "header"), [(12, True, b"\x6d\x08"), (12, False, b"\x6c"), (9, True, b"\x6c")]
)
def test_poses_go_whole_only_with_an_orientation_and_to_sound_firmware(
    emulate, bridge_to, protocol, orientation, header
):
    emulator = emulate(
        settings={"plant.start": (1, -2, 0), "plant.heading": 2}, protocol=protocol, positioning="mocap"
    )
    bridge = bridge_to(emulator, MOCAP)
    with motion_capture(emulator, bridge.connection.mocap.forward, orientation):
        assert not failures(bridge)
    poses = {data for data in emulator.received.copy() if data[0] >> 4 == 6}
    assert all(data.startswith(header + bytes.fromhex("0000803f 000000c0 00000000")) for data in poses)
    assert emulator.cf.parameters["kalman.initialYaw"] == pytest.approx(2 * orientation)


@pytest.mark.parametrize(
    ("position", "attitude", "advice"),
    [
        ((1500, 0, 0), (0, 0, 0, 1), "send metres"),
        ((0, 0, 0), (0.7071, 0, 0, 0.7071), "x forward and z up"),
        ((math.nan, 0, 0), (0, 0, 0, 1), "no pose is arriving"),
    ],
)
def test_implausible_motion_capture_is_refused(emulate, bridge_to, position, attitude, advice):
    bridge = bridge_to(emulator := emulate(positioning="mocap"), MOCAP | QUICK)
    with motion_capture(emulator, lambda *_: bridge.connection.mocap.forward(position, attitude)):
        assert advice in " ".join(failures(bridge).values())
