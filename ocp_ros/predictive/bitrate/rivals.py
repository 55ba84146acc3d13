"""SODA's rivals. Their defaults were tuned for QoE, on the same traces as SODA's."""

from __future__ import annotations

import math

import numpy as np

from ocp_ros.predictive.bitrate.predictors import MovingAverage, RobustHarmonicMean
from ocp_ros.predictive.bitrate.soda import LIVE_BUFFER, MAX_PLANS
from ocp_ros.predictive.bitrate.video import Video


class _SustainableRung:
    """Finds the highest rung whose segments arrive, latency included, as fast as they play."""

    def __init__(self, video: Video, half_lives: tuple[float, ...]) -> None:
        self._video = video
        self.throughput = MovingAverage(*half_lives)
        self.latency = 0.0

    def observe(self, throughput: float, duration: float, latency: float) -> None:
        self.throughput.observe(throughput, duration)
        self.latency = latency

    def within(self, seconds: float, share: float) -> int:
        """Return the highest rung that arrives within `seconds`, at this share of the throughput."""
        bits = (seconds - self.latency) * share * self.throughput.estimate
        fitting = self._video.bitrates.searchsorted(bits / self._video.segment_duration, side="right")
        return max(int(fitting) - 1, 0)


class ThroughputRule:
    """The highest bitrate under `share` of the throughput, that arrives within `risk` of the buffer."""

    def __init__(
        self,
        video: Video,
        share: float = 0.97,
        risk: float = 0.3,
        half_lives: tuple[float, ...] = (4.0, 84.0),
    ) -> None:
        self._segment_duration = video.segment_duration
        self._share = share
        self._risk = risk
        self._link = _SustainableRung(video, half_lives)

    def observe(self, throughput: float, duration: float, latency: float = 0.0) -> None:
        self._link.observe(throughput, duration, latency)

    def choose(self, buffer: float) -> int:
        sustainable = self._link.within(self._segment_duration, self._share)
        return min(sustainable, self._link.within(buffer, self._risk))


class Bola:
    """BOLA (Spiteri, Urgaonkar and Sitaraman): the rung that maximises (V·(ln(r/r_min) + γp) − buffer) / r.

    It switches up no further than `share` of the throughput sustains, plus `overshoot` rungs: 1 in BOLA-U.
    """

    def __init__(
        self,
        video: Video,
        max_buffer: float = LIVE_BUFFER,
        gamma_p: float = 7.4,
        share: float = 0.93,
        overshoot: int = 0,
        half_lives: tuple[float, ...] = (0.14, 68.0),
    ) -> None:
        self._video = video
        worth = np.log(video.bitrates / video.bitrates[0]) + gamma_p
        self._thresholds = (max_buffer - video.segment_duration) * worth / worth[-1]
        self._share = share
        self._overshoot = overshoot
        self._link = _SustainableRung(video, half_lives)
        self._rung = 0

    def observe(self, throughput: float, duration: float, latency: float = 0.0) -> None:
        self._link.observe(throughput, duration, latency)

    def choose(self, buffer: float) -> int:
        rung = int(np.argmax((self._thresholds - buffer) / self._video.bitrates))
        if rung > self._rung:
            sustainable = self._link.within(self._video.segment_duration, self._share)
            rung = min(rung, max(self._rung, sustainable + self._overshoot))
        self._rung = rung
        return rung


class RobustMpc:
    """RobustMPC (Yin, Jindal, Sekar and Sinopoli): tries every sequence of rungs for `horizon` segments.

    It maximises utility, less `stall` for each second that the buffer would lack to keep `reserve`, less
    `jump` times each change of utility. The published form ends there. This one also pays `switch` for any
    change, as the QoE does, which raises its score and more than halves its switches.
    """

    def __init__(
        self,
        video: Video,
        max_buffer: float = LIVE_BUFFER,
        horizon: int = 5,
        stall: float = 12.4,
        reserve: float = 0.16,
        jump: float = 0.09,
        switch: float = 1.7,
        window: int = 2,
        share: float = 0.82,
    ) -> None:
        self._video = video
        self._fullest = max_buffer - video.segment_duration  # No request is sent above this level.
        self._horizon = min(horizon, int(math.log(MAX_PLANS, len(video.bitrates))))
        self._stall = stall
        self._reserve = reserve
        change = np.abs(video.utilities[:, None] - video.utilities)
        self._rewards = video.utilities[:, None] - jump * change - switch * (change > 0)  # [next, previous]
        self._predictor = RobustHarmonicMean(window, share)
        self._segment = 0
        self._rung = 0

    def observe(self, throughput: float, duration: float, latency: float = 0.0) -> None:
        self._predictor.observe(throughput * duration / (duration + latency), duration + latency)
        self._segment += 1

    def choose(self, buffer: float) -> int:
        video = self._video
        throughput = self._predictor.predict(self._horizon, video.segment_duration)
        if not throughput:
            return 0
        # A tree that grows a level for each segment. Axes: the new rung, the one before, and the older ones.
        scores = np.zeros((1, 1))
        buffers = np.full((1, 1), buffer)
        rewards = self._rewards[:, [self._rung]]
        downloads = video.sizes[self._segment : self._segment + self._horizon] / throughput
        for level, seconds in enumerate(downloads, 1):
            left = buffers - seconds[:, None, None]
            penalties = self._stall * np.minimum(left - self._reserve, 0.0)
            scores = (penalties + scores + rewards[:, :, None]).reshape(len(seconds), -1)
            if level < len(downloads):
                buffers = np.minimum(np.maximum(left, 0.0) + video.segment_duration, self._fullest)
                buffers = buffers.reshape(scores.shape)
                rewards = self._rewards
        self._rung = int(scores.argmax()) % len(video.bitrates)
        return self._rung
