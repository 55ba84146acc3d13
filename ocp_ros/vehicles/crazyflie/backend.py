"""A Crazyflie on its radio, as a `Backend`."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack
from enum import Enum, auto
from typing import Any

from ocp_ros.quadrotor.mission import Check
from ocp_ros.quadrotor.signals import Command
from ocp_ros.settings import Config
from ocp_ros.vehicles.backend import Backend, Cancelled, Deliver, VehicleStatus
from ocp_ros.vehicles.crazyflie.connection import Connection
from ocp_ros.vehicles.crazyflie.conversions import Status
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.preflight import FLYING_FOR, Preflight, obstacle
from ocp_ros.vehicles.crazyflie.steering import Steering
from ocp_ros.vehicles.crazyflie.supervisor import Supervisor
from ocp_ros.vehicles.crazyflie.uri import is_emulator
from ocp_ros.vehicles.waiting import wait_for

_REQUEST_PERIOD = 0.1  # s between pings, keep-alives for the firmware's watchdog, and repeats of a request.
_UNLOCK_TIME = 0.2  # s of zero thrust before a flight: twenty packets, of which one must arrive.
_ARMING_TIME = 4.0  # s: the firmware gives its own spin-up 2 s.
# s. An idle brushed vehicle disarms and arms itself every 30 s, in three or four steps of 40 ms.
_REARMING_TIME = 0.5
_READY = Status.ARMED | Status.CAN_FLY


class _Motors(Enum):
    """What the vehicle is being told about its motors. Any packet may be lost, so it is told repeatedly."""

    UNTOUCHED = auto()
    OFF = auto()
    ARMING = auto()
    ARMED = auto()
    RUNNING = auto()


class CrazyflieBackend(Backend):
    """Connects when it is made, or raises LinkError. Measurements are stamped on the clock `now`."""

    is_real = True  # The emulator too, so that a rehearsal meets the same interlocks.

    def __init__(
        self, config: Config, now: Callable[[], float], steering: Callable[[Connection], Steering] = Steering
    ) -> None:
        self._config = config
        self._now = now
        self._motors = _Motors.UNTOUCHED
        self._flown = False  # Whether the motors have run since the last arming.
        self._reboots_when_armed = 0
        self._could_fly = -math.inf  # When the firmware last said so.
        self._requested = -math.inf
        self._deliver: Deliver = lambda measurement: None
        self.connection = Connection(config, now, lambda measurement: self._deliver(measurement))
        self._feed = self.connection.feed
        self.supervisor = Supervisor(self.connection)
        with ExitStack() as stack:
            stack.callback(self.connection.close)
            self.preflight = Preflight(self.connection)
            self.steering = steering(self.connection)
            stack.callback(self.steering.close)
            self.on_closing = stack.pop_all()  # Whatever else writes to the vehicle adds its undoing.

    def start(self, deliver: Deliver) -> None:
        self._deliver = deliver

    def check(self, config: Config, cancelled: Cancelled) -> list[Check]:
        return self.preflight.run(cancelled)

    def arm(self, cancelled: Cancelled) -> None:
        self._motors = _Motors.OFF
        self._flown = False
        self._reboots_when_armed = self._feed.reboots
        self.steering.prepare()
        if cancelled():
            return
        self._motors = _Motors.ARMING
        wait_for(cancelled, _UNLOCK_TIME)
        if not wait_for(lambda: _READY in self._feed.status or cancelled(), _ARMING_TIME):
            cause = obstacle(self._feed.status)
            raise LinkError(cause or "the vehicle would not arm: read cfclient's console")
        self._could_fly = self._now()
        if not cancelled():
            self._motors = _Motors.ARMED

    def send(self, command: Command) -> None:
        if command.thrust <= 0:
            self.steering.unlock()
            return
        self._note_running()
        self.steering.send(command, self._now())

    def level(self, command: Command, for_good: bool) -> None:
        self._note_running()
        self.steering.level(command, self._now(), for_good)

    def stop(self) -> None:
        self._motors = _Motors.OFF
        self.steering.stop()
        self.supervisor.disarm()
        if self.connection.mocap:
            self.connection.mocap.note_flight(False)

    def emergency_stop(self) -> None:
        """Have the firmware stop the motors, and lock them until a restart."""
        self.supervisor.emergency_stop()

    def status(self) -> VehicleStatus:
        feed = self._feed
        silent = feed.silence > self._config["safety.timeout"]
        return VehicleStatus(
            obstacle=self.connection.link.port.error if silent else obstacle(feed.status),
            fault=self._fault(),
            stopped=self._why_stopped(),
            # The firmware's flag may be left from someone else's flight.
            crashed=self._flown and Status.CRASHED in feed.status,
            battery_v=feed.battery_v,
        )

    def figures(self) -> dict[str, Any]:
        connection = self.connection
        figures: dict[str, Any] = {
            **self._feed.figures(),
            "armed": Status.ARMED in self._feed.status,
            "address": connection.link.uri,
            "serial": connection.serial,
            "sensing": self.preflight.positioning.sensing,
            "emulated": is_emulator(connection.link.uri),
        }
        if connection.mocap:
            figures["mocap_age"] = connection.mocap.age
        return figures

    def maintain(self) -> None:
        now = self._now()
        if Status.CAN_FLY in self._feed.status:
            self._could_fly = now
        if self._motors is _Motors.OFF:
            self.steering.stop()
        elif self._motors is _Motors.ARMING:
            self.steering.unlock()
        if now - self._requested >= _REQUEST_PERIOD:
            self._repeat_requests(now)

    def conclude(self, well: bool) -> None:
        self.steering.conclude(well)

    def close(self) -> None:
        """Wait until silence is safe, restore the firmware's modes and disconnect."""
        with self.on_closing:
            if self._motors is not _Motors.UNTOUCHED:
                self._wind_down()

    def _wind_down(self) -> None:
        """Silence would lock a vehicle that counts as flying, and leave an armed brushless one idling."""
        link = self.connection.link
        busy = Status.FLYING if Status.AUTO_ARM in self._feed.status else Status.FLYING | Status.ARMED
        earliest = self._now() + _REQUEST_PERIOD  # The status shows the last thrust only by then.

        def is_quiet() -> bool:
            self.maintain()
            return self._now() > earliest and not (self._feed.status & busy and link.answering)

        wait_for(is_quiet, FLYING_FOR + 1)
        link.cf.commander.send_notify_setpoint_stop()  # Hands back to the high-level commander.

    def _note_running(self) -> None:
        if self._motors is _Motors.RUNNING:
            return
        self._motors = _Motors.RUNNING
        self._flown = True
        self.supervisor.watched |= self._config["crazyflie.watchdog"]
        self._repeat_requests(self._now())
        if self.connection.mocap:
            self.connection.mocap.note_flight(True)

    def _repeat_requests(self, now: float) -> None:
        self._requested = now
        self.supervisor.repeat()
        if self._motors is _Motors.ARMING:
            self.supervisor.arm()
        elif self._motors is _Motors.OFF:
            self.supervisor.disarm()
        self._feed.maintain(flying=self._motors is _Motors.RUNNING)

    def _fault(self) -> str:
        if self.connection.link.port.unplugged:
            return "The Crazyradio was unplugged."
        if self.preflight.positioning.lost:
            return "The vehicle has lost its positioning."
        return self.steering.fault

    def _why_stopped(self) -> str:
        status = self._feed.status
        if self._feed.reboots != self._reboots_when_armed:  # It has lost its modes too.
            return "The vehicle restarted in flight."
        if cause := obstacle(status):
            return f"The motors have stopped: {cause}."
        if Status.CRASHED in status or self._now() - self._could_fly > _REARMING_TIME:
            return "The motors have stopped: the firmware disarmed the vehicle."
        return ""
