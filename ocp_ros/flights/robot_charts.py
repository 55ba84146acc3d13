"""Charts of a comparison on a user's own robot."""

from __future__ import annotations

import warnings

import numpy as np

from ocp_ros.flights.chart import GREY, Chart, Series
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.comparison import BEST, TunerComparison
from ocp_ros.learning.robot import Robot

MAX_PARAMETERS = 6  # That get a chart each.
_POINTS = 400  # Of a line: about one for every two pixels.
_COST_POINTS = 40  # Fewer, since a step's cost is noisy.


def robot_figures(robot: Robot, comparison: TunerComparison) -> dict[str, list[Chart]]:
    """Return the figures `regret`, `cost` and `parameters`: medians over seeds, in a band from 10% to 90%."""
    time = np.linspace(0, robot.steps * (robot.period or 1), robot.steps, endpoint=False)
    label = "time (s)" if robot.period else "step"

    def chart(
        title: str, y_label: str, values: dict[str, Array], points: int = _POINTS, log: bool = False
    ) -> Chart:
        series = [
            spread(name, time, each, points, colour=GREY if name == BEST else None, dashed=name == BEST)
            for name, each in values.items()
        ]
        return Chart(title, label, y_label, series, log_y=log)

    runs = comparison.runs
    regrets = {name: comparison.regret(name) for name in runs}
    # A run that blows up would flatten every other line.
    finals = [np.abs(regret).max() for regret in regrets.values()]
    ceiling = 20 * np.sort(finals)[len(finals) // 2]
    regrets = {name: np.where(regret <= ceiling, regret, np.nan) for name, regret in regrets.items()}
    costs = {name: np.where(np.isnan(regrets[name]), np.nan, run.costs) for name, run in runs.items()}
    positive = not any((run.costs < 0).any() for run in runs.values())
    return {
        "regret": [chart("Regret", "cost so far, beyond the best fixed", regrets)],
        "cost": [chart("Cost", "mean cost per step", costs, _COST_POINTS, positive)],
        "parameters": [
            chart(name, "value", {entry: run.parameters[:, :, index] for entry, run in runs.items()})
            for index, name in enumerate(robot.problem.names[:MAX_PARAMETERS])
        ],
    }


def spread(
    label: str, x: Array, runs: Array, points: int = _POINTS, colour: str | None = None, dashed: bool = False
) -> Series:
    """Return the median of runs × steps and its band, averaged down to at most `points`."""
    starts = np.unique(np.linspace(0, len(x), points, endpoint=False).astype(int))
    counts = np.diff(starts, append=len(x))
    means = np.add.reduceat(runs, starts, axis=1) / counts
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # Where every run has diverged, the line ends.
        low, median, high = np.nanpercentile(means, [10, 50, 90], axis=0)
    return Series(
        label,
        np.add.reduceat(x, starts) / counts,
        median,
        "dashed" if dashed else "line",
        colour,
        band=(low, high),
    )
