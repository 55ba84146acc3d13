"""The node of any vehicle: its `Backend`, behind the arming gate and the topics of the control loop."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, MutableSequence, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NoReturn, Protocol

from diagnostic_msgs.msg import DiagnosticStatus
from std_srvs.srv import Empty, Trigger

from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import services, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.interrupts import CUT, Interrupts
from ocp_ros.nodes.messages import ERROR, OK, WARN, Report
from ocp_ros.nodes.process import run
from ocp_ros.nodes.vehicle_link import VehicleLink
from ocp_ros.quadrotor.mission import check_trajectory
from ocp_ros.quadrotor.mission.flight import Reply
from ocp_ros.quadrotor.signals import Command, Event
from ocp_ros.settings import Config, Setting
from ocp_ros.vehicles.backend import Backend, Measurement
from ocp_ros.vehicles.errors import VehicleError
from ocp_ros.vehicles.gate import ArmingGate
from ocp_ros.vehicles.waiting import wait_for

MakeBackend = Callable[[Config, Callable[[], float]], Backend]

DECKS = ("lighthouse", "flow")  # The kinds of sensing under which a vehicle's own filter is tuned.
REPORT_PERIOD = 0.1  # s: the controller hears of a low battery or a fault this soon.
_LANDING_PATIENCE = 30.0  # s after Ctrl-C. Then a real vehicle ignores the controller, and so descends.
# s. A signal that is meant for the whole graph has reached the controller by then, and a fleet lands in step.
_SIGNAL_SPREAD = 0.3
_BROKEN = "The vehicle's node failed."


class FilterTuning(Protocol):
    """Tunes a vehicle's own state filter, from the controller's steps and the tuner's updates."""

    @property
    def events(self) -> MutableSequence[Event]: ...

    def step(self, record: Array) -> None: ...

    def receive(self, update: Array) -> None: ...

    def facts(self) -> dict[str, float]: ...


