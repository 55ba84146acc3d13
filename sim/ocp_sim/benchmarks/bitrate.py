"""A bitrate decision's time, and how often SODA's monotone search differs from brute force."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from ocp_ros.predictive.bitrate.comparison import controllers
from ocp_ros.predictive.bitrate.player import Controller, play
from ocp_ros.predictive.bitrate.soda import Weights
from ocp_ros.predictive.bitrate.studies import disagreement, disagreement_by_weight
from ocp_ros.predictive.bitrate.trace import Trace
from ocp_ros.predictive.bitrate.video import Video

_VIDEO = Video.constant(np.geomspace(230e3, 6e6, 10), segment_duration=3.0, segments=200)
_TRACES = 5  # Give a thousand decisions to time.
_SWITCHING_WEIGHTS = (0.0, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)  # γ, from none to where both searches agree.
_SEARCH_HORIZON = 4  # Brute force takes ten times as long for each interval more.
_SAMPLES = 1000  # Random situations: a share is then known to about 1.5 points.


class _Timed:
    """A controller that keeps the processor time of another's decisions."""

    def __init__(self, controller: Controller, times: list[float]) -> None:
        self._controller = controller
        self._times = times

    def observe(self, throughput: float, duration: float, latency: float = 0.0) -> None:
        self._controller.observe(throughput, duration, latency)

    def choose(self, buffer: float) -> int:
        start = time.thread_time()
        rung = self._controller.choose(buffer)
        self._times.append(1e6 * (time.thread_time() - start))
        return rung


def run() -> dict[str, Any]:
    times: dict[str, list[float]] = {}
    for seed in range(_TRACES):
        for name, controller in controllers(_VIDEO).items():
            play(_VIDEO, _wandering_trace(seed), _Timed(controller, times.setdefault(name, [])))
    by_weight = disagreement_by_weight(_VIDEO, _SWITCHING_WEIGHTS, _SEARCH_HORIZON, _SAMPLES)
    return {
        "mean_decision_us": {name: float(np.mean(each)) for name, each in times.items()},
        "soda_p99_us": float(np.percentile(times["soda"], 99)),
        "speedup_over_robust_mpc": float(np.mean(times["robust_mpc"]) / np.mean(times["soda"])),
        "differs_from_brute_force": {
            **{f"gamma_{weight:g}": share for weight, share in by_weight.items()},
            "default_weights": disagreement(_VIDEO, Weights(), _SEARCH_HORIZON, _SAMPLES),
        },
    }


def _wandering_trace(seed: int) -> Trace:
    """Return ten minutes in which the throughput wanders about 1.2 Mbit/s, by a factor of two or so."""
    noise = np.random.default_rng(seed).normal(scale=0.7, size=60)
    return Trace(np.full(len(noise), 10.0), 1.2e6 * np.exp(noise))
