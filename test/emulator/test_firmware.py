"""The emulated firmware, in lock step and on raw packets. No code of the bridge is involved."""

import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_sim.emulator import Model
from ocp_sim.emulator.crazyflie import Crazyflie
from ocp_sim.emulator.packing import pack_quaternion, unpack_quaternion
from ocp_sim.emulator.supervisor import Stage
from ocp_sim.emulator.variables import variables
from ocp_sim.plant.body import BODY
from ocp_sim.scenarios import load_scenario

HOVER = 35_000
PERFECT = {"sensing": "clean", "noise": 0, "motor_lag": 0.072}
RATES = {"Roll": 0, "Pitch": 0, "Yaw": 1}


def make(modes=None, height=50, plant=None, **model):
    """Return a booted vehicle. Its sensing is perfect unless `plant` says otherwise."""
    vehicle = "cf21_brushless" if model.get("brushless") else "cf21_upgrade"
    cf = Crazyflie(load_scenario(vehicle=vehicle, overrides={"plant": plant or PERFECT}), Model(**model))
    cf.parameters.update({f"flightmode.stabMode{axis}": mode for axis, mode in (modes or {}).items()})
    run(cf, 0.2, legacy(thrust=0))
    cf.vehicle.body[BODY.position] = (0, 0, height)
    return cf


def legacy(roll=0, pitch=0, yaw=0, thrust=HOVER):
    return 3, 0, struct.pack("<fffH", roll, pitch, yaw, thrust)


def run(cf, seconds, *packets):
    """Send `packets` at 100 Hz, and return what is logged."""
    logged = []
    for tick in range(round(seconds * 500)):
        if tick % 5 == 0:
            for packet in packets:
                cf.receive(*packet)
        logged += cf.tick()
    return logged


def logged(cf, name):
    return variables(cf)[name][1]()


@pytest.mark.parametrize(
    ("packet", "faster", "axis", "sign"),
    [  # power_distribution_quadrotor.c: M1 is front right, and the rest follow clockwise.
        (legacy(roll=30), {3, 4}, 0, 1),
        (legacy(pitch=30), {1, 4}, 1, -1),
        (legacy(yaw=30), {2, 4}, 2, 1),
    ],
)
def test_each_axis_drives_the_firmwares_motors_and_is_logged_with_its_sign(packet, faster, axis, sign):
    cf = make(RATES)
    run(cf, 0.004, packet)
    assert {n for n, motor in enumerate(cf.motors, 1) if motor > HOVER} == faster
    run(cf, 0.15, packet)
    assert sign * cf.vehicle.body[BODY.body_rates][axis] > 0.3
    assert logged(cf, f"stateEstimateZ.rate{list(RATES)[axis]}") > 300
    assert sign * logged(cf, f"gyro.{'xyz'[axis]}") > 15


def test_by_default_roll_and_pitch_are_angles_and_the_yaw_rate_is_negated_and_integrated():
    cf = make()
    run(cf, 1, legacy(yaw=30))
    run(cf, 1.5, legacy())
    _, _, z, w = cf.vehicle.body[BODY.quaternion_xyzw]
    assert math.degrees(2 * math.atan2(z, w)) == pytest.approx(-30, abs=2)
    cf = make()
    run(cf, 1, legacy(roll=6, pitch=10))
    x, y, _, _ = cf.vehicle.body[BODY.quaternion_xyzw]
    assert (math.degrees(2 * x), math.degrees(2 * y)) == pytest.approx((6, -10), abs=1)
    angles = [logged(cf, f"stateEstimate.{name}") for name in ("roll", "pitch", "yaw")]
    assert angles == pytest.approx((6, 10, 0), abs=1.5)  # Its pitch is inverted both ways.


def test_at_rest_the_accelerations_include_gravity_where_the_firmwares_do():
    cf = make(height=0)
    names = ("acc.x", "acc.z", "stateEstimate.az", "stateEstimateZ.az")
    assert [logged(cf, name) for name in names] == pytest.approx([0, 1, 0, 9810], abs=0.01)


def test_thrust_is_locked_until_a_zero_and_has_a_floor_and_a_cap():
    cf = make()
    cf.boot()
    for thrust, motor in [(HOVER, 0), (0, 0), (999, 0), (HOVER, HOVER), (65535, 60_000)]:
        run(cf, 0.2, legacy(thrust=thrust))
        assert cf.motors == pytest.approx([motor] * 4, abs=1)


