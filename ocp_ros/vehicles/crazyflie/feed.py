"""The stream of states from the vehicle, and how well the link carries it."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence

from ocp_ros.quadrotor.signals import State
from ocp_ros.vehicles.crazyflie.clock import WRAP, VehicleClock
from ocp_ros.vehicles.crazyflie.conversions import (
    ACCELEROMETER,
    TELEMETRY,
    Status,
    to_specific_force,
    to_telemetry,
)
from ocp_ros.vehicles.crazyflie.link import Block, Link
from ocp_ros.vehicles.crazyflie.requirements import RATE

_PERIOD_MS = 1000 // RATE
_RESUBSCRIBE_AFTER = 0.8  # s of silence. The firmware deletes its log blocks when it loses the radio.
_WINDOW = RATE  # Packets over which loss and age are measured: one second's.
_OLDEST_ACCELEROMETER_MS = 25  # A state borrows the reading before, if its own was lost or is not logged.
_REBOOT_STEP_MS = 1000  # An uptime that goes back by more than this is no reordering of packets,
_WRAP_MARGIN_MS = 60_000  # and no wrap of the clock, unless it was this near to wrapping.


class Feed:
    """States at 100 Hz, stamped on the clock `now`. `receive` is called on cflib's thread.

    A state fills one log block, so the accelerometer has a second, which is started just ahead of it.
    A stamp is the time at which the vehicle packed the state: its earliest possible arrival, less half
    of the shortest round trip.
    """

    def __init__(
        self, link: Link, now: Callable[[], float], receive: Callable[[State], None], accelerometer_hz: int
    ) -> None:
        self.status = Status(0)
        self.battery_v: float | None = None
        self.arrived = -math.inf  # When the latest state came.
        self.subscriptions = 0  # One more after each long silence, in which anything may have happened.
        self.reboots = 0
        self._link = link
        self._now = now
        self._receive = receive
        self._uptime_ms = 0
        self._accelerometer_ms = _PERIOD_MS * round(RATE / accelerometer_hz)  # cflib asks in steps of 10 ms.
        self._recent: deque[tuple[State, float]] = deque(maxlen=_WINDOW)  # Each with its age on arrival.
        self._one_way = link.shortest_round_trip() / 2
        self._blocks: tuple[Block, ...] = ()
        self._in_step = False  # Whether the blocks have been started together.
        self._subscribe()

    @property
    def states(self) -> list[State]:
        """The last second's states."""
        return [state for state, _ in self._recent.copy()]

    @property
    def silence(self) -> float:
        """Seconds since a state came."""
        return self._now() - self.arrived

    def maintain(self, flying: bool) -> None:
        """Measure the round trip, and ask for the states again if they have stopped. Call it at 10 Hz."""
        self._link.ping()
        if not flying:  # The first pings may have met a stall. In flight, stamps must not jump.
            self._one_way = self._link.shortest_round_trip() / 2
        if self._now() - max(self.arrived, self._subscribed) > _RESUBSCRIBE_AFTER and self._link.answering:
            for block in self._blocks:
                block.close()
            self._subscribe()
        elif not (self._in_step or flying) and all(block.started for block in self._blocks):
            # Each block's timer runs from its start, and setting them up took some milliseconds apiece.
            for block in self._blocks:
                block.start()
            self._in_step = True

    def figures(self) -> dict[str, float]:
        """Return the link's latency and loss over the last second or so."""
        recent = self._recent.copy()
        if not recent:
            return {"loss": 1.0}
        span = recent[-1][0].time - recent[0][0].time
        expected = round(span * RATE) + max(int(self.silence * RATE) - 1, 1)
        return {
            "loss": max(1 - len(recent) / expected, 0.0),
            "state_age_ms": 1e3 * max(age for _, age in recent),
            "round_trip_ms": 1e3 * self._link.round_trip,
        }

    def _subscribe(self) -> None:
        self.subscriptions += 1
        self._subscribed = self._now()
        self._clock = VehicleClock()
        self._in_step = False
        self._accelerometer: tuple[int, Sequence[float]] | None = None  # The uptime in ms, and the values.
        self._blocks = (
            Block(self._link, ACCELEROMETER, self._accelerometer_ms, self._on_accelerometer),
            Block(self._link, TELEMETRY, _PERIOD_MS, self._on_telemetry),
        )

    def _on_accelerometer(self, uptime_ms: int, values: Sequence[float]) -> None:
        self._accelerometer = (uptime_ms, values)

    def _on_telemetry(self, uptime_ms: int, values: Sequence[int]) -> None:
        now = self._now()
        if uptime_ms + _REBOOT_STEP_MS < self._uptime_ms < WRAP - _WRAP_MARGIN_MS:
            self.reboots += 1
        self._uptime_ms = uptime_ms
        earliest_arrival = self._clock.map(uptime_ms, now)
        if earliest_arrival is None:
            return
        state, self.status, self.battery_v = to_telemetry(earliest_arrival - self._one_way, values)
        if self._accelerometer and (uptime_ms - self._accelerometer[0]) % WRAP < _OLDEST_ACCELEROMETER_MS:
            state.specific_force = to_specific_force(self._accelerometer[1])
        self.arrived = now
        self._receive(state)
        self._recent.append((state, now - state.time))
