import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocp_sim.plant.link import Link


def echo(config, steps):
    """Answer each state as it arrives. Return when each answered state left, and its round trip."""
    link = Link(config, 0, 0.01)
    for now in range(steps):
        link.send_down(now, now)
        while link.down and link.down[0][0] <= now:
            link.send_up(now, link.down.popleft()[1])
    back, sent = np.array(link.up).T
    return sent, 0.01 * (back - sent)


@settings(max_examples=20)
@given(delay=st.floats(0.005, 0.06), jitter=st.floats(0, 0.002))
def test_the_mean_round_trip_is_the_delay_and_order_is_kept(bench_config, delay, jitter):
    sent, trips = echo(bench_config(delay=delay, jitter=jitter), 2000)
    assert trips.mean() == pytest.approx(delay, abs=3e-4)
    assert trips.std() == pytest.approx(2**0.5 * jitter, rel=0.15, abs=1e-9)
    assert (np.diff(sent) == 1).all()


def test_packets_are_lost_both_ways(bench_config):
    assert len(echo(bench_config(loss=0.1), 10_000)[0]) == pytest.approx(10_000 * 0.9**2, rel=0.02)


def test_gaps_have_their_length_and_rate(bench_config):
    gaps = np.diff(echo(bench_config(gap_rate=0.2, delay=0), 50_000)[0]) - 1
    assert set(gaps) == {0, 10}
    assert (gaps > 0).sum() == pytest.approx(100, abs=25)


def test_a_stall_loses_no_state_and_delivers_a_backlog(bench_config):
    link = Link(bench_config(stall_rate=0.9, delay=0), 0, 0.01)
    ages = []
    for now in range(20_000):
        link.send_down(now, now)
        while link.down and link.down[0][0] <= now:
            sent = link.down.popleft()[1]
            assert sent == len(ages)
            ages.append(now - sent)
    assert np.sum(np.diff(ages) > 1) == pytest.approx(0.9 * 200, rel=0.2)
    assert np.percentile(ages, 99.5) == 6


def test_a_stall_holds_three_commands_and_drops_the_rest(bench_config):
    link = Link(bench_config(stall_rate=5, stall=0.5, delay=0), 0, 0.01)
    for now in range(2000):
        link.send_down(now, None)
        link.send_up(now, now)
    arrivals = [arrival for arrival, sent in link.up if arrival > sent]
    assert set(np.unique(arrivals, return_counts=True)[1][:-1]) == {3}
