import casadi as ca
import numpy as np
import pytest

from ocp_sim.plant import Vehicle, attitude
from ocp_sim.plant.body import BODY
from ocp_sim.plant.firmware import COMMAND, cap, mix


def follow(config, seconds, thrust=9.81, **command):
    vehicle = Vehicle(config)
    vehicle.hold(COMMAND.pack(thrust=thrust, **command))
    for _ in range(round(seconds / vehicle.period)):
        vehicle.advance()
    return BODY.split(vehicle.body)


@pytest.mark.parametrize("vehicle", ["cf21", "cf21_upgrade", "cf21_brushless"])
def test_each_profile_hovers_on_its_nominal_thrust_and_follows_rates(bench_config, vehicle):
    config = bench_config(vehicle, drag=(0, 0, 0))
    assert follow(config, 2).acceleration[2] == pytest.approx(0, abs=0.02)
    assert follow(config, 2, body_rates=(0.1, -0.05, 3)).body_rates == pytest.approx(
        [0.1, -0.05, 0], abs=0.01
    )


@pytest.mark.parametrize("vehicle", ["cf21", "cf21_upgrade", "cf21_brushless"])
def test_the_nominal_rate_gain_is_the_firmwares(bench_config, vehicle):
    config = bench_config(vehicle, motor_lag=0)
    flying = Vehicle(config, period=0.002)
    flying.body[BODY.rotors] = 0.7
    flying.hold(COMMAND.pack(thrust=9.81, body_rates=(0.1, 0.1, 0)))
    flying.advance()
    gain = flying.body[BODY.body_rates][:2].mean() / 0.1 / 0.001  # The torque builds up over the tick.
    assert gain == pytest.approx(config["nominal.rate_gain"], rel=0.03)


def test_heading_is_reached_the_short_way_round(bench_config):
    config = bench_config(heading=3)
    assert follow(config, 0.15, heading=-3).body_rates[2] > 0
    assert float(attitude.heading(ca.DM(follow(config, 3, heading=-3).quaternion_xyzw))) == pytest.approx(
        -3, abs=0.01
    )


def test_the_integral_takes_up_an_off_centre_payload(bench_config):
    body = follow(bench_config(payload=0.01, payload_offset=(0.005, 0.005, 0)), 4)
    assert body.body_rates == pytest.approx(0, abs=1e-3)
    assert body.rotors[3] > body.rotors[1] + 0.01


def test_thrust_is_limited_and_cut_near_idle(bench_config):
    config = bench_config(motor_lag=0)
    assert follow(config, 0.1, thrust=100).rotors ** 2 == pytest.approx(60000 / 65535)
    assert not follow(config, 0.1, thrust=1.9).rotors.any()
    assert follow(config, 0.1, thrust=2.1).rotors.all()
    assert not follow(config, 0.1, thrust=0, body_rates=(5, 0, 0)).rotors.any()


def test_saturation_keeps_the_torque():
    shares = np.array(cap(mix(60000, ca.DM([20000, 0, 0])))).ravel()
    assert shares * 65535 == pytest.approx([45535, 45535, 65535, 65535])
