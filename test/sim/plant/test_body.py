import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ocp_sim.plant import Vehicle
from ocp_sim.plant.body import BODY
from ocp_sim.plant.firmware import MOTORS
from ocp_sim.settings import FLAWS

HOVER = 0.039 * 9.81 / 4 / 0.18


def spin(config, motors, seconds, **start):
    vehicle = Vehicle(config, firmware=MOTORS, period=0.002)
    for name, value in start.items():
        vehicle.body[getattr(BODY, name)] = value
    vehicle.hold(np.broadcast_to(motors, 4))
    for _ in range(round(seconds / 0.002)):
        vehicle.advance()
    return BODY.split(vehicle.body)


def test_rotor_speed_lags_by_its_time_constant(bench_config):
    assert spin(bench_config(motor_lag=0.1), 0.64, 0.1).rotors == pytest.approx(0.8 * (1 - np.exp(-1)))


def test_motors_saturate(bench_config):
    body = spin(bench_config(motor_lag=0, drag=(0, 0, 0)), 5.0, 0.1)
    assert body.acceleration[2] == pytest.approx(4 * 0.18 / 0.039 - 9.81)


@pytest.mark.parametrize(
    ("motor", "signs"), [(0, (-1, -1, -1)), (1, (-1, 1, 1)), (2, (1, 1, -1)), (3, (1, -1, 1))]
)
def test_each_motor_turns_the_body_as_on_a_crazyflie(bench_config, motor, signs):
    motors = 0.1 * np.eye(4)[motor]
    body = spin(bench_config(), motors, 0.002, rotors=np.sqrt(motors))
    levers = np.array([0.046 / 2**0.5, 0.046 / 2**0.5, 0.0052])
    assert body.body_rates / 0.002 == pytest.approx(0.018 * levers * signs / [16.8e-6, 16.8e-6, 29.8e-6])


def test_a_free_body_keeps_its_angular_momentum(bench_config):
    inertia = np.array([16e-6, 20e-6, 30e-6])
    rates = np.array([1.0, 2.0, 1.5])
    body = spin(bench_config(inertia=inertia), 0, 1, body_rates=rates)
    momentum = Rotation.from_quat(body.quaternion_xyzw).apply(inertia * body.body_rates)
    assert momentum == pytest.approx(inertia * rates, abs=2e-7)


def test_drag_and_panel_carry_the_vehicle_with_the_wind(bench_config):
    body = spin(bench_config(wind=(2, 0, 0), panel=0.0234), HOVER, 1, rotors=HOVER**0.5)
    assert body.velocity == pytest.approx([2 * (1 - np.exp(-1)), 0, 0], abs=2e-3)
    assert body.wind_force == pytest.approx([2 * 0.039, 0, 0])


def test_a_payload_weighs_until_it_is_dropped(bench_config):
    config = bench_config(payload=0.013, payload_drop=0.5, drag=(0, 0, 0))
    assert spin(config, HOVER, 0.4, rotors=HOVER**0.5).acceleration[2] == pytest.approx(-9.81 / 4)
    assert spin(config, HOVER, 0.6, rotors=HOVER**0.5).acceleration[2] == pytest.approx(0, abs=1e-9)


def test_a_payload_ahead_of_the_centre_pulls_the_nose_down(bench_config):
    body = spin(bench_config(payload=0.013, payload_offset=(0.01, 0, 0)), HOVER, 0.002, rotors=HOVER**0.5)
    inertia = 16.8e-6 + 0.039 * 0.013 / 0.052 * 0.01**2
    assert body.body_rates / 0.002 == pytest.approx([0, 0.0025 * 0.039 * 9.81 / inertia, 0], abs=1e-9)


def test_the_battery_sags_drains_and_takes_thrust_with_it(bench_config):
    config = bench_config(endurance=2, battery_reserve=0, thrust_fade=0.1, drag=(0, 0, 0))
    fresh, half, flat = (spin(config, HOVER, seconds, rotors=HOVER**0.5) for seconds in (0.002, 1, 2))
    assert spin(config, 0, 1).battery_v == pytest.approx(4.2)
    assert fresh.battery_v == pytest.approx(4.2 - 0.45 * HOVER**1.5, abs=0.01)
    assert half.drained == pytest.approx(0.5)
    assert flat.battery_v < 3 < half.battery_v
    assert half.acceleration[2] == pytest.approx(9.81 * 0.1 * (half.battery_v - 3.7))


def test_draining_stops_at_the_reserve(bench_config):
    assert spin(bench_config(endurance=1, battery_sag=0), HOVER, 3).battery_v == pytest.approx(
        3.5 + 0.7 * 0.4
    )


def test_the_floor_holds_the_vehicle_until_thrust_lifts_it(bench_config):
    config = bench_config(start=(1, 2, 0), wind=(5, 0, 0))
    held = spin(config, 0.95 * HOVER, 1)
    assert held.grounded and list(held.position) == [1, 2, 0]
    assert spin(config, 1.1 * HOVER, 1).position[2] > 0.1


@pytest.mark.parametrize(
    ("height", "roll", "crashed"), [(0.1, 0.3, False), (0.5, 0, True), (0.02, 1.2, True)]
)
def test_a_fast_or_tilted_fall_is_a_crash(bench_config, height, roll, crashed):
    attitude = Rotation.from_euler("x", roll).as_quat()
    body = spin(bench_config(start=(0, 0, height)), 0, 1, quaternion_xyzw=attitude)
    assert body.grounded and body.crashed == crashed
    assert body.quaternion_xyzw == pytest.approx(attitude if crashed else [0, 0, 0, 1])


