"""The panel as an rqt plugin."""

from __future__ import annotations

import os
from typing import Any

from python_qt_binding import QtCore, QtWidgets
from rqt_gui_py.plugin import Plugin

from ocp_ros.panel import NAMESPACE_VARIABLE
from ocp_ros.panel.widget import Panel


class TuningPlugin(Plugin):
    """Docks a `Panel`. It takes the Qt binding that rqt has loaded."""

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self.setObjectName("TuningPlugin")
        self.panel = Panel(os.environ.get(NAMESPACE_VARIABLE))
        if context.serial_number() > 1:
            self.panel.setWindowTitle(f"{self.panel.windowTitle()} ({context.serial_number()})")
        context.add_widget(self.panel)
        self.panel.keep_keys_on(self.panel.window())  # Its dock can be minimised.
        QtCore.QTimer.singleShot(0, self._fit_screen)  # After rqt has restored its window's size.

    def _fit_screen(self) -> None:
        """Shrink rqt's window to its screen: a perspective stores a size, whatever screen it is opened on."""
        window = self.panel.window()
        room = window.screen().availableGeometry()
        if isinstance(window, QtWidgets.QMainWindow) and window.minimumSizeHint().width() > room.width():
            self._stack_docks(window)
        if window.width() > room.width() or window.height() > room.height():
            window.setGeometry(room)

    def _stack_docks(self, window: Any) -> None:
        """Turn the plugins beside the panel into tabs behind it."""
        own = self.panel.parentWidget()
        for dock in window.findChildren(QtWidgets.QDockWidget):
            if dock is not own and not dock.isFloating():
                window.tabifyDockWidget(own, dock)
        own.raise_()
        window.layout().activate()

    def shutdown_plugin(self) -> None:
        """Leave the ROS graph. The flight goes on."""
        self.panel.shutdown()
