"""The gate between the controller and any vehicle's motors, with the failsafes that must outlive it."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

from ocp_ros.quadrotor.mission import Check, Watchdog
from ocp_ros.quadrotor.mission.checks import check_estimate, check_vehicle
from ocp_ros.quadrotor.mission.thrust import most_thrust
from ocp_ros.quadrotor.mission.watchdog import FRESH
from ocp_ros.quadrotor.signals import Command, Event, State
from ocp_ros.settings import Config
from ocp_ros.vehicles.backend import Backend, Deliver, Measurement
from ocp_ros.vehicles.crash import CrashDetector
from ocp_ros.vehicles.errors import VehicleError
from ocp_ros.vehicles.waiting import wait_for

STANDING_TIME = 0.5  # s of states that show whether the vehicle stands still.
_SETTLING_TIME = 2.0  # s for the estimate of a vehicle that has just started or landed to come to rest.
_CLEARANCE_TIME = 5.0  # s within which the take-off must follow the checks.
_REPEAT_AFTER = 2.5  # Periods without a command, after which the last one is sent again.


class Stage(Enum):
    """What reaches the motors."""

    UNTOUCHED = auto()  # Nothing has been sent.
    CLOSED = auto()  # The motors are off, whatever the controller says.
    ARMING = auto()
    CLEARED = auto()  # The controller may start the motors.
    FLYING = auto()


class ArmingGate:
    """Lets thrust pass only between `clear` and the end of that flight, and descends if commands stop.

    Once it has been started, measurements go on to `receive`.
    `check`, `clear` and `close` wait. Nothing else does, and all else may be called from any thread.
    """

    def __init__(
        self,
        backend: Backend,
        config: Config,
        receive: Deliver = lambda measurement: None,
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self.backend = backend
        self.config = config  # Replace it to change the limits of later checks.
        self.stage = Stage.UNTOUCHED
        self.fault = ""  # Why the gate or the vehicle ended the latest flight, if either did.
        self.cuts = 0  # How often the motors were cut. One more calls off a take-off that is being prepared.
        self._receive = receive
        self._now = now
        self._period = 1 / config["nominal.rate"]
        self._watchdog = Watchdog(config)
        self.events = self._watchdog.events
        self._crash = CrashDetector(most_thrust(config))
        self._standing: deque[State] = deque(maxlen=round(STANDING_TIME / self._period))
        self._state_arrived = -math.inf
        self._sent = -math.inf
        self._cleared = -math.inf
        self._lock = threading.RLock()
        self._leaving = threading.Event()
        self._ticker = threading.Thread(target=self._keep_ticking, name="arming-gate", daemon=True)

    def start(self, ticking: bool = True) -> None:
        """Begin to take measurements. Without `ticking`, the caller must call `tick` every period.

        The gate's own thread goes on even if the caller's is stuck.
        """
        self.backend.start(self._on_measurement)
        if ticking:
            self._ticker.start()

    @property
    def flying(self) -> bool:
        """Whether thrust is being sent."""
        return self.stage is Stage.FLYING

    @property
    def airborne(self) -> bool:
        """Whether the vehicle is flying, or may still be falling."""
        return self.flying or self._crash.watching or self.backend.status().airborne

    def check(self) -> list[Check]:
        """Run the preflight checks: the vehicle's own, and then those that hold for any."""
        if self.stage not in (Stage.UNTOUCHED, Stage.CLOSED):
            return [Check("supervisor", False, "the vehicle is armed or flying: land first")]
        cuts = self.cuts
        checks = self.backend.check(self.config, lambda: self.cuts != cuts)
        if any(check.name == "link" and not check.ok for check in checks):
            return checks  # Every other check would fail for that one cause.
        if all(check.ok for check in checks):
            wait_for(lambda: self._is_at_rest() or self.cuts != cuts, _SETTLING_TIME)
        return [*checks, *check_vehicle(self.config, self._fresh_states(), self.backend.status().battery_v)]

    def clear(self, check: bool = True, cuts: int | None = None) -> None:
        """Check the vehicle and arm it for one flight, or raise VehicleError with the cause.

        A request that has waited gives the count of `cuts` at which it was made.
        """
        cuts = self.cuts if cuts is None else cuts
        if self.stage is Stage.CLEARED:  # The controller refused the last take-off after all.
            self._enter(Stage.CLOSED, cuts)
        if check and self.cuts == cuts:
            failures = [message for _, ok, message in self.check() if not ok]
            if failures and self.cuts == cuts:
                raise VehicleError("; ".join(dict.fromkeys(failures)))
        self._enter(Stage.ARMING, cuts)
        self.fault = ""
        self._crash.forget()
        try:
            self.backend.arm(lambda: self.cuts != cuts)
            self._enter(Stage.CLEARED, cuts)
        except BaseException:
            self.cut()
            raise

    def command(self, command: Command) -> None:
        """Take the controller's command. Zero thrust ends a flight."""
        with self._lock:
            is_open = self.stage in (Stage.CLEARED, Stage.FLYING)
            now = self._now()
            if is_open or not command.thrust:
                self._watchdog.feed(command, now)
            if is_open and not self._watchdog.active:
                self._steer(now)

    def tick(self) -> None:
        """Act on the vehicle's faults, and on commands that have not come."""
        with self._lock:
            now = self._now()
            if self.stage in (Stage.CLEARED, Stage.FLYING):
                self._notice_faults(now)
            if self.stage in (Stage.CLEARED, Stage.FLYING):
                if self._watchdog.active or now - self._sent > _REPEAT_AFTER * self._period:
                    self._steer(now)
            elif self.stage is Stage.CLOSED and self.fault:
                self.backend.conclude(well=False)
            self._crash.tick(now)
            self.backend.maintain()

    def cut(self, fault: str = "") -> None:
        """Stop the motors now, and call off a take-off that is being prepared. Another flight may follow."""
        with self._lock:
            if fault:  # First, so that whoever sees the flight end can read why.
                self.fault = fault
                self.events.append(Event(self._now(), "link", "failsafe", fault))
            self.cuts += 1
            self._watchdog.cut()
            if self.backend.is_real:  # A simulator knows whether it has crashed.
                self._crash.motors_stopped(self._now())
            if self.stage is not Stage.UNTOUCHED:
                self.stage = Stage.CLOSED
                self.backend.stop()

    def call_off(self) -> None:
        """Give up a take-off, unless it has begun."""
        with self._lock:
            if not self.flying:
                self.cut()

    def stop(self) -> None:
        """Cut at the user's request, which fails a flight."""
        with self._lock:
            self.cut("Emergency stop." if self.flying else "")

    def emergency_stop(self) -> None:
        """Cut in the surest way that the vehicle has."""
        self.backend.emergency_stop()
        self.stop()

    def condition(self) -> tuple[str, dict[str, Any]]:
        """Return what is known to stand in the way of a flight, and the vehicle's figures."""
        status = self.backend.status()
        figures = {**self.backend.figures(), "crashed": status.crashed or self._crash.crashed}
        if status.battery_v is not None:
            figures["battery_v"] = status.battery_v
        if self.fault:
            figures["fault"] = self.fault
        obstacle = status.obstacle or ("no states are arriving" if self._silent else "")
        return obstacle, figures

    def close(self) -> None:
        """Stop the motors, and let the vehicle go."""
        self.cut()
        self._leaving.set()
        if self._ticker.is_alive():
            self._ticker.join()
        self.backend.close()

    @property
    def _silent(self) -> bool:
        return self._now() - self._state_arrived > self.config["safety.timeout"]

    def _fresh_states(self) -> list[State]:
        return [] if self._silent else list(self._standing.copy())

    def _is_at_rest(self) -> bool:
        states = self._fresh_states()
        return len(states) == self._standing.maxlen and check_estimate(states).ok

    def _enter(self, stage: Stage, cuts: int) -> None:
        with self._lock:
            if self.cuts != cuts:
                raise VehicleError("the take-off was called off")
            if self.flying:
                raise VehicleError("the vehicle is flying already")
            self.stage = stage
            self._cleared = self._now()
            self._watchdog.feed(Command(0.0), self._cleared)  # After a cut it takes no thrust until a zero.

    def _on_measurement(self, measurement: Measurement) -> None:
        self._receive(measurement)
        if not isinstance(measurement, State):
            return
        with self._lock:
            now = self._now()
            self._state_arrived = now
            self._standing.append(measurement)
            # States that come after an outage, of a vehicle that has stopped itself, hide its fall.
            if self.backend.is_real and not (self.flying and self.backend.status().stopped):
                self._crash.observe(measurement, now)
            # An overloaded radio delivers a steady stream of old states. Steering by those would flip it.
            if now - measurement.time < FRESH:
                self._watchdog.observe(measurement, now)

    def _notice_faults(self, now: float) -> None:
        status = self.backend.status()
        if status.stopped:
            self.cut(status.stopped if self.flying else "")
        elif self.flying:
            self.fault = self.fault or status.fault  # The controller hears this, and descends.
        elif now - self._cleared > _CLEARANCE_TIME:
            self.cut()

    def _steer(self, now: float) -> None:
        watchdog = self._watchdog
        command = watchdog.command(now)
        self._sent = now
        if command.thrust <= 0:
            if self.flying:
                self.cut()
            else:
                self.backend.send(command)
            return
        if not self.flying:
            self.stage = Stage.FLYING
            self._crash.motors_started()
        self.fault = self.fault or watchdog.failure or ""
        if watchdog.blind:
            self.backend.level(command, for_good=bool(watchdog.failure))
        elif command.tilt is not None:  # The states come, but their attitude is not to be trusted.
            self.backend.level(command, for_good=not watchdog.active or bool(watchdog.failure))
        else:
            self.backend.send(command)

    def _keep_ticking(self) -> None:
        due = time.monotonic()
        while not self._leaving.wait(due - time.monotonic()):
            self.tick()
            due = max(due + self._period, time.monotonic())
