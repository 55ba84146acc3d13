"""The controller's end of the loop: a command for each state, computed in the state's callback."""

from __future__ import annotations

import math
import secrets
import time
from collections.abc import Iterable

from ocp_ros.nodes import topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.clock import StateClock
from ocp_ros.nodes.standard_inputs import StandardInputs
from ocp_ros.nodes.wire import CommandWire, MeasurementWire
from ocp_ros.quadrotor.mission import Flight
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Command, Pose, State

_BATCH_DUE = 0.9  # Of its period: a little early, so that jitter does not hold a batch for one more state.


class ControlLoop:
    """Measurements in, commands and step records out. `arrival` is when the last state came."""

    def __init__(self, node: SettingsNode, flight: Flight, batch_period: float) -> None:
        self.clock = StateClock(1 / node.config["nominal.rate"])
        self.arrival = -math.inf
        self.hears_vehicle_node = False  # Whether measurements come as a table, which only our nodes send.
        self.batch_sent = -math.inf  # On `time.perf_counter`.
        self._node = node
        self._flight = flight
        self._measurement_wire = MeasurementWire(node.graph)
        self._command_wire = CommandWire(node.graph)
        self._commands = node.publisher(topics.COMMAND)
        self._publish_steps = node.table_publisher(topics.STEPS)
        self._sender = float(secrets.randbits(48))  # Whole in a float64.
        self._batch = bytearray()
        self._batch_period = batch_period
        self._sequence = 0.0
        self._standard_inputs = StandardInputs(node, self._on_standard_input, self._vehicle_time)
        node.listen(topics.MEASUREMENTS, self._on_table, raw=True)

    @property
    def has_state(self) -> bool:
        """Whether any state has come."""
        return math.isfinite(self.arrival)

    def now(self) -> float:
        """Return the present on the flight's clock. It is NaN before the first state."""
        return self.clock.now(self._node.now())

    def tick(self) -> None:
        """Let time pass without a state, so that the failsafes act."""
        if self.has_state:
            self._send(self._flight.tick(self.now()))
            self._flush()
        else:
            self._flight.tick(self._node.now())

    def _vehicle_time(self) -> float:
        return self.now() - self.clock.shift

    def _on_table(self, raw: bytes) -> None:
        started = time.perf_counter()
        self._standard_inputs.close()
        measurements = self._measurement_wire.decode(raw)
        if not self.hears_vehicle_node:
            measurements = (pair for pair in measurements if not self._standard_inputs.has_passed(pair[0]))
        if self._answer(measurements, started):
            self.hears_vehicle_node = True

    def _on_standard_input(self, measurement: State | Pose) -> None:
        self._answer([(measurement, 0.0)], time.perf_counter())

    def _answer(self, measurements: Iterable[tuple[State | Pose, float]], started: float) -> bool:
        """Take measurements with their ages, in order. Answer the newest state, and say if there was one."""
        flight = self._flight
        arrival = self._node.now()
        command = None
        for measurement, age in measurements:
            if isinstance(measurement, Pose):
                if self.clock.admits(measurement.time):
                    measurement.time += self.clock.shift
                    flight.observe(measurement)
                continue
            placed = self.clock.place(measurement.time + age, arrival, flight.phase.flying)
            if placed is None:
                continue
            _, lateness = placed
            measurement.time += self.clock.shift
            self.arrival = arrival
            if command is not None:
                self._keep_record(started)
            command = flight.step(measurement, age + lateness)
        if command is None:
            return False
        self._send(command)
        self._keep_record(started)
        if started - self.batch_sent > _BATCH_DUE * self._batch_period:
            self._flush()
        else:
            self._node.chores.take_turn()
        return True

    def _keep_record(self, started: float) -> None:
        record = self._flight.record
        sequence = record.item(RECORD.sequence)
        if sequence != self._sequence:  # A refused state writes no record.
            self._sequence = sequence
            self._flight.controller.note_latency(time.perf_counter() - started)
            self._batch += record.data

    def _send(self, command: Command | None) -> None:
        if command is not None:
            stamp = command.stamp - self.clock.shift
            self._commands.publish(self._command_wire.encode(command, stamp, self._sender))

    def _flush(self) -> None:
        if self._batch:
            self._publish_steps(bytes(self._batch))
            self._batch.clear()
            self.batch_sent = time.perf_counter()
