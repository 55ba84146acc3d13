"""Flying the firmware's Lee or Mellinger controller: full-state setpoints, and parameters as they change."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto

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
_REST = 0.05  # s between two tries, so that a dead link does not spin the thread.


class _Stage(Enum):
    """Where a flight is, as far as its parameters go."""

    READY = auto()
    FLYING = auto()
    STOPPED = auto()  # It is not yet known how the flight ended.
    KEEPING = auto()  # The tuned parameters stay on the vehicle.
    RESTORING = auto()  # Its own go back.


class OnboardSteering(Steering):
    """A thread of its own writes the parameters. The vehicle's own go back, unless `conclude` keeps ours."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._map = ParameterMap(connection.config)
        self._originals = modes.Modes(connection.parameters)
        self._first = first_parameters(connection.config)
        self._wanted = self._first
        self._held: dict[str, float] = {}  # What the vehicle has confirmed; NaN where that is in doubt.
        self._tuning: list[float] = []  # The part of the last setpoint that `_wanted` was made from.
        self._stage = _Stage.READY
        self._failing_since = math.inf
        self._leaving = False
        self._writing = threading.Lock()
        self._work = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, name="crazyflie-gains", daemon=True)
        self._thread.start()

    @property
    def fault(self) -> str:
        stuck = time.monotonic() - self._failing_since > _PATIENCE
        return f"The vehicle confirmed no parameter for {_PATIENCE:g} s." if stuck else ""

    def prepare(self) -> None:
        with self._writing:
            self._stage = _Stage.READY
            self._connection.modes.set(modes.ANGLES)
            self._originals.set(self._wanted | {SELECTOR: self._map.number})
            self._held = dict(self._wanted)
            self._tuning = []
            self._failing_since = math.inf

    def send(self, command: Command, now: float) -> None:
        self._stage = _Stage.FLYING
        if command.onboard is None:
            self._lean(command, tilt_for(command, self._connection.feed.states[-1].quaternion_xyzw))
            return
        full_state = to_full_state(command)
        if full_state is None:
            return
        self._commander.send_full_state_setpoint(*full_state)
        tuning = command.onboard[TUNING].tolist()
        if tuning != self._tuning:
            self._tuning = tuning
            self._wanted = parameters_for(command.onboard, self._connection.config)
            self._work.set()

    def level(self, command: Command, now: float, for_good: bool) -> None:
        self._lean(command, (0.0, 0.0) if command.tilt is None else tuple(command.tilt))

    def stop(self) -> None:
        if self._stage is _Stage.FLYING:
            self._stage = _Stage.STOPPED
        super().stop()

    def conclude(self, well: bool) -> None:
        """Our parameters stay only if the flight ended well, and on tuned gains."""
        if self._stage is not _Stage.STOPPED:
            return
        tuned = any(self._wanted[name] != self._first[name] for name in self._map.stock())
        if well and tuned:
            self._stage = _Stage.KEEPING
        else:
            self._wanted = self._first
            self._stage = _Stage.RESTORING
        self._work.set()

    def close(self) -> None:
        self._leaving = True
        self._work.set()
        self._thread.join()
        self._settle()

    def _lean(self, command: Command, tilt: Sequence[float]) -> None:
        setpoint = to_setpoint(command, self._max_thrust, tilt)
        if setpoint is not None:
            self._commander.send_setpoint(*setpoint)

    def _keep_writing(self) -> None:
        while self._work.wait() and not self._leaving:
            self._work.clear()
            with self._writing:
                if self._stage in (_Stage.KEEPING, _Stage.RESTORING):
                    with suppress(LinkError):  # `close` tries again.
                        self._settle()
                elif self._stage is _Stage.FLYING:
                    self._walk()

    def _settle(self) -> None:
        """Leave one whole set on the standing vehicle. A flight may have ended in the middle of a leg."""
        if self._stage is not _Stage.KEEPING:
            self._originals.restore()
            return
        for name, value in self._wanted.items():
            if self._held[name] != value:
                self._connection.parameters.write(name, value)
                self._held[name] = value

    def _walk(self) -> None:
        """Write one leg. A write that is not confirmed may still have arrived, so it is never skipped."""
        leg = next_leg(self._held, self._wanted)
        for name, value in leg:
            self._held[name] = math.nan
            while self._stage is _Stage.FLYING and not self._confirmed(name, value):
                time.sleep(_REST)
        if leg:
            self._work.set()

    def _confirmed(self, name: str, value: float) -> bool:
        try:
            self._connection.parameters.write(name, value, _WRITE_TIMEOUT)
        except LinkError:
            self._failing_since = min(self._failing_since, time.monotonic())
            return False
        self._held[name] = value
        self._failing_since = math.inf
        return True
