"""The stream of states from the vehicle, and how well the link carries it."""

from __future__ import annotations

import math
import statistics
from collections import deque
from collections.abc import Callable, Sequence

from ocp_ros.quadrotor.signals import State
from ocp_ros.vehicles.crazyflie.clock import WRAP, VehicleClock
from ocp_ros.vehicles.crazyflie.conversions import TELEMETRY, Status, to_telemetry
from ocp_ros.vehicles.crazyflie.link import Block, Link
from ocp_ros.vehicles.crazyflie.requirements import RATE

_RESUBSCRIBE_AFTER = 0.8  # s of silence. The firmware deletes its log blocks when it loses the radio.
_WINDOW = RATE  # Packets over which loss and age are measured.


class Feed:
    """One log block at 100 Hz, stamped on the clock `now`. `receive` is called on cflib's thread.

    A stamp is the time at which the vehicle packed the state: its earliest possible arrival, less half
    of the shortest round trip.
    """

    def __init__(self, link: Link, now: Callable[[], float], receive: Callable[[State], None]) -> None:
        self.status = Status(0)
        self.battery_v = math.nan
        self.arrived = -math.inf  # When the latest state came.
        self.subscriptions = 0  # One more after each long silence, in which anything may have happened.
        self.reboots = self._uptime = 0
        self._recent: deque[tuple[State, float]] = deque(maxlen=_WINDOW)  # Each with its age on arrival.
        self._link, self._now, self._receive = link, now, receive
        self._one_way = link.shortest_round_trip() / 2
        self._subscribe()

    @property
    def states(self) -> list[State]:
        """The last second's states."""
        return [state for state, _ in self._recent.copy()]

    @property
    def silence(self) -> float:
        """Seconds since a state came."""
        return self._now() - self.arrived

    def maintain(self) -> None:
        """Measure the round trip, and ask for the states again if they have stopped. Call it at 10 Hz."""
        self._link.ping()
        if self._now() - max(self.arrived, self._subscribed) > _RESUBSCRIBE_AFTER and self._link.answering:
            self._block.close()
            self._subscribe()

    def figures(self) -> dict[str, float]:
        """Return the battery's voltage, and the link's latency and loss over the last second or so."""
        recent, trips = self._recent.copy(), self._link.round_trips.copy()
        if not recent:
            return {"loss": 1.0}
        first, last = recent[0][0].time, recent[-1][0].time
        expected = round((last - first) * RATE) + max(int(self.silence * RATE) - 1, 1)
        return {
            "battery_v": self.battery_v,
            "loss": max(1 - len(recent) / expected, 0.0),
            "state_age_ms": 1e3 * max(age for _, age in recent),
            "round_trip_ms": 1e3 * statistics.median(trips),
        }

    def _subscribe(self) -> None:
        self._clock, self._subscribed = VehicleClock(), self._now()
        self.subscriptions += 1
        self._block = Block(self._link, TELEMETRY, 1000 // RATE, self._unpack)

    def _unpack(self, milliseconds: int, values: Sequence[int]) -> None:
        now = self._now()
        self.reboots += milliseconds + 1000 < self._uptime < WRAP - 60_000
        self._uptime = milliseconds
        if (earliest := self._clock.map(milliseconds, now)) is not None:
            state, self.status, self.battery_v = to_telemetry(earliest - self._one_way, values)
            self.arrived = now
            self._receive(state)
            self._recent.append((state, now - state.time))
