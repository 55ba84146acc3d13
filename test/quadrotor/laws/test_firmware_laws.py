"""The tuner's model of the two laws, against the simulator's firmware, with which it shares no code."""

import numpy as np
import pytest
from fixtures.onboard import onboard_config, tuning_flight

from ocp_ros.flights.onboard import proven_parameters
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.tuning.tuner import Tuner
from ocp_ros.settings import InputError
from ocp_sim.experiments.streaming import PERIOD, full_states
from ocp_sim.lockstep import Simulation, fly
from ocp_sim.plant.body import BODY
from ocp_sim.plant.geometric import LAWS, SETPOINT
from ocp_sim.plant.vehicle import Vehicle


def streamed_error(controller, parameters):
    """Return the RMS error of a fresh vehicle on a circle, with none of our control."""
    vehicle, errors = Vehicle(onboard_config(controller), 1, law := LAWS[controller]), []
    for name, value in parameters.items():
        if name.startswith("ctrl"):
            vehicle.parameters[getattr(law.parameters, name.partition(".")[2])] = value
    for *fields, measured in full_states(sine_loop("circle", 6.0), laps=1):
        names = ("position", "velocity", "acceleration", "body_rates")
        vehicle.hold(SETPOINT.pack(full_state=1, **dict(zip(names, fields, strict=True))))
        vehicle.advance()
        errors += [vehicle.body[BODY.position] - fields[0] - PERIOD / 2 * fields[1]] * measured
    return np.sqrt(3 * np.mean(np.square(errors)))


def test_exported_gains_halve_the_stock_error_on_another_trajectory(onboard):
    hovering_mass = {"lee": 0.051, "mellinger": 0.051 / 1.45}[onboard]
    tuned = streamed_error(onboard, proven_parameters(tuning_flight(onboard)[1]).parameters)
    assert tuned < 0.5 * streamed_error(onboard, {"ctrl.mass": hovering_mass})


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
    simulation = Simulation(
        onboard_config(
            onboard,
            {
                "plant.motor_lag": 0.002,
                "plant.delay": 0,
                "tuner.paused": True,
                "nominal.rate_damping": 0,
                "nominal.delay": 0,
                "trajectory.period": 6,
            },
        )
    )
    simulation.advance(15)
    assert simulation.flight.phase is Phase.TRAJECTORY
    pairs = []
    for _ in range(300):
        simulation.advance(0.01)
        given = 0.18 * np.sum(simulation.plant.vehicle.body[BODY.rotors] ** 2) / 0.039
        pairs.append((simulation.flight.record[RECORD.thrust], given))
    reckoned, given = np.array(pairs).T
    assert np.ptp(given) > 3 and np.std(reckoned - given) < 0.15 and abs(np.mean(reckoned - given)) < 0.05


def test_the_published_tuners_are_refused():
    with pytest.raises(InputError, match="mgaps cannot tune"):
        Tuner(onboard_config("lee", {"tuner.method": "mgaps"}))


def test_a_radio_with_gaps_keeps_mellinger_softer():
    log = fly(
        onboard_config("mellinger", {"plant.gap_rate": 0.3, "flight.duration": 20, "trajectory.period": 7})
    )
    assert not log.crashed and log.updates[-1, UPDATE.peak_sensitivity].max() < 2.15
