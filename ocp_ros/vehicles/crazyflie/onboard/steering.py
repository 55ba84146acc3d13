"""Flying the firmware's Lee or Mellinger controller: full-state setpoints, and parameters as they change."""

from __future__ import annotations

import math
import threading
import time
from contextlib import suppress

from ocp_ros.quadrotor.signals import Command
from ocp_ros.vehicles.crazyflie import modes
from ocp_ros.vehicles.crazyflie.connection import Connection
from ocp_ros.vehicles.crazyflie.conversions import to_full_state, to_setpoint
from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.onboard.maps import SELECTOR, ParameterMap
from ocp_ros.vehicles.crazyflie.onboard.setpoints import TUNING, first_parameters, parameters_for, tilt_for
from ocp_ros.vehicles.crazyflie.onboard.writes import next_leg
from ocp_ros.vehicles.crazyflie.steering import Steering

_WRITE_TIMEOUT = 0.3  # s, in which the write is repeated several times.
_PATIENCE = 3.0  # s of unanswered writes, after which the gains in force are unknown.
_REST = 0.05  # s


class OnboardSteering(Steering):
    """A thread of its own writes the parameters. The vehicle's own go back, unless `conclude` keeps ours."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._map, self._originals = ParameterMap(connection.config), modes.Modes(connection.parameters)
        self._first = self._wanted = first_parameters(connection.config)
        self._held: dict[str, float] = {}  # What the vehicle has confirmed; NaN where that is in doubt.
        self._tuning: list[float] = []
        self._flying = self._flown = self._concluded = self._keeping = self._leaving = False
        self._failing_since = math.inf
        self._writing, self._work = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, name="crazyflie-gains", daemon=True)
        self._thread.start()

    @property
    def fault(self) -> str:
        stuck = time.monotonic() - self._failing_since > _PATIENCE
        return f"The vehicle confirmed no parameter for {_PATIENCE:g} s." if stuck else ""

    def prepare(self) -> None:
        with self._writing:
            self._flown = self._concluded = self._keeping = False
            self._connection.modes.set(modes.ANGLES)
            self._originals.set(self._wanted | {SELECTOR: self._map.number})
            self._held, self._tuning, self._failing_since = dict(self._wanted), [], math.inf

    def send(self, command: Command, now: float) -> None:
        self._flying = self._flown = True
        if command.onboard is None:
            self._lean(command, *tilt_for(command, self._connection.feed.states[-1].quaternion_xyzw))
        elif full_state := to_full_state(command):
            self._commander.send_full_state_setpoint(*full_state)
            if (tuning := command.onboard[TUNING].tolist()) != self._tuning:
                self._tuning, self._wanted = tuning, parameters_for(command.onboard, self._connection.config)
                self._work.set()

    def level(self, command: Command, now: float, for_good: bool) -> None:
        self._lean(command, 0.0, 0.0)

    def stop(self) -> None:
        self._flying = False
        super().stop()

    def conclude(self, well: bool) -> None:
        """Our parameters stay only if the flight ended well, and on tuned gains."""
        if self._flown and not self._flying:
            tuned = any(self._wanted[name] != self._first[name] for name in self._map.stock())
            self._flown, self._keeping = False, well and tuned
            self._wanted, self._concluded = self._wanted if self._keeping else self._first, True
            self._work.set()

    def close(self) -> None:
        self._leaving = True
        self._work.set()
        self._thread.join()
        self._settle()

    def _lean(self, command: Command, roll: float, pitch: float) -> None:
        if setpoint := to_setpoint(command, self._max_thrust, tilt=(roll, pitch)):
            self._commander.send_setpoint(*setpoint)

    def _keep_writing(self) -> None:
        while self._work.wait() and not self._leaving:
            self._work.clear()
            with self._writing:
                if self._concluded:
                    with suppress(LinkError):  # `close` tries again.
                        self._settle()
                elif self._flying:
                    self._walk()

    def _settle(self) -> None:
        """Leave one whole set on the standing vehicle. A flight may have ended in the middle of a leg."""
        if not self._keeping:
            self._originals.restore()
            return
        for name, value in self._wanted.items():
            if self._held[name] != value:
                self._connection.parameters.write(name, value)
                self._held[name] = value

    def _walk(self) -> None:
        """Write one leg. A write that is not confirmed may still have arrived, so it is never skipped."""
        for name, value in (leg := next_leg(self._held, self._wanted)):
            self._held[name] = math.nan
            while self._flying and not self._confirmed(name, value):
                time.sleep(_REST)
        if leg:
            self._work.set()

    def _confirmed(self, name: str, value: float) -> bool:
        try:
            self._connection.parameters.write(name, value, _WRITE_TIMEOUT)
        except LinkError:
            self._failing_since = min(self._failing_since, time.monotonic())
            return False
        self._held[name], self._failing_since = value, math.inf
        return True
