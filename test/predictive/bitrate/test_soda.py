"""SODA against its equation, written out, and the thesis's two claims about it."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros import InputError
from ocp_ros.predictive.bitrate.player import play
from ocp_ros.predictive.bitrate.soda import Soda
from ocp_ros.predictive.bitrate.studies import THESIS_WEIGHTS, disagreement_by_weight, regret_by_horizon
from ocp_ros.predictive.bitrate.trace import Trace
from ocp_ros.predictive.bitrate.video import Video

RATES = [250e3, 500e3, 1e6, 2e6, 4e6]
VIDEO = Video.constant(RATES, 2.0, 150)


def cost_of(plan, buffer, previous, throughputs):
    """Equation 3.17, with its constraints."""
    weights = THESIS_WEIGHTS
    distortion = [1 - rung / 4 for rung in range(5)]
    total = 0.0
    for rung, throughput in zip(plan, throughputs, strict=True):
        buffer += 2.0 * throughput / RATES[rung] - 2.0
        if not 0 <= buffer <= 20:
            return math.inf
        excess = buffer / 20 - weights.target
        total += distortion[rung] * throughput / RATES[rung]
        total += weights.buffer * excess**2 * (weights.surplus if excess > 0 else 1)
        total += weights.jump * (distortion[rung] - distortion[previous]) ** 2
        previous = rung
    return total


@given(st.integers(0, 10_000), st.booleans())
def test_the_choice_starts_the_cheapest_plan(seed, exhaustive):
    random = np.random.default_rng(seed)
    buffer = random.uniform(2, 12)
    previous = int(random.integers(5))
    throughputs = random.uniform(250e3, 1e6, size=3)
    plans = [
        plan
        for plan in itertools.product(range(5), repeat=3)
        if exhaustive or [previous, *plan] in (sorted([previous, *plan]), sorted([previous, *plan])[::-1])
    ]
    best = min(plans, key=lambda plan: cost_of(plan, buffer, previous, throughputs))
    soda = Soda(RATES, 2.0, horizon=3, weights=THESIS_WEIGHTS, can_pause=False, exhaustive=exhaustive)
    assert soda.best_rung(buffer, previous, throughputs) == best[0]


def test_the_monotone_search_nears_brute_force_as_switching_costs_more():
    shares = disagreement_by_weight(VIDEO, [0.0, 10.0, 300.0], horizon=4, samples=300)
    assert shares[0] > 2 * shares[10] > 0
    assert shares[300] < 0.01


def test_regret_falls_with_the_horizon():
    trace = Trace(np.full(40, 8.0), 1e6 * np.exp(np.random.default_rng(0).normal(scale=0.6, size=40)))
    regret = regret_by_horizon(VIDEO, trace, [1, 3, 6])
    assert regret[1] > regret[3] > regret[6] > 0
    assert regret[6] < regret[1] / 3


def test_a_predictor_can_be_replaced():
    class Tunnel:
        def observe(self, throughput, duration):
            pass

        def predict(self, count, interval):
            return np.array([3e6, 0, 0, 0, 0])

    unwarned = Soda(RATES, 2.0)
    warned = Soda(RATES, 2.0, predictor=Tunnel())
    for soda in (unwarned, warned):
        soda.rung = 3
        soda.observe(3e6, 2.0)
    assert unwarned.choose(buffer=6.0) == 3
    assert warned.choose(buffer=6.0) < 3


def test_an_outage_gets_the_lowest_bitrate():
    soda = Soda(RATES, 2.0)
    soda.rung = 4
    soda.observe(0.0, 2.0)
    assert soda.choose(buffer=5.0) == 0


def test_a_fast_steady_link_ends_at_the_top_with_no_stall():
    playback = play(VIDEO, Trace([1], [20e6]), Soda(RATES, 2.0))
    assert playback.rungs[-1] == 4
    assert (np.diff(playback.rungs) >= 0).all()
    assert playback.rebuffer_ratio == 0


def test_bad_arguments_are_refused():
    with pytest.raises(InputError, match="too many plans"):
        Soda(RATES, 2.0, horizon=12, exhaustive=True)
    with pytest.raises(InputError, match="no measurement"):
        Soda(RATES, 2.0).observe(math.nan, 1.0)
    with pytest.raises(InputError, match="buffer"):
        Soda(RATES, 2.0).choose(-1.0)
