"""The controller node: a command for each state, computed in the state's callback."""

from __future__ import annotations

import math
import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from trajectory_msgs.msg import MultiDOFJointTrajectory

from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import departure, gain_parameters, messages, telemetry, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.clock import StateClock
from ocp_ros.nodes.messages import ERROR, OK, WARN, Report
from ocp_ros.nodes.process import run
from ocp_ros.nodes.wire import CommandWire, StateWire
from ocp_ros.quadrotor.mission import Flight
from ocp_ros.quadrotor.onboard.controller import make_controller
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.quadrotor.signals import Command, Forecast
from ocp_ros.settings import Config

SECTIONS = ("gains", "controller", "estimator", "trajectory", "flight", "safety", "nominal")
_FOR_FLIGHT = ("battery_v", "mocap_age", "fault")  # Of the figures that a vehicle reports.
_TICK = telemetry.PERIOD
_STATUS_PERIOD = 0.2
_FROZEN = 3.0
_REFUSAL_PATIENCE = 3.0  # s for the preflight checks to gather states, before an automatic start gives up.


class ControllerNode(SettingsNode):
    in_loop = True

    def __init__(self, **ros: Any) -> None:
        super().__init__("controller", SECTIONS, (*departure.OPTIONS, *gain_parameters.OPTIONS), **ros)
        # This node starts the flight and sets the gains, so the flight's copies of those never change.
        self._held = {name: value for name, value in self.config.items() if name.startswith("gains.")}
        self._held["flight.auto_take_off"] = False
        self.controller = make_controller(config := self.config.replace(self._held))
        self.flight = Flight(config, self.controller)
        for note in self.flight.notes:
            self.tell("flight", "note", note)

        self._gains = gain_parameters.GainParameters(self, self.controller)
        self._departure = departure.Departure(self)
        self._telemetry = telemetry.Telemetry(self)
        self._states, self._commands, self._times = (
            StateWire(self.graph),
            CommandWire(self.graph),
            StateClock(),
        )
        self._publish_command = self.publisher(topics.COMMAND).publish
        self._publish_steps = self.table_publisher(topics.STEPS)
        self._status = self.publisher(topics.STATUS)
        self._sender = float(secrets.randbits(48))
        self._batch, self._sequence = bytearray(), 0.0
        self._arrival = self._batched = self._ticked = self._reported = -math.inf
        self._delay, self._phase = self.config["nominal.delay"], self.flight.phase
        self._start = {"take_off": self.flight.take_off, "tune": self.flight.tune}.get(self.options["start"])
        self._refused_since: float | None = None
        self._refusal: str | None = None

        self.listen(topics.STATE, self._on_state, raw=True)
        self.listen(topics.REFERENCE, self._on_reference)
        self.listen_table(topics.FORECAST, self._on_forecast)
        self.listen_table(topics.TUNING, self._on_tuning, depth=1)
        self.listen_status(topics.VEHICLE, self._on_vehicle)
        prefix = topics.BEHIND_VEHICLE if self.config["crazyflie.uri"] else ""
        self.serve(prefix + topics.TAKE_OFF, lambda: self._depart(self.flight.take_off))
        self.serve(prefix + topics.TUNE, lambda: self._depart(self.flight.tune))
        self.serve(prefix + topics.LAND, self._land)
        self.serve(prefix + topics.STOP, self._stop)
        self.every(_TICK, self._tick)

    def _on_state(self, raw: bytes) -> None:
        started, flight = time.perf_counter(), self.flight
        if (state := self._states.decode(raw)) is None:
            return
        arrival = self.now()
        if (placed := self._times.place(state.time, arrival, flight.phase.flying)) is None:
            return
        (state.time, age), self._arrival = placed, arrival
        self._send(flight.step(state, age))
        record = flight.record
        if (sequence := record.item(RECORD.sequence)) != self._sequence:
            self._sequence, record[RECORD.latency] = sequence, time.perf_counter() - started
            self._batch += record.data
        if started - self._batched > 0.9 * topics.BATCH_PERIOD:
            self._flush()

    def _send(self, command: Command | None) -> None:
        if command is not None:
            self._publish_command(
                self._commands.encode(command, command.stamp - self._times.shift, self._sender)
            )

    def _flush(self) -> None:
        if self._batch:
            self._publish_steps(bytes(self._batch))
            self._batch.clear()
            self._batched = time.perf_counter()

    def _on_reference(self, message: MultiDOFJointTrajectory) -> None:
        now = self._times.now(self.now())
        if math.isfinite(now) and (reference := messages.reference_from_message(message)):
            self.flight.follow(reference, now)

    def _on_forecast(self, rows: Array) -> None:
        fields = topics.FORECAST_FIELDS
        self.controller.expect(
            Forecast(rows[:, fields.time] + self._times.shift, rows[:, fields.acceleration])
        )

    def _on_tuning(self, rows: Array) -> None:
        self.flight.receive(rows[-1])
        self._delay = rows[-1, UPDATE.delay]

    def _on_vehicle(self, message: DiagnosticStatus) -> None:
        self._departure.on_vehicle(report := Report.from_message(message))
        self._times.elastic = bool(report.values.get("simulated"))
        self.flight.report_vehicle(**{key: report.values[key] for key in _FOR_FLIGHT if key in report.values})

    def _tick(self) -> None:
        """All that is slow: failsafes while no states come, the automatic start, events and telemetry."""
        now, flight = time.monotonic(), self.flight
        # After a stall of this process, the states that wait are heard before their absence is judged.
        stalled, self._ticked = now - self._ticked > 3 * _TICK, now
        if self.now() - self._arrival < _TICK + 1 / self.config["nominal.rate"]:
            self._telemetry.publish(flight.record, self._delay)
        elif not stalled:
            self._tick_flight()
        if self._start and not self.interrupts:
            self._start_when_ready(self._start)
        self.drain(flight.events)
        if self.options["once"] and (flight.finished or self._refusal):
            self.done = True
        self.failed = self.options["once"] and bool(flight.failure or self._refusal)
        if flight.phase != self._phase or now - self._reported > _STATUS_PERIOD:
            self._phase, self._reported = flight.phase, now
            self._status.publish(self.health().to_message(self.get_name(), self.graph))

    def _tick_flight(self) -> None:
        if math.isfinite(self._arrival):
            self._send(self.flight.tick(self._times.now(self.now())))
            self._flush()

    def _start_when_ready(self, start: Callable[[], tuple[bool, str]]) -> None:
        waiting = self._departure
        level = waiting.vehicle.level if waiting.vehicle else WARN
        if (waiting.missing or level == WARN) and level != ERROR and not waiting.overdue:
            return
        ok, message = self._depart(start)
        self._refused_since = self._refused_since or time.monotonic()
        if ok and waiting.missing:
            self.tell("flight", "note", f"Flying without the {' or the '.join(sorted(waiting.missing))}.")
        elif not ok and time.monotonic() - self._refused_since > _REFUSAL_PATIENCE:
            self._start, self._refusal = None, message
            self.tell("flight", "refused", message)

    def _depart(self, action: Callable[[], tuple[bool, str]]) -> tuple[bool, str]:
        if self.interrupts or self.done:
            return False, "The graph is shutting down."
        if not self.flight.phase.flying and (obstacle := self._departure.obstacle()):
            return False, obstacle
        ok, message = action()
        if ok:
            self._start = self._refusal = None
        return ok, message

    def _land(self) -> tuple[bool, str]:
        self._start = None
        return self.flight.land()

    def _stop(self) -> tuple[bool, str]:
        self._start = None
        answer = self.flight.stop()
        self._tick_flight()
        return answer

    def configure(self, config: Config, changes: Mapping[str, Any]) -> None:
        if changes.keys() - self._held.keys():
            self.flight.configure(config.replace(self._held))
        if gains := {
            name.removeprefix("gains."): changes[name] for name in changes.keys() & self._held.keys()
        }:
            self._gains.set(gains)

    def health(self) -> Report:
        phase, failure = self.flight.phase, self.flight.failure or self._refusal
        deaf = self.now() - self._arrival > self.config["safety.timeout"]
        warning = "No states are arriving." if deaf else self._departure.twin
        message = failure or warning or phase.name.replace("_", " ").capitalize()
        values = {"phase": phase.name.lower(), "airborne": phase.flying, "failure": failure}
        values |= {"vehicle": self.config["nominal.name"], "dropped": self.flight.dropped}
        values |= {f"start.{name}": gain for name, gain in self.controller.start_gains.items()}
        return Report(ERROR if failure else WARN if warning else OK, message, values)

    def interrupt(self) -> None:
        if self.flight.phase.flying:
            (self._stop if self.interrupts > 1 else self._land)()

    def busy(self) -> bool:
        # Without the simulator, simulated time stands still, and no landing would ever end.
        frozen = self.simulated_time and time.perf_counter() - self._batched > _FROZEN
        return self.flight.phase.flying and not frozen


def main() -> None:
    run(ControllerNode)


if __name__ == "__main__":
    main()
