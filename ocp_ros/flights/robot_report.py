"""The report of a user's own robot: what it cost, where its parameters went, and why."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ocp_ros.flights import page
from ocp_ros.flights.chart import ALARM, GREY, Chart, Mark, Series
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.learner import Learner, TunerEvent

_MOST_POINTS = 800  # Of a chart. Beyond twice this, neighbours are merged.
_MOST_CHARTS = 11  # Of parameters. The table has them all.
_MOST_EVENTS = 200  # The latest are listed. The events' file has them all.
_SAME_COST = 0.02  # A smaller difference from the start's cost is not called one.


class Overview:
    """Means of (step, cost, parameters) over stretches of one length, in bounded memory."""

    def __init__(self, names: Sequence[str], start: Array) -> None:
        self.names = names
        self.start = start
        self.steps = 0
        self._stretch = 1  # Steps.
        self._sums = np.zeros((2 * _MOST_POINTS, 2 + len(names)))
        self._counts = np.zeros(2 * _MOST_POINTS)

    def add(self, rows: Array) -> None:
        """Take consecutive steps. Those that are not finite are left out."""
        self.steps += len(rows)
        while self.steps > len(self._counts) * self._stretch:
            self._stretch *= 2
            for totals in (self._sums, self._counts):
                totals[:_MOST_POINTS] = totals[::2] + totals[1::2]
                totals[_MOST_POINTS:] = 0.0
        rows = rows[np.isfinite(rows).all(axis=1)]
        places = rows[:, 0].astype(int) // self._stretch
        np.add.at(self._sums, places, rows)
        np.add.at(self._counts, places, 1)

    def means(self) -> Array:
        """Return a row for each stretch."""
        filled = self._counts > 0
        means: Array = self._sums[filled] / self._counts[filled, None]
        return means


def robot_report(name: str, overview: Overview, events: Sequence[TunerEvent], tuner: Learner) -> str:
    """Return the page."""
    figures = tuner.figures()
    parameters = [
        (each, f"{start:.4g}", f"{end:.4g}", "pinned" if each in tuner.pinned else "")
        for each, start, end in zip(overview.names, overview.start, tuner.parameters, strict=True)
    ]
    listed = [(event.step, event.message) for event in events[-_MOST_EVENTS:]]
    return page.document(
        f"Tuning {name}",
        page.banner(f"{name}, {overview.steps:,} steps", *_verdict(figures)),
        page.cards(_cards(figures)),
        page.grid(_charts(overview, events)) if len(overview.means()) else page.Html(),
        page.table(("parameter", "at the start", "at the end", ""), parameters),
        page.table(("step", "event"), listed) if listed else page.Html(),
    )


def _verdict(figures: dict[str, float]) -> tuple[str, str, str]:
    """Return the headline, its detail and its tone."""
    cost = figures.get("cost_per_step", 0.0)
    untuned = figures.get("untuned_cost_per_step", 0.0)
    if not (cost > 0 and 0 < untuned < np.inf):
        return (
            "The run is recorded.",
            "There is no estimate of what the starting parameters would cost.",
            "neutral",
        )
    detail = (
        "This is an estimate, since the parameters were last set. It replays the starting parameters in the "
        "model, under the disturbances that the robot met."
    )
    change = cost / untuned - 1
    if abs(change) < _SAME_COST:
        return "The cost was about the same as with no tuning.", detail, "neutral"
    if change < 0:
        return f"The cost was about {-change:.0%} lower than with no tuning.", detail, "good"
    return f"The cost was about {change:.0%} higher than with no tuning.", detail, "bad"


def _cards(figures: dict[str, float]) -> list[tuple[str, str, str]]:
    meanings = {
        "cost_per_step": ("Cost", "Measured, mean of a step."),
        "untuned_cost_per_step": ("With no tuning", "Estimated, mean of a step."),
        "peak_sensitivity": ("Peak sensitivity", "At the worst operating point. Lower is more robust."),
        "rollbacks": ("Rollbacks", "Times that a change was taken back."),
    }
    return [
        (subject, f"{figures[key]:.3g}", text) for key, (subject, text) in meanings.items() if key in figures
    ]


def _charts(overview: Overview, events: Sequence[TunerEvent]) -> list[Chart]:
    step, cost, *parameters = overview.means().T
    marks = [Mark(event.step, "rollback", ALARM) for event in events if event.kind == "rollback"]
    charts = [
        Chart(
            "Cost",
            "step",
            "cost of a step",
            [Series("cost", step, cost)],
            bool(cost.min() > 0),
            x_marks=marks,
        )
    ]
    for name, start, values in zip(overview.names[:_MOST_CHARTS], overview.start, parameters, strict=False):
        series = [Series(name, step, values)]
        charts.append(
            Chart(name, "step", "value", series, x_marks=marks, y_marks=[Mark(start, "start", GREY)])
        )
    return charts
