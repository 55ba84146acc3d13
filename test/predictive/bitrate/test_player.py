"""The player, the rivals and the offline optimum."""

import itertools

import numpy as np
import pytest

from ocp_ros.predictive.bitrate.optimum import best_playback
from ocp_ros.predictive.bitrate.player import Replay, play
from ocp_ros.predictive.bitrate.rivals import Bola, RobustMpc, ThroughputRule
from ocp_ros.predictive.bitrate.trace import Trace
from ocp_ros.predictive.bitrate.trace_files import read_trace
from ocp_ros.predictive.bitrate.video import Video, read_video

RATES = np.array([1e6, 2e6, 4e6])


def test_a_playback_worked_by_hand():
    """Downloads take 0.5 s of latency and then 1 s, 4 s and 1 s. The second outlasts the buffer by 2.5 s."""
    playback = play(Video.constant(RATES, 2.0, 3), Trace([1], [2e6], 0.5), Replay([0, 2, 0]))
    assert playback.arrivals == pytest.approx([1.5, 6.0, 7.5])
    assert playback.stalls == pytest.approx([0, 2.5, 0])
    assert playback.qoe == pytest.approx(1 / 3 - 10 * 2.5 / 10 - 1)


def test_a_full_buffer_delays_the_request():
    playback = play(Video.constant(RATES, 2.0, 30), Trace([1], [1e9], 0), Replay([0] * 30), max_buffer=6.0)
    assert playback.buffers.max() == pytest.approx(6.0, abs=0.01)
    assert playback.arrivals[-1] == pytest.approx(54.0, abs=0.01)


@pytest.mark.parametrize(
    ("name", "stalled", "ratio"),
    [("2010-09-13_1046CEST", 263.605378, 0.306070), ("2011-01-29_1827CET", 29.524375, 0.047090)],
)
def test_the_player_and_bola_agree_with_sabre(shared_data, name, stalled, ratio):
    """The figures are the output of UMass-LIDS/sabre, run with `-a bola -ab -noa -b 20`."""
    video = read_video(shared_data / "sabre" / "bbb.json")
    bola = Bola(video, gamma_p=5.0, share=1.0, overshoot=1, half_lives=(3.0, 8.0))
    playback = play(video, read_trace(shared_data / "sabre" / "3g" / f"report.{name}.json"), bola)
    assert playback.stalls.sum() == pytest.approx(stalled, abs=1e-6)
    assert playback.rebuffer_ratio == pytest.approx(ratio, abs=1e-6)


def test_the_throughput_rule_spares_a_low_buffer():
    rule = ThroughputRule(Video.constant(RATES, 2.0, 3), share=0.9, risk=0.5)
    rule.observe(3e6, 1.0)
    assert rule.choose(buffer=15.0) == 1
    assert rule.choose(buffer=2.0) == 0


@pytest.mark.parametrize("seed", range(12))
def test_robust_mpc_starts_the_best_sequence(seed):
    random = np.random.default_rng(seed)
    video = Video(RATES, 2.0, 2 * RATES * random.uniform(0.5, 1.5, (5, 3)))
    throughput = random.uniform(1e6, 4e6)
    start = random.uniform(2, 6)

    def score(plan):
        total = 0.0
        buffer = start
        for sizes, before, rung in zip(video.sizes[1:], (0, *plan), plan, strict=False):
            buffer -= sizes[rung] / throughput
            total += rung / 2 + 3 * min(buffer, 0) - 0.31 * abs(rung - before) / 2 - 0.13 * (rung != before)
            buffer = min(max(buffer, 0) + 2, 6)
        return total

    mpc = RobustMpc(video, 8.0, horizon=4, stall=3, reserve=0, jump=0.31, switch=0.13, share=1)
    mpc.observe(throughput, 1.0)
    first = mpc.choose(start)
    plans = list(itertools.product(range(3), repeat=4))
    assert max(score(plan) for plan in plans if plan[0] == first) == pytest.approx(max(map(score, plans)))


@pytest.mark.parametrize("seed", range(4))
def test_the_optimum_is_that_of_brute_force(seed):
    random = np.random.default_rng(seed)
    video = Video(RATES, 2.0, 2 * RATES * random.uniform(0.7, 1.3, (6, 3)))
    trace = Trace(np.full(8, 2.0), random.choice([0, 2e6, 4e6, 6e6], size=8))
    plans = itertools.product([0], *[range(3)] * 5)
    best = max(play(video, trace, Replay(plan), 6.0).qoe for plan in plans)
    assert best_playback(video, trace, 6.0).qoe == pytest.approx(best)
