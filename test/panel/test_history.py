import numpy as np
import pytest

from ocp_ros.panel.history import LAPS, SAMPLE, SECONDS, History
from ocp_ros.quadrotor.records import RECORD


def fed(steps, history=None):
    history = history or History()
    for batch in np.array_split(steps, len(steps) // 7):
        history.add(batch)
    return history


def test_a_long_flight_leaves_its_last_minute_and_its_last_laps(circling):
    log = circling([0.5, *[0.02] * 49], start=1.8e9)
    history = fed(log.steps)
    time = history.recent(SECONDS)[:, SAMPLE.time]
    assert log.steps[-1, RECORD.time] - time[[0, -1]] == pytest.approx([SECONDS, 0], abs=0.05)
    assert history.recent(1)[:, SAMPLE.error] == pytest.approx(0.02)
    assert (len(history.laps), history.laps[-1][0], history.first_lap[1]) == (LAPS, 49, pytest.approx(0.5))
    assert history.rate() == pytest.approx(100)


def test_a_restarted_controller_starts_it_anew(circling):
    history = fed(circling([0.3, 0.3], start=100).steps, fed(circling().steps))
    assert list(history.laps) == [(1, pytest.approx(0.3))]
    assert history.recent(1000)[0, SAMPLE.time] == 100
