"""The radio: delay both ways, jitter, loss, gaps and stalls. Packets keep their order."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from typing import Any

from ocp_sim.plant.chance import draws, generator

_BACKLOG_RATE = 500  # Packets a second, at which a backlog drains: Bitcraze's acceptance limit.
_QUEUED_DOWN = 200  # Packets that the vehicle's queue holds during a stall.
_QUEUED_UP = 3  # The same for the ground station: one in the radio, one in cflib's queue, one being sent.


class Link:
    """Carries states down and commands up. Time is counted in control periods, with fractions.

    The ground station looks once a period, so the downlink takes whole periods and the uplink takes the rest
    of the round trip. Only their sum can be seen from either end.

    A gap loses packets. A stall holds them, as a radio that retries does, and then delivers the backlog.
    """

    def __init__(self, config: Mapping[str, Any], seed: int, period: float) -> None:
        self.down: deque[tuple[int, Any]] = deque()  # Each packet in flight, after its time of arrival.
        self.up: deque[tuple[float, Any]] = deque()
        self.side: deque[tuple[float, Any]] = deque()  # Also up: poses and parameters.
        self._period = period
        self._loss_chance = draws(generator(seed, "loss").random)
        self._gap_chance = draws(generator(seed, "gaps").random)
        self._stall_chance = draws(generator(seed, "stalls").random)
        self._lateness = draws(generator(seed, "jitter").standard_exponential)
        self._owed = 0.0  # The fraction of a period of the downlink's jitter, which the uplink makes up.
        self._silent_until = 0.0
        self._stalled_until = 0.0
        self._backlog_until = 0.0  # When the last packet that a stall held back will have left the vehicle.
        self._queued_up = 0  # Packets that the ground station has sent during this stall.
        self.configure(config)

    def configure(self, config: Mapping[str, Any]) -> None:
        """Take up changed settings."""
        delay = config["plant.delay"] / self._period
        self._jitter = min(config["plant.jitter"] / self._period, delay / 2)
        self._down_delay = int(min(delay / 2, delay - 2 * self._jitter) + 1e-9)
        self._up_delay = delay - self._down_delay - 2 * self._jitter
        self._loss = config["plant.loss"]
        self._gap = config["plant.gap"] / self._period
        self._gap_rate = config["plant.gap_rate"] * self._period
        self._stall = config["plant.stall"] / self._period
        self._stall_rate = config["plant.stall_rate"] * self._period

    def send_down(self, now: int, state: Any) -> None:
        """Send a state from the vehicle. Call this once a period, with None if there is none."""
        if self._gap_rate and next(self._gap_chance) < self._gap_rate and now > self._silent_until:
            self._silent_until = now + self._gap
        if self._stall_rate and next(self._stall_chance) < self._stall_rate and now > self._stalled_until:
            self._stalled_until = now + self._stall
            self._backlog_until = max(self._backlog_until, self._stalled_until)
            self._queued_up = 0
        if not self.carries(now) or state is None:
            return
        arrival = now + self._down_delay
        if now < self._backlog_until:
            if len(self.down) >= _QUEUED_DOWN:
                return
            arrival = int(self._backlog_until + 1e-9) + self._down_delay
            # At least twice as fast as new packets come, or the backlog would never end.
            self._backlog_until += min(1 / (_BACKLOG_RATE * self._period), 0.5)
        if self._jitter:
            late, self._owed = divmod(self._jitter * next(self._lateness), 1)
            arrival += int(late)
        self.down.append((arrival, state))

    def carries(self, now: float) -> bool:
        """Draw whether one packet gets through."""
        return not (now < self._silent_until or (self._loss and next(self._loss_chance) < self._loss))

    def send_up(self, now: int, command: Any) -> None:
        """Send a command from the ground station."""
        self._send(self.up, now, command)

    def send_aside(self, now: float, message: Any, waits: bool = False) -> None:
        """Send a pose or a parameter. A sender that `waits` for room in the queue outlasts a stall."""
        self._send(self.side, now, message, waits)

    def _send(self, queue: deque[tuple[float, Any]], now: float, packet: Any, waits: bool = False) -> None:
        if not self.carries(now):
            return
        if now < self._stalled_until:
            self._queued_up += 1
            if self._queued_up > _QUEUED_UP and not waits:
                return
            now = self._stalled_until
        arrival = now + self._up_delay
        if self._jitter:
            arrival += self._owed + self._jitter * next(self._lateness)
        queue.append((max(arrival, queue[-1][0]) if queue else arrival, packet))
