"""The fleet's node: its group services, and the coordinator that keeps its vehicles apart."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from std_srvs.srv import Empty

from ocp_ros.fleet import tasks
from ocp_ros.fleet.coordinator import Coordinator
from ocp_ros.fleet.roster import Roster
from ocp_ros.nodes import services, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.fleet_controller import FleetController
from ocp_ros.nodes.fleet_graph import OUTCOME_FILE
from ocp_ros.nodes.interrupts import CUT
from ocp_ros.nodes.messages import ERROR, OK, Report
from ocp_ros.nodes.status import StatusPublisher
from ocp_ros.quadrotor.mission.flight import Reply
from ocp_ros.quadrotor.mission.goals import Outcome, Progress
from ocp_ros.quadrotor.records import RECORD, Source
from ocp_ros.settings import Setting

OPTIONS = (
    Setting("start", "wait", "What to do once all are ready.", choices=("wait", "take_off", "tune")),
    Setting("once", False, "Leave when that flight has ended."),
    Setting("folder", "", "Where to leave what the fleet's report needs."),
)
_TICK = 0.02  # s: two vehicles that close at 2 m/s come 4 cm nearer between looks.
_AUTOMATIC: dict[str, tasks.Task] = {"take_off": tasks.FlyTrajectory(), "tune": tasks.Tune()}
_SHUTTING_DOWN = (False, "The graph is shutting down.")


class FleetNode(SettingsNode):
    """It shares a process and a thread with `controllers`, so an order reaches all in the same instant."""

    in_loop = True

    def __init__(self, controllers: Mapping[str, FleetController], **ros: Any) -> None:
        super().__init__("fleet", (), OPTIONS, **ros)
        self.controllers = controllers
        self._status = StatusPublisher(self)
        roster = Roster(
            {name: node.options["home"] for name, node in controllers.items()},
            {name: node.config for name, node in controllers.items()},
        )
        with self.starting(
            "Compiling the planners. The first run can take a minute.", self._status.publisher
        ):
            self.coordinator = Coordinator(roster, {name: node.flight for name, node in controllers.items()})
        self.coordinator.arm = lambda name: controllers[name].take_off.arm()
        self.coordinator.call_off = lambda name: controllers[name].take_off.call_off()
        for name, node in controllers.items():
            node.land_clear_of_others = partial(self.coordinator.land, [name])
        self._automatic = _AUTOMATIC.get(self.options["start"])  # Until it has been made, or called off.
        self._running: Progress | None = None  # The latest task,
        self._tasks = 0  # and its number.
        self._refusal: str | None = None  # Of the automatic start.
        self._dropped: set[str] = set()
        self._offer_services()
        self.every(_TICK, self._tick)

    def _offer_services(self) -> None:
        self.serve(topics.TAKE_OFF, lambda: self._start(tasks.FlyTrajectory()))
        self.serve(topics.TUNE, lambda: self._start(tasks.Tune()))
        self.serve(topics.LAND_IN_STEP, self._land)
        self.serve(topics.STOP, self._stop)
        services.serve_gamepad_landing(self, self._land)
        if not any(node.config["crazyflie.uri"] for node in self.controllers.values()):
            self.create_service(Empty, topics.EMERGENCY, self._on_emergency)  # Else the radios' nodes do.
        for name, kind in tasks.SERVICES.items():
            services.serve_with_arguments(self, name, partial(self._on_request, kind))

    # Requests.

    def _on_request(self, kind: type[tasks.Task], arguments: dict[str, Any]) -> Reply:
        return self._start(tasks.from_arguments(kind, arguments))

    def _start(self, task: tasks.Task) -> Reply:
        if self.interrupts or self.done:
            return _SHUTTING_DOWN
        progress = self.coordinator.start(task)
        if progress.outcome is Outcome.REFUSED:
            self.tell("fleet", "refused", progress.message)
            return False, progress.message
        self._automatic = None
        self._running = progress
        self._tasks += 1
        return True, f"Started as task {self._tasks}."

    def _land(self) -> Reply:
        self._automatic = None
        return self.coordinator.land()

    def _stop(self) -> Reply:
        self._automatic = None
        for node in self.controllers.values():  # First, and whatever state the coordinator is in.
            node.stop()
        return self.coordinator.stop()

    def _on_emergency(self, _: Empty.Request, response: Empty.Response) -> Empty.Response:
        self._stop()
        return response

    # Each tick.

    def _tick(self) -> None:
        coordinator = self.coordinator
        for name, node in self.controllers.items():
            if node.error is not None and name not in self._dropped:
                self._dropped.add(name)
                coordinator.drop(name, "Its controller's node failed.")
        coordinator.step(self.now())  # First, so that a plan is made from where the vehicles are now.
        if self._automatic and self._is_ready():
            started, message = self._start(self._automatic)
            self._automatic = None
            self._refusal = None if started else message
        self.drain(coordinator.events)
        self.failed = bool(self._failure)
        has_ended = self._refusal or (self._running and self._running.done and coordinator.finished)
        if self.options["once"] and has_ended:
            self._leave()
        self._status.tick((self._phase, tuple(coordinator.states.values())))

    def _is_ready(self) -> bool:
        """A node that starts slowly says so in one vehicle's namespace only, so all must be overdue."""
        sequences = [node.take_off for node in self.controllers.values()]
        located = all(map(_is_located, self.controllers.values()))
        whole = located and all(sequence.is_whole for sequence in sequences)
        return whole or all(sequence.roll_call.overdue for sequence in sequences)

    @property
    def _failure(self) -> str | None:
        refused = self._running and self._running.outcome is Outcome.REFUSED and self._running.message
        return self._refusal or self.coordinator.failure or refused or None

    @property
    def _phase(self) -> str:
        if self._running and not self._running.done:
            return "busy"
        if self.busy():
            return "flying"
        return "idle" if self._is_ready() else "starting"

    def health(self) -> Report:
        values = {
            "phase": self._phase,
            "airborne": self.busy(),
            "task": self._tasks,
            "outcome": self._running and self._running.outcome.value,
            "failure": self._failure,
            "min_separation_m": self.coordinator.min_separation_m,
            **{f"vehicle.{name}": state for name, state in self.coordinator.states.items()},
        }
        return (
            Report(ERROR, self._failure, values) if self._failure else Report(OK, self._phase.title(), values)
        )

    # Leaving.

    def interrupt(self) -> None:
        if self.interrupts >= CUT:
            self._stop()
        elif self.error is None:
            self._land()

    def break_down(self, error: Exception) -> None:
        """With nothing to keep them apart, no vehicle flies on, and none crosses the room to its home."""
        super().break_down(error)
        for node in self.controllers.values():
            node.take_off.call_off()
            node.flight.report_vehicle(fault="The fleet's node failed.")
        self._leave()

    def busy(self) -> bool:
        return any(node.error is None and node.busy() for node in self.controllers.values())

    def close(self) -> None:
        if self.options["folder"]:
            outcome = self.coordinator.outcome() | {"failure": self._failure}
            with suppress(OSError):  # The recorders have said that the disk is full.
                Path(self.options["folder"], OUTCOME_FILE).write_text(json.dumps(outcome), "utf-8")

    def _leave(self) -> None:
        for node in (self, *self.controllers.values()):
            node.done = True


def _is_located(node: FleetController) -> bool:
    """Until its first pose comes, a vehicle under motion capture believes that it is at the origin."""
    return not node.config["crazyflie.mocap"] or node.flight.record[RECORD.source] == Source.POSES