def test_the_ideal_vehicle_is_equation_5_18_with_drag(bench_config):
    vehicle = Vehicle(bench_config("ideal"))
    rotation = Rotation.from_rotvec([0.3, -0.2, 1])
    v = np.array([1, -2, 0.5])
    w = np.array([1, 2, -1.0])
    vehicle.body[BODY.span("velocity", "body_rates")] = [*v, *rotation.as_quat(), *w]
    vehicle.advance()  # The onboard estimate catches up.
    before = BODY.split(vehicle.body.copy())
    vehicle.hold([12, 3, 1, 0, 0, 237.5, 29.7])
    vehicle.advance()

    after = BODY.split(vehicle.body)
    rotation = Rotation.from_quat(before.quaternion_xyzw)
    clamp = np.array([268, 268, 56])
    torque = clamp * np.tanh(np.array([237.5, 237.5, 29.7]) * ([3, 1, 0] - w) / clamp)
    acceleration = rotation.apply([0, 0, 12]) - [0, 0, 9.81] - 0.6 * before.velocity
    assert after.position == pytest.approx(before.position + 0.002 * before.velocity, abs=1e-12)
    assert after.velocity == pytest.approx(before.velocity + 0.002 * acceleration, abs=1e-12)
    assert after.quaternion_xyzw == pytest.approx((rotation * Rotation.from_rotvec(0.002 * w)).as_quat())
    assert after.body_rates == pytest.approx(w + 0.002 * torque)


def flawed(bench_config, **plant):
    """Return settings with no flaw but those named."""
    none = {name.removeprefix("plant."): 0 for name in FLAWS}
    return bench_config(**none | {"flaws": "all"} | plant)


def test_the_thrust_is_curved_and_whole_at_full_scale(bench_config):
    config = flawed(bench_config, thrust_curve=0.3, motor_lag=0)
    assert spin(config, 0.5, 0.01).rotors ** 2 == pytest.approx(0.7 * 0.5 + 0.3 * 0.5**2)
    assert spin(config, 1, 0.01).rotors == pytest.approx(1)


def test_rotors_speed_up_faster_than_they_slow_down(bench_config):
    config = flawed(bench_config, lag_asymmetry=0.2, motor_lag=0.09)
    assert spin(config, 1, 0.08).rotors == pytest.approx(1 - np.exp(-1))
    assert spin(config, 0, 0.1, rotors=1).rotors == pytest.approx(np.exp(-1))


def test_unequal_motors_give_a_torque_and_the_same_thrust(bench_config):
    body = spin(flawed(bench_config, motor_spread=0.03), HOVER, 0.002, rotors=HOVER**0.5)
    assert body.acceleration == pytest.approx([0, 0, 0], abs=1e-6)
    assert np.linalg.norm(body.body_rates) > 0.005


@pytest.mark.parametrize(("height", "gain"), [(0.046, 0.075), (0.46, 0.15 / 101)])
def test_the_floor_adds_thrust(bench_config, height, gain):
    config = flawed(bench_config, ground_effect=0.15, start=(0, 0, height))
    assert spin(config, HOVER, 0.002, rotors=HOVER**0.5).acceleration[2] == pytest.approx(gain * 9.81)


def test_a_load_swings_as_a_pendulum_about_the_common_centre(bench_config):
    config = bench_config(payload=0.013, string=0.2, drag=(0, 0, 0))
    hover = HOVER * 0.052 / 0.039
    half_period = np.pi * np.sqrt(0.2 / 9.81 * 0.039 / 0.052)
    body = spin(config, hover, half_period, rotors=hover**0.5, load_position=(0.02, 0, 500 - 0.1995))
    assert body.load_position[0] - body.position[0] == pytest.approx(-0.02, rel=0.05)
    assert 0.039 * body.position[0] + 0.013 * body.load_position[0] == pytest.approx(0.013 * 0.02, rel=0.03)
    assert body.position[2] == pytest.approx(500, abs=0.002)


def test_a_load_on_the_floor_weighs_nothing_until_its_string_is_taut(bench_config):
    config = bench_config(payload=0.015, string=0.15, start=(0, 0, 0), drag=(0, 0, 0))
    slack = spin(config, 1.2 * HOVER, 0.3, rotors=(1.2 * HOVER) ** 0.5)
    assert slack.acceleration[2] == pytest.approx(0.2 * 9.81)
    tethered = spin(config, 1.2 * HOVER, 5)
    assert tethered.position[2] == pytest.approx(0.15, abs=0.01)


def test_sensors_above_the_centre_swing_with_the_body(bench_config):
    config = flawed(bench_config, marker_height=0.02, imu_height=0.01)
    body = spin(config, 0, 0.002, body_rates=(0, 5, 0))
    assert body.marker_velocity - body.velocity == pytest.approx([0.1, 0, 0], abs=0.002)
    assert body.imu_acceleration - body.acceleration == pytest.approx([0, 0, -0.25], abs=0.005)


def test_the_floor_levels_the_vehicle_at_a_rate_that_a_gyro_can_follow(bench_config):
    vehicle = Vehicle(bench_config(start=(0, 0, 0)), firmware=MOTORS, period=0.002)
    carried = Rotation.from_euler("zx", (1, 0.4))
    vehicle.body[BODY.quaternion_xyzw] = carried.as_quat()
    for _ in range(50):
        vehicle.advance()
        assert np.linalg.norm(vehicle.body[BODY.body_rates]) < 10.001
        carried *= Rotation.from_rotvec(0.002 * vehicle.body[BODY.body_rates])
    assert carried.as_quat() == pytest.approx(vehicle.body[BODY.quaternion_xyzw], abs=1e-6)
    assert carried.apply([0, 0, 1]) == pytest.approx([0, 0, 1], abs=1e-6)
