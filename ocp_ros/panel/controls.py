"""The panel's tabs, built from the live settings that the running nodes declare."""

from __future__ import annotations

from typing import Any

from pyqtgraph.Qt import QtWidgets

from ocp_ros.panel.connection import Connection
from ocp_ros.panel.gains_tab import GainsTab
from ocp_ros.panel.mirror import Answer
from ocp_ros.panel.readings import acting_gains
from ocp_ros.panel.tab import FormTab, Tab

# Each tab takes the settings whose names start so, and that no earlier tab took.
FORMS = {
    "Cost": ("cost.",),
    "Trajectory": ("trajectory.", "flight."),
    "Simulator": ("plant.wind", "plant.gust", "plant.payload", "plant."),
    "More": ("",),
}


class Controls(QtWidgets.QTabWidget):
    """`tabs` holds them by title. `tell` hears the answer to every action."""

    def __init__(self, connection: Connection, tell: Answer) -> None:
        super().__init__()
        self.tabs: dict[str, Tab] = {}
        self._connection = connection
        self._tell = tell
        self._built: set[tuple[Any, ...]] | None = None
        self.setFixedWidth(440)

    @property
    def editors(self) -> dict[str, Any]:
        """Every tab's widgets, by setting."""
        return {name: editor for tab in self.tabs.values() for name, editor in tab.editors.items()}

    def refresh(self) -> None:
        """Show what the nodes hold now. A node that restarts as it was leaves the widgets as they are."""
        mirror = self._connection.parameters
        live = {name: setting for name, setting in mirror.settings.items() if setting.live and "." in name}
        declared: set[tuple[Any, ...]] = {(s.name, s.low, s.high, s.choices) for s in live.values()}
        declared.add(acting_gains(mirror.values))
        if declared != self._built:
            self._built = declared
            self._rebuild(live)
        for tab in self.tabs.values():
            tab.display(mirror.values)

    def _rebuild(self, live: dict[str, Any]) -> None:
        def take(starts: tuple[str, ...]) -> dict[str, Any]:
            return {name: live.pop(name) for start in starts for name in list(live) if name.startswith(start)}

        shown = self.tabText(self.currentIndex())
        for tab in self.tabs.values():
            tab.buttons.clear()  # An answer that is still on its way must not touch them.
            self.widget(0).deleteLater()
            self.removeTab(0)
        self.tabs = {"Gains": GainsTab(self._connection, self._tell, take(GainsTab.TAKES))}
        for title, starts in FORMS.items():
            if settings := list(take(starts).values()):
                self.tabs[title] = FormTab(self._connection, self._tell, settings, short=title != "More")
        for title, tab in self.tabs.items():
            scroll = QtWidgets.QScrollArea(widgetResizable=True)
            scroll.setWidget(tab)
            self.addTab(scroll, title)
            if title == shown:
                self.setCurrentWidget(scroll)
