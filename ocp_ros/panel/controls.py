"""The panel's tabs of settings. They are built from what the running nodes declare."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pyqtgraph.Qt import QtCore, QtWidgets

from ocp_ros.flights.estimates import GAIN_COLOURS
from ocp_ros.nodes import topics
from ocp_ros.panel.connection import Connection
from ocp_ros.panel.editors import Field, Grams, LogSlider, Switch, editor_for
from ocp_ros.panel.mirror import Answer
from ocp_ros.panel.style import Text, box, button
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import Setting
from ocp_ros.settings.catalog.controller import GAIN_NAMES
from ocp_ros.settings.catalog.flight import BUILT_IN_TRAJECTORIES

# Each tab takes the live settings whose names start so, and that no earlier tab took.
TABS = {
    "Cost": ("cost.",),
    "Trajectory": ("trajectory.", "flight."),
    "Simulator": ("plant.wind", "plant.gust", "plant.payload", "plant."),
    "More": ("",),
}
SWITCHES = {"tuner.paused": "Pause the tuner", "controller.compare": "Fly the starting gains"}
METHOD = "tuner.method"
PINNED = "tuner.pinned"
TRAJECTORY = "trajectory.name"


class Controls(QtWidgets.QTabWidget):
    """`editors`, `sliders` and `pins` hold the widgets by setting. `tell` hears every answer."""

    def __init__(self, connection: Connection, tell: Answer) -> None:
        super().__init__()
        self.editors: dict[str, Any] = {}
        self.sliders: dict[str, LogSlider] = {}
        self.pins: dict[str, Switch] = {}
        self.buttons: dict[str, QtWidgets.QPushButton] = {}
        self._connection, self._mirror, self._tell = connection, connection.parameters, tell
        self._built: set[tuple[Any, ...]] | None = None
        self._revision = -1
        self._unanswered: Counter[str] = Counter()
        self._pinned: tuple[str, ...] = ()
        self._refused_file = ""
        self.setFixedWidth(440)

    def refresh(self) -> None:
        """Show what the nodes hold now."""
        if self._revision != self._mirror.revision:
            self._rebuild()
        values, step = dict(self._mirror.values), self._connection.history.latest
        wanted = values
        if step is not None and self._connection.fresh(topics.STEPS):
            wanted = _gain_values(step[RECORD.wanted_log_gains])
            values |= _gain_values(step[RECORD.log_gains])
        for name, editor in self.editors.items():
            if not self._unanswered[name]:
                editor.display(values[name])
        for name, slider in self.sliders.items():
            if not self._unanswered[name]:
                start = self._connection.status.values.get(name.replace("gains.", "start."), np.nan)
                slider.display(wanted[name], start)
        if not self._unanswered[PINNED]:
            self._pinned = values.get(PINNED, ())
            for name, pin in self.pins.items():
                pin.display(name.removeprefix("gains.") in self._pinned)

    def submit(self, name: str, value: Any) -> None:
        """Ask the node to change a setting."""

        def answered(ok: bool, reason: str) -> None:
            self._unanswered[name] -= 1
            self._tell(ok, "" if ok else f"Refused: {reason}")

        self._unanswered[name] += 1
        self._mirror.set({name: value}, answered)

    def save(self, path: str) -> None:
        """Save the gains to a file on the recorder's machine."""
        self._set_and_call({"save_to": path}, topics.SAVE_GAINS, self._tell)

    def load(self, path: str, force: bool = False) -> None:
        """Load gains from a file on the controller's machine. Another vehicle's need a second click."""

        def answered(ok: bool, message: str) -> None:
            self._refused_file = path
            if "force" in self.buttons:
                self.buttons["force"].setVisible(not ok and "force it" in message)
            self._tell(ok, message)

        self._set_and_call({"load_from": path, "load_force": force}, topics.LOAD_GAINS, answered)

    def _set_and_call(self, values: Mapping[str, Any], service: str, then: Answer) -> None:
        self._mirror.set(
            values, lambda ok, why: self._connection.trigger(service, then) if ok else then(ok, why)
        )

    def _rebuild(self) -> None:
        """Make the tabs anew, unless a restarted node declares what it did before."""
        self._revision = self._mirror.revision
        live = {
            name: setting for name, setting in self._mirror.settings.items() if setting.live and "." in name
        }
        declared = {(s.name, s.low, s.high, s.choices) for s in live.values()}
        declared.add(self._mirror.values.get("nominal.tunable", ()))
        if declared == self._built:
            return
        self._built, shown = declared, self.tabText(self.currentIndex())
        while self.count():
            self.widget(0).deleteLater()
            self.removeTab(0)
        self.editors, self.sliders, self.pins, self.buttons = {}, {}, {}, {}
        pages = {"Gains": self._gains_page(live)}
        for title, prefixes in TABS.items():
            taken = [live.pop(name) for start in prefixes for name in list(live) if name.startswith(start)]
            if taken:
                pages[title] = self._form(taken, short=title != "More")
        for title, layout in pages.items():
            page, scroll = QtWidgets.QWidget(objectName="page"), QtWidgets.QScrollArea(widgetResizable=True)
            page.setLayout(layout)
            scroll.setWidget(page)
            self.addTab(scroll, title)
            if title == shown:
                self.setCurrentWidget(scroll)

    def _editor(self, setting: Setting) -> Any:
        self.editors[setting.name] = editor = editor_for(setting, partial(self.submit, setting.name))
        return editor

    def _gains_page(self, live: dict[str, Setting]) -> QtWidgets.QLayout:
        """Return the first tab, and take its settings out of `live`."""
        gains = [live.pop(name) for name in list(live) if name.startswith("gains.")]
        tunable = self._mirror.values.get("nominal.tunable", ())  # The others do nothing on this vehicle.
        gains = [setting for setting in gains if setting.name.removeprefix("gains.") in tunable]
        if not gains:
            return box(
                Text("The controls appear when a controller is running.", "quiet"),
                None,
                vertical=True,
                margin=8,
            )
        method = [Text("Tuner", "title"), self._editor(live.pop(METHOD))] if METHOD in live else []
        switches = {name: self._editor(live.pop(name)) for name in SWITCHES if name in live}
        for name, switch in switches.items():
            switch.setText(SWITCHES[name])
        grid, pinnable = QtWidgets.QGridLayout(), live.pop(PINNED, None) is not None
        grid.setColumnStretch(2, 1)
        grid.setSpacing(5)
        for column, heading in ((0, "Gain"), (4, "In force"), (5, "Pin")):
            grid.addWidget(Text(heading, "quiet"), 0, column)
        grid.addWidget(
            Text("bounds; the tick is the start", "quiet"), 0, 1, 1, 3, QtCore.Qt.AlignmentFlag.AlignCenter
        )
        for row, setting in enumerate(
            sorted(gains, key=lambda s: GAIN_NAMES.index(s.name.removeprefix("gains."))), 1
        ):
            for column, widget in enumerate(self._gain_row(setting, pinnable)):
                grid.addWidget(widget, row, column)
        self.buttons |= {
            "save": button("Save…", partial(self._choose, "Save gains", "yaml", self.save, saving=True)),
            "load": button("Load…", partial(self._choose, "Load gains", "yaml", self.load)),
            "revert": button(
                "Revert",
                partial(self._connection.trigger, topics.REVERT_GAINS, self._tell),
                "Go back to the starting gains, and forget the tuned ones",
            ),
            "force": button("Load anyway", lambda: self.load(self._refused_file, force=True)),
        }
        self.buttons["force"].hide()
        return box(
            box(*method, None),
            box(*switches.values(), None),
            grid,
            box(*self.buttons.values(), None),
            None,
            vertical=True,
            margin=8,
            spacing=10,
        )

    def _gain_row(self, setting: Setting, pinnable: bool) -> list[QtWidgets.QWidget]:
        name = setting.name.removeprefix("gains.")
        label, low, high = Text(name), Text(f"{setting.low:g}", "quiet"), Text(f"{setting.high:g}", "quiet")
        line = "dashed" if name.endswith("_z") else "solid"
        label.setStyleSheet(f"QLabel {{ border: 0; border-bottom: 2px {line} {GAIN_COLOURS[name]}; }}")
        low.setAlignment(QtCore.Qt.AlignmentFlag.AlignRight | QtCore.Qt.AlignmentFlag.AlignVCenter)
        field: Field = self._editor(setting)
        field.setFixedWidth(58)
        field.digits = 3
        slider = self.sliders[setting.name] = LogSlider(
            partial(self.submit, setting.name), setting.low, setting.high
        )
        pin = self.pins[setting.name] = Switch(partial(self._pin, name))
        pin.setToolTip("The tuner leaves a pinned gain alone")
        pin.setEnabled(pinnable)
        return [label, low, slider, high, field, pin]

    def _pin(self, gain: str, pinned: bool) -> None:
        self._pinned = tuple(
            name for name in GAIN_NAMES if (pinned if name == gain else name in self._pinned)
        )
        self.submit(PINNED, self._pinned)

    def _form(self, settings: list[Setting], short: bool) -> QtWidgets.QLayout:
        rows: list[Any] = []
        after: Any
        for setting in settings:
            label = Text(setting.name.partition(".")[2].replace("_", " ") if short else setting.name, "title")
            if setting.name == TRAJECTORY:
                editor = self._editor(replace(setting, choices=BUILT_IN_TRAJECTORIES))
                after = self.buttons["trajectory"] = button(
                    "File…", partial(self._choose, "Fly", "csv", partial(self.submit, TRAJECTORY))
                )
            else:
                editor = self._editor(setting)
                after = Text("g" if isinstance(editor, Grams) else setting.unit, "quiet")
            editor.setFixedWidth(130)
            after.setFixedWidth(62)
            axes = (
                " Type x, y, z." if isinstance(setting.default, tuple) and len(setting.default) == 3 else ""
            )
            description = Text(setting.description.replace("`", "") + axes, "quiet")
            description.setWordWrap(True)
            rows.append(box(box(label, None, editor, after), description, vertical=True, spacing=1))
        return box(*rows, None, vertical=True, margin=8, spacing=10)

    def _choose(self, title: str, suffix: str, then: Callable[[str], None], saving: bool = False) -> None:
        """Ask for a file. The dialog is Qt's own and not modal, so that Stop and its key still work."""
        dialog = QtWidgets.QFileDialog(self, title, "", f"*.{suffix};;*")
        dialog.setOption(QtWidgets.QFileDialog.Option.DontUseNativeDialog)
        dialog.setAttribute(QtCore.Qt.WidgetAttribute.WA_DeleteOnClose)
        if saving:
            dialog.setAcceptMode(QtWidgets.QFileDialog.AcceptMode.AcceptSave)
            dialog.setOption(QtWidgets.QFileDialog.Option.DontConfirmOverwrite)  # The previous file is kept.
            dialog.setDefaultSuffix(suffix)
        else:
            dialog.setFileMode(QtWidgets.QFileDialog.FileMode.ExistingFile)
        dialog.fileSelected.connect(then)
        dialog.show()


def _gain_values(log_gains: Any) -> dict[str, float]:
    return {f"gains.{name}": gain for name, gain in zip(GAIN_NAMES, np.exp(log_gains).tolist(), strict=True)}
