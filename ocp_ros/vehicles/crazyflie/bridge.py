"""The gate between the controller and a Crazyflie's motors, with the failsafes that must outlive it."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from contextlib import closing
from enum import Enum, auto
from typing import Any

from ocp_ros.quadrotor.mission import Check, Watchdog
from ocp_ros.quadrotor.mission.watchdog import FRESH
from ocp_ros.quadrotor.signals import Command, Event, State
from ocp_ros.settings import Config
from ocp_ros.vehicles.crazyflie.connection import Connection, wait_for
from ocp_ros.vehicles.crazyflie.conversions import Status
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.fall import Fall
from ocp_ros.vehicles.crazyflie.preflight import FLYING_FOR, Preflight, obstacle
from ocp_ros.vehicles.crazyflie.requirements import RATE
from ocp_ros.vehicles.crazyflie.steering import Steering
from ocp_ros.vehicles.crazyflie.supervisor import Supervisor

_CHORES = 0.1  # s between pings, meals for the firmware's watchdog, and repeats of a request.
_ARMING = 4.0  # s: the firmware gives its own spin-up 2 s.
_CLEARANCE = 5.0  # s within which the take-off must follow the checks.
_HICCUP = 0.5  # s: an idle brushed vehicle disarms and arms itself every 30 s, in three or four 40 ms steps.
_READY = Status.ARMED | Status.CAN_FLY


class Gate(Enum):
    """What reaches the motors."""

    UNTOUCHED = auto()  # Nothing is sent.
    CLOSED = auto()  # "Motors off" is sent, whatever the controller says.
    ARMING = auto()
    CLEARED = auto()  # The controller may start the motors.
    FLYING = auto()


class Bridge:
    """A connected vehicle. States go to `receive`, on cflib's thread, stamped on the clock `now`.

    Thrust passes only between `clear` and the end of that flight. A thread of its own keeps the setpoints
    coming and descends if commands stop. `check`, `clear` and `close` wait; nothing else does.
    """

    def __init__(
        self,
        config: Config,
        receive: Callable[[State], None] = lambda state: None,
        now: Callable[[], float] = time.monotonic,
        steering: Callable[[Connection], Steering] = Steering,
    ) -> None:
        self.config = config  # Replace it to change the limits of later checks.
        self._receive, self._now = receive, now
        self.gate = Gate.UNTOUCHED
        self.fault = ""  # Why the bridge or the firmware ended the latest flight, if either did.
        self._watchdog, self.fall = Watchdog(config), Fall()
        self.events = self._watchdog.events
        self._lock, self._leaving = threading.RLock(), threading.Event()
        self._cuts = self._reboots = 0
        self._sent = self._chores_done = self._cleared = self._could_fly = -math.inf
        with self._lock:  # States wait for `_feed`.
            self.connection = Connection(config, now, self._on_state)
            self._feed, self.supervisor = self.connection.feed, Supervisor(self.connection)
        try:
            self.preflight, self.steering = Preflight(self.connection), steering(self.connection)
        except BaseException:
            self.connection.close()
            raise
        self._thread = threading.Thread(target=self._keep_going, name="crazyflie-bridge", daemon=True)
        self._thread.start()

    @property
    def flying(self) -> bool:
        """Whether thrust is being sent."""
        return self.gate is Gate.FLYING

    def check(self) -> list[Check]:
        """Run the preflight checks."""
        if self.gate not in (Gate.UNTOUCHED, Gate.CLOSED):
            return [Check("supervisor", False, "the vehicle is armed or flying: land first")]
        cuts = self._cuts
        return self.preflight.run(self.config, lambda: self._cuts != cuts)

    def clear(self, check: bool = True) -> None:
        """Check the vehicle, set its modes and arm it for one flight, or raise LinkError with the cause."""
        cuts, self.fault = self._cuts, ""
        self.fall.forget()
        failures = [message for _, ok, message in self.check() if not ok] if check else []
        if failures and self._cuts == cuts:
            raise LinkError("; ".join(dict.fromkeys(failures)))
        self._pass(Gate.CLOSED, cuts)
        self.steering.prepare()
        self._pass(Gate.ARMING, cuts)
        time.sleep(2 * _CHORES)  # Zero thrust goes out meanwhile, many times, and unlocks the thrust.
        if not wait_for(lambda: _READY in self._feed.status or self._cuts != cuts, _ARMING):
            self.cut()
            raise LinkError(
                obstacle(self._feed.status) or "the vehicle would not arm: read cfclient's console"
            )
        self._pass(Gate.CLEARED, cuts)

    def command(self, command: Command) -> None:
        """Take the controller's command. Zero thrust ends a flight."""
        with self._lock:
            if self.gate in (Gate.CLEARED, Gate.FLYING) or not command.thrust:
                self._watchdog.feed(command, now := self._now())
                if self.gate in (Gate.CLEARED, Gate.FLYING) and not self._watchdog.active:
                    self._steer(now)

    def cut(self, fault: str = "") -> None:
        """Stop the motors now, and call off a take-off that is being prepared. Another flight may follow."""
        with self._lock:
            if fault:  # First, so that whoever sees the flight end can read why.
                self.fault = fault
                self.events.append(Event(self._now(), "link", "failsafe", fault))
            self._cuts += 1
            self._watchdog.cut()
            self.fall.motors_stopped()
            if mocap := self.connection.mocap:
                mocap.note_flight(False)
            if self.gate is not Gate.UNTOUCHED:
                self.gate = Gate.CLOSED
                self.steering.stop()
                self.supervisor.disarm()

    def call_off(self) -> bool:
        """Give up a take-off that has not begun, and say whether the vehicle is flying instead."""
        with self._lock:
            if not self.flying:
                self.cut()
            return self.flying

    def emergency_stop(self) -> None:
        """Have the firmware stop the motors and lock them until a restart."""
        self.supervisor.emergency_stop()
        self.stop()

    def stop(self) -> None:
        """Cut at the user's request, which fails a flight."""
        with self._lock:
            self.cut("Emergency stop." if self.flying else "")

    def condition(self) -> tuple[str, dict[str, Any]]:
        """Return what is known to stand in the way of a flight, and the vehicle's and the link's figures."""
        feed, mocap = self._feed, self.connection.mocap
        figures: dict[str, Any] = {**feed.figures(), "armed": bool(feed.status & Status.ARMED)}
        figures["crashed"] = self.fall.crashed(feed.status)
        figures |= {"mocap_age": mocap.age} if mocap else {}
        figures |= {"fault": self.fault} if self.fault else {}
        silent = feed.silence > self.config["safety.timeout"]
        return "no states are arriving" if silent else obstacle(feed.status), figures

    def close(self) -> None:
        """Stop the motors, wait until silence is safe, restore the modes and disconnect."""
        self.cut()
        feed, link = self._feed, self.connection.link
        if self.gate is Gate.CLOSED:
            # Silence would lock a vehicle that counts as flying, and leave an armed brushless one idling.
            busy = Status.FLYING if feed.status & Status.AUTO_ARM else Status.FLYING | Status.ARMED
            time.sleep(_CHORES)
            wait_for(lambda: not (feed.status & busy and link.answering), FLYING_FOR + 1)
        self._leaving.set()
        self._thread.join()
        if self.gate is Gate.CLOSED:
            link.cf.commander.send_notify_setpoint_stop()  # Hands back to the high-level commander.
        with closing(self.connection):
            self.steering.close()

    def _pass(self, gate: Gate, cuts: int) -> None:
        with self._lock:
            if self._cuts != cuts:
                raise LinkError("the take-off was called off")
            if self.flying:
                raise LinkError("the vehicle is flying already")
            self.gate, self._cleared = gate, self._now()

    def _on_state(self, state: State) -> None:
        self._receive(state)
        with self._lock:
            if Status.CAN_FLY in self._feed.status and self._feed.reboots == self._reboots:
                self.fall.observe(state)
            # An overloaded radio delivers a steady stream of old states. Steering by those would flip it.
            if (now := self._now()) - state.time < FRESH:
                self._watchdog.observe(state, now)

    def _steer(self, now: float) -> None:
        watchdog, self._sent = self._watchdog, now
        if (command := watchdog.command(now)).thrust <= 0:
            if self.flying:
                self.fall.landed = self._feed.silence < self.config["safety.timeout"]
                self.cut()
            else:
                self.steering.unlock()
            return
        if not self.flying:
            self.gate, self._could_fly = Gate.FLYING, now
            self.supervisor.watched |= self.config["crazyflie.watchdog"]
            self._chores(now)
            self.fall.motors_started()
            if mocap := self.connection.mocap:
                mocap.note_flight(True)
        self.fault = self.fault or watchdog.failure or self.steering.fault
        if watchdog.blind:
            self.steering.level(command, now, for_good=bool(watchdog.failure))
        else:
            self.steering.send(command, now)

    def _keep_going(self) -> None:
        while not self._leaving.wait(1 / RATE):
            with self._lock:
                self._tick(self._now())

    def _tick(self, now: float) -> None:
        self._notice_faults(now)
        if self.gate is Gate.CLOSED:
            self.steering.stop()
            if self.fault:
                self.steering.conclude(well=False)
        elif self.gate is Gate.ARMING:
            self.steering.unlock()
        elif self.gate is not Gate.UNTOUCHED and (self._watchdog.active or now - self._sent > 2.5 / RATE):
            self._steer(now)
        if now - self._chores_done >= _CHORES:
            self._chores(now)

    def _notice_faults(self, now: float) -> None:
        status = self._feed.status
        if status & Status.CAN_FLY:
            self._could_fly = now
        if self._reboots != (reboots := self._feed.reboots):  # It has lost its modes.
            self._reboots = reboots
            self.cut("The vehicle restarted in flight." if self.flying else "")
        elif self.flying and (obstacle(status) or status & Status.CRASHED or now - self._could_fly > _HICCUP):
            self.cut(f"The motors have stopped: {obstacle(status) or 'the firmware disarmed the vehicle'}.")
        elif self.flying and not self.fault and self.preflight.positioning.lost:
            self.fault = "The vehicle has lost its positioning."  # The controller hears this, and descends.
        elif self.gate is Gate.CLEARED and now - self._cleared > _CLEARANCE:
            self.cut()

    def _chores(self, now: float) -> None:
        self._chores_done = now
        self.supervisor.repeat()
        if self.gate is Gate.ARMING:
            self.supervisor.arm()
        elif self.gate is Gate.CLOSED:
            self.supervisor.disarm()
        self._feed.maintain()
