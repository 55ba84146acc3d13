"""The charts of `ocp bitrate`'s report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ocp_ros.flights.chart import GREY, PALETTE, TARGET, Chart, Series
from ocp_ros.predictive.bitrate.comparison import OPTIMUM
from ocp_ros.predictive.bitrate.player import Playback
from ocp_ros.predictive.bitrate.trace import Trace

NAMES = {
    "soda": "SODA",
    "throughput": "Throughput rule",
    "bola": "BOLA",
    "robust_mpc": "RobustMPC",
    OPTIMUM: "Offline optimum",
}
_COLOURS = dict(zip(NAMES, (*PALETTE[:4], GREY), strict=True))
_THROUGHPUT_POINTS = 200  # Enough to show a trace's course, and few enough to see the bitrates through.
_MEGA = 1e6  # bit/s in the Mbit/s that charts show.


def distribution_charts(results: Sequence[Mapping[str, Playback]]) -> list[Chart]:
    """Return each controller's shortfall of QoE and its switches, with the traces in rising order of each."""
    ranks = np.arange(1, len(results) + 1)
    shortfalls = []
    switches = []
    for name, label in NAMES.items():
        rates = sorted(100 * result[name].switch_rate for result in results)
        switches.append(Series(label, ranks, rates, "points", _COLOURS[name]))
        if name != OPTIMUM:
            gaps = sorted(result[OPTIMUM].qoe - result[name].qoe for result in results)
            shortfalls.append(Series(label, ranks, gaps, "points", _COLOURS[name]))
    axis = "traces, from each controller's best to its worst"
    return [
        Chart("QoE below the offline optimum", axis, "QoE", shortfalls),
        Chart("Switches", axis, "% of segments", switches),
    ]


def playback_charts(trace: Trace, result: Mapping[str, Playback]) -> list[Chart]:
    """Return the bitrates and buffers of SODA and of its best rival on one trace."""
    rival = max((name for name in result if name not in ("soda", OPTIMUM)), key=lambda name: result[name].qoe)
    interval = result["soda"].arrivals[-1] / _THROUGHPUT_POINTS
    times = interval * (np.arange(_THROUGHPUT_POINTS) + 0.5)
    bitrates = [Series("Throughput", times, trace.averages(interval, len(times)) / _MEGA, colour=TARGET)]
    buffers = []
    for name in (rival, "soda"):
        playback = result[name]
        # Each segment's bitrate is drawn from the arrival before it until its own.
        edges = np.concatenate([[0.0], playback.arrivals]).repeat(2)[1:-1]
        rates = playback.video.bitrates[playback.rungs].repeat(2) / _MEGA
        bitrates.append(Series(NAMES[name], edges, rates, colour=_COLOURS[name]))
        before = playback.buffers - playback.video.segment_duration
        buffers.append(Series(NAMES[name], playback.arrivals, before, colour=_COLOURS[name]))
    return [
        Chart("Bitrate", "time (s)", "Mbit/s", bitrates),
        Chart("Buffer as each segment arrives", "time (s)", "s", buffers),
    ]


def regret_chart(regret: Mapping[int, float], traces: int) -> Chart:
    """Return SODA's regret against its horizon."""
    return Chart(
        "SODA's regret",
        "horizon (intervals)",
        "cost per interval",
        [Series("SODA", list(regret), list(regret.values()), "points")],
        log_y=min(regret.values()) > 0,
        caption=f"Its cost above the best in hindsight, as the mean over the first {traces} of the traces.",
    )
