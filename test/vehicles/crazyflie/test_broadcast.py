import math
import time
from contextlib import closing

import pytest
from fixtures.emulator import config_for, wait_until
from fixtures.usb_radio import on_one_radio

pytest.importorskip("cflib")

from ocp_ros import Pose
from ocp_ros.quadrotor.mission.motion import heading_of
from ocp_ros.vehicles.crazyflie.broadcast import FrameCollector, broadcasting, pack
from ocp_ros.vehicles.crazyflie.connection import Connection
from ocp_ros.vehicles.crazyflie.modes import KALMAN

LEVEL = (0, 0, 0, 1)


def test_a_packet_holds_two_poses_or_four_positions():
    poses = {n: Pose(0.0, (1, -0.002, n), LEVEL if n < 4 else None) for n in range(1, 9)}
    packets = pack(poses | {9: Pose(0.0, (40, 0, 0), LEVEL)})
    assert [(packet.port, packet.channel, len(packet.data)) for packet in packets] == [
        (6, 1, 23),
        (6, 1, 12),
        (6, 2, 28),
        (6, 2, 7),
    ]
    assert packets[1].data.hex(" ") == "09 03 e8 03 fe ff b8 0b 00 00 00 c0"


def test_a_frame_leaves_with_its_last_pose_and_a_lost_vehicle_holds_up_none_for_long():
    sent = []
    collector = FrameCollector(50, lambda packets: sent.append((frame, list(packets[0].data[::7]))))
    for frame in range(20):
        for vehicle in (1, 2, 3) if frame < 10 else (1, 3):
            collector.offer(vehicle, Pose(frame / 100 + vehicle / 1e4, (0, 0, 0), None))
    assert [ids for frame, ids in sent if 2 < frame < 10] == [[1, 2, 3]] * 3
    assert [ids for frame, ids in sent if frame >= 14] == [[1, 3]] * 3


def test_two_vehicles_share_cflib_s_radio_and_each_takes_its_own_pose(emulate, cleanup):
    places = {1: (1.0, 0.5, 0.0), 2: (-1.0, 0.0, 0.0)}
    emulators = [
        emulate(settings={"plant.start": place, "plant.heading": 0.3 * n}, positioning="mocap", radio_id=n)
        for n, place in places.items()
    ]
    dongle = cleanup.enter_context(on_one_radio(emulators))
    connections = []
    for n, emulator in zip(places, emulators, strict=True):
        share = {"crazyflie.broadcast": True, "crazyflie.accelerometer_rate": 50, "crazyflie.mocap": "poses"}
        config = config_for(emulator, share | {"crazyflie.uri": f"radio://0/80/2M/E7E7E7E70{n}"})
        connections.append(cleanup.enter_context(closing(Connection(config, time.monotonic, lambda _: None))))
        connections[-1].modes.set(KALMAN)
    cleanup.enter_context(broadcasting(connections))

    def has_converged():
        for connection, (n, place) in zip(connections, places.items(), strict=True):
            connection.mocap.forward(place, (0, 0, math.sin(0.15 * n), math.cos(0.15 * n)))
        states = [connection.feed.states[-1] for connection in connections if connection.feed.states]
        found = [(*state.position, heading_of(state.quaternion_xyzw)) for state in states]
        return found == [pytest.approx((*place, 0.3 * n), abs=0.02) for n, place in places.items()]

    wait_until(has_converged)
    wait_until(lambda: has_converged() and any(len(packet) == 24 for packet in dongle.broadcasts))
    wait_until(lambda: all(state.specific_force for state in connections[0].feed.states[-10:]))
    assert not dongle.vain_reads
    single_pose = b"\x6d\x08"
    assert not any(data.startswith(single_pose) for emulator in emulators for data in emulator.received)
