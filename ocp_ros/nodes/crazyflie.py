"""The Crazyflie node: a real vehicle behind the same topics as the simulator.

It is also the front door of a flight. A take-off is checked and armed here before the controller hears of
it, and a stop acts here even if the controller is dead.
"""

from __future__ import annotations

import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from std_srvs.srv import Empty

from ocp_ros.nodes import departure, topics
from ocp_ros.nodes.crazyflie_controller import RemoteController
from ocp_ros.nodes.crazyflie_mocap import listen_to_mocap
from ocp_ros.nodes.crazyflie_side import side_node
from ocp_ros.nodes.interrupts import CUT, Interrupts
from ocp_ros.nodes.messages import Report
from ocp_ros.nodes.process import run
from ocp_ros.nodes.vehicle import REPORT_PERIOD, VehicleNode
from ocp_ros.quadrotor.mission import check_trajectory
from ocp_ros.quadrotor.mission.flight import Reply
from ocp_ros.quadrotor.signals import Command, State
from ocp_ros.vehicles.crazyflie import crazyswarm
from ocp_ros.vehicles.crazyflie.bridge import Bridge
from ocp_ros.vehicles.crazyflie.connection import wait_for
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.onboard.steering import OnboardSteering
from ocp_ros.vehicles.crazyflie.steering import Steering

_LANDING_PATIENCE = 30.0  # s after Ctrl-C. Then the controller is ignored, which starts a descent.
_QUEUED = 1.0  # s after a take-off is called off, in which those that waited behind it are refused too.
_SWITCH_INTERVAL = 2e-4  # s: Python's 5 ms would let any thread hold a state or a command up for that long.


