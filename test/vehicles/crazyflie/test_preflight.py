import dataclasses
import math
import struct

import pytest

from ocp_ros.vehicles.errors import VehicleError
from ocp_sim.plant.body import BODY

QUICK = {"crazyflie.estimate_timeout": 2}
MOCAP = {"crazyflie.mocap": "/poses"}
CLEAN = {"plant.sensing": "clean"}


def failures(rig):
    rig.controller_alive = False
    return {check.name: check.message for check in rig.gate.check() if not check.ok}


@pytest.mark.parametrize(
    ("options", "name", "advice"),
    [
        ({"plant": {"plant.loss": 0.3}}, "link", "move the radio closer"),
        ({"plant": {"plant.delay": 0.1}}, "link", "2M channel"),
        (
            {"vehicle": "cf21_brushless", "settings": {"crazyflie.brushless": False}},
            "firmware",
            "cf21_brushless",
        ),
        (
            {"positioning": "mocap", "plant": CLEAN},
            "positioning",
            "fit a Lighthouse or Flow deck, or give --mocap",
        ),
        ({"plant": {"plant.start": (31, 0, 0)}, "settings": QUICK}, "filter", "move the origin"),
        ({"plant": CLEAN | {"plant.attitude_bias": 0.2}}, "level", "level floor"),
        ({"plant": {"plant.battery": 0.2}}, "battery", "charge or change it"),
        ({"settings": {"nominal.payload": 0.029}}, "thrust", "remove 6 g"),
    ],
)
def test_each_failure_says_what_to_do(make_rig, options, name, advice):
    found = failures(make_rig(**options))
    assert list(found) == [name]
    assert advice in found[name]


def test_the_round_trip_is_measured(make_rig):
    rig = make_rig(plant={"plant.delay": 0.04, "plant.jitter": 0})
    rig.run(1.5)
    assert rig.gate.condition()[1]["round_trip_ms"] == pytest.approx(40, abs=5)


def test_a_stall_while_connecting_does_not_refuse_a_healthy_link(make_rig):
    def stall_the_first_pings(rig):
        send = rig.wire.send_packet

        def send_and_stall(packet):
            if packet.port == 15 and packet.channel == 0:
                rig.wire.send_packet = send
                rig.emulator.inject("backlog", 0.6)
            send(packet)

        rig.wire.send_packet = send_and_stall

    rig = make_rig(before=stall_the_first_pings)
    assert rig.connection.link.shortest_round_trip() > 0
    assert not failures(rig)
    assert rig.gate.condition()[1]["state_age_ms"] < 30


def test_a_parameter_that_the_vehicle_lacks_is_named_but_refuses_nothing(make_rig):
    rig = make_rig(settings={"crazyflie.parameters": "pid_rate.yaw_kp=100 pid_rate.yaw_kq=1 ring.effect=7"})
    (check,) = [check for check in rig.gate.check() if check.name == "parameters"]
    assert check.ok
    assert "pid_rate.yaw_kq, ring.effect" in check.message
    assert "did you mean" in check.message


def test_a_blind_filter_is_steady_but_is_refused_and_nothing_is_armed(make_rig):
    rig = make_rig("cf21_brushless", settings=QUICK)
    rig.emulator.inject("positioning")
    with pytest.raises(VehicleError, match=r"unsure by 10\.00 m.*Lighthouse deck is calibrated"):
        rig.gate.clear()
    assert not rig.cf.supervisor.armed
    rig.emulator.inject("positioning", 0)
    assert not failures(rig)


def test_what_the_firmware_reports_is_refused(make_rig):
    rig = make_rig()
    preflight = rig.backend.preflight
    rig.until(lambda: preflight.link().ok)
    rig.cf.on_charger = True
    assert "unplug the cable" in preflight.supervisor().message
    rig.emulator.inject("tumble")
    rig.until(lambda: "stand it upright" in preflight.supervisor().message)
    rig.cf.parameters["motorPowerSet.enable"] = 1
    assert "defeats the emergency stop" in preflight.firmware().message
    rig.cf.parameters["system.selftestPassed"] = 0
    assert "self-test" in preflight.firmware().message
    link = rig.connection.link
    link.identity = dataclasses.replace(link.identity, device="Crazyflie Bolt")
    assert "only the Crazyflie 2" in preflight.firmware().message


def test_a_crash_is_cleared_by_the_next_take_off(make_rig):
    rig = make_rig()
    supervisor = rig.cf.supervisor
    supervisor._enter(type(supervisor.stage).CRASHED, rig.cf.now)
    assert "after a crash" in rig.gate.check()[2].message
    assert not rig.gate.condition()[1]["crashed"]  # It was not in a flight of ours.
    rig.gate.clear()
    assert supervisor.can_fly
    assert not supervisor.crashed


def test_a_heading_that_has_not_settled_is_refused(make_rig):
    rig = make_rig(plant=CLEAN, settings=QUICK)
    advance = rig.emulator.advance

    def turn_unseen_by_the_gyro():
        half = rig.now() / 4
        rig.cf.vehicle.body[BODY.quaternion_xyzw] = (0, 0, math.sin(half), math.cos(half))
        advance()

    rig.emulator.advance = turn_unseen_by_the_gyro
    assert "still turning" in failures(rig)["filter"]


@pytest.mark.parametrize(
    ("protocol", "markers", "header"),
    [(12, "body", b"\x6d\x08"), (12, "single", b"\x6c"), (9, "body", b"\x6c")],
)
def test_poses_go_whole_only_with_an_orientation_and_to_sound_firmware(make_rig, protocol, markers, header):
    plant = {"plant.start": (1, -2, 0), "plant.heading": 2, "plant.markers": markers}
    rig = make_rig(plant=plant, settings=MOCAP, protocol=protocol, positioning="mocap")
    assert not failures(rig)
    poses = [data for data in rig.emulator.received if data[0] >> 4 == 6]
    assert all(data.startswith(header) for data in poses)
    assert struct.unpack_from("<2f", poses[-1], len(header)) == pytest.approx((1, -2), abs=0.01)
    assert rig.cf.parameters["kalman.initialYaw"] == pytest.approx(2 if markers == "body" else 0, abs=0.02)


@pytest.mark.parametrize(
    ("position", "attitude", "advice"),
    [
        ((1500, 0, 0), (0, 0, 0, 1), "send metres"),
        ((0, 0, 0), (0.7071, 0, 0, 0.7071), "x forward and z up"),
        ((math.nan, 0, 0), (0, 0, 0, 1), "no pose is arriving on /poses"),
    ],
)
def test_implausible_motion_capture_is_refused(make_rig, position, attitude, advice):
    rig = make_rig(settings=MOCAP | QUICK, positioning="mocap")
    rig.emulator.on_pose = lambda _: rig.connection.mocap.forward(position, attitude)
    assert advice in failures(rig)["positioning"]
