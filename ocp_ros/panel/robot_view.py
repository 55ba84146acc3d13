"""The panel's page for a user's own robot: its figures, its cost and parameters in time, and its events."""

from __future__ import annotations

from typing import Any

import numpy as np
from pyqtgraph.Qt import QtWidgets

from ocp_ros.flights.chart import ALARM
from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import messages, robot_topics
from ocp_ros.nodes.robot_topics import START, VALUE
from ocp_ros.panel.connection import Connection
from ocp_ros.panel.events import EventList
from ocp_ros.panel.history import SECONDS
from ocp_ros.panel.mirror import Answer
from ocp_ros.panel.plots import Plot
from ocp_ros.panel.readings import Reading
from ocp_ros.panel.robot_tab import RobotTab, colour_of
from ocp_ros.panel.style import ACCENT, Text, box, card, titled

_FIGURES = {
    "cost_per_step": "Mean cost",
    "untuned_cost_per_step": "With no tuning, estimated",
    "peak_sensitivity": "Peak sensitivity",
    "rollbacks": "Rollbacks",
    "steps": "Steps",
}


def robot_state(link: Connection) -> Reading:
    """Say what the robot's tuner is doing, or for how long nothing has been heard."""
    if not link.fresh(robot_topics.STATUS):
        return Reading(f"Stale: no data for {link.age(robot_topics.STATUS):.0f} s", tone="bad")
    return Reading(link.robot.message, tone="good" if link.robot.level == messages.OK else "caution")


class RobotView(QtWidgets.QWidget):
    """`tab` holds the controls, once the node's parameters are known."""

    def __init__(self, tell: Answer) -> None:
        super().__init__()
        self._tell = tell
        self.tab: RobotTab | None = None
        self._built: tuple[Any, ...] = ()
        self.tiles = {key: Text(role="figure", elastic=True) for key in _FIGURES}
        self._cost_plot = Plot()
        self._parameter_plot = Plot()
        for plot in (self._cost_plot, self._parameter_plot):
            plot.setXRange(-SECONDS, 0, padding=0.02)
            plot.getAxis("left").setWidth(56)
            plot.enableAutoRange(axis="y")
        self.cost = self._cost_plot.curve(ACCENT)
        self._marks = self._cost_plot.curve(ALARM)
        self.curves: dict[str, Any] = {}
        self.events = EventList()
        self._scroll = QtWidgets.QScrollArea(widgetResizable=True)
        self._scroll.setFixedWidth(400)
        tiles = [(card(Text(_FIGURES[key], "small"), text, margin=6), 1) for key, text in self.tiles.items()]
        plots = box(
            (titled("Cost", "of a step, last 60 s", self._cost_plot), 1),
            (titled("Parameters", "over the size of their start, last 60 s", self._parameter_plot), 1),
            self.events,
            vertical=True,
        )
        self.setLayout(box(box(*tiles, spacing=5), (box((plots, 1), self._scroll), 1), vertical=True))

    def display(self, link: Connection) -> None:
        """Show the robot as last heard."""
        status = link.robot.values
        names = [key.removeprefix(VALUE) for key in status if key.startswith(VALUE)]
        tone = "" if link.fresh(robot_topics.STATUS) else "stale"
        for key, text in self.tiles.items():
            value = status.get(key)
            text.say("–" if value is None else f"{value:,.0f}" if key == "steps" else f"{value:.3g}", tone)
        self.events.display(link.events)
        known = all(VALUE + name in link.parameters.settings for name in names)
        if known and (link, *names) != self._built:
            self._rebuild(link, names)
        if self.tab and known:
            self.tab.display(link.parameters.values)
            self._draw(link)

    def _rebuild(self, link: Connection, names: list[str]) -> None:
        self._built = (link, *names)
        self.tab = RobotTab(link, self._tell, names)
        self._scroll.setWidget(self.tab)
        self._parameter_plot.clear()
        self.curves = {
            name: self._parameter_plot.curve(colour_of(index), width=1.5) for index, name in enumerate(names)
        }

    def _draw(self, link: Connection) -> None:
        def column(key: str) -> Array:
            return np.array([values.get(key, np.nan) for values in link.robot_history], dtype=float)

        now = link.robot.values["time"]
        ago = column("time") - now
        cost = column("cost")
        heard = np.isfinite(cost)
        self.cost.setData(ago[heard], cost[heard])
        marks = np.array([event.time - now for event in self.events.alarms if now - event.time < SECONDS])
        heights = [cost[heard].min(initial=0.0), cost[heard].max(initial=0.0)]
        self._marks.setData(marks.repeat(2), np.tile(heights, len(marks)), connect="pairs")
        for name, curve in self.curves.items():
            size = abs(link.robot.values[START + name]) or 1.0
            curve.setData(ago, column(VALUE + name) / size, connect="finite")