class VehicleNode(SettingsNode):
    """A vehicle, once `attach` has been called. The controller has it checked and armed for each flight."""

    in_loop = True

    def __init__(
        self, name: str, sections: Sequence[str] = (), options: Iterable[Setting] = (), **ros: Any
    ) -> None:
        super().__init__(name, sections, options, **ros)
        self._status = self.publisher(topics.VEHICLE)
        self._worker = ThreadPoolExecutor(1, "preflight")  # Checks wait for seconds, and take turns.
        self._job: Future[Reply] | None = None  # The latest that it was given.
        self._armings = 0
        self._filter: FilterTuning | None = None
        self._ask_to_land_at = math.inf
        self._ignore_commands_from = math.inf
        self._controller = {
            name: self.create_client(Trigger, name) for name in (topics.LAND, topics.CONTROLLER_STOP)
        }

    def attach(self, backend: Backend, now: Callable[[], float] | None = None) -> None:
        """Begin to serve a vehicle. One with its own clock, `now`, must call `gate.tick` every period."""
        self.link = VehicleLink(self, now or self.now, self._obey, lambda: self.gate.flying)
        self.gate = ArmingGate(backend, self.config, self.on_measurement, now or self.now)
        self.gate.start(ticking=now is None)
        services.serve_with_arguments(self, topics.VEHICLE_CHECK, self._check_later)
        services.serve_with_arguments(self, topics.VEHICLE_ARM, self._arm_later)
        self.serve(topics.VEHICLE_CALL_OFF, self._call_off)
        self.create_service(Empty, topics.EMERGENCY, self.on_emergency)
        self.listen_status(topics.STATUS, self._on_status)
        self.between_cycles(REPORT_PERIOD, self.report)

    def tune_filter(self, tuning: FilterTuning) -> None:
        """Pass the latest step and update to `tuning`, and report what it says."""
        self._filter = tuning
        self.listen_table(topics.STEPS, lambda rows: tuning.step(rows[-1]), depth=1)
        self.listen_table(topics.TUNING, lambda rows: tuning.receive(rows[-1]), depth=1)

    def on_measurement(self, measurement: Measurement) -> None:
        self.link.add(measurement)
        self.link.flush()

    def stop(self) -> Reply:
        """Cut the motors, even if the controller is dead, and then tell it."""
        self.gate.stop()
        self._controller[topics.CONTROLLER_STOP].call_async(Trigger.Request())
        return True, "The motors are off."

    def on_emergency(self, _: Empty.Request, response: Empty.Response) -> Empty.Response:
        """Stop the motors in the surest way that the vehicle has."""
        self.gate.emergency_stop()
        self.stop()
        return response

    def report(self) -> None:
        """Publish the vehicle's events and its condition."""
        if time.monotonic() > self._ask_to_land_at:
            self._ask_to_land_at = math.inf
            self._controller[topics.LAND].call_async(Trigger.Request())
        self.drain(self.gate.events)
        if self._filter:
            self.drain(self._filter.events)
        self._status.publish(self.health().to_message(self.get_name(), self.graph))

    def health(self) -> Report:
        gate = self.gate
        flying = gate.airborne  # Read first, so that the report that ends a flight has the verdict on it.
        armings = self._armings  # Likewise: a fault is then never one of an earlier flight.
        obstacle, figures = gate.condition()
        values = {
            "flying": flying,
            "simulated": not gate.backend.is_real,
            "armings": armings,
            "real_time": self.real_time,
            **figures,
            **(self._filter.facts() if self._filter else {}),
            **self.link.timing.figures(),
        }
        if not obstacle:
            return Report(OK, "Ready", values)
        return Report(ERROR if figures["crashed"] else WARN, f"Not ready: {obstacle}.", values)

    def interrupt(self) -> None:
        self.gate.call_off()
        if not self.gate.flying:
            return
        if self.interrupts >= CUT:
            self.stop()
            return
        self._ask_to_land_at = time.monotonic() + _SIGNAL_SPREAD
        if self.gate.backend.is_real:
            self._ignore_commands_from = time.monotonic() + _LANDING_PATIENCE

    def break_down(self, error: Exception) -> None:
        """Commands no longer pass, so the gate descends. Tell the controller why."""
        super().break_down(error)
        self.gate.call_off()
        values = {"flying": self.gate.flying, "simulated": not self.gate.backend.is_real, "fault": _BROKEN}
        self._status.publish(Report(ERROR, _BROKEN, values).to_message(self.get_name(), self.graph))

    def busy(self) -> bool:
        return self.gate.airborne or bool(self._job and not self._job.done())

    def close(self) -> None:
        """Only an error ends this node in the air. Commands have stopped then, so the gate descends."""
        gate = self.gate
        gate.call_off()
        self._worker.shutdown()
        try:
            if gate.backend.is_real:
                with Interrupts(lambda level: gate.cut() if level == CUT else None):
                    wait_for(lambda: not gate.airborne, _LANDING_PATIENCE)
            self.report()
        finally:
            try:
                gate.close()
            except VehicleError as error:
                self.get_logger().warning(f"On leaving, {error}.")

    def _obey(self, command: Command) -> None:
        if time.monotonic() < self._ignore_commands_from:
            self.gate.command(command)

    def _on_status(self, message: DiagnosticStatus) -> None:
        status = Report.from_message(message).values
        if status.get("phase") in ("landed", "stopped"):
            unproven = status.get("failure") or status.get("dropped") or self.gate.fault
            self.gate.backend.conclude(well=not unproven)

    def _call_off(self) -> Reply:
        self.gate.call_off()
        return True, "Called off."

    def _check_later(self, limits: dict[str, Any]) -> Future[Reply]:
        self._job = self._worker.submit(self._check_vehicle, self.config.replace(limits))
        return self._job

    def _arm_later(self, limits: dict[str, Any]) -> services.Answer:
        if self.interrupts or self.done:
            return False, "The graph is shutting down."
        self._job = self._worker.submit(self._arm, self.config.replace(limits), self.gate.cuts)
        return self._job

    def _check_vehicle(self, config: Config) -> Reply:
        self.gate.config = config
        checks = [*self.gate.check(), check_trajectory(config)]
        shown = [check for check in checks if not check.ok] or checks
        return shown[0].ok, "; ".join(f"{check.name}: {check.message}" for check in shown)

    def _arm(self, config: Config, cuts: int) -> Reply:
        self.gate.config = config
        try:
            self.gate.clear(cuts=cuts)
        except VehicleError as error:
            return False, f"Not taking off: {error}."
        self._armings += 1
        return True, "Armed."


def run_vehicle(name: str, make_backend: MakeBackend) -> NoReturn:
    """Be the node of a vehicle of your own. `make_backend` is given the settings and the node's clock."""

    def make_node() -> VehicleNode:
        node = VehicleNode(name)
        with node.starting(f"Connecting to {name}."):
            backend = make_backend(node.config, node.now)
        node.attach(backend)
        return node

    run(make_node)
