"""A comparison drawn as the thesis's Figures 5.10 to 5.13, its ablation, and its rivals."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np

from ocp_ros.flights.chart import GREY, PALETTE, Chart, Series
from ocp_sim.experiments.compare import RIVALS, Contest, Entry, lap_errors

_CM = 100  # In a metre.
_ONE_LAP = 1.01  # Laps of the target that are drawn: a little over one, so that the curve closes.
_COLOURS = dict(zip(("guarded", "mgaps", "difftune", "orpf", "estimator", "tuner"), PALETTE, strict=False))
_COLOURS |= dict(zip(RIVALS, PALETTE[1:], strict=False))  # They share no chart with the published tuners.
_COLOURS |= {"expert": "#000000", "start": GREY}
_THESIS = ("expert", "start", "mgaps", "difftune", "orpf", "guarded")
_SWEPT = ("mgaps_best", "difftune_best", "orpf_best")
_ABLATION = ("start", "estimator", "tuner", "guarded")


def figures(contest: Contest) -> dict[str, list[Chart]]:
    """Return each figure's charts, by the name of its file."""
    entries = contest.entries
    expert = entries.get("expert", entries["start"])
    time = expert.trials[0].time

    def extra_cost(entry: Entry) -> Any:
        return [trial.cost - base.cost for trial, base in zip(entry.trials, expert.trials, strict=True)]

    def errors(entry: Entry) -> Any:
        return [_CM * trial.error for trial in entry.trials]

    cost = _curves(contest, (*_THESIS, *_SWEPT), extra_cost, time)
    error = _curves(contest, ("expert", "start", "mgaps", "guarded"), errors, time)
    return {
        "trajectories": [_path(entries[name]) for name in _THESIS if name in entries],
        "cumulative_cost": [
            Chart(f"Cumulative cost above {expert.title.lower()}", "Time (s)", "Difference (m²·s)", cost)
        ],
        "position_error": [Chart("Position error", "Time (s)", "Error (cm)", error)],
        "lap_error": [_per_lap(contest, "Error per lap", (*_THESIS, *_SWEPT))],
        "ablation": [_per_lap(contest, "Estimator, tuner and both", _ABLATION)],
        "rivals": [beside_rivals(contest, "Beside other controllers")],
    }


def beside_rivals(contest: Contest, title: str) -> Chart:
    """Return each lap's error for our controller, with and without tuning, and for the rivals."""
    return _per_lap(contest, title, ("guarded", "estimator", *RIVALS, "mpc_best"))


def _per_lap(contest: Contest, title: str, names: Iterable[str]) -> Chart:
    series = _curves(contest, names, lambda entry: _CM * lap_errors(entry))
    has_laps = any(len(each.x) for each in series)
    return Chart(title, "Lap", "RMS position error (cm)", series, log_y=has_laps)


def _curves(
    contest: Contest, names: Iterable[str], by_seed: Callable[[Entry], Any], x: Any = None
) -> list[Series]:
    entries = contest.entries
    return [_mean(name, entries[name], by_seed(entries[name]), x) for name in names if name in entries]


def _mean(name: str, entry: Entry, seeds: Any, x: Any) -> Series:
    """Return the mean over seeds, in a band of one standard deviation. With no `x`, it runs over laps."""
    mean = np.mean(seeds, axis=0)
    spread = np.std(seeds, axis=0)
    method, swept, _ = name.partition("_best")
    style: Literal["dashed", "points", "line"] = "points" if x is None else "line"
    return Series(
        entry.title,
        np.arange(1, len(mean) + 1) if x is None else x,
        mean,
        "dashed" if swept else style,
        _COLOURS[method],
        band=(np.maximum(mean - spread, np.min(seeds, axis=0)), mean + spread),
    )


def _path(entry: Entry) -> Chart:
    """Return the first seed's flight, seen from above."""
    trial = entry.trials[0]
    flown = trial.position.T
    target = trial.target[trial.time <= _ONE_LAP * trial.lap_time].T
    series = [
        Series("Flown", flown[0], flown[1], shade=trial.time),
        Series("Target", target[0], target[1], "dashed", GREY),
    ]
    title = f"{entry.title}: {'failed' if trial.failed else f'{_CM * trial.rms_error:.2g} cm'}"
    return Chart(title, "x (m)", "y (m)", series, equal=True, shade_label="Time (s)")
