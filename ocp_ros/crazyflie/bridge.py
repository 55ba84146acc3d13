"""The gate between the controller and a Crazyflie's motors, with the failsafes that must outlive it."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from contextlib import closing
from enum import Enum, auto
from typing import Any

from ocp_ros.crazyflie.connection import Connection, wait_for
from ocp_ros.crazyflie.conversions import Status
from ocp_ros.crazyflie.errors import LinkError
from ocp_ros.crazyflie.preflight import Preflight, obstacle
from ocp_ros.crazyflie.requirements import RATE
from ocp_ros.crazyflie.steering import Steering
from ocp_ros.quadrotor.flight import Check, Watchdog
from ocp_ros.quadrotor.signals import Command, Event, State
from ocp_ros.settings import Config

_CHORES = 0.1  # s between pings, meals for the firmware's watchdog, and repeats of a request.
_ARMING = 4.0  # s: the firmware gives its own spin-up 2 s.
_CLEARANCE = 5.0  # s within which the take-off must follow the checks.
_HICCUP = 0.5  # s: an idle brushed vehicle disarms and arms itself every 30 s, in three or four 40 ms steps.
_FLYING_FOR = 2.5  # s
_READY = Status.ARMED | Status.CAN_FLY
_SAFE_DISARM = 9  # Below this protocol, disarming within 2 s of the last thrust locks the vehicle.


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
        self.config, self._receive, self._now = config, receive, now
        self.gate = Gate.UNTOUCHED
        self.fault = ""  # Why the bridge or the firmware ended the latest flight, if either did.
        self.watched = False  # Whether the firmware's watchdog runs. Nothing but a restart stops it.
        self._watchdog = Watchdog(config)
        self.events = self._watchdog.events
        self._lock, self._leaving = threading.RLock(), threading.Event()
        self._cuts, self._reboots, self._emergency = 0, 0, False
        self._sent = self._chores_done = self._cleared = self._could_fly = -math.inf
        self.connection = Connection(config, now, self._on_state)
        self._feed, self._supervisor = self.connection.feed, self.connection.link.cf.supervisor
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
        return self.preflight.run(lambda: self._cuts != cuts)

    def clear(self, check: bool = True) -> None:
        """Check the vehicle, set its modes and arm it for one flight, or raise LinkError with the cause."""
        cuts, self.fault = self._cuts, ""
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
            self._cuts += 1
            self._watchdog.cut()
            if mocap := self.connection.mocap:
                mocap.note_flight(False)
            if self.gate is not Gate.UNTOUCHED:
                self.gate = Gate.CLOSED
                self.steering.stop()
                self._disarm()
            if fault:
                self.fault = fault
                self.events.append(Event(self._now(), "link", "failsafe", fault))

    def call_off(self) -> bool:
        """Give up a take-off that has not begun, and say whether the vehicle is flying instead."""
        with self._lock:
            if not self.flying:
                self.cut()
            return self.flying

    def emergency_stop(self) -> None:
        """Have the firmware stop the motors and lock them until a restart."""
        self._emergency = True
        self._supervisor.send_emergency_stop()
        self.cut()

    def condition(self) -> tuple[str, dict[str, Any]]:
        """Return what is known to stand in the way of a flight, and the vehicle's and the link's figures."""
        feed, mocap = self._feed, self.connection.mocap
        figures: dict[str, Any] = {**feed.figures(), "armed": bool(feed.status & Status.ARMED)}
        figures["crashed"] = bool(feed.status & (Status.CRASHED | Status.TUMBLED))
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
            wait_for(lambda: not (feed.status & busy and link.answering), _FLYING_FOR + 1)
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
            self._watchdog.observe(state, self._now())

    def _steer(self, now: float) -> None:
        watchdog, self._sent = self._watchdog, now
        if (command := watchdog.command(now)).thrust <= 0:
            if self.flying:
                self.cut()
            else:
                self.steering.unlock()
            return
        if not self.flying:
            self.gate, self._could_fly = Gate.FLYING, now
            self.watched |= self.config["crazyflie.watchdog"]
            self._chores(now)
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
        status = self._feed.status
        if status & Status.CAN_FLY:
            self._could_fly = now
        if self._reboots != (reboots := self._feed.reboots):  # It has lost its modes, and its watchdog.
            self._reboots, self.watched = reboots, False
            self.cut("The vehicle restarted in flight." if self.flying else "")
        elif self.flying and (obstacle(status) or status & Status.CRASHED or now - self._could_fly > _HICCUP):
            self.cut(f"The motors have stopped: {obstacle(status) or 'the firmware disarmed the vehicle'}.")
        elif self.flying and not self.fault and self.preflight.positioning.lost:
            self.fault = "The vehicle has lost its positioning."  # The controller hears this, and descends.
        elif self.gate is Gate.CLEARED and now - self._cleared > _CLEARANCE:
            self.cut()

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

    def _chores(self, now: float) -> None:
        """Send what is repeated until it shows in the vehicle's status, or for ever."""
        self._chores_done, status = now, self._feed.status
        if self._emergency:
            self._emergency = not status & Status.LOCKED
            self._supervisor.send_emergency_stop()
        if self.watched:
            self._supervisor.send_emergency_stop_watchdog()
        if self.gate is Gate.ARMING and status & Status.CRASHED:
            self._supervisor.send_crash_recovery_request()
        elif self.gate is Gate.ARMING and not status & Status.ARMED:
            self._supervisor.send_arming_request(True)
        elif self.gate is Gate.CLOSED:
            self._disarm()
        self._feed.maintain()

    def _disarm(self) -> None:
        """An armed brushless vehicle idles its propellers, even at zero thrust."""
        status = self._feed.status
        safe = self.connection.link.identity.protocol >= _SAFE_DISARM or not status & Status.FLYING
        if status & Status.ARMED and not status & Status.AUTO_ARM and safe:
            self._supervisor.send_arming_request(False)
