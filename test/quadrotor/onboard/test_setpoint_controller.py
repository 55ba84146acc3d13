import numpy as np
import pytest
from fixtures.onboard import onboard_config, tuning_flight

from ocp_ros.flights.metrics import summarise
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.vehicles.crazyflie.onboard.setpoints import first_parameters
from ocp_sim.lockstep import Simulation, fly


def test_an_unannounced_payload_is_weighed(onboard):
    simulation, _ = tuning_flight(onboard)
    assert next(iter(simulation.plant.parameters.values())) == pytest.approx(0.051, rel=0.015)


def test_a_dropped_payload_is_followed(onboard):
    log = fly(
        onboard_config(onboard, {"plant.payload_drop": 14, "flight.duration": 14, "trajectory.period": 7})
    )
    assert not log.failure and log.steps[log.tracking, RECORD.mass_ratio][-1] == pytest.approx(1, abs=0.04)


def test_parameters_change_at_one_to_five_hertz_while_tuning(onboard):
    steps = tuning_flight(onboard)[1].steps
    steps = steps[steps[:, RECORD.phase] == Phase.TUNING][:400]
    written = np.column_stack([steps[:, RECORD.log_gains], steps[:, RECORD.mass_ratio]])
    gaps = np.diff(steps[1:, RECORD.time][np.diff(written, axis=0).any(axis=1)])
    assert gaps.min() >= 0.2 and gaps.max() <= 1


def test_a_failsafe_brings_the_starting_gains_back_and_keeps_the_mass(onboard):
    simulation = Simulation(config := onboard_config(onboard, {"trajectory.period": 7}))
    (mass, _), *gains = first_parameters(config).items()
    simulation.advance(15)
    assert not set(gains) <= set(simulation.plant.parameters.items())
    simulation.plant.configure(config.replace({"plant.battery": 0.01}))
    log = simulation.run()
    assert "battery" in log.failure and not log.crashed
    assert simulation.plant.parameters[mass] == pytest.approx(0.051, rel=0.03)
    # Lee's attitude integral rises slowly, and may still be on its way.
    assert {gain for gain in gains if "KI_" not in gain[0]} <= set(simulation.plant.parameters.items())


def test_a_blind_descent_is_flown_in_attitude_mode(onboard):
    simulation = Simulation(onboard_config(onboard, {"trajectory.period": 7}))
    simulation.advance(12)
    simulation.flight.report_vehicle(fault="The vehicle has lost its positioning.")
    log = simulation.run()
    assert log.failure and not log.crashed
    assert np.abs(log.truth[:, 1:3]).max() < 1.5


@pytest.mark.parametrize("controller", ["lee", "mellinger"])
def test_motors_too_slow_for_the_stock_gains_crash_nothing(controller):
    log = fly(
        onboard_config(controller, {"plant.motor_lag": 0.145, "flight.duration": 15, "trajectory.period": 7})
    )
    assert not (log.crashed or log.failure) and log.steps[-500:, RECORD.oscillation].max() < 1


def test_slow_motors_in_a_wind_track_no_worse_than_on_the_stock_gains(onboard):
    slow = {
        "plant.motor_lag": 0.11,
        "plant.velocity_lag": 0.025,
        "plant.wind": (2.5, 0, 0),
        "plant.gust": 0.2,
    }
    config = onboard_config(onboard, slow | {"flight.duration": 25, "trajectory.period": 7})
    tuned, fixed = (fly(config.replace({"tuner.method": method})) for method in ("guarded", "fixed"))
    assert summarise(tuned)["rms_error_m"] < summarise(fixed)["rms_error_m"]
    integral = tuned.steps[tuned.tracking, RECORD.log_gains.start][::100]
    assert np.abs(np.diff(integral)).max() < 0.15  # In a second.


def test_quick_motors_earn_mellinger_no_gains_that_a_gap_of_the_radio_would_upset():
    config = onboard_config(
        "mellinger", {"plant.motor_lag": 0.035, "plant.payload": 0, "flight.auto_tune": True}
    )
    assert summarise(fly(config))["gains"]["attitude_xy"] < 3600
