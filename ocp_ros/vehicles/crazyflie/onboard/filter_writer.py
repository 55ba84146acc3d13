"""Writing what the `FilterTuner` asks for to a Crazyflie, and putting the vehicle's own values back."""

from __future__ import annotations

import threading
from contextlib import suppress

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.onboard.filter_tuner import FilterTuner
from ocp_ros.quadrotor.onboard.filter_values import PARAMETERS
from ocp_ros.vehicles.crazyflie.connection import Connection
from ocp_ros.vehicles.crazyflie.errors import LinkError

_WRITE_TIMEOUT = 0.3  # s, in which the write is repeated several times.
_LOOK_EVERY = 0.1  # s: well within the quarter of a second between two changes.


class FilterWriter:
    """A thread of its own writes, so only the constructor and `close` wait for the vehicle."""

    def __init__(self, connection: Connection, sensing: str) -> None:
        self._connection = connection
        parameters = connection.parameters
        self._own = {name: parameters.read(name) for name in PARAMETERS if name in parameters}
        self._tuner = FilterTuner(connection.config, sensing, self._own)
        self.events = self._tuner.events
        self._held = dict(self._own)  # What the vehicle has confirmed. A value in doubt is left out.
        self._last_confirmed = dict(self._own)
        self._reboots = connection.feed.reboots
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, name="crazyflie-filter", daemon=True)
        self._thread.start()

    def step(self, record: Array) -> None:
        """Take the controller's latest record."""
        self._tuner.step(record)

    def receive(self, update: Array) -> None:
        """Take the tuner's latest update."""
        self._tuner.receive(update)

    def facts(self) -> dict[str, float]:
        """Return the values that the vehicle has confirmed, where they are not its own."""
        return self._tuner.facts(self._last_confirmed)

    def close(self) -> None:
        """Stop writing, and put the vehicle's own values back, or raise LinkError."""
        self._leaving.set()
        self._thread.join()
        for name, value in self._own.items():
            if self._held.get(name) != value:
                self._connection.parameters.write(name, value)
                self._held[name] = value

    def _keep_writing(self) -> None:
        while not self._leaving.wait(_LOOK_EVERY):
            if self._reboots != self._connection.feed.reboots:  # It has forgotten ours.
                self._reboots = self._connection.feed.reboots
                self._held = {name: value for name, value in self._held.items() if value == self._own[name]}
            with suppress(LinkError):  # The next look tries again.
                for name, value in self._tuner.writes(self._held).items():
                    self._write(name, value)

    def _write(self, name: str, value: float) -> None:
        self._held.pop(name, None)  # A write that is not confirmed may still have arrived.
        self._connection.parameters.write(name, value, _WRITE_TIMEOUT)
        self._held[name] = value
        self._last_confirmed[name] = value
