"""Two claims of the thesis, measured: regret falls with the horizon, and the monotone search loses little."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ocp_ros.kernels.layout import Array
from ocp_ros.predictive.bitrate.optimum import best_of_each
from ocp_ros.predictive.bitrate.soda import LIVE_BUFFER, Soda, Weights
from ocp_ros.predictive.bitrate.trace import Trace
from ocp_ros.predictive.bitrate.video import Video, utilities

Rungs = NDArray[np.intp]  # Indices into the ladder of bitrates.

# Equation 3.17 as it is printed: a quadratic switching cost, which does not change with time.
THESIS_WEIGHTS = Weights(
    target=0.6, buffer=10.0, surplus=0.25, reserve=0.0, switch=0.0, jump=5.0, patience=math.inf
)
_BUFFER_CELLS = 200  # Of the offline optimum: 0.1 s each in a live buffer.


def regret_by_horizon(
    video: Video, trace: Trace, horizons: Iterable[int], max_buffer: float = LIVE_BUFFER
) -> dict[int, float]:
    """Return SODA's cost above the offline optimum of equation 3.17, per interval, with exact predictions.

    The throughput is clipped to the ladder's range, so that the buffer can be kept within its bounds, as
    Theorem 3.4.2 assumes.
    """
    horizons = list(horizons)
    count = len(video)
    throughputs = trace.averages(video.segment_duration, count + max(horizons))
    throughputs = np.clip(throughputs, video.bitrates[0], video.bitrates[-1])
    model = _TimeBasedModel(video, max_buffer)
    least = model.least_cost(throughputs[:count])
    regrets = {}
    for horizon in horizons:
        soda = Soda(
            video.bitrates, video.segment_duration, max_buffer, horizon, THESIS_WEIGHTS, can_pause=False
        )
        rung = np.zeros(1, dtype=np.intp)
        level = np.full(1, THESIS_WEIGHTS.target)
        total = 0.0
        for now in range(count):
            chosen = np.array(
                [soda.best_rung(level[0] * max_buffer, rung[0], throughputs[now : now + horizon])]
            )
            level, cost = model.step(level, rung, chosen, throughputs[now])
            rung = chosen
            total += cost[0]
        regrets[horizon] = float(total - least) / count
    return regrets


def disagreement(video: Video, weights: Weights, horizon: int, samples: int, seed: int = 0) -> float:
    """Return how often the monotone search and brute force choose differently (Figure 3.10).

    Each sample has a random buffer level, previous rung and constant throughput.
    """
    monotone = Soda(video.bitrates, video.segment_duration, horizon=horizon, weights=weights)
    brute = Soda(video.bitrates, video.segment_duration, horizon=horizon, weights=weights, exhaustive=True)
    random = np.random.default_rng(seed)
    different = 0
    for _ in range(samples):
        buffer = random.uniform(0, LIVE_BUFFER)
        previous = int(random.integers(len(video.bitrates)))
        throughput = math.exp(random.uniform(math.log(video.bitrates[0]), math.log(video.bitrates[-1])))
        situation = (buffer, previous, throughput)
        different += monotone.best_rung(*situation) != brute.best_rung(*situation)
    return different / samples


def disagreement_by_weight(
    video: Video, jumps: Iterable[float], horizon: int, samples: int
) -> dict[float, float]:
    """Return `disagreement` for each weight γ of the thesis's switching cost."""
    return {jump: disagreement(video, replace(THESIS_WEIGHTS, jump=jump), horizon, samples) for jump in jumps}


class _TimeBasedModel:
    """The buffer's dynamics and the cost of equation 3.17, for many paths at once."""

    def __init__(self, video: Video, max_buffer: float) -> None:
        self._bitrates = video.bitrates
        self._utilities = utilities(video.bitrates)
        self._interval = video.segment_duration / max_buffer  # As a share of the buffer, like the levels.

    def step(self, levels: Array, previous: Rungs, rungs: Rungs, throughput: float) -> tuple[Array, Array]:
        """Return the levels after one interval, and its costs."""
        fetched = throughput / self._bitrates[rungs]
        levels = levels + (fetched - 1) * self._interval
        costs = (1 - self._utilities[rungs]) * fetched + THESIS_WEIGHTS.buffer_cost(levels)
        return levels, costs + THESIS_WEIGHTS.switching_cost(
            self._utilities[rungs] - self._utilities[previous]
        )

    def least_cost(self, throughputs: Array) -> float:
        """Return the offline optimum, by dynamic programming over the rung and the buffer level."""
        count = len(self._bitrates)
        rungs = np.zeros(1, dtype=np.intp)
        levels = np.full(1, THESIS_WEIGHTS.target)
        totals = np.zeros(1)
        for throughput in throughputs:
            chosen = np.tile(np.arange(count), len(rungs))
            levels, costs = self.step(levels.repeat(count), rungs.repeat(count), chosen, throughput)
            totals = totals.repeat(count) + costs
            violation = np.abs(levels - np.clip(levels, 0, 1))
            kept = np.flatnonzero(violation == violation.min())
            cells = (levels[kept] * _BUFFER_CELLS).astype(np.intp)
            kept = kept[best_of_each(cells * count + chosen[kept], -totals[kept])]
            rungs = chosen[kept]
            levels = levels[kept]
            totals = totals[kept]
        return float(totals.min())
