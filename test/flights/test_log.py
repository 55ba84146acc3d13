import numpy as np
import pytest

from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.records import RECORD


def test_errors_use_the_truth_where_there_is_some(circling):
    log = circling([0.05])
    first_half = log.steps[:250]
    truth = np.column_stack([first_half[:, RECORD.time], first_half[:, RECORD.target_position] + [0.2, 0, 0]])
    error = FlightLog(log.settings, log.steps, truth=truth).error
    assert error[:250] == pytest.approx(0.2)
    assert error[270:] == pytest.approx(0.05)


def test_elapsed_time_runs_on_when_the_clock_jumps_back(circling):
    log = circling([0.05], start=1000)
    log.steps[300:, RECORD.time] -= 500
    assert np.diff(log.elapsed).min() >= 0
    assert log.elapsed_at([1001, 504]) == pytest.approx([1, 4], abs=0.011)


def test_a_setting_newer_than_the_flight_has_its_default():
    assert FlightLog({}, []).setting("tuner.method") == "guarded"
