"""The quirks of the firmware's Lee and Mellinger controllers, each on a vehicle in the air."""

import numpy as np
import pytest

from ocp_sim.plant.body import BODY
from ocp_sim.plant.geometric import LAWS, LEE, MELLINGER, SETPOINT
from ocp_sim.plant.vehicle import Vehicle
from ocp_sim.scenarios import load_scenario

START = (0.0, 0.0, 50.0)
CALM = {"plant.sensing": "clean", "plant.motor_lag": 0.072, "plant.noise": 0, "plant.thrust_fade": 0}
HOVERING_MASS = {"lee": 0.039, "mellinger": 0.039 * 65535 / (4 * 0.18 * 132000)}


def fly(law, seconds, parameters=None, **setpoint):
    vehicle = Vehicle(load_scenario(overrides={**CALM, "plant.start": START}), 0, law)
    for name, value in {"mass": HOVERING_MASS[law.name], **(parameters or {})}.items():
        vehicle.parameters[getattr(law.parameters, name)] = value
    vehicle.hold(SETPOINT.pack(**{"full_state": 1, "position": START, **setpoint}))
    for _ in range(round(seconds / vehicle.period)):
        vehicle.advance()
    return vehicle


def offset(vehicle):
    return vehicle.body[BODY.position] - START


def test_stock_gains_reach_a_point_and_a_heading(onboard):
    vehicle = fly(LAWS[onboard], 8, position=(0.2, -0.1, 50.1), heading=0.3)
    assert offset(vehicle) == pytest.approx([0.2, -0.1, 0.1], abs=0.015)
    assert vehicle.body[BODY.quaternion_xyzw] == pytest.approx([0, 0, np.sin(0.15), np.cos(0.15)], abs=0.005)


def test_attitude_mode_is_right_handed_and_an_empty_setpoint_stops_the_motors(onboard):
    x, y, _ = offset(fly(LAWS[onboard], 1, full_state=0, thrust=35000, tilt=(0.1, 0.2)))
    assert x > 0.3 and y < -0.15
    assert not fly(LAWS[onboard], 0.1, full_state=0, position=0).body[BODY.rotors].any()


def test_lee_sags_by_its_mass_error_over_its_gain():
    sag = 9.81 * (0.039 / 0.0325 - 1) / 7
    assert offset(fly(LEE, 6, {"mass": 0.0325}))[2] == pytest.approx(-sag, rel=0.05)


def test_mellinger_floats_on_its_true_mass_since_mass_thrust_is_off():
    assert offset(fly(MELLINGER, 3, {"mass": 0.039}))[2] > 0.07


def test_only_mellinger_follows_a_roll_rate():
    assert offset(fly(LEE, 1, body_rates=(1, 0, 0)))[1] == pytest.approx(0, abs=1e-9)
    assert offset(fly(MELLINGER, 1, body_rates=(1, 0, 0)))[1] < -0.05


def test_only_mellinger_limits_its_integral():
    lee = fly(LEE, 20, {"mass": 0.0325})
    mellinger = fly(MELLINGER, 20, {"mass": 0.02})
    assert lee.memory[LEE.memory.integral][2] > 2 * lee.parameters[LEE.parameters.Kpos_I_limit]
    assert mellinger.memory[MELLINGER.memory.integral][2] == pytest.approx(0.4)


def test_levelling_leaves_lee_on_its_last_setpoint():
    stale = {"levelled": 1, "free_heading": 1, "acceleration": (1.4, 0, 0)}
    assert offset(fly(LEE, 5, **stale))[0] == pytest.approx(1.4 / 7, rel=0.05)
    assert offset(fly(MELLINGER, 5, **stale))[0] == pytest.approx(0, abs=1e-6)
