"""The controls of a user's own robot: a slider, a number and a pin for each parameter, and their files."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from pyqtgraph.Qt import QtWidgets

from ocp_ros.flights.chart import PALETTE
from ocp_ros.nodes import topics
from ocp_ros.nodes.robot_topics import PINNED, START, VALUE
from ocp_ros.panel.connection import Connection
from ocp_ros.panel.editors import LinearSlider, LogSlider, Switch
from ocp_ros.panel.mirror import Answer
from ocp_ros.panel.style import Text, box, button
from ocp_ros.panel.tab import Tab
from ocp_ros.settings import Setting

_REACH = 10.0  # Times the starting value: where a slider ends, if its parameter has no bounds.


def colour_of(index: int) -> str:
    """Return the colour of a parameter's label and line."""
    return PALETTE[index % len(PALETTE)]


class RobotTab(Tab):
    """`sliders` and `pins` hold their widgets by parameter."""

    def __init__(self, connection: Connection, tell: Answer, names: list[str]) -> None:
        super().__init__(connection, tell)
        self.sliders: dict[str, LogSlider] = {}
        self.pins: dict[str, Switch] = {}
        self._pinned: set[str] = set()
        settings = connection.parameters.settings
        paused = self.editor(settings["paused"])
        paused.setText("Pause the tuner")
        grid = QtWidgets.QGridLayout(spacing=5)
        grid.setColumnStretch(1, 1)
        for column, heading in enumerate(("Parameter", "the tick is the start", "In force", "Pin")):
            grid.addWidget(Text(heading, "quiet"), 0, column)
        for index, name in enumerate(names):
            for column, widget in enumerate(self._row(index, name, settings[VALUE + name])):
                grid.addWidget(widget, index + 1, column)
        revert = partial(connection.trigger, topics.REVERT_GAINS, tell)
        self.buttons = {
            "save": button("Save…", partial(self.choose_file, "Save", "yaml", self._save, saving=True)),
            "load": button("Load…", partial(self.choose_file, "Load", "yaml", self._load)),
            "revert": button("Revert", revert, "Go back to the starting parameters"),
        }
        files = box(*self.buttons.values(), None)
        self.setLayout(box(paused, grid, files, None, vertical=True, margin=8, spacing=10))

    def display(self, values: Mapping[str, Any]) -> None:
        """Numbers show the parameters in force, or what a drag would send."""
        status = self.connection.robot.values
        numbers = {}
        for name, slider in self.sliders.items():
            numbers[VALUE + name] = status[VALUE + name] if slider.held is None else slider.held
            if not self.unanswered[VALUE + name]:
                slider.display(status[VALUE + name], status[START + name])
        super().display({**values, **numbers})
        if not self.unanswered[PINNED]:
            self._pinned = set(values[PINNED].replace(",", " ").split())
            for name, pin in self.pins.items():
                pin.display(name in self._pinned)

    def _row(self, index: int, name: str, setting: Setting) -> list[QtWidgets.QWidget]:
        label = Text(name)  # It is also the plot's legend.
        label.setStyleSheet(f"QLabel {{ border: 0; border-bottom: 2px solid {colour_of(index)}; }}")
        field = self.editor(setting)
        field.setFixedWidth(70)
        field.digits = 4
        start = self.connection.robot.values[START + name]
        self.sliders[name] = _slider(partial(self.submit, setting.name), setting, start)
        self.pins[name] = Switch(partial(self._pin, name))
        self.pins[name].setToolTip("The tuner leaves a pinned parameter alone")
        return [label, self.sliders[name], field, self.pins[name]]

    def _pin(self, name: str, pinned: bool) -> None:
        self._pinned = self._pinned | {name} if pinned else self._pinned - {name}
        self.submit(PINNED, ", ".join(sorted(self._pinned)))

    def _save(self, path: str) -> None:
        self.set_and_call({"save_to": path}, topics.SAVE_GAINS, self.tell)

    def _load(self, path: str) -> None:
        self.set_and_call({"load_from": path}, topics.LOAD_GAINS, self.tell)


def _slider(submit: Any, setting: Setting, start: float) -> LogSlider:
    """Return a slider between the bounds, or around the start where there are none."""
    reach = _REACH * (abs(start) or 1.0)
    low = setting.low if math.isfinite(setting.low) else start - reach
    high = setting.high if math.isfinite(setting.high) else start + reach
    if low == high:
        high = low + reach  # The node refuses any other value, and says why.
    return LogSlider(submit, low, high) if low > 0 else LinearSlider(submit, low, high)
