"""The radio: delay both ways, jitter, loss and gaps. Packets keep their order."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from typing import Any

from ocp_sim.plant.chance import draws, generator


class Link:
    """Carries states down and commands up. Time is counted in control periods, with fractions.

    The ground station looks once a period, so the downlink takes whole periods and the uplink takes the rest
    of the round trip. Only their sum can be seen from either end.
    """

    def __init__(self, config: Mapping[str, Any], seed: int, period: float) -> None:
        self.down: deque[tuple[int, Any]] = deque()  # Each packet in flight, after its time of arrival.
        self.up: deque[tuple[float, Any]] = deque()
        self._period = period
        self._chance = draws(generator(seed, "loss").random)
        self._lateness = draws(generator(seed, "jitter").standard_exponential)
        self._gap_chance = draws(generator(seed, "gaps").random)
        self._silent_until = self._owed = 0.0
        self.configure(config)

    def configure(self, config: Mapping[str, Any]) -> None:
        """Take up changed settings."""
        delay = config["plant.delay"] / self._period
        self._jitter = min(config["plant.jitter"] / self._period, delay / 2)
        self._down_delay = int(min(delay / 2, delay - 2 * self._jitter) + 1e-9)
        self._up_delay = delay - self._down_delay - 2 * self._jitter
        self._loss = config["plant.loss"]
        self._gap, self._gap_rate = (
            config["plant.gap"] / self._period,
            config["plant.gap_rate"] * self._period,
        )

    def send_down(self, now: int, state: Any) -> None:
        """Send a state from the vehicle. Call this once a period."""
        if self._gap_rate and next(self._gap_chance) < self._gap_rate and now > self._silent_until:
            self._silent_until = now + self._gap
        if now < self._silent_until or (self._loss and next(self._chance) < self._loss):
            return
        arrival = now + self._down_delay
        if self._jitter:
            late, self._owed = divmod(self._jitter * next(self._lateness), 1)
            arrival += int(late)
        self.down.append((arrival, state))

    def carries(self, now: int) -> bool:
        """Draw whether one packet from the ground station gets through."""
        return not (now < self._silent_until or (self._loss and next(self._chance) < self._loss))

    def send_up(self, now: int, command: Any) -> None:
        """Send a command from the ground station."""
        if not self.carries(now):
            return
        arrival = now + self._up_delay
        if self._jitter:
            arrival += self._owed + self._jitter * next(self._lateness)
        self.up.append((max(arrival, self.up[-1][0]) if self.up else arrival, command))
