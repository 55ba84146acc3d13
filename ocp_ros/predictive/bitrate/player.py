"""A player that fetches a video's segments one after another over a trace, and its score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ocp_ros.kernels.layout import Array
from ocp_ros.predictive.bitrate.soda import LIVE_BUFFER
from ocp_ros.predictive.bitrate.trace import Trace
from ocp_ros.predictive.bitrate.video import Video
from ocp_ros.settings import InputError

STALL_WEIGHT = 10.0  # In the QoE: stalling for a tenth of the time cancels the best picture.
_SHORTEST_TRANSFER = 1e-9  # s, so that rounding never gives a transfer no time.


class Controller(Protocol):
    """What the player asks of a bitrate controller."""

    def observe(self, throughput: float, duration: float, latency: float = 0.0) -> None:
        """Take the throughput of a transfer that lasted `duration`, after a wait of `latency`."""

    def choose(self, buffer: float) -> int:
        """Return the next segment's rung, when `buffer` seconds of video wait to be played."""


class Replay:
    """A controller that follows a list of rungs, one for each segment."""

    def __init__(self, rungs: Sequence[int]) -> None:
        self._rungs = iter(rungs[1:])  # The first segment is not the controller's to choose.

    def observe(self, throughput: float, duration: float, latency: float = 0.0) -> None:
        """Ignore the measurement."""

    def choose(self, buffer: float) -> int:
        return next(self._rungs)


@dataclass(frozen=True)
class Playback:
    """What happened to each segment of a video."""

    video: Video
    rungs: NDArray[np.intp]
    arrivals: Array  # s from the first request.
    buffers: Array  # s of video that waited just after the arrival.
    stalls: Array  # s that the picture stood still before the arrival. The wait for the first is no stall.

    @property
    def utility(self) -> float:
        return float(self.video.utilities[self.rungs].mean())

    @property
    def rebuffer_ratio(self) -> float:
        """The stalled time, over the whole time from the first request to the last picture."""
        return float(self.stalls.sum() / (self.arrivals[-1] + self.buffers[-1]))

    @property
    def switch_rate(self) -> float:
        """The share of the segments after the first whose bitrate differs from the last."""
        return int(np.count_nonzero(np.diff(self.rungs))) / max(len(self.rungs) - 1, 1)

    @property
    def qoe(self) -> float:
        """The quality of experience."""
        return self.utility - STALL_WEIGHT * self.rebuffer_ratio - self.switch_rate


def play(video: Video, trace: Trace, controller: Controller, max_buffer: float = LIVE_BUFFER) -> Playback:
    """Play a whole video. The first segment has the lowest bitrate, and playing starts when it arrives.

    A request waits until the buffer has room for its segment, and is never abandoned.
    """
    check_buffer(video, max_buffer)
    rungs = np.zeros(len(video), dtype=np.intp)
    arrivals, buffers, stalls = np.zeros((3, len(video)))
    now = 0.0
    buffer = 0.0
    for segment, sizes in enumerate(video.sizes):
        wait = max(buffer + video.segment_duration - max_buffer, 0.0)
        now += wait
        buffer -= wait
        if segment:
            rungs[segment] = controller.choose(buffer)

        size = float(sizes[rungs[segment]])
        latency = float(trace.latency(now))
        transfer = max(float(trace.arrival(now + latency, size)) - now - latency, _SHORTEST_TRANSFER)
        controller.observe(size / transfer, transfer, latency)

        now += latency + transfer
        if segment:
            stalls[segment] = max(latency + transfer - buffer, 0.0)
        buffer = max(buffer - latency - transfer, 0.0) + video.segment_duration
        arrivals[segment] = now
        buffers[segment] = buffer
    return Playback(video, rungs, arrivals, buffers, stalls)


def check_buffer(video: Video, max_buffer: float) -> None:
    """Refuse a buffer in which one segment could not play while the next is fetched."""
    if not 2 * video.segment_duration <= max_buffer < np.inf:
        raise InputError(
            f"a buffer of {max_buffer:g} s must hold two segments, or {2 * video.segment_duration:g} s"
        )
