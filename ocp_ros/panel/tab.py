"""One tab of settings: it sends edits, and shows what the nodes hold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pyqtgraph.Qt import QtCore, QtWidgets

from ocp_ros.panel.connection import Connection
from ocp_ros.panel.editors import Grams, editor_for
from ocp_ros.panel.mirror import Answer
from ocp_ros.panel.style import Text, box, button
from ocp_ros.settings import Setting
from ocp_ros.settings.catalog.trajectory import BUILT_IN_TRAJECTORIES

TRAJECTORY = "trajectory.name"


class Tab(QtWidgets.QWidget):
    """`editors` holds its widgets by setting. `tell` hears the answer to every action."""

    def __init__(self, connection: Connection, tell: Answer) -> None:
        super().__init__(objectName="page")
        self.setAttribute(QtCore.Qt.WidgetAttribute.WA_StyledBackground)
        self.connection = connection
        self.tell = tell
        self.editors: dict[str, Any] = {}
        self.buttons: dict[str, QtWidgets.QPushButton] = {}
        self.unanswered: Counter[str] = Counter()

    def editor(self, setting: Setting) -> Any:
        """Make a setting's widget."""
        self.editors[setting.name] = editor_for(setting, partial(self.submit, setting.name))
        return self.editors[setting.name]

    def submit(self, name: str, value: Any) -> None:
        """Ask the node to change a setting."""

        def answered(ok: bool, reason: str) -> None:
            self.unanswered[name] -= 1
            self.tell(ok, "" if ok else f"Refused: {reason}")

        self.unanswered[name] += 1
        self.connection.parameters.set({name: value}, answered)

    def set_and_call(self, values: Mapping[str, Any], service: str, then: Answer) -> None:
        """Set the parameters that a service reads, and then call it."""

        def answered(ok: bool, reason: str) -> None:
            if ok:
                self.connection.trigger(service, then)
            else:
                then(False, reason)

        self.connection.parameters.set(values, answered)

    def display(self, values: Mapping[str, Any]) -> None:
        """Show `values`, except where an edit is still on its way."""
        for name, editor in self.editors.items():
            if not self.unanswered[name]:
                editor.display(values[name])

    def choose_file(self, title: str, suffix: str, then: Callable[[str], None], saving: bool = False) -> None:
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


class FormTab(Tab):
    """A row for each setting, with its unit and its description. `short` leaves out the names' sections."""

    def __init__(
        self, connection: Connection, tell: Answer, settings: Sequence[Setting], short: bool
    ) -> None:
        super().__init__(connection, tell)
        rows = (self._row(setting, short) for setting in settings)
        self.setLayout(box(*rows, None, vertical=True, margin=8, spacing=10))

    def _row(self, setting: Setting, short: bool) -> QtWidgets.QLayout:
        label = Text(setting.name.partition(".")[2].replace("_", " ") if short else setting.name, "title")
        if setting.name == TRAJECTORY:
            editor = self.editor(replace(setting, choices=BUILT_IN_TRAJECTORIES))
            choose = partial(self.choose_file, "Fly", "csv", partial(self.submit, TRAJECTORY))
            after = self.buttons["trajectory"] = button("File…", choose)
        else:
            editor = self.editor(setting)
            after = Text("g" if isinstance(editor, Grams) else setting.unit, "quiet")
        editor.setFixedWidth(130)
        after.setFixedWidth(62)
        vector = isinstance(setting.default, tuple) and len(setting.default) == 3
        description = Text(
            setting.description.replace("`", "") + (" Type x, y, z." if vector else ""), "quiet"
        )
        description.setWordWrap(True)
        return box(box(label, None, editor, after), description, vertical=True, spacing=1)