class CrazyflieNode(VehicleNode):
    def __init__(self, **ros: Any) -> None:
        super().__init__("crazyflie", ("crazyflie",), departure.OPTIONS, **ros)
        self._departure = departure.Departure(self)
        self._start = None if self.options["start"] == "wait" else self.options["start"]
        self._called_off = (
            -math.inf
        )  # When the checks that a landing or a stop interrupted came to their end.
        self._departing = threading.Lock()
        self._leave_by = math.inf
        self._controller = RemoteController(self)
        with ExitStack() as self._resources:
            self._connected = False
            steering = Steering if self.config["onboard.controller"] == "none" else OnboardSteering
            self.bridge = Bridge(self.config, self._on_state, self.now, steering)
            self._resources.callback(self._disconnect)
            self._connected = True
            if mocap := self.bridge.connection.mocap:
                listen_to_mocap(self, self.config, mocap)
            side = self._resources.enter_context(side_node(self.get_namespace()))
            self._resources = self._resources.pop_all()

        self.serve(topics.TAKE_OFF, lambda: self._depart(topics.TAKE_OFF), side)
        self.serve(topics.TUNE, lambda: self._depart(topics.TUNE), side)
        self.serve(topics.CHECK, self._check_vehicle, side)
        self.serve(topics.LAND, self._land)
        self.serve(topics.STOP, self._stop)
        for name in (topics.EMERGENCY, crazyswarm.EMERGENCY):
            self.create_service(Empty, name, self.on_emergency)
        self.listen_status(topics.STATUS, self._on_status)
        self.every(REPORT_PERIOD, self._tick)
        identity = self.bridge.connection.link.identity
        self.tell("link", "connected", f"Connected to a {identity.device}, firmware {identity.tag}.")

    def _on_status(self, message: DiagnosticStatus) -> None:
        status = Report.from_message(message).values
        if status.get("phase") == "stopped":  # The controller's zero thrust was a cut.
            self.bridge.fall.landed = False
        if status.get("phase") in ("landed", "stopped"):
            unproven = status.get("failure") or status.get("dropped") or self.bridge.fault
            self.bridge.steering.conclude(well=not unproven)

    def _on_state(self, state: State) -> None:
        if self._connected:
            self.publish_state(state)

    def on_command(self, command: Command) -> None:
        if time.monotonic() < self._leave_by:
            self.bridge.command(command)

    def flying(self) -> bool:
        return self.bridge.flying

    def cut(self) -> None:
        self.bridge.cut()

    def condition(self) -> tuple[bool, str, dict[str, Any]]:
        obstacle, figures = self.bridge.condition()
        return not obstacle, obstacle and f"Not ready: {obstacle}.", figures

    def on_emergency(self, _: Empty.Request, response: Empty.Response) -> Empty.Response:
        """Lock the motors until the vehicle is restarted."""
        self.bridge.emergency_stop()
        self._stop()
        return response

    def _call_off(self) -> None:
        self._start = None
        if self._departing.locked():
            self._called_off = math.inf

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Let one request at a time work on the vehicle. Its checks may outlast a stop by seconds."""
        with self._departing:
            try:
                yield
            finally:
                self._called_off = min(self._called_off, time.monotonic())

    def _stop(self) -> Reply:
        self._call_off()
        self.bridge.stop()
        self._controller.order(topics.STOP)
        return True, "The motors are off."

    def _land(self) -> Reply:
        self._call_off()
        flying = self.bridge.call_off()
        self._controller.order(topics.LAND)
        return True, "Landing." if flying else "Already on the ground."

    def _check_vehicle(self) -> Reply:
        with self._turn():
            self.bridge.config = self._controller.limits() or self.bridge.config
            checks = [*self.bridge.check(), check_trajectory(self.bridge.config)]
        shown = [check for check in checks if not check.ok] or checks
        return shown[0].ok, "; ".join(f"{check.name}: {check.message}" for check in shown)

    def _depart(self, service: str) -> Reply:
        """Clear the vehicle, then ask the controller. This waits: keep it off the node's own thread."""
        with self._turn():
            if self.interrupts or self.done:
                return False, "The graph is shutting down."
            try:
                if not self.flying():
                    self._clear()
                ok, message = self._controller.ask(service)
            except LinkError as error:
                ok, message = False, f"Not taking off: {error}."
            if not ok:
                self.bridge.call_off()
                self.tell("flight", "refused", message)
            return ok, message

    def _clear(self) -> None:
        asked = time.monotonic()
        if (limits := self._controller.limits()) is None:
            raise LinkError("the controller does not answer")
        if asked - self._called_off < _QUEUED:
            raise LinkError("the take-off was called off")
        self.bridge.config = limits
        self.bridge.clear()

    def _start_flight(self, service: str) -> None:
        """Make the automatic start. If it is refused, the graph ends as failed."""
        ok, message = self._depart(service)
        if not (ok or self.interrupts):
            self.bridge.fault = message
            time.sleep(3 * REPORT_PERIOD)  # So that the recorder hears why.
            self.done = self.failed = True

    def _tick(self) -> None:
        while self.bridge.events:
            self.emit(self.bridge.events.popleft())
        ready = not self._departure.missing and self._controller.ready
        if self._start and (ready or self._departure.overdue):
            threading.Thread(target=self._start_flight, args=[self._start], daemon=True).start()
            self._start = None

    def interrupt(self) -> None:
        if self.interrupts > 1:
            self._stop()
        else:
            self._leave_by = time.monotonic() + _LANDING_PATIENCE
            self._land()

    def busy(self) -> bool:
        return self.flying() or self._departing.locked()

    def close(self) -> None:
        """Only an error ends this node in the air. Commands have stopped then, so the bridge descends."""
        with self._resources, Interrupts(lambda level: self.cut() if level == CUT else None):
            wait_for(lambda: not self.flying(), _LANDING_PATIENCE)
            self._start = None
            self._tick()
            self.report()

    def _disconnect(self) -> None:
        self._connected = False
        try:
            self.bridge.close()
        except LinkError as error:
            self.get_logger().warning(f"On leaving, {error}.")
        if self.bridge.supervisor.watched:
            self.get_logger().info(
                "The firmware's watchdog now locks the vehicle: restart it before it flies again."
            )


def main() -> None:
    sys.setswitchinterval(_SWITCH_INTERVAL)
    try:
        run(CrazyflieNode)
    except LinkError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
