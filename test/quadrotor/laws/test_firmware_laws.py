"""The tuner's model of the two laws, against the simulator's firmware, with which it shares no code."""

import numpy as np
import pytest
from fixtures.onboard import onboard_config, tuning_flight

from ocp_ros.flights.onboard import proven_parameters
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.tuning.tuner import Tuner
from ocp_ros.settings import InputError
from ocp_sim.benchmarks.onboard import stock_parameters, streamed_error
from ocp_sim.lockstep import Simulation, fly
from ocp_sim.plant.body import BODY


def test_exported_gains_halve_the_stock_error_on_another_trajectory(onboard):
    config = onboard_config(onboard)
    circle = sine_loop("circle", 6.0)
    exported = proven_parameters(tuning_flight(onboard)[1]).parameters
    stock = stock_parameters(onboard, mass_ratio=0.051 / 0.039)
    assert streamed_error(config, exported, circle) < 0.5 * streamed_error(config, stock, circle)


def test_no_vertical_gain_is_so_high_that_a_jolt_would_take_all_thrust():
    quick = {"plant.motor_lag": 0.035, "plant.payload": 0, "flight.duration": 12, "trajectory.period": 7}
    log = fly(onboard_config("mellinger", quick))
    highest = by_name(log.steps[:, RECORD.log_gains].max(axis=0))
    assert 15.5 < highest["velocity_z"] < 16.01
    assert highest["position_z"] < 60.01


def test_the_result_keeps_its_margins(onboard):
    _, log = tuning_flight(onboard)
    assert log.updates[-1, UPDATE.peak_sensitivity].max() < 1.03 * log.settings["tuner.max_sensitivity"]
    assert not log.steps[:, RECORD.rollbacks].any()


@pytest.mark.parametrize(("delay", "lag"), [(0.01, 0.04), (0.035, 0.09)])
def test_a_planted_delay_and_lag_are_recovered(onboard, delay, lag):
    planted = {"plant.delay": delay, "plant.motor_lag": lag, "flight.duration": 8, "trajectory.period": 7}
    update = fly(onboard_config(onboard, planted)).updates[-1]
    assert update[UPDATE.delay] == pytest.approx(delay, abs=0.004)
    assert update[UPDATE.motor_lag] == pytest.approx(lag, rel=0.25)


def test_the_reckoned_thrust_is_what_the_vehicle_commands(onboard):
    instant = {"plant.motor_lag": 0.002, "plant.delay": 0, "nominal.delay": 0, "nominal.rate_damping": 0}
    soft = {"gains.rate_xy": 70, "gains.attitude_xy": 420, "gains.position_xy": 7, "gains.velocity_xy": 4}
    held = {"tuner.paused": True, "trajectory.period": 6}
    simulation = Simulation(onboard_config(onboard, instant | soft | held))
    simulation.advance(15)
    assert simulation.flight.phase is Phase.TRAJECTORY
    pairs = []
    for _ in range(300):
        simulation.advance(0.01)
        given = 0.18 * np.sum(simulation.plant.vehicle.body[BODY.rotors] ** 2) / 0.039
        pairs.append((simulation.flight.record[RECORD.thrust], given))
    reckoned, given = np.array(pairs).T
    assert np.ptp(given) > 3
    assert np.std(reckoned - given) < 0.15
    assert abs(np.mean(reckoned - given)) < 0.05


def test_the_published_tuners_are_refused():
    with pytest.raises(InputError, match="mgaps cannot tune"):
        Tuner(onboard_config("lee", {"tuner.method": "mgaps"}))


def test_a_radio_with_gaps_keeps_mellinger_softer():
    log = fly(
        onboard_config("mellinger", {"plant.gap_rate": 0.3, "flight.duration": 20, "trajectory.period": 7})
    )
    assert not log.crashed and log.updates[-1, UPDATE.peak_sensitivity].max() < 2.15
