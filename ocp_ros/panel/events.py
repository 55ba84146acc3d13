"""The flight's events, as the panel lists them."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from pyqtgraph.Qt import QtCore, QtGui, QtWidgets

from ocp_ros.flights.chart import ALARM
from ocp_ros.flights.plots import event_colour
from ocp_ros.panel.style import INK
from ocp_ros.quadrotor.signals import Event


def event_line(event: Event) -> str:
    """Write an event after its time."""
    simulated = event.time < 1e9  # Simulated time starts at zero.
    when = f"{event.time:.1f} s" if simulated else f"{datetime.fromtimestamp(event.time):%H:%M:%S}"
    return f"{when}  {event.message}"


class EventList(QtWidgets.QListWidget):
    """The newest is on top. `alarms` holds the rollbacks and failsafes since the last take-off."""

    def __init__(self) -> None:
        super().__init__(wordWrap=True, focusPolicy=QtCore.Qt.FocusPolicy.NoFocus)
        self.setSelectionMode(QtWidgets.QAbstractItemView.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(QtCore.Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedHeight(84)
        self.alarms: list[Event] = []
        self._shown: list[Event] = []

    def display(self, events: Sequence[Event]) -> None:
        """Show `events`, which are oldest first."""
        if events == self._shown:
            return
        self._shown = list(events)
        self.alarms = []
        self.clear()
        for event in events:
            item = QtWidgets.QListWidgetItem(event_line(event))
            colour = event_colour(event)
            item.setForeground(QtGui.QColor(colour or INK))
            self.insertItem(0, item)
            if colour == ALARM or event.kind == "rollback":
                self.alarms.append(event)
            elif event.kind == "take_off":
                self.alarms.clear()
