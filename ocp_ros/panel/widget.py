"""The panel: one vehicle at a glance, and every control of its flight and its tuning."""

from __future__ import annotations

import time
from functools import partial
from typing import ClassVar

from pyqtgraph.Qt import QtCore, QtGui, QtWidgets

from ocp_ros.nodes import topics
from ocp_ros.nodes.graph import DEFAULT_NAMESPACE, check_namespace
from ocp_ros.panel import readings
from ocp_ros.panel.connection import Connection, open_context
from ocp_ros.panel.controls import Controls
from ocp_ros.panel.editors import Choice
from ocp_ros.panel.events import EventList, event_line
from ocp_ros.panel.group_bar import FleetBar
from ocp_ros.panel.plots import VIEWS, ErrorPlot, GainPlot, LapPlot, PathPlot
from ocp_ros.panel.robot_view import RobotView, robot_state
from ocp_ros.panel.style import SHEET, Text, box, button, card, titled
from ocp_ros.vehicles.crazyflie.crazyswarm import FLEET

FRAME_MS = 39  # Just over 25 frames a second.
FRAMES_PER_READING = 6  # Numbers that change faster cannot be read.
FRAMES_PER_LOOK = 12  # Between searches of the ROS graph, which are slow.
# Space and Esc are pressed by habit in forms and dialogs, and a stop drops the vehicle.
STOP_KEY = "F12"
LAND_KEY = "F9"
MESSAGE_SECONDS = 12.0  # Long enough to look back from the vehicle and read it.


