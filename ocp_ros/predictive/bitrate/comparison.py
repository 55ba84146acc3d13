"""SODA, its rivals and the offline optimum on the same traces."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ocp_ros.predictive.bitrate.optimum import best_playback
from ocp_ros.predictive.bitrate.player import Controller, Playback, check_buffer, play
from ocp_ros.predictive.bitrate.rivals import Bola, RobustMpc, ThroughputRule
from ocp_ros.predictive.bitrate.soda import LIVE_BUFFER, Soda
from ocp_ros.predictive.bitrate.trace import Trace
from ocp_ros.predictive.bitrate.video import Video

OPTIMUM = "optimum"
SCORES = ("utility", "rebuffer_ratio", "switch_rate", "qoe")  # Properties of a `Playback`.


def controllers(video: Video, max_buffer: float = LIVE_BUFFER) -> dict[str, Controller]:
    """Return a new controller of each kind, by name."""
    check_buffer(video, max_buffer)
    return {
        "soda": Soda(video.bitrates, video.segment_duration, max_buffer),
        "throughput": ThroughputRule(video),
        "bola": Bola(video, max_buffer),
        "robust_mpc": RobustMpc(video, max_buffer),
    }


def play_all(video: Video, trace: Trace, max_buffer: float = LIVE_BUFFER) -> dict[str, Playback]:
    """Return each controller's playback by name, and the offline optimum's under OPTIMUM."""
    entrants = controllers(video, max_buffer)
    playbacks = {name: play(video, trace, entrant, max_buffer) for name, entrant in entrants.items()}
    return playbacks | {OPTIMUM: best_playback(video, trace, max_buffer, playbacks.values())}


def mean_scores(results: Sequence[Mapping[str, Playback]]) -> dict[str, dict[str, float]]:
    """Return each entrant's scores, as means over the results of `play_all`."""
    return {
        name: {
            score: float(np.mean([getattr(result[name], score) for result in results])) for score in SCORES
        }
        for name in results[0]
    }
