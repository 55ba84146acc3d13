import numpy as np
import pytest

from ocp_ros.quadrotor.estimation.integrity.link import LinkWatch
from ocp_ros.quadrotor.mission.stamps import Stamps

PERIOD = 0.01


def usable(stamp_at):
    """Return which of 3 s of states count, if each is stamped `stamp_at(its arrival)`."""
    stamps = Stamps(PERIOD, timeout=0.4)
    taken = []
    for now in PERIOD * np.arange(300):
        stamp = stamp_at(now)
        taken.append(stamps.elapsed(stamp, now - stamp) is not None)
        if taken[-1]:
            stamps.accept(stamp, now - stamp)
    return taken


@pytest.mark.parametrize(
    "stamp_at",
    [
        lambda now: now - 0.02,
        lambda now: now + 5.0,
        lambda now: 1.001 * now,
        lambda now: now + 3600 * (now > 1),
    ],
    ids=["late", "ahead", "drifting", "set"],
)
def test_a_sound_clock_loses_no_state(stamp_at):
    assert all(usable(stamp_at))


@pytest.mark.parametrize("rate", [0.0, 2.0])
def test_a_clock_that_stands_or_races_gives_no_more_states(rate):
    assert not any(usable(lambda now: rate * now)[10:])


def highest_level(steps):
    link = LinkWatch(PERIOD)
    levels = []
    for dt, age in steps:
        link.observe(dt, age)
        levels.append(link.level)
    return max(levels), link.cause


STEADY = [(PERIOD, 0.01)] * 100


def test_stalls_and_gaps_as_real_radios_have_them_are_borne():
    backlog = [(PERIOD, age) for age in np.arange(0.16, 0.01, -PERIOD)]
    assert highest_level((STEADY + backlog + [(0.11, 0.01)]) * 10)[0] < 0.5


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ([(PERIOD, 0.16)] * 30, "150 ms late"),
        ([(0.05, 0.01)] * 10, "lost"),
        ([(0.33, 0.01), *STEADY[:67]] * 3, "lost"),
    ],
)
def test_a_link_that_stays_late_or_sparse_is_not(trouble, words):
    level, cause = highest_level(STEADY + trouble)
    assert level >= 1
    assert words in cause
