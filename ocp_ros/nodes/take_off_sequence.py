"""The steps before any take-off: the graph is whole, the interlocks allow it, and the vehicle is armed."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future

from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.control_loop import ControlLoop
from ocp_ros.nodes.messages import OK
from ocp_ros.nodes.roll_call import RollCall
from ocp_ros.nodes.services import Answer
from ocp_ros.nodes.vehicle_client import VehicleClient
from ocp_ros.quadrotor.mission import Flight, Phase
from ocp_ros.quadrotor.mission.flight import Reply
from ocp_ros.settings import Setting
from ocp_ros.vehicles.interlocks import objection_to_tuner

OPTIONS = (
    Setting("start", "wait", "What to do once the graph is ready.", choices=("wait", "take_off", "tune")),
    Setting(
        "wait_for", (), "Nodes that an automatic start waits for.", choices=("vehicle", "tuner", "recorder")
    ),
)


class TakeOffSequence:
    """Every way into the air goes through `request`. The flight's own gate then has the last word."""

    def __init__(self, node: SettingsNode, flight: Flight, loop: ControlLoop, vehicle: VehicleClient) -> None:
        self.roll_call = RollCall(node)
        self.tuner_method: str = node.config["tuner.method"]  # Set it to what the tuner says that it runs.
        self._node = node
        self._flight = flight
        self._loop = loop
        self._vehicle = vehicle
        self._automatic = node.options["start"] != "wait"  # Until it has been made, or called off.
        self._automatic_under_way = False  # From then until the vehicle is in the air.
        self._arming: Future[Reply] | None = None
        self._refusal: str | None = None  # The vehicle's, of the automatic start.
        flight.interlock = self.obstacle

    @property
    def gave_up(self) -> bool:
        """Whether the automatic start was refused."""
        return self._automatic_under_way and self._flight.phase is Phase.STOPPED

    @property
    def is_whole(self) -> bool:
        """Whether the vehicle, and every node that is waited for, has been heard."""
        heard = self._loop.has_state and (self._vehicle.report or not self._loop.hears_vehicle_node)
        return bool(heard) and not self.roll_call.missing

    def obstacle(self) -> str | None:
        """Return why the graph allows no take-off now, if so."""
        node = self._node
        report = self._vehicle.report
        if node.interrupts or node.done:
            return "The graph is shutting down."
        if self.roll_call.twin:
            return self.roll_call.twin
        if not report and ("vehicle" in self.roll_call.missing or self._loop.hears_vehicle_node):
            return "The vehicle's node has not been heard."
        if report and report.level != OK:
            return report.message
        if objection := objection_to_tuner(self.tuner_method, node.config, self._vehicle.is_real):
            return f"Not taking off: {objection}."
        return self._refusal

    def request(self, start: Callable[[], Reply]) -> Answer:
        """Have the vehicle armed if it must be, then call `start`, and return its reply."""
        if self._arming and not self._arming.done():
            return False, "A take-off is being prepared."
        self._refusal = None
        if self._flight.phase.flying or not self._vehicle.has_gate or self.obstacle():
            return self._note(start())
        answer: Future[Reply] = Future()

        def on_armed(arming: Future[Reply]) -> None:
            armed, _ = arming.result()
            reply = start() if armed else arming.result()
            if armed and not reply[0]:
                self._vehicle.call_off()
            answer.set_result(self._note(reply))

        self._arming = self._vehicle.arm()
        self._arming.add_done_callback(on_armed)
        return answer

    def arm(self) -> Future[Reply]:
        """Have the vehicle checked and armed, for a take-off that the caller makes."""
        obstacle = self.obstacle()
        if self._vehicle.has_gate and not obstacle:
            self._arming = self._vehicle.arm()
            return self._arming
        answer: Future[Reply] = Future()
        answer.set_result((not obstacle, obstacle or "Ready."))
        return answer

    def call_off(self) -> None:
        """Give up a take-off that is being prepared, automatic or not."""
        self._automatic = False
        self._automatic_under_way = False
        if self._arming and not self._flight.phase.flying:
            self._vehicle.call_off()

    def tick(self) -> None:
        """Make the automatic start, once the graph is ready for it."""
        roll_call = self.roll_call
        if self._vehicle.report:
            roll_call.missing.discard("vehicle")
        if self._flight.phase.flying:
            self._automatic_under_way = False
        if not (self._automatic and (self.is_whole or roll_call.overdue)):
            return
        self._automatic = False
        self._automatic_under_way = True
        if roll_call.missing - {"vehicle"}:
            absent = " or the ".join(sorted(roll_call.missing - {"vehicle"}))
            self._node.tell("flight", "note", f"Going on without the {absent}.")
        if self._vehicle.has_gate and not self.roll_call.twin:
            self._arming = self._vehicle.arm()
            self._arming.add_done_callback(lambda arming: self._start_automatically(arming.result()))
        else:
            self._start_automatically((not self._vehicle.has_gate, self.roll_call.twin or ""))

    def _start_automatically(self, arming: Reply) -> None:
        armed, message = arming
        if self._automatic_under_way:
            self._refusal = None if armed else message
            self._flight.take_off_when_ready(tune=self._node.options["start"] == "tune")

    def _note(self, reply: Reply) -> Reply:
        started, message = reply
        if started:
            self._automatic = False
        else:
            self._node.tell("flight", "refused", message)
        return reply
