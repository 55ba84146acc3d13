"""The best QoE that a controller could reach if it knew the whole trace."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ocp_ros.kernels.layout import Array
from ocp_ros.predictive.bitrate.player import STALL_WEIGHT, Playback, Replay, play
from ocp_ros.predictive.bitrate.soda import LIVE_BUFFER
from ocp_ros.predictive.bitrate.trace import Trace
from ocp_ros.predictive.bitrate.video import Video

_TIME_CELLS = 80  # In one buffer's length. Four times as many gain at most 0.002 of QoE on 3G traces.


def best_playback(
    video: Video, trace: Trace, max_buffer: float = LIVE_BUFFER, known: Iterable[Playback] = ()
) -> Playback:
    """Return the offline optimum, by dynamic programming over the rung and the time of the next request.

    Of the paths that reach one rung within one cell of time, the best so far is kept. So the result is a real
    playback, a little below the exact optimum at worst, and never below any of `known`.
    """
    lowest = play(video, trace, Replay([0] * len(video)), max_buffer)
    # Where stalls fill most of the time anyway, more of them cost little, and the best picture may win.
    highest = play(video, trace, Replay([len(video.bitrates) - 1] * len(video)), max_buffer)
    searched = play(video, trace, Replay(_search(video, trace, max_buffer, lowest)), max_buffer)
    return max([searched, lowest, highest, *known], key=lambda playback: playback.qoe)


def best_of_each(groups: NDArray[np.intp], scores: Array) -> NDArray[np.intp]:
    """Return the index of the highest score in each group."""
    order = np.lexsort((-scores, groups))
    return order[np.flatnonzero(np.diff(groups[order], prepend=groups.min() - 1))]


def _search(video: Video, trace: Trace, max_buffer: float, lowest: Playback) -> list[int]:
    """Return the best rungs. `lowest` is the playback that stalls least."""
    rung_count = len(video.bitrates)
    switch_cost = 1 / max(len(video) - 1, 1)
    unstalled = lowest.arrivals[0] + video.duration
    stall_cost = STALL_WEIGHT * unstalled / (unstalled + lowest.stalls.sum()) ** 2  # The QoE's slope, per s.

    # One entry for each path that is kept.
    rungs = np.zeros(1, dtype=np.intp)
    requests = lowest.arrivals[:1]  # When the next request is sent.
    deadlines = requests + video.segment_duration  # When the buffer runs dry.
    rewards = np.zeros(1)  # The QoE so far, without the stalls.
    cells = np.zeros(1, dtype=np.intp)
    history = []
    for sizes in video.sizes[1:]:
        # Every path may keep its rung. All switches cost the same, so only a cell's best path need switch.
        switching = best_of_each(cells, rewards - stall_cost * deadlines)
        parents = np.concatenate([np.arange(len(rungs)), switching.repeat(rung_count)])
        chosen = np.concatenate([rungs, np.tile(np.arange(rung_count), len(switching))])

        first_bits = (requests + trace.latency(requests))[parents]
        arrivals = trace.arrival(first_bits, sizes[chosen])
        deadlines = np.maximum(deadlines[parents], arrivals) + video.segment_duration
        requests = np.maximum(arrivals, deadlines + video.segment_duration - max_buffer)
        rewards = rewards[parents] + video.utilities[chosen] / len(video)
        rewards -= switch_cost * (chosen != rungs[parents])

        cells = ((requests - requests.min()) * _TIME_CELLS / max_buffer).astype(np.intp)
        kept = best_of_each(cells * rung_count + chosen, rewards - stall_cost * deadlines)
        kept = kept[deadlines[kept] <= deadlines[kept].min() + max_buffer]  # More stalling is not won back.
        rungs = chosen[kept]
        requests = requests[kept]
        deadlines = deadlines[kept]
        rewards = rewards[kept]
        cells = cells[kept]
        history.append((rungs.astype(np.uint8), parents[kept].astype(np.int32)))

    path = np.argmax(rewards - STALL_WEIGHT * (deadlines - unstalled) / deadlines)
    backwards = []
    for step_rungs, step_parents in reversed(history):
        backwards.append(int(step_rungs[path]))
        path = step_parents[path]
    return [0, *reversed(backwards)]
