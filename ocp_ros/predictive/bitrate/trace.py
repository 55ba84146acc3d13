"""A network's throughput and latency over time."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.predictive.bitrate.video import numbers
from ocp_ros.settings import InputError

DEFAULT_LATENCY = 0.08  # s from a request to its first bit: a usual round trip on a mobile network.
_FASTEST = 1e13  # bit/s. Beyond this a segment's transfer time is lost in rounding.
_SLOWEST_MEAN = 1.0  # bit/s. Below this a video takes years.


class Trace:
    """Periods of constant throughput and latency, which repeat when they run out."""

    def __init__(
        self, durations: ArrayLike, throughputs: ArrayLike, latencies: ArrayLike = DEFAULT_LATENCY
    ) -> None:
        self.durations = numbers(durations, "the durations")
        if self.durations.ndim != 1 or not len(self.durations):
            raise InputError("the trace is empty")
        self.throughputs = self._for_each_period(throughputs, "throughput")
        self.latencies = self._for_each_period(latencies, "latency")
        self._for_each_period(self.durations, "duration")
        self._times = np.concatenate([[0.0], np.cumsum(self.durations)])
        self._bits = np.concatenate([[0.0], np.cumsum(self.durations * self.throughputs)])
        self.duration = float(self._times[-1])
        if not self.duration:
            raise InputError("the trace lasts no time")
        if self.throughputs.max() > _FASTEST:
            raise InputError(
                f"a throughput of {self.throughputs.max():g} bit/s is no network's: check the unit"
            )
        if self.mean_throughput < _SLOWEST_MEAN:
            raise InputError("the throughput is zero from start to end, so no segment would ever arrive")

    @property
    def mean_throughput(self) -> float:
        return float(self._bits[-1] / self.duration)

    def latency(self, time: ArrayLike) -> Array:
        """Return the wait for the first bit of a request that is sent at `time`."""
        period = self._times.searchsorted(np.mod(time, self.duration), side="right") - 1
        return self.latencies[period]

    def carried(self, time: ArrayLike) -> Array:
        """Return the bits that the network can carry from the start until `time`."""
        repeats, within = np.divmod(time, self.duration)
        return repeats * self._bits[-1] + np.interp(within, self._times, self._bits)

    def arrival(self, start: ArrayLike, size: ArrayLike) -> Array:
        """Return when the last of `size` bits arrives, if the first is sent at `start`."""
        total = self.carried(start) + np.asarray(size)
        # A transfer that just fills a repeat ends in that repeat, before any silence at its end.
        repeats = np.ceil(total / self._bits[-1]) - 1
        within = np.minimum(
            np.maximum(total - repeats * self._bits[-1], np.finfo(float).tiny), self._bits[-1]
        )
        period = self._bits.searchsorted(within) - 1
        into_period = (within - self._bits[period]) / self.throughputs[period]
        return repeats * self.duration + self._times[period] + into_period

    def averages(self, interval: float, count: int) -> Array:
        """Return the mean throughput of each of the first `count` intervals."""
        return np.diff(self.carried(interval * np.arange(count + 1))) / interval

    def _for_each_period(self, values: ArrayLike, what: str) -> Array:
        array = numbers(values, f"the {what} values")
        if array.shape not in ((), self.durations.shape):
            raise InputError(f"there are {array.size} {what} values for {len(self.durations)} periods")
        array = np.broadcast_to(array, self.durations.shape)
        if (array < 0).any():
            raise InputError(f"period {np.argmax(array < 0) + 1} has a negative {what}")
        return array