class Panel(QtWidgets.QWidget):
    """Shows the vehicle in `namespace`, or the first that it finds. Call `shutdown` when done with it."""

    _open: ClassVar[list[Panel]] = []

    def __init__(self, namespace: str | None = None) -> None:
        super().__init__(objectName="panel", windowTitle="Online tuning")
        self.setAttribute(QtCore.Qt.WidgetAttribute.WA_StyledBackground)
        self.setStyleSheet(SHEET)
        self.frames = 0
        self._seeking = namespace is None
        self._message_until = 0.0
        self._context = open_context()
        self.connection = Connection(self._context, check_namespace(namespace or DEFAULT_NAMESPACE))
        self.controls = Controls(self.connection, self.tell)
        self._lay_out()
        # The keyboard rests here, where a stray key does nothing, and a click beside a field leaves it.
        self.setFocusPolicy(QtCore.Qt.FocusPolicy.ClickFocus)
        self.setFocus()
        self._keys: list[QtGui.QShortcut] = []
        for key, service in ((STOP_KEY, topics.STOP), (LAND_KEY, topics.LAND)):
            self._keys.append(shortcut := QtGui.QShortcut(QtGui.QKeySequence(key), self))
            shortcut.setContext(QtCore.Qt.ShortcutContext.ApplicationShortcut)
            for signal in (shortcut.activated, shortcut.activatedAmbiguously):
                signal.connect(partial(self._command_all, service))
        self._timer = QtCore.QTimer(self, timerType=QtCore.Qt.TimerType.PreciseTimer, interval=FRAME_MS)
        self._timer.timeout.connect(self._frame)
        self._timer.start()
        self._open.append(self)

    def select(self, namespace: str) -> None:
        """Turn to another vehicle."""
        self._seeking = False
        if namespace != self.connection.namespace:
            # With no node left, ROS would forget the graph, and take seconds to find it again.
            left = self.connection
            self.connection = Connection(self._context, namespace)
            self.connection.take_fleet_from(left)
            left.close()
            old = self.controls
            self.controls = Controls(self.connection, self.tell)
            self._middle.replaceWidget(old, self.controls)
            old.deleteLater()
            self.message.say("")
            for plot in (self.path, self.error, self.gains):
                plot.blank()

    def command(self, service: str) -> None:
        """Call one of the flight's services, and show its answer."""
        self.tell(True, f"Asked for {service.replace('_', '-')}…")
        self.connection.trigger(service, self.tell)
        if service == topics.STOP:
            for other in self.connection.fleet_stops():
                self.connection.trigger(other, self._tell_failure)

    def command_fleet(self, service: str) -> None:
        """Call one of the fleet's services, and show its answer."""
        self.tell(True, "Asked the fleet…")
        self.connection.trigger(f"/{FLEET}/{service}", self.tell)

    def tell(self, ok: bool, message: str) -> None:
        """Show the answer to the user's last action, for a while."""
        self.message.say(message, "" if ok else "bad")
        self._message_until = time.monotonic() + MESSAGE_SECONDS

    def keep_keys_on(self, widget: QtWidgets.QWidget) -> None:
        """Let the stop and land keys work while `widget` is visible, even if the panel is not."""
        for shortcut in self._keys:
            shortcut.setParent(widget)

    def shutdown(self) -> None:
        """Leave the ROS graph. The flight goes on."""
        if self in self._open:
            self._open.remove(self)
            self._timer.stop()
            self.keep_keys_on(self)
            self.connection.close()
            self._context.try_shutdown()

    def _tell_failure(self, ok: bool, message: str) -> None:
        if not ok:
            self.tell(ok, message)

    def _command_all(self, service: str) -> None:
        """Qt gives a key to only one of several panels, and it must reach all of their vehicles."""
        for panel in self._open:
            if not panel.connection.robot.values:
                panel.command(service)

    def _lay_out(self) -> None:
        self.vehicles = Choice(self.select, (self.connection.namespace,))
        self.vehicles.setSizeAdjustPolicy(QtWidgets.QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.state = Text(role="headline", elastic=True)
        self.activity = Text(role="headline", elastic=True)
        self.reason = Text(elastic=True)
        self.message = Text(elastic=True)
        self.message.setAlignment(QtCore.Qt.AlignmentFlag.AlignRight)
        for label in (self.state, self.activity, self.reason, self.message):
            label.setWordWrap(True)
        labels = {
            topics.RESET: ("Reset", "Stand the simulated vehicle at its start again"),
            topics.TAKE_OFF: ("Take off", "Take off and fly the trajectory"),
            topics.TUNE: ("Tuning flight", "Laps before, tuning, laps after, and a landing"),
            topics.LAND: (f"Land ({LAND_KEY})", "Land where the vehicle is"),
            topics.STOP: (f"STOP ({STOP_KEY})", "Cut the motors: the vehicle falls"),
        }
        self.buttons = {
            name: button(text, partial(self.command, name), tip, at_once=name == topics.STOP)
            for name, (text, tip) in labels.items()
        }
        self.buttons[topics.STOP].setObjectName("stop")
        self.tiles: dict[str, tuple[Text, Text]] = {}
        self._tiles = box(spacing=5)
        self.path = PathPlot()
        self.error = ErrorPlot()
        self.laps = LapPlot()
        self.gains = GainPlot()
        view = Choice(self.path.look_from, tuple(VIEWS))
        view.setMinimumContentsLength(11)
        self.events = EventList()

        plots = QtWidgets.QGridLayout(spacing=8)
        plots.addWidget(titled("Path from", "m", self.path, view), 0, 0)
        plots.addWidget(titled("Error", "cm, last 20 s", self.error), 0, 1)
        plots.addWidget(titled("Gains", "over their start, last 60 s", self.gains), 1, 0)
        plots.addWidget(titled("Error per lap", "RMS, cm", self.laps), 1, 1)
        for index in range(2):
            plots.setColumnStretch(index, 1)
            plots.setRowStretch(index, 5 - index)
        self._middle = box((box((plots, 1), self.events, vertical=True), 1), self.controls)
        top = box(self.vehicles, (self.state, 1), *self.buttons.values())
        words = card(self.activity, box((self.reason, 1), (self.message, 1)))
        self.fleet = FleetBar(self.command_fleet, self.select)
        self._flight_view = QtWidgets.QWidget()
        self._flight_view.setLayout(box(self._tiles, (self._middle, 1), vertical=True))
        self.robot_view = RobotView(self.tell)
        self.robot_view.hide()
        self.buttons[topics.RESET].hide()
        views = ((self._flight_view, 1), (self.robot_view, 1))
        self.setLayout(box(top, self.fleet, words, *views, vertical=True, margin=10))

    def _frame(self) -> None:
        try:
            self._draw()
        except Exception:
            # rqt answers Ctrl-C wherever Python is, so ROS can be gone in the middle of a frame.
            if self._context.ok():
                raise

    def _draw(self) -> None:
        link = self.connection
        link.drain()
        if link.fresh(topics.STEPS):
            self.path.draw(link.history)
            self.error.draw(link.history, [event.time for event in self.events.alarms])
        if self.frames % FRAMES_PER_READING == 0:
            self._read()
        if self.frames % FRAMES_PER_LOOK == FRAMES_PER_READING // 2:
            self._look()
        self.frames += 1

    def _read(self) -> None:
        link = self.connection
        is_robot = bool(link.robot.values)
        self.robot_view.setVisible(is_robot)
        self._flight_view.setVisible(not is_robot)
        self.activity.setVisible(not is_robot)
        can_reset = link.vehicle.values.get("crashed") and "plant.wind" in link.parameters.settings
        for name, each in self.buttons.items():
            each.setVisible(not is_robot and (name != topics.RESET or bool(can_reset)))
        self.buttons[topics.STOP].setText(f"STOP{' ALL' if link.fleet_stops() else ''} ({STOP_KEY})")
        self.fleet.display(link)
        if time.monotonic() > self._message_until:
            self.message.say("")
        link.parameters.look()
        if is_robot:
            reading = robot_state(link)
            self.state.say(reading.text, reading.tone)
            self.robot_view.display(link)
        else:
            self._read_flight()
        events = self.robot_view.events if is_robot else self.events
        self.reason.say("".join(map(event_line, events.alarms[-1:])), "bad")

    def _read_flight(self) -> None:
        link = self.connection
        for label, reading in (
            (self.state, readings.flight_state(link)),
            (self.activity, readings.tuner_state(link)),
        ):
            label.say(reading.text, reading.tone)
        figures = readings.figures(link)
        for title, reading in figures.items():
            if title not in self.tiles:
                self.tiles[title] = Text(role="figure", elastic=True), Text(role="small", elastic=True)
                self._tiles.addWidget(card(Text(title, "small"), *self.tiles[title], spacing=0, margin=6), 1)
            self.tiles[title][0].say(reading.text, reading.tone)
            self.tiles[title][1].say(reading.detail)
        for title, (figure, _) in self.tiles.items():
            figure.parentWidget().setVisible(title in figures)
        self.controls.refresh()
        self.events.display(link.events)

    def _look(self) -> None:
        link = self.connection
        self.laps.draw(link.history)
        tunable = readings.acting_gains(link.parameters.values)
        start = {
            name: link.status.values[f"start.{name}"]
            for name in tunable
            if f"start.{name}" in link.status.values
        }
        if start:  # After the graph has left, the plot stays as it was.
            self.gains.draw(link.history, start)
        found = link.vehicles()
        if self._seeking and found:
            self.vehicles.clear()  # It held only the default namespace.
            self.select(link.namespace if link.namespace in found else found[0])
        for namespace in found:
            if self.vehicles.findText(namespace) < 0:
                self.vehicles.addItem(namespace)
        self.vehicles.display(self.connection.namespace)
