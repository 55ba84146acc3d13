"""The panel in a window of its own."""

from __future__ import annotations

import signal

import pyqtgraph as pg
from pyqtgraph.Qt import QtCore

from ocp_ros.panel.widget import Panel

SIZE = (1280, 760)  # Pixels. It shrinks to fit a smaller screen.


def show(namespace: str | None) -> None:
    """Run the panel until its window closes, or a signal asks it to leave."""
    application = pg.mkQApp("ocp")
    application.setStyle("Fusion")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Qt ignores a `quit` that comes before its loop has started.
        signal.signal(number, lambda *_: QtCore.QTimer.singleShot(0, application.quit))
    panel = Panel(namespace)
    panel.resize(QtCore.QSize(*SIZE).boundedTo(0.95 * panel.screen().availableSize()))
    panel.show()
    try:
        application.exec()
    finally:
        panel.shutdown()
