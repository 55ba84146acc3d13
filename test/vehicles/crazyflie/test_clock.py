import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.vehicles.crazyflie.clock import WRAP, VehicleClock


def mapped(first_ms, arrivals):
    clock = VehicleClock()
    return np.array([clock.map((first_ms + 10 * n) % WRAP, arrival) for n, arrival in enumerate(arrivals)])


@given(st.sampled_from([0, 123_456, WRAP - 5_000]), st.floats(-3e-4, 3e-4), st.integers(0, 100))
def test_stamps_are_even_and_on_our_clock_through_jitter_drift_and_the_wrap(first_ms, drift, seed):
    sent = 1e9 + 0.01 * np.arange(3000) * (1 + drift)
    late = np.random.default_rng(seed).exponential(0.004, len(sent))
    stamps = mapped(first_ms, np.maximum.accumulate(sent + 0.003 + late))[100:]
    assert np.abs(stamps - sent[100:] - 0.003).max() < 0.002
    assert np.abs(np.diff(stamps) - 0.01).max() < 0.00021


def test_a_backlog_shows_as_old_states():
    sent = 0.01 * np.arange(300)
    arrivals = np.where((sent > 1) & (sent < 2), 2.0, sent)
    assert (arrivals - mapped(0, arrivals)).max() == pytest.approx(0.99, abs=0.005)


def test_a_repeated_or_overtaken_packet_is_dropped():
    clock = VehicleClock()
    stamps = [clock.map(ms, 5 + 0.01 * n) for n, ms in enumerate([100, 120, 110, 120, 130])]
    assert [stamp is None for stamp in stamps] == [False, False, True, True, False]