def test_without_setpoints_it_levels_keeps_its_thrust_and_then_locks():
    cf = make(RATES)
    run(cf, 0.3, legacy(roll=40, thrust=50_000))
    run(cf, 1.9)
    assert cf.supervisor.stage is Stage.LEVEL_OUT
    assert abs(cf.vehicle.body[BODY.quaternion_xyzw][0]) < 0.05
    assert cf.vehicle.body[BODY.position][2] > 53
    run(cf, 0.3)
    run(cf, 0.3, legacy())
    assert cf.supervisor.info & 0x40 and cf.motors == [0] * 4


@pytest.mark.parametrize(
    ("after", "locked"), [([], True), ([(7, 0, b"\0")], False), ([(7, 1, bytes(5))], False)], ids=str
)
def test_falling_silent_right_after_a_landing_locks_it(after, locked):
    cf = make(height=0)
    run(cf, 0.2, legacy(thrust=20_000))
    run(cf, 0.02, legacy(thrust=0))
    run(cf, 2.5, *after)
    assert (cf.supervisor.stage is Stage.LOCKED) == locked


@pytest.mark.parametrize(
    ("protocol", "port", "heard"), [(7, 6, True), (12, 6, True), (12, 9, True), (10, 9, False)]
)
def test_the_watchdog_once_fed_locks_after_a_second_without_food(protocol, port, heard):
    cf = make(protocol=protocol)
    run(cf, 0.1, legacy(), (port, 1, b"\4"))
    run(cf, 0.9, legacy())
    assert min(cf.motors) > 0
    run(cf, 0.2, legacy())
    assert (cf.supervisor.stage is Stage.LOCKED) == heard


@pytest.mark.parametrize(("protocol", "arm"), [(9, (13, 0, b"\1\1")), (12, (9, 1, b"\1\1"))])
def test_a_brushless_one_needs_arming_idles_and_disarms_after_landing(protocol, arm):
    cf = make(height=0, brushless=True, protocol=protocol)
    run(cf, 0.2, legacy(thrust=20_000))
    assert cf.motors == [0] * 4
    run(cf, 0.7, legacy(thrust=0), arm)
    assert cf.motors == [7000] * 4 and cf.supervisor.info == 0b1010
    run(cf, 0.2, legacy(thrust=20_000))
    run(cf, 5.3, legacy(thrust=0))
    assert cf.motors == [0] * 4 and cf.supervisor.info == 0b1


@pytest.mark.parametrize(("protocol", "stage"), [(8, Stage.LOCKED), (9, Stage.CHECKED)])
def test_disarming_in_flight_locks_old_firmware(protocol, stage):
    cf = make(brushless=True, protocol=protocol)
    run(cf, 0.3, legacy(), (13, 0, b"\1\1"))
    run(cf, 0.3, legacy(), (13, 0, b"\1\0"))
    assert cf.supervisor.stage is stage


@pytest.mark.parametrize(("protocol", "stage"), [(7, Stage.LOCKED), (12, Stage.CRASHED)])
def test_a_tumble_stops_the_motors(protocol, stage):
    cf = make(height=0, protocol=protocol)
    run(cf, 0.1, legacy(thrust=20_000))
    cf.vehicle.body[BODY.quaternion_xyzw] = (1, 0, 0, 0)
    run(cf, 0.3, legacy(thrust=20_000))
    assert cf.supervisor.stage is stage and cf.motors == [0] * 4


@pytest.mark.parametrize(("protocol", "motor"), [(9, 0), (10, 20_000)])
def test_the_manual_packet_stops_the_motors_of_older_firmware(protocol, motor):
    cf = make(protocol=protocol)
    run(cf, 0.02, (7, 0, struct.pack("<BfffHB", 11, 0, 0, 0, 20_000, True)))
    assert cf.motors == pytest.approx([motor] * 4, abs=1)


def test_a_log_block_truncates_wraps_and_holds_26_bytes():
    cf = make(height=40.0009, uptime=(1 << 24) / 1000 - 0.2)
    number = list(variables(cf)).index("stateEstimateZ.z")
    entry = struct.pack("<BH", 5, number)
    assert cf.receive(5, 1, b"\6\7" + 9 * entry + b"\5") == b"\6\7\0"
    assert cf.receive(5, 1, b"\7\7" + 5 * entry) == b"\7\7\7"
    assert cf.receive(5, 1, b"\3\7\1") == b"\3\7\0"
    [(_, _, data)] = run(cf, 0.01)
    assert data == b"\7" + bytes([14, 0, 0]) + 13 * struct.pack("<h", 40_000 - 65_536)


