import numpy as np
import pytest

from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.experiments.oscillation import LASTING, lasting_oscillation

TIME = np.arange(0, 40, 0.01)


def judged(error):
    """Judge a flight along a line of 4 s, with this error across it and a guard that noticed nothing."""
    steps = np.zeros((len(TIME), RECORD.size))
    x = np.sin(np.pi / 2 * TIME)
    steps[:, RECORD.time], steps[:, RECORD.lap] = TIME, TIME / 4
    steps[:, RECORD.target_acceleration][:, 0] = -((np.pi / 2) ** 2) * x
    return lasting_oscillation(FlightLog({}, steps, truth=np.column_stack([TIME, x, error, 1 + 0 * x])))


def swing(hertz, acceleration):
    return acceleration / (2 * np.pi * hertz) ** 2 * np.sin(2 * np.pi * hertz * TIME)


@pytest.mark.parametrize("hertz", [1.2, 2.33, 5, 9.1])
def test_a_planted_oscillation_is_measured(hertz):
    assert judged(swing(hertz, 1.0)) == pytest.approx(1, rel=0.1)


def test_a_sluggish_flight_is_not_oscillating():
    assert judged(swing(0.25, 2) + swing(0.5, 3)) < 0.01


def test_a_burst_that_dies_away_is_not_lasting():
    assert judged(swing(3, 5) * np.exp(-(((TIME - 20) / 1.0) ** 2))) < LASTING
    assert judged(swing(3, 1) * np.exp(-(((TIME - 20) / 7) ** 8))) > LASTING
