"""SODA: predictive control of a bitrate over intervals of clock time (equation 3.17 of the thesis)."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ocp_ros.kernels.layout import Array
from ocp_ros.predictive.bitrate.predictors import MovingAverage, Predictor
from ocp_ros.predictive.bitrate.video import ladder, utilities
from ocp_ros.settings import InputError

LIVE_BUFFER = 20.0  # s: about what live services run behind the event.
MAX_PLANS = 200_000  # For one decision: 25 MB of tables for each rung, and some milliseconds.
_HALF_LIFE = 1.2  # s, of the default predictor. Tuned with the weights, like the next.
_TRUSTED_SHARE = 0.85  # Of the average throughput.
_OVERFLOW_COST = 1e6  # For each full buffer's worth: above all else, so only the unavoidable is accepted.


@dataclass(frozen=True)
class Weights:
    """The weights of one interval's cost, v(r)·ω/r + β·b(x) + c(r, r'), where v is 1 − utility.

    The buffer level x is a share of the largest buffer, so the same weights serve any size. The defaults were
    tuned on 3G, 4G and broadband traces, for QoE with few switches.
    """

    target: float = 1.0  # x̄, the level that b(x) = (x − x̄)² draws the buffer to.
    buffer: float = 4.34  # β
    surplus: float = 0.034  # ε: above the target, b(x) is multiplied by this.
    reserve: float = 0.0725  # No plan may take the level below this.
    switch: float = 9.86  # The part of c that every switch pays,
    jump: float = 13.5  # and γ, of the part that is γ·(v(r) − v(r'))².
    # Intervals at one bitrate after which a switch up costs half. Without that, a short horizon would never
    # repay the last step up on a steady link. Infinity gives the constant c of the thesis.
    patience: float = 100.0

    def __post_init__(self) -> None:
        *finite, patience = astuple(self)
        share = max(self.target, self.surplus, self.reserve)
        if not (all(0 <= weight < math.inf for weight in finite) and patience > 0 and share <= 1):
            raise InputError(f"weights must be 0 or more, shares up to 1, patience above 0: {self}")

    def buffer_cost(self, level: Array) -> Array:
        """Return β·b(x)."""
        excess = level - self.target
        return self.buffer * excess * np.minimum(excess, self.surplus * excess)

    def switching_cost(self, change: Array) -> Array:
        """Return c, for changes of utility."""
        return self.switch * (change != 0) + self.jump * change**2


@dataclass(frozen=True)
class _Plans:
    """The sequences of rungs that may follow one rung. Tables have a row an interval, and a column a plan."""

    first: NDArray[np.intp]  # Each plan's first rung.
    video_per_bit: Array  # 1 / r
    distortion_per_bit: Array  # v(r) / r
    rising_cost: Array  # The sum of c over the plan's switches up,
    falling_cost: Array  # and down.


class Soda:
    """Chooses the bitrate of each `interval`, by planning `horizon` of them on predicted throughput.

        soda = Soda([300e3, 750e3, 1500e3, 3000e3], interval=2.0)
        soda.observe(throughput=1.8e6, duration=2.0)
        bitrate = soda.bitrates[soda.choose(buffer=12.0)]

    It searches the plans that only rise or only fall, or all of them if `exhaustive`. No plan may empty the
    buffer. One may overfill it if `can_pause`, as a player then just waits; otherwise none may.
    """

    def __init__(
        self,
        bitrates: ArrayLike,
        interval: float,
        max_buffer: float = LIVE_BUFFER,
        horizon: int = 5,
        weights: Weights | None = None,
        predictor: Predictor | None = None,
        *,
        can_pause: bool = True,
        exhaustive: bool = False,
    ) -> None:
        self.bitrates = ladder(bitrates)
        if not 0 < interval <= max_buffer < math.inf:
            raise InputError(
                f"an interval of {interval:g} s must be above 0 and fit a {max_buffer:g} s buffer"
            )
        if horizon < 1:
            raise InputError(f"the horizon must be 1 or more, not {horizon}")
        rungs = len(self.bitrates)
        count = rungs**horizon if exhaustive else math.comb(rungs + horizon - 1, horizon)
        if count > MAX_PLANS:
            raise InputError(f"a horizon of {horizon} makes too many plans: the limit is {MAX_PLANS:,}")
        self.interval = interval
        self.max_buffer = max_buffer
        self.horizon = horizon
        self.weights = weights or Weights()
        self.predictor = predictor or MovingAverage(_HALF_LIFE, share=_TRUSTED_SHARE)
        self.rung = 0  # The last choice.
        self._held = 0  # Intervals since the last switch.
        self._can_pause = can_pause
        self._plans = _tabulate(tuple(self.bitrates), horizon, self.weights, exhaustive)
        self._prediction = np.zeros(horizon)
        self._running_sum = np.tri(horizon) * interval / max_buffer
        self._played = self._running_sum.sum(axis=1, keepdims=True)

    def observe(self, throughput: float, duration: float, latency: float = 0.0) -> None:
        """Take the throughput of a transfer that lasted `duration`, after a wait of `latency`."""
        if not (0 <= throughput < math.inf and 0 < duration < math.inf and 0 <= latency < math.inf):
            raise InputError(f"{throughput:g} bit/s for {duration:g} s after {latency:g} s is no measurement")
        self.predictor.observe(throughput * duration / (duration + latency), duration + latency)

    def choose(self, buffer: float) -> int:
        """Return the rung for the next interval, when `buffer` seconds of video wait to be played."""
        if not 0 <= buffer < math.inf:
            raise InputError(f"the buffer must be 0 s or more, not {buffer:g}")
        rung = self.best_rung(buffer, self.rung, self.predictor.predict(self.horizon, self.interval))
        self._held = self._held + 1 if rung == self.rung else 0
        self.rung = rung
        return rung

    def restart(self) -> None:
        """Go back to the lowest rung, as at the start of a stream."""
        self.rung = 0
        self._held = 0

    def best_rung(self, buffer: float, previous: int, throughput: float | Array) -> int:
        """Return the first rung of the cheapest plan, or the lowest if every plan spends the reserve."""
        plans = self._plans[previous]
        prediction = self._prediction
        prediction[:] = throughput
        levels = (self._running_sum * prediction) @ plans.video_per_bit
        levels += buffer / self.max_buffer - self._played

        cost = self.weights.buffer_cost(levels).sum(axis=0)
        cost += prediction @ plans.distortion_per_bit
        cost += plans.falling_cost
        cost += plans.rising_cost / (1 + self._held / self.weights.patience)
        if not self._can_pause:
            cost += _OVERFLOW_COST * np.maximum(levels.max(axis=0) - 1, 0.0)
        cost[levels.min(axis=0) < self.weights.reserve] = math.inf

        best = cost.argmin()
        return int(plans.first[best]) if cost[best] < math.inf else 0


@functools.lru_cache(maxsize=8)
def _tabulate(bitrates: tuple[float, ...], horizon: int, weights: Weights, exhaustive: bool) -> list[_Plans]:
    """Return, for each previous rung, all of its plans' cost that depends on no measurement."""
    rates = np.array(bitrates)
    utility = utilities(rates)
    tables = []
    for previous in range(len(rates)):
        if exhaustive:
            rungs = np.indices((len(rates),) * horizon).reshape(horizon, -1)
        else:
            rising = itertools.combinations_with_replacement(range(previous, len(rates)), horizon)
            falling = itertools.combinations_with_replacement(range(previous, -1, -1), horizon)
            next(falling)  # Staying put is among the rising plans.
            rungs = np.ascontiguousarray(np.array([*rising, *falling]).T)
        changes = np.diff(utility[rungs], axis=0, prepend=utility[previous])
        switching = weights.switching_cost(changes)
        tables.append(
            _Plans(
                first=rungs[0],
                video_per_bit=1 / rates[rungs],
                distortion_per_bit=(1 - utility[rungs]) / rates[rungs],
                rising_cost=(switching * (changes > 0)).sum(axis=0),
                falling_cost=(switching * (changes < 0)).sum(axis=0),
            )
        )
    return tables