@given(st.lists(st.floats(-1, 1), min_size=4, max_size=4).filter(lambda q: math.hypot(*q) > 0.1))
def test_a_packed_quaternion_is_the_same_rotation_to_us_and_to_cflib(parts):
    decompress = pytest.importorskip("cflib.utils.encoding").decompress_quaternion
    quaternion = [part / math.hypot(*parts) for part in parts]
    bits = pack_quaternion(quaternion)
    assert unpack_quaternion(bits) == pytest.approx(decompress(bits))
    assert abs(decompress(bits) @ quaternion) > math.cos(math.radians(0.3) / 2)


@given(st.lists(st.tuples(st.integers(0, 15), st.integers(0, 3), st.binary(max_size=30)), max_size=20))
def test_no_packet_breaks_it(packets):
    cf = make(height=0, plant={"noise": 0})
    assert all(len(cf.receive(*packet) or b"") <= 30 for packet in packets)
    run(cf, 0.02)
    assert all(map(math.isfinite, cf.vehicle.body))


def write(cf, name, value):
    """Write a parameter over the link."""
    letter = "f" if isinstance(value, float) else "B"
    cf.receive(2, 2, struct.pack(f"<H{letter}", list(cf.parameters).index(name), value))


def in_motion_capture(**model):
    cf = make(height=0, plant={"noise": 0, "flaws": "none"}, positioning="mocap", **model)
    write(cf, "stabilizer.estimator", 2)
    return cf


QUARTER_TURN = (0, 0, math.sqrt(0.5), math.sqrt(0.5))


@pytest.mark.parametrize(
    ("packet", "yaw"),
    [
        ((6, 0, struct.pack("<3f", 1, 2, 0)), 0),
        ((6, 1, struct.pack("<B7f", 8, 1, 2, 0, *QUARTER_TURN)), 90),
        ((6, 2, struct.pack("<B3hB3h", 0xE7, 1000, 2000, 0, 3, 9, 9, 9)), 0),
        ((6, 1, struct.pack("<BB3hI", 9, 0xE7, 1000, 2000, 0, pack_quaternion(QUARTER_TURN))), 90),
    ],
    ids=["position", "pose", "packed position", "packed pose"],
)
def test_the_filter_converges_on_each_form_of_pose(packet, yaw):
    cf = in_motion_capture()
    assert logged(cf, "kalman.varPX") == 100
    run(cf, 1, packet)
    estimate = [logged(cf, f"stateEstimate.{name}") for name in ("x", "y", "yaw")]
    assert estimate == pytest.approx([1, 2, yaw], rel=0.015, abs=0.01)  # On the floor it leans to yaw 0.
    assert logged(cf, "kalman.varPX") < 1e-4


def test_the_filter_obeys_its_parameters():
    variances = []
    for std in (0.01, 0.1):
        cf = in_motion_capture()
        write(cf, "locSrv.extPosStdDev", std)
        write(cf, "kalman.initialYaw", 1.0)
        write(cf, "kalman.resetEstimation", 1)
        run(cf, 1, (6, 0, bytes(12)))
        variances.append(logged(cf, "kalman.varPZ"))
        assert logged(cf, "stateEstimate.yaw") == pytest.approx(math.degrees(1), abs=0.1)
    assert variances[1] > 20 * variances[0]
    assert "kalman.dragB_x" in cf.parameters
    assert "kalman.dragB_x" not in in_motion_capture(protocol=10).parameters


@pytest.mark.parametrize(
    ("plant", "force_per_force_asked"),
    [({}, 1), ({"firmware": "released"}, 1.74), ({"motor_thrust": 0.198}, 1.1)],
)
def test_lee_works_in_the_newtons_of_its_build_whatever_the_true_motors(plant, force_per_force_asked):
    cf = make(plant=PERFECT | plant | {"thrust_fade": 0, "drag": (0, 0, 0)})
    write(cf, "stabilizer.controller", 5)
    write(cf, "ctrlLee.mass", 0.039)
    write(cf, "ctrlLee.Kpos_Pz", 0.0)
    write(cf, "ctrlLee.Kpos_Dz", 0.0)
    run(cf, 1, (7, 0, struct.pack("<B9hI3h", 6, *[0] * 9, pack_quaternion((0, 0, 0, 1)), 0, 0, 0)))
    assert logged(cf, "acc.z") == pytest.approx(force_per_force_asked, rel=0.01)


def test_idling_motors_do_not_count_as_flight_when_a_landed_vehicle_disarms():
    cf = make(height=0, brushless=True, protocol=9)
    run(cf, 0.3, legacy(thrust=20_000), (13, 0, b"\1\1"))
    run(cf, 2.5, legacy(thrust=0))
    while (cf.now + 2) % 40:  # Until the tick before the supervisor looks.
        cf.tick()
    cf.receive(13, 0, b"\1\0")
    cf.tick()
    assert cf.supervisor._last_thrust < cf.now - 2000
