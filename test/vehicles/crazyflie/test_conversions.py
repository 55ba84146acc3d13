"""The bytes on the wire, per axis, as the firmware's source has them. No emulator code is involved.

crtp_commander_rpyt.c reads roll, pitch and yaw as floats in degrees, then a 16-bit thrust. controller_pid.c
compares those rates with gyro.x, −gyro.y and gyro.z. stabilizer.c logs gyro.x, −gyro.y and gyro.z in mrad/s.
"""

import math
import struct

import numpy as np
import pytest
from fixtures.emulator import wait_until
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("cflib")

from cflib.utils.encoding import compress_quaternion

from ocp_ros.quadrotor.signals import Command
from ocp_ros.vehicles.crazyflie.conversions import (
    TELEMETRY,
    Setpoint,
    Status,
    to_percent,
    to_setpoint,
    to_telemetry,
)

RATE = math.radians(90)


@pytest.mark.parametrize(
    ("command", "wire"),
    [  # 90.0 is 0000b442, and −90.0 is 0000b4c2. Half thrust is 30000, or 3075.
        (Command(8, (RATE, 0, 0)), "3c 0000b442 00000080 00000000 3075"),
        (Command(8, (0.0, RATE, 0)), "3c 00000000 0000b4c2 00000000 3075"),
        (Command(8, (0.0, 0.0, RATE)), "3c 00000000 00000080 00000000 3075"),
        (Command(8, heading=math.pi / 2), "3c 00000000 00000080 0000b442 3075"),
        (Command(8, heading=3 * math.pi / 2), "3c 00000000 00000080 0000b4c2 3075"),
        (Command(99), "3c 00000000 00000080 00000000 60ea"),
        (Command(1e-6), "3c 00000000 00000080 00000000 e803"),
        (Command(0, (RATE, RATE, 0), 1), "3c 00000000 00000080 00000000 0000"),
    ],
)
def test_a_command_on_the_wire(emulate, connect, command, wire):
    link = connect(emulator := emulate())
    link.cf.commander.send_setpoint(*to_setpoint(command, max_thrust=16))
    sent = wait_until(lambda: [data for data in emulator.received.copy() if data[0] >> 4 == 3])
    assert sent == [bytes.fromhex(wire)]


def test_a_blind_descent_on_the_wire(emulate, connect):
    """crtp_commander_generic.c, type 11: level, no yaw rate, the same counts, and the flag for angles."""
    link = connect(emulator := emulate())
    link.cf.commander.send_setpoint_manual(0.0, 0.0, 0.0, to_percent(Setpoint(thrust=30_000)), rate=False)
    [sent] = wait_until(lambda: [data for data in emulator.received.copy() if data[0] >> 4 == 7])
    assert struct.unpack("<BBfffHB", sent) == (0x7C, 11, 0, 0, 0, pytest.approx(30_000, abs=1), 0)


def from_wire(text):
    return to_telemetry(0.0, struct.unpack("<6hI3hHH", bytes.fromhex(text)))


def test_a_state_on_the_wire():
    state, status, battery_v = from_wire("e803 30f8 b80b 6400 38ff 2c01 000000c0 0a00 1400 1e00 1e00 740e")
    assert state.position == (1, -2, 3)
    assert state.velocity == (0.1, -0.2, 0.3)
    assert state.body_rates == (0.01, -0.02, 0.03)
    assert status == Status.ARMED | Status.AUTO_ARM | Status.CAN_FLY | Status.FLYING
    assert battery_v == 3.7


@pytest.mark.parametrize(  # quatcompress.h: w's place on top, then x, y and z. 361 / 511 / √2 is a half.
    ("bits", "xyz"),
    [
        (0xD6900000, (0.5, 0, 0)),
        (0xC005A400, (0, 0.5, 0)),
        (0xC0000169, (0, 0, 0.5)),
        (0xC0000369, (0, 0, -0.5)),
    ],
)
def test_an_attitude_on_the_wire(bits, xyz):
    state = from_wire(bytes(12).hex() + bits.to_bytes(4, "little").hex() + bytes(10).hex()).state
    assert state.quaternion_xyzw == pytest.approx([*xyz, 0.75**0.5], abs=1e-3)


def test_the_block_is_in_the_order_that_is_decoded():
    assert [name.partition(".")[2] for name in TELEMETRY] == (
        ["x", "y", "z", "vx", "vy", "vz", "quat", "rateRoll", "ratePitch", "rateYaw", "info", "vbatMV"]
    )


@given(st.floats(), st.floats(), st.floats(), st.floats())
def test_any_command_is_refused_or_fits_its_packet(thrust, roll_rate, pitch_rate, heading):
    setpoint = to_setpoint(Command(thrust, (roll_rate, pitch_rate, 0), heading), 16.9)
    if not all(map(math.isfinite, (thrust, roll_rate, pitch_rate, heading))):
        assert setpoint is None
    elif setpoint not in (None, Setpoint()):
        assert 1000 <= setpoint.thrust <= 60_000
        assert max(abs(setpoint.roll), abs(setpoint.pitch)) <= 2000 and abs(setpoint.yaw) <= 180


@pytest.mark.parametrize("flight", ["B2_circle_fast_rep1", "B3_figure8_medium_rep1"])
def test_a_real_flight_decodes_to_what_vicon_saw(shared_data, flight):
    """Pack a real vehicle's estimate and gyro as its firmware does, and compare with motion capture."""
    from scipy.spatial.transform import Rotation

    log = np.genfromtxt(shared_data / "nanobench" / f"{flight}.csv", delimiter=",", names=True)
    log = log[log["pz"] > 0.3]

    def columns(pattern, axes="xyz"):
        return np.column_stack([log[pattern.format(axis)] for axis in axes])

    attitudes = columns("att_stateEstimate_q{}", "xyzw")
    motion = 1000 * np.hstack([columns("est_stateEstimate_{}"), columns("est_stateEstimate_v{}")])
    gyro = 1000 * columns("imu_gyro_{}") * [1, -1, 1]
    states = [
        to_telemetry(0, [*map(int, moving), compress_quaternion(attitude), *map(int, rates), 0, 0]).state
        for moving, attitude, rates in zip(motion, attitudes, gyro, strict=True)
    ]
    vicon = Rotation.from_quat(columns("q{}", "xyzw"))
    span = 10  # Rates are compared over 0.1 s, since a difference of Vicon's attitudes is noisy.
    rates = np.cumsum([state.body_rates for state in states], axis=0) * 0.01
    pairs = {
        "position": ([state.position for state in states], columns("p{}")),
        "velocity": ([state.velocity for state in states], columns("v{}")),
        "attitude": (Rotation.from_quat([s.quaternion_xyzw for s in states]).as_rotvec(), vicon.as_rotvec()),
        "turn": (rates[span:] - rates[:-span], (vicon[:-span].inv() * vicon[span:]).as_rotvec()),
    }
    for name, (ours, theirs) in pairs.items():
        agreement = [np.corrcoef(np.array(ours)[:, axis], theirs[:, axis])[0, 1] for axis in range(3)]
        assert min(agreement) > 0.7, (name, agreement)

    # The log has the firmware's own Euler pitch too, which is the inverted one.
    assert np.corrcoef(log["att_stateEstimate_pitch"], pairs["attitude"][0][:, 1])[0, 1] < -0.99
