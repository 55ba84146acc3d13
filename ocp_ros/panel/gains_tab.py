"""The first tab: the tuner's switches, a slider and a pin for each gain, and the gain files."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from pyqtgraph.Qt import QtCore, QtWidgets

from ocp_ros.flights.estimates import GAIN_COLOURS
from ocp_ros.nodes import topics
from ocp_ros.panel.connection import Connection
from ocp_ros.panel.editors import LogSlider, Switch
from ocp_ros.panel.mirror import Answer
from ocp_ros.panel.readings import acting_gains
from ocp_ros.panel.style import Text, box, button
from ocp_ros.panel.tab import Tab
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import Setting
from ocp_ros.settings.catalog.controller import GAIN_NAMES

METHOD = "tuner.method"
PINNED = "tuner.pinned"
SWITCHES = {"tuner.paused": "Pause the tuner", "controller.compare": "Fly the starting gains"}
_Align = QtCore.Qt.AlignmentFlag


class GainsTab(Tab):
    """`sliders` and `pins` hold their widgets by gain. Gains that do nothing on this vehicle are left out."""

    TAKES = ("gains.", METHOD, PINNED, *SWITCHES)

    def __init__(self, connection: Connection, tell: Answer, settings: Mapping[str, Setting]) -> None:
        super().__init__(connection, tell)
        self.sliders: dict[str, LogSlider] = {}
        self.pins: dict[str, Switch] = {}
        self._pinned: tuple[str, ...] = ()
        self._last_file = ""
        tunable = acting_gains(connection.parameters.values)
        gains = {
            name: settings[f"gains.{name}"]
            for name in GAIN_NAMES
            if name in tunable and f"gains.{name}" in settings
        }
        rows: list[Any] = [Text("The controls appear when a controller is running.", "quiet")]
        if gains:
            rows = [*self._switches(settings), self._grid(gains, PINNED in settings), self._file_buttons()]
        self.setLayout(box(*rows, None, vertical=True, margin=8, spacing=10))

    def display(self, values: Mapping[str, Any]) -> None:
        """Numbers show the gains in force, or what a drag would send. Handles show where gains are going."""
        link = self.connection
        step = self.connection.history.latest
        wanted = in_force = {name: values[f"gains.{name}"] for name in self.sliders}
        if step is not None and link.fresh(topics.STEPS):
            wanted = by_name(step[RECORD.wanted_log_gains])
            in_force = by_name(step[RECORD.log_gains])
        numbers = {f"gains.{name}": slider.held or in_force[name] for name, slider in self.sliders.items()}
        super().display({**values, **numbers})
        for name, slider in self.sliders.items():
            if not self.unanswered[f"gains.{name}"]:
                slider.display(wanted[name], link.status.values.get(f"start.{name}", math.nan))
        if not self.unanswered[PINNED]:
            self._pinned = values.get(PINNED, ())
            for name, pin in self.pins.items():
                pin.display(name in self._pinned)

    def _switches(self, settings: Mapping[str, Setting]) -> list[QtWidgets.QLayout]:
        method = [Text("Tuner", "title"), self.editor(settings[METHOD])] if METHOD in settings else []
        switches = {name: self.editor(settings[name]) for name in SWITCHES if name in settings}
        for name, switch in switches.items():
            switch.setText(SWITCHES[name])
        return [box(*method, None), box(*switches.values(), None)]

    def _grid(self, gains: Mapping[str, Setting], pinnable: bool) -> QtWidgets.QLayout:
        grid = QtWidgets.QGridLayout()
        grid.setColumnStretch(2, 1)
        grid.setHorizontalSpacing(5)
        grid.setVerticalSpacing(3)
        for column, heading in ((0, "Gain"), (4, "In force"), (5, "Pin")):
            grid.addWidget(Text(heading, "quiet"), 0, column)
        grid.addWidget(Text("bounds; the tick is the start", "quiet"), 0, 1, 1, 3, _Align.AlignCenter)
        for row, (name, setting) in enumerate(gains.items(), 1):
            for column, widget in enumerate(self._row(name, setting)):
                grid.addWidget(widget, row, column)
            self.pins[name].setEnabled(pinnable)
        return grid

    def _row(self, name: str, setting: Setting) -> list[QtWidgets.QWidget]:
        label = Text(name)
        low = Text(f"{setting.low:g}", "quiet")
        high = Text(f"{setting.high:g}", "quiet")
        line = "dashed" if name.endswith("_z") else "solid"  # The label is also the plot's legend.
        label.setStyleSheet(f"QLabel {{ border: 0; border-bottom: 2px {line} {GAIN_COLOURS[name]}; }}")
        low.setAlignment(_Align.AlignRight | _Align.AlignVCenter)
        field = self.editor(setting)
        field.setFixedWidth(58)
        field.digits = 3
        self.sliders[name] = LogSlider(partial(self.submit, setting.name), setting.low, setting.high)
        self.pins[name] = Switch(partial(self._pin, name))
        self.pins[name].setToolTip("The tuner leaves a pinned gain alone")
        return [label, low, self.sliders[name], high, field, self.pins[name]]

    def _pin(self, gain: str, pinned: bool) -> None:
        wanted = {*self._pinned, gain} if pinned else {*self._pinned} - {gain}
        self._pinned = tuple(name for name in GAIN_NAMES if name in wanted)
        self.submit(PINNED, self._pinned)

    def _file_buttons(self) -> QtWidgets.QLayout:
        revert = partial(self.connection.trigger, topics.REVERT_GAINS, self.tell)
        self.buttons = {
            "save": button("Save…", partial(self.choose_file, "Save gains", "yaml", self._save, saving=True)),
            "load": button("Load…", partial(self.choose_file, "Load gains", "yaml", self._load)),
            "revert": button("Revert", revert, "Go back to the starting gains, and forget the tuned ones"),
            "force": button("Load anyway", lambda: self._load(self._last_file, force=True)),
        }
        self.buttons["force"].hide()
        return box(*self.buttons.values(), None)

    def _save(self, path: str) -> None:
        self.set_and_call({"save_to": path}, topics.SAVE_GAINS, self.tell)

    def _load(self, path: str, force: bool = False) -> None:
        def answered(ok: bool, message: str) -> None:
            if force:  # The next load, by any tool, is checked again.
                self.connection.parameters.set({"load_force": False}, lambda *_: None)
            self._last_file = path
            self.tell(ok, message)
            if self.buttons:
                self.buttons["force"].setVisible(not ok and "force it" in message)

        self.set_and_call({"load_from": path, "load_force": force}, topics.LOAD_GAINS, answered)
