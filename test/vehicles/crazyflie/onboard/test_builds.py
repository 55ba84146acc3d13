import numpy as np
import pytest
from fixtures.emulator import config_for
from fixtures.onboard import onboard_config

from ocp_ros import load_config
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.vehicles.crazyflie.onboard.builds import Build, adapt_to_build
from ocp_ros.vehicles.crazyflie.onboard.maps import start_onboard
from ocp_sim.lockstep import Simulation

RELEASED = Build((2026, 8), 12, 0.029)


@pytest.mark.parametrize(
    ("vehicle", "controller", "build", "motor_thrust", "thrust_scale"),
    [
        ("cf21_upgrade", "lee", RELEASED, 0.12, 1.8),
        ("cf21_upgrade", "mellinger", RELEASED, 0.18, 1.2),
        ("cf21_upgrade", "none", RELEASED, 0.18, 1.2),
        ("cf21_upgrade", "lee", Build((2026, 8), 12, 0.0325), 0.18, 1),
        ("cf21_upgrade", "lee", Build((), 12, 0.041), 0.18, 1),
        ("cf21_upgrade", "lee", Build((2025, 9, 1), 10, 0.029), 0.1125, 1.8),
        ("cf21_upgrade", "none", Build((2023, 11), 7, None), 0.18, 1),
        ("cf21", "lee", RELEASED, 0.12, 1),
        ("cf21", "lee", Build((), 9, 0.027), 0.159, 0.12 / 0.159),
        ("cf21_brushless", "lee", Build((2026, 8), 12, 0.0393), 0.2, 1),
    ],
)
def test_the_firmwares_newton_is_recognised(vehicle, controller, build, motor_thrust, thrust_scale):
    config = adapt_to_build(start_onboard(load_config(vehicle), controller), build)
    assert config["nominal.max_thrust"] == pytest.approx(4 * motor_thrust * 60000 / 65535, rel=0.005)
    assert config["nominal.thrust_scale"] == pytest.approx(thrust_scale, rel=0.005)
    assert adapt_to_build(config, build) == config


def test_a_measured_thrust_scale_is_kept():
    config = load_config("cf21_upgrade", {"nominal.thrust_scale": 1.15})
    assert adapt_to_build(config, RELEASED) == config


def test_the_build_is_read_whatever_mass_has_been_written(emulate):
    pytest.importorskip("cflib")
    from ocp_ros.vehicles.crazyflie.connection import visit
    from ocp_ros.vehicles.crazyflie.onboard.vehicle import read_build

    emulator = emulate(settings={"plant.firmware": "released"})
    emulator.cf.parameters["ctrlLee.mass"] = 0.0325
    with visit(config_for(emulator)) as connection:
        assert read_build(connection) == Build((2026, 8), 12, pytest.approx(0.029))


def test_a_blind_descent_on_the_released_binary_neither_climbs_nor_falls(onboard):
    simulation = Simulation(
        onboard_config(onboard, {"plant.firmware": "released", "trajectory.name": "hover"})
    )
    simulation.advance(8)
    assert simulation.flight.phase is Phase.TRAJECTORY
    simulation.flight.report_vehicle(fault="The vehicle has lost its positioning.")
    log = simulation.run()
    heights = log.truth[800:, 3]
    assert not log.crashed
    assert heights.max() < heights[0] + 0.1
    assert np.diff(heights).min() / 0.01 > -1.3
