"""A comparison drawn as the thesis's Figures 5.10 to 5.13, and its ablation."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ocp_ros.flights.chart import GREY, PALETTE, Chart, Series
from ocp_sim.experiments.compare import Comparison, Entry, lap_errors

_CM = 100
_COLOURS = dict(zip(("guarded", "mgaps", "difftune", "orpf", "estimator", "tuner"), PALETTE, strict=False))
_COLOURS |= {"expert": "#000000", "start": GREY}
_THESIS = ("expert", "start", "mgaps", "difftune", "orpf", "guarded")
_SWEPT = ("mgaps_best", "difftune_best", "orpf_best")
_ABLATION = ("start", "estimator", "tuner", "guarded")


def figures(comparison: Comparison) -> dict[str, list[Chart]]:
    """Return each figure's charts, by the name of its file."""
    entries = comparison.entries
    expert = entries.get("expert", entries["start"])
    time = expert.trials[0].time

    def curves(names: Iterable[str], seeds: Callable[[Entry], Any], x: Any = None) -> list[Series]:
        return [_mean(name, entries[name], seeds(entries[name]), x) for name in names if name in entries]

    def extra_cost(entry: Entry) -> Any:
        return [trial.cost - base.cost for trial, base in zip(entry.trials, expert.trials, strict=True)]

    def per_lap(title: str, names: Iterable[str]) -> Chart:
        series = curves(names, lambda entry: _CM * lap_errors(entry))
        return Chart(title, "Lap", "RMS position error (cm)", series, log_y=any(len(s.x) for s in series))

    cost = curves((*_THESIS, *_SWEPT), extra_cost, time)
    error = curves(
        ("expert", "start", "mgaps", "guarded"),
        lambda entry: [_CM * trial.error for trial in entry.trials],
        time,
    )
    return {
        "trajectories": [_path(entries[name]) for name in _THESIS if name in entries],
        "cumulative_cost": [
            Chart(f"Cumulative cost above {expert.title.lower()}", "Time (s)", "Difference (m²·s)", cost)
        ],
        "position_error": [Chart("Position error", "Time (s)", "Error (cm)", error)],
        "lap_error": [per_lap("Error per lap", (*_THESIS, *_SWEPT))],
        "ablation": [per_lap("Estimator, tuner and both", _ABLATION)],
    }


def _mean(name: str, entry: Entry, seeds: Any, x: Any) -> Series:
    """Return the mean over seeds, in a band of one standard deviation. With no `x`, it runs over laps."""
    mean, spread = np.mean(seeds, axis=0), np.std(seeds, axis=0)
    method, swept, _ = name.partition("_best")
    return Series(
        entry.title,
        np.arange(1, len(mean) + 1) if x is None else x,
        mean,
        "dashed" if swept else "points" if x is None else "line",
        _COLOURS[method],
        band=(np.maximum(mean - spread, np.min(seeds, axis=0)), mean + spread),
    )


def _path(entry: Entry) -> Chart:
    """Return the first seed's flight, seen from above."""
    trial = entry.trials[0]
    flown, target = trial.position.T, trial.target[trial.time <= 1.01 * trial.lap_time].T
    series = [
        Series("Flown", flown[0], flown[1], shade=trial.time),
        Series("Target", target[0], target[1], "dashed", GREY),
    ]
    title = f"{entry.title}: {'failed' if trial.failed else f'{_CM * trial.rms_error:.2g} cm'}"
    return Chart(title, "x (m)", "y (m)", series, equal=True, shade_label="Time (s)")
