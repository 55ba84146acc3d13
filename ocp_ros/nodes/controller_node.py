"""The controller node: it holds the flight, and is the front door for every request to fly."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import gain_parameters, services, take_off_sequence, telemetry, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.control_loop import ControlLoop
from ocp_ros.nodes.interrupts import CUT
from ocp_ros.nodes.messages import ERROR, OK, WARN, Report
from ocp_ros.nodes.mission_server import MissionServer
from ocp_ros.nodes.process import run
from ocp_ros.nodes.references import ReferenceListener
from ocp_ros.nodes.status import StatusPublisher
from ocp_ros.nodes.vehicle_client import VehicleClient
from ocp_ros.quadrotor.factory import make_controller
from ocp_ros.quadrotor.mission import Flight
from ocp_ros.quadrotor.mission.flight import Reply
from ocp_ros.quadrotor.records import UPDATE
from ocp_ros.quadrotor.signals import Forecast
from ocp_ros.quadrotor.trajectories import smoother
from ocp_ros.settings import Config, InputError, Setting
from ocp_ros.settings.catalog.tuner import METHODS
from ocp_ros.vehicles.interlocks import objection_to_tuner

SECTIONS = ("gains", "controller", "estimator", "trajectory", "flight", "safety", "nominal")
OPTIONS = (
    Setting("once", False, "Leave when the first flight has ended."),
    *take_off_sequence.OPTIONS,
    *gain_parameters.OPTIONS,
)
_TICK = telemetry.PERIOD
_STALL = 3 * _TICK  # A tick that comes so long after the last means that this process stood still.
_FROZEN = 3.0  # s without a step, after which simulated time is taken to have stopped for good.


class ControllerNode(SettingsNode):
    """A vehicle that flies alone. `more_options` are those of a subclass."""

    in_loop = True
    batch_period = topics.BATCH_PERIOD

    def __init__(self, more_options: Iterable[Setting] = (), **ros: Any) -> None:
        super().__init__("controller", SECTIONS, (*OPTIONS, *more_options), **ros)
        # This node starts the flight and sets the gains, so the flight's copies of those never change.
        self._held = {name: value for name, value in self.config.items() if name.startswith("gains.")}
        self._held["flight.auto_take_off"] = False
        self._status = StatusPublisher(self)
        task = "Compiling the controller. The first run can take a minute."
        with self.starting(task, self._status.publisher):
            config = self.config.replace(self._held)
            self.controller = make_controller(config)
            self.flight = Flight(config, self.controller, self.fence_base())
            smoother.prepare()
        for note in self.flight.notes:
            self.tell("flight", "note", note)

        self._loop = ControlLoop(self, self.flight, self.batch_period)
        self.vehicle = VehicleClient(self, self._on_vehicle)
        self.take_off = take_off_sequence.TakeOffSequence(self, self.flight, self._loop, self.vehicle)
        self._gains = gain_parameters.GainParameters(self, self.controller)
        self._telemetry = telemetry.Telemetry(self, self.controller)
        self._ticked = -math.inf

        self.listen_table(topics.FORECAST, self._on_forecast)
        self.listen_table(topics.TUNING, self._on_tuning, depth=1)
        self.serve(topics.CHECK, self._check_vehicle)
        self.serve(topics.LAND, self.land)
        self.serve(topics.CONTROLLER_STOP, self.stop)
        if not self.config["crazyflie.uri"]:  # That node serves it, and passes it on.
            self.serve(topics.STOP, self.stop)
        self.take_orders()
        self.between_cycles(_TICK, self._tick)
        self.between_cycles(_TICK, self._publish_telemetry)

    def fence_base(self) -> Sequence[float] | None:
        """Return the middle of the fence's floor, or None for the take-off point."""
        return None

    def take_orders(self) -> None:
        """Offer every way of saying where to fly."""
        self.serve(topics.TAKE_OFF, lambda: self.take_off.request(self.flight.take_off))
        self.serve(topics.TUNE, lambda: self.take_off.request(self.flight.tune))
        services.serve_gamepad_landing(self, self.land)
        self.every(_TICK, MissionServer(self, self.flight, self.take_off).tick)
        self.every(_TICK, ReferenceListener(self, self.flight, self._loop).tick)

    # Messages.

    def _on_forecast(self, rows: Array) -> None:
        fields = topics.FORECAST_FIELDS
        if not np.isfinite(rows).all():
            raise InputError("it holds a number that is not finite")
        times = rows[:, fields.time] + self._loop.clock.shift
        self.controller.expect(Forecast(times, rows[:, fields.acceleration]))

    def _on_tuning(self, rows: Array) -> None:
        update = rows[-1]
        if update[UPDATE.method] not in range(len(METHODS)):
            raise InputError("it names no known tuner")
        method = METHODS[int(update[UPDATE.method])]
        self.take_off.tuner_method = method
        objection = objection_to_tuner(method, self.config, self.vehicle.is_real)
        if not objection:
            self.flight.receive(update)
        elif self.flight.phase.flying:
            raise InputError(objection)

    def _on_vehicle(self, **figures: Any) -> None:
        self._loop.clock.elastic = not self.vehicle.is_real
        self.flight.report_vehicle(**figures)

    # Requests.

    def _check_vehicle(self) -> services.Answer:
        if self.vehicle.has_gate:
            return self.vehicle.check()
        return False, "No vehicle's node that runs checks has been heard. Each take-off makes its own."

    def land(self) -> Reply:
        """Land, or give up a take-off that is being prepared."""
        self.take_off.call_off()
        return self.flight.land()

    def stop(self) -> Reply:
        """Cut the motors."""
        self.take_off.call_off()
        reply = self.flight.stop()
        self._loop.tick()
        return reply

    def configure(self, config: Config, changes: Mapping[str, Any]) -> None:
        if changes.keys() - self._held.keys():
            self.flight.configure(config.replace(self._held))
        gains = {name.removeprefix("gains."): changes[name] for name in changes.keys() & self._held.keys()}
        if gains:
            self._gains.set(gains)

    # All that is slow.

    @property
    def _states_flow(self) -> bool:
        return self.now() - self._loop.arrival < _TICK + 1 / self.config["nominal.rate"]

    def _publish_telemetry(self) -> None:
        if self._states_flow:
            self._telemetry.publish()

    def _tick(self) -> None:
        flight = self.flight
        now = time.monotonic()
        stalled = now - self._ticked > _STALL
        self._ticked = now
        # After a stall, here or in a simulator, waiting states are heard before their absence is judged.
        if not (self._states_flow or stalled or self.vehicle.is_paused):
            self._loop.tick()
        self.vehicle.tick()
        self.take_off.tick()
        self.drain(flight.events)

        self.failed = bool(flight.failure)
        if (self.options["once"] and flight.finished) or (self.take_off.gave_up and self.vehicle.is_real):
            self.done = True
        self._status.tick(flight.phase)

    def health(self) -> Report:
        flight = self.flight
        deaf = self.now() - self._loop.arrival > self.config["safety.timeout"]
        warning = "No states are arriving." if deaf else self.take_off.roll_call.twin
        values = {
            "phase": flight.phase.name.lower(),
            "airborne": flight.phase.flying,
            "failure": flight.failure,
            "vehicle": self.config["nominal.name"],
            "dropped": flight.dropped,
            **{f"start.{name}": gain for name, gain in self.controller.start_gains.items()},
        }
        if flight.failure:
            return Report(ERROR, flight.failure, values)
        if warning:
            return Report(WARN, warning, values)
        return Report(OK, flight.phase.name.replace("_", " ").capitalize(), values)

    # Leaving.

    def interrupt(self) -> None:
        if self.interrupts >= CUT:
            self.stop()
        else:
            self.land()

    def busy(self) -> bool:
        # Without the simulator, simulated time stands still, and no landing would ever end.
        frozen = self.simulated_time and time.perf_counter() - self._loop.batch_sent > _FROZEN
        return self.flight.phase.flying and not frozen


def main() -> None:
    run(ControllerNode)


if __name__ == "__main__":
    main()
