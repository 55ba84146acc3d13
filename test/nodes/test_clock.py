import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.nodes.clock import StateClock

PERIOD = 0.01


def feed(clock, steps, stamp_offset=0.0):
    """States that take 15 ms to arrive, on a clock 1000 s ahead."""
    return [clock.place(k * PERIOD + stamp_offset, 1000.015 + k * PERIOD, flying=True) for k in steps]


def test_only_lateness_beyond_the_usual_is_age():
    clock = StateClock(0.01)
    assert max(age for _, age in feed(clock, range(50))) < 1e-9
    assert clock.place(0.5, 1000.515 + 0.3, flying=True) == pytest.approx((0.5, 0.3))


def test_a_growing_backlog_stays_old():
    clock = StateClock(0.01)
    ages = [clock.place(k * PERIOD, k * PERIOD * 1.1, flying=True)[1] for k in range(1000)]
    assert ages[-1] == pytest.approx(1.0, rel=0.02)


def test_a_simulator_that_stood_still_is_not_late():
    clock = StateClock(0.01)
    clock.elastic = True
    feed(clock, range(50))
    assert clock.place(0.5, 1002.0, flying=True) == (0.5, 0.0)
    assert clock.now(1002.1) == pytest.approx(0.6)


@given(st.floats(0.12, 1e6), st.sampled_from([-1, 1]))
def test_time_goes_on_through_a_jump_of_the_stamps(size, sign):
    clock = StateClock(0.01)
    feed(clock, range(50))
    placed = feed(clock, range(50, 60), sign * size)
    assert placed[:2] == [None, None]
    assert [time for time, _ in placed[2:]] == pytest.approx([k * PERIOD for k in range(52, 60)], abs=1e-6)


@pytest.mark.parametrize("stamp", [-5.0, 99.0])
def test_one_stray_state_is_dropped_and_changes_nothing(stamp):
    clock = StateClock(0.01)
    feed(clock, range(50))
    assert clock.place(stamp, 1000.51, flying=True) is None
    assert feed(clock, [50])[0] == pytest.approx((0.5, 0.0), abs=1e-9)


def test_a_simulator_s_jump_is_undone_exactly_and_its_poses_wait_meanwhile():
    clock = StateClock(PERIOD)
    clock.elastic = True
    feed(clock, range(50))
    assert clock.admits(0.495)
    assert not clock.admits(3600.5)
    placed = [clock.place(3600 + k * PERIOD, 1000.51 + k / 1e4, flying=True) for k in (50, 51, 52)]
    assert placed == [None, None, pytest.approx((0.52, 0.0))]
    assert clock.admits(3600.525)


def test_a_simulator_s_states_that_come_in_a_burst_are_no_jump():
    clock = StateClock(PERIOD)
    clock.elastic = True
    feed(clock, range(50))
    placed = [clock.place(k * PERIOD, 1000.51, flying=True) for k in (100, 101, 102, 103)]
    assert placed == [(k * PERIOD, 0.0) for k in (100, 101, 102, 103)]
