"""The controller node: it holds the flight, and is the front door for every request to fly."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from std_srvs.srv import Empty

from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import gain_parameters, services, take_off_sequence, telemetry, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.control_loop import ControlLoop
from ocp_ros.nodes.interrupts import CUT
from ocp_ros.nodes.messages import ERROR, OK, WARN, Report
from ocp_ros.nodes.mission_server import MissionServer
from ocp_ros.nodes.process import run
from ocp_ros.nodes.references import ReferenceListener
from ocp_ros.nodes.vehicle_client import VehicleClient
from ocp_ros.quadrotor.factory import make_controller
from ocp_ros.quadrotor.mission import Flight
from ocp_ros.quadrotor.mission.flight import Reply
from ocp_ros.quadrotor.records import UPDATE
from ocp_ros.quadrotor.signals import Forecast
from ocp_ros.quadrotor.trajectories import smoother
from ocp_ros.settings import Config, InputError, Setting
from ocp_ros.settings.catalog.tuner import METHODS
from ocp_ros.vehicles.crazyflie import crazyswarm
from ocp_ros.vehicles.interlocks import objection_to_tuner

SECTIONS = ("gains", "controller", "estimator", "trajectory", "flight", "safety", "nominal")
OPTIONS = (
    Setting("once", False, "Leave when the first flight has ended."),
    *take_off_sequence.OPTIONS,
    *gain_parameters.OPTIONS,
)
_TICK = telemetry.PERIOD
_STATUS_PERIOD = 0.2  # s. A change of phase goes out at the next tick.
_STALL = 3 * _TICK  # A tick that comes so long after the last means that this process stood still.
_FROZEN = 3.0  # s without a step, after which simulated time is taken to have stopped for good.


class ControllerNode(SettingsNode):
    in_loop = True

    def __init__(self, **ros: Any) -> None:
        super().__init__("controller", SECTIONS, OPTIONS, **ros)
        # This node starts the flight and sets the gains, so the flight's copies of those never change.
        self._held = {name: value for name, value in self.config.items() if name.startswith("gains.")}
        self._held["flight.auto_take_off"] = False
        self._status = self.publisher(topics.STATUS)
        with self.starting("Compiling the controller. The first run can take a minute.", self._status):
            config = self.config.replace(self._held)
            self.controller = make_controller(config)
            self.flight = Flight(config, self.controller)
            smoother.prepare()
        for note in self.flight.notes:
            self.tell("flight", "note", note)

        self._loop = ControlLoop(self, self.flight)
        self._vehicle = VehicleClient(self, self._on_vehicle)
        self._take_off = take_off_sequence.TakeOffSequence(self, self.flight, self._loop, self._vehicle)
        self._missions = MissionServer(self, self.flight, self._take_off)
        self._references = ReferenceListener(self, self.flight, self._loop)
        self._gains = gain_parameters.GainParameters(self, self.controller)
        self._telemetry = telemetry.Telemetry(self, self.controller)
        self._ticked = -math.inf
        self._reported = -math.inf
        self._reported_phase = self.flight.phase

        self.listen_table(topics.FORECAST, self._on_forecast)
        self.listen_table(topics.TUNING, self._on_tuning, depth=1)
        self._offer_services()
        self.every(_TICK, self._tick)

    def _offer_services(self) -> None:
        self.serve(topics.TAKE_OFF, lambda: self._take_off.request(self.flight.take_off))
        self.serve(topics.TUNE, lambda: self._take_off.request(self.flight.tune))
        self.serve(topics.CHECK, self._check_vehicle)
        self.serve(topics.LAND, self._land)
        self.serve(topics.CONTROLLER_STOP, self._stop)
        if not self.config["crazyflie.uri"]:  # That node serves it, and passes it on.
            self.serve(topics.STOP, self._stop)
        self.create_service(_crazyswarm_land_type(), crazyswarm.LAND, self._on_land_all)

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
        self._take_off.tuner_method = method
        objection = objection_to_tuner(method, self.config, self._vehicle.is_real)
        if not objection:
            self.flight.receive(update)
        elif self.flight.phase.flying:
            raise InputError(objection)

    def _on_vehicle(self, **figures: Any) -> None:
        self._loop.clock.elastic = not self._vehicle.is_real
        self.flight.report_vehicle(**figures)

    # Requests.

    def _check_vehicle(self) -> services.Answer:
        if self._vehicle.has_gate:
            return self._vehicle.check()
        return False, "No vehicle's node that runs checks has been heard. Each take-off makes its own."

    def _land(self) -> Reply:
        self._take_off.call_off()
        return self.flight.land()

    def _on_land_all(self, _: Any, response: Any) -> Any:
        self._land()
        return response

    def _stop(self) -> Reply:
        self._take_off.call_off()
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

    def _tick(self) -> None:
        flight = self.flight
        now = time.monotonic()
        stalled = now - self._ticked > _STALL
        self._ticked = now
        if self.now() - self._loop.arrival < _TICK + 1 / self.config["nominal.rate"]:
            self._telemetry.publish()
        elif not stalled:  # After a stall, the states that wait are heard before their absence is judged.
            self._loop.tick()
        self._vehicle.tick()
        self._take_off.tick()
        self._missions.tick()
        self._references.tick()
        self.drain(flight.events)

        self.failed = bool(flight.failure)
        if (self.options["once"] and flight.finished) or (self._take_off.gave_up and self._vehicle.is_real):
            self.done = True
        if flight.phase != self._reported_phase or now - self._reported > _STATUS_PERIOD:
            self._reported_phase = flight.phase
            self._reported = now
            self._status.publish(self.health().to_message(self.get_name(), self.graph))

    def health(self) -> Report:
        flight = self.flight
        deaf = self.now() - self._loop.arrival > self.config["safety.timeout"]
        warning = "No states are arriving." if deaf else self._take_off.roll_call.twin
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
            self._stop()
        else:
            self._land()

    def busy(self) -> bool:
        # Without the simulator, simulated time stands still, and no landing would ever end.
        frozen = self.simulated_time and time.perf_counter() - self._loop.batch_sent > _FROZEN
        return self.flight.phase.flying and not frozen


def _crazyswarm_land_type() -> Any:
    """Return the type that Crazyswarm2's gamepad lands with, or Empty where that is not installed."""
    try:
        from crazyflie_interfaces.srv import Land
    except ImportError:
        return Empty
    return Land


def main() -> None:
    run(ControllerNode)


if __name__ == "__main__":
    main()
