"""Predictions of throughput from what has been measured."""

from __future__ import annotations

from collections import deque
from typing import Protocol

from ocp_ros.kernels.layout import Array


class Predictor(Protocol):
    """What SODA asks of a predictor. Any object with these two methods will do."""

    def observe(self, throughput: float, duration: float) -> None:
        """Take the mean throughput of the last `duration` seconds."""

    def predict(self, count: int, interval: float) -> float | Array:
        """Return the throughput of each of the next `count` intervals, or one number for them all."""


class MovingAverage:
    """`share` of an average whose weights halve every `half_life` seconds. Of several, the lowest counts."""

    def __init__(self, *half_lives: float, share: float = 1.0) -> None:
        self._half_lives = half_lives
        self._share = share
        self._sums = [0.0] * len(half_lives)
        self._weights = [0.0] * len(half_lives)
        self.estimate = 0.0

    def observe(self, throughput: float, duration: float) -> None:
        for index, half_life in enumerate(self._half_lives):
            kept = 0.5 ** (duration / half_life)
            self._sums[index] = kept * self._sums[index] + (1 - kept) * throughput
            self._weights[index] = kept * self._weights[index] + (1 - kept)
        averages = [total / weight for total, weight in zip(self._sums, self._weights, strict=True) if weight]
        self.estimate = self._share * min(averages, default=0.0)

    def predict(self, count: int, interval: float) -> float:
        return self.estimate


class RobustHarmonicMean:
    """RobustMPC's: the harmonic mean of the last `window` samples, over 1 + its largest recent error."""

    def __init__(self, window: int = 5, share: float = 1.0) -> None:
        self._samples: deque[float] = deque(maxlen=window)
        self._errors: deque[float] = deque(maxlen=window)
        self._share = share
        self._mean = 0.0

    def observe(self, throughput: float, duration: float) -> None:
        throughput = max(throughput, 1.0)  # bit/s: an outage must not divide by zero.
        self._errors.append(abs(self._mean - throughput) / throughput if self._samples else 0.0)
        self._samples.append(throughput)
        self._mean = len(self._samples) / sum(1 / sample for sample in self._samples)

    def predict(self, count: int, interval: float) -> float:
        return self._share * self._mean / (1 + max(self._errors, default=0.0))
