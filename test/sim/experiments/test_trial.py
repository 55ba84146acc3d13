import math

import numpy as np
import pytest

from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.experiments.trial import reduce


def trial(error, seconds=20, **outcome):
    """A flight with laps of 4 s, which reaches its trajectory after 5 s."""
    time = np.arange(-5, seconds, 0.01)
    steps = np.zeros((len(time), RECORD.size))
    steps[:, RECORD.time], steps[:, RECORD.lap], steps[:, RECORD.thrust] = time + 5, time / 4, 10
    steps[:, RECORD.position][:, 0] = error(time)
    steps[:, RECORD.velocity][:, 1], steps[:, RECORD.feed_rates][:, 2] = 2, 3
    return reduce(FlightLog({"flight.duration": 20}, steps, **outcome))


def test_cost_is_the_thesiss_from_the_start_of_the_trajectory():
    cost = trial(lambda time: 0.1).cost
    assert cost[-1] == pytest.approx(20 * (0.1**2 + 1e-4 * 2**2 + 1e-3 * 3**2 + 1e-8 * 10**2) / 2, rel=2e-3)


def test_time_to_reach_is_the_start_of_the_first_lap_long_stretch_that_is_good_enough():
    improving = trial(lambda time: np.where(time < 7, 0.2, 0.01))
    assert improving.time_to_reach(0.011) == pytest.approx(7, abs=0.05)
    assert improving.time_to_reach(0.3) == 0
    assert improving.time_to_reach(0.009) == math.inf


def test_a_failed_flights_curves_end_with_it():
    crashed = trial(lambda time: 0.1, seconds=10, crashed=True)
    assert crashed.failed and np.isnan(crashed.cost[crashed.time > 10]).all()
    assert trial(lambda time: 0.1, seconds=-1, failure="No take-off.").time_to_reach(1) == math.inf
