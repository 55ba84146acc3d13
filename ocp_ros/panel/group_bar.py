"""A fleet in the panel: every vehicle's state, the group's commands, and a stop that reaches all."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from pyqtgraph.Qt import QtCore, QtWidgets

from ocp_ros.nodes import messages, topics
from ocp_ros.panel.connection import Connection
from ocp_ros.panel.style import Text, box, button

_COMMANDS = {topics.TAKE_OFF: "Take off all", topics.TUNE: "Tune all", topics.LAND_IN_STEP: "Land all"}
_PER_ROW = 8  # Vehicles. So many fit the panel's default width.


class FleetBar(QtWidgets.QFrame):
    """Hidden until a fleet is heard. `members` holds a button for each vehicle, which shows it."""

    def __init__(self, command: Callable[[str], None], select: Callable[[str], None]) -> None:
        super().__init__(objectName="card")
        self._select = select
        self.state = Text(role="title", elastic=True)
        self.state.setWordWrap(True)
        self.buttons = {name: button(text, partial(command, name)) for name, text in _COMMANDS.items()}
        self.members: dict[str, QtWidgets.QPushButton] = {}
        self._grid = QtWidgets.QGridLayout(spacing=5)
        self.setLayout(box(box((self.state, 1), *self.buttons.values()), self._grid, vertical=True, margin=8))
        self.hide()

    def display(self, link: Connection) -> None:
        """Show the fleet as last heard."""
        states = link.fleet_states()
        self.setVisible(bool(states))
        if states.keys() != self.members.keys():
            self._rebuild(list(states))
        fresh = link.fresh(link.FLEET_STATUS)
        for namespace, member in self.members.items():
            state = states[namespace] if fresh else "unknown"
            member.setText(f"{namespace[1:]}: {state}".replace("&", "&&"))
            member.setChecked(namespace == link.namespace)
        if not fresh:
            self.state.say("The fleet's node is silent. STOP still reaches every vehicle.", "bad")
            return
        text = f"Fleet of {len(states)}: {link.fleet.message.rstrip('.')}."
        nearest = link.fleet.values.get("min_separation_m")
        if isinstance(nearest, float) and math.isfinite(nearest):
            text += f" The nearest two came within {nearest:.2f} m."
        self.state.say(text, "" if link.fleet.level == messages.OK else "bad")

    def _rebuild(self, namespaces: list[str]) -> None:
        for member in self.members.values():
            member.deleteLater()
        self.members = {}
        for index, namespace in enumerate(namespaces):
            member = button("", partial(self._select, namespace), "Show this vehicle")
            member.setCheckable(True)
            member.setSizePolicy(QtWidgets.QSizePolicy.Policy.Ignored, QtWidgets.QSizePolicy.Policy.Fixed)
            member.setCursor(QtCore.Qt.CursorShape.PointingHandCursor)
            self._grid.addWidget(member, *divmod(index, _PER_ROW))
            self.members[namespace] = member
