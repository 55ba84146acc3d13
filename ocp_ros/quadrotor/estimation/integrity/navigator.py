"""The integrity kernel with a memory, so that it can go back to a moment before a fault."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.estimation.integrity.layouts import (
    ALARMS,
    READING,
    RECKONED,
    TRUST,
    Aid,
    Footing,
    Positioning,
    RateSource,
)
from ocp_ros.quadrotor.estimation.integrity.residuals import integrity_kernel
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.signals import Command, State
from ocp_ros.settings import Config

_HISTORY = 10.0  # s: the longest way back, and a descent after it.
_LONGEST_COAST = 0.025  # s in one step: short beside the rate loop's response.
_ALARMS = slice(-ALARMS.size, None)  # Of a row.
_MISSING = (math.nan, math.nan, math.nan)
_NO_STATE = State(math.nan, _MISSING, _MISSING, (*_MISSING, math.nan), _MISSING)


Vehicle = Sequence[float]  # What has been learned of it: a reading's `hover`, `drag` and `thrust_bend`.


class Navigator:
    """Reckons the vehicle's motion at every step. `reckoned`, `alarms`, `evidence` and `trust` are views."""

    def __init__(self, config: Config) -> None:
        kernel, memory = integrity_kernel()
        kernel = kernel.copy()
        self._remembered_position = slice(
            READING.size + memory.position.start, READING.size + memory.position.stop
        )
        # One row holds a step's reading, and the memory and the alarms from the step before.
        memory_end = READING.size + kernel["memory"].size
        self._row = np.zeros(memory_end + 1 + ALARMS.size)
        kernel.share(
            reading=self._row[: READING.size],
            memory=self._row[READING.size : memory_end],
            fresh=self._row[memory_end : memory_end + 1],
            alarms=self._row[_ALARMS],
        )
        self._level = kernel["level"]
        self._kernel = kernel
        self._period = 1 / config["nominal.rate"]
        self._run = kernel.run
        self._pack = struct.Struct(f"{READING.size}d").pack_into
        self._bytes = self._row.data.cast("B")
        # Filled now: memory that is first touched in flight can stall the loop for milliseconds.
        self._history = np.full((math.ceil(_HISTORY * config["nominal.rate"]), self._row.size), 0.0)
        self._steps = 0
        self.reading = kernel["reading"]
        self.reckoned = kernel["reckoned"]
        self.reckoned[RECKONED.quaternion_xyzw] = (0.0, 0.0, 0.0, 1.0)
        self.alarms = kernel["alarms"]
        self.evidence = kernel["evidence"]
        self.trust = kernel["trust"]
        self._first_trust = TRUST.pack(
            aid=Aid.ESTIMATE,
            accelerometer=1,
            rate_source=RateSource.GYRO,
            hover=1.0,
            follows_rates=config["onboard.controller"] == "none",
            most_thrust=config["nominal.max_thrust"] / config["nominal.mass"],
            loop=Loop.nominal(config),
        )
        self.reset()

    def reset(self) -> None:
        """Begin a flight, with every source trusted."""
        self.trust[:] = self._first_trust
        self._kernel["fresh"][0] = 1
        self.alarms[:] = 0
        self._steps = 0
        self.replays = 0  # How often the reckoning has been worked out anew.
        self.coasted = 0.0  # s that it has reckoned beyond the last estimate.

    @property
    def steps(self) -> int:
        """The number of steps since `reset`."""
        return self._steps

    def step(
        self,
        dt: float,
        estimate: State | None,
        report: State | None,
        command: Command,
        vehicle: Vehicle,
        footing: Footing,
        positioning: Positioning = Positioning.REPORTS,
        jumped: float = 0.0,
        age: float = 0.0,
        pose_position: Sequence[float] | None = None,
    ) -> float:
        """Take one step that `command` led to, and return the highest alarm. The first needs an estimate."""
        if estimate is None:
            estimate = _NO_STATE
        elif self.coasted:
            dt -= self.coasted
            self.coasted = 0.0
        report = report or _NO_STATE
        self._pack(
            self._bytes,
            0,
            dt,
            age,
            *estimate.position,
            *estimate.velocity,
            *estimate.quaternion_xyzw,
            *report.position,
            *report.velocity,
            *report.quaternion_xyzw,
            *report.body_rates,
            *(_MISSING if report.specific_force is None else report.specific_force),
            command.thrust,
            *command.body_rates,
            command.onboard is None,
            *vehicle,
            footing,
            positioning,
            jumped,
            *(_MISSING if pose_position is None else pose_position),
        )
        self._history[self._steps % len(self._history)] = self._row
        self._steps += 1
        self._run()
        return self._level.item(0)

    def coast(self, seconds: float, report: State | None, command: Command, vehicle: Vehicle) -> None:
        """Reckon on with no estimate. `report` is a state that is fresh but in part unusable, if one came."""
        if not self._steps or seconds < self._period / 2:
            return
        steps = math.ceil(seconds / _LONGEST_COAST)
        footing = Footing(int(self.reading[READING.footing]))
        for _ in range(steps):
            self.step(seconds / steps, None, report if steps == 1 else None, command, vehicle, footing)
        self.coasted += seconds

    def shift(self, jump: Array) -> None:
        """Move what is remembered with a jump of the estimate's frame that happened in the last step."""
        steps = np.arange(self._oldest, self._steps - 1) % len(self._history)
        self._history[steps, READING.position] += jump
        self._history[steps, self._remembered_position] += jump
        self._history[(self._steps - 1) % len(self._history), self._remembered_position] += jump

    def recent(self) -> tuple[Array, Array]:
        """Return the readings that are remembered, oldest first, and the alarms before each."""
        steps = np.arange(self._oldest, self._steps) % len(self._history)
        return self._history[steps, : READING.size], self._history[steps, _ALARMS]

    def replay(self, first: int) -> None:
        """Go back to step number `first`, and reckon from there to the present with `trust` as it is now."""
        self.replays += 1
        row = self._row
        first = max(first, self._oldest)
        row[:] = self._history[first % len(self._history)]
        for step in range(first, self._steps):
            remembered = self._history[step % len(self._history)]
            row[: READING.size] = remembered[: READING.size]
            remembered[: _ALARMS.start] = row[: _ALARMS.start]
            self._run()

    @property
    def _oldest(self) -> int:
        return max(self._steps - len(self._history), 0)
