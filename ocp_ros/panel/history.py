"""What the panel remembers of a flight. Its size has a limit, however long the flight."""

from __future__ import annotations

from collections import deque

import numpy as np

from ocp_ros.flights.laps import LapStream, complete_laps
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.records import RECORD

SAMPLE = Layout(time=1, sequence=1, position=3, target=3, error=1, log_gains=RECORD.sizes["log_gains"])
SECONDS = 60.0  # That the plots can show.
SAMPLE_PERIOD = 0.025  # s: about a pixel of the error plot.
LAPS = 40  # As many bars as can be told apart.


class History:
    """The last minute of steps, thinned to 40 a second, and the errors of the last laps."""

    def __init__(self) -> None:
        self.latest: Array | None = None  # A whole `RECORD`.
        self.laps: deque[tuple[int, float]] = deque(maxlen=LAPS)  # Number and RMS error in m.
        self.first_lap: tuple[int, float] | None = None  # The first that the panel saw.
        self.forecast_seen = False
        self._capacity = round(SECONDS / SAMPLE_PERIOD)
        self._samples = np.empty((2 * self._capacity, SAMPLE.size))
        self._count = 0
        self._stream = LapStream()

    def add(self, steps: Array) -> None:
        """Take rows of `RECORD`. A controller that has started anew starts the history anew."""
        counters = [RECORD.sequence, RECORD.time]
        if self.latest is not None and (steps[0, counters] < self.latest[counters]).any():
            self._count = 0
            self._stream = LapStream()
            self.first_lap = None
            self.laps.clear()
            self.forecast_seen = False
        self.latest = steps[-1]
        self.forecast_seen = self.forecast_seen or bool(self.latest[RECORD.forecast_force].any())
        if stretch := self._stream.add(steps):
            for lap in complete_laps(stretch):
                self.laps.append((int(stretch.steps[lap.rows.start, RECORD.lap]) + 1, lap.rms_error))
                self.first_lap = self.first_lap or self.laps[-1]
        for row, time in enumerate(steps[:, RECORD.time].tolist()):
            if (
                not self._count
                or time // SAMPLE_PERIOD > self._samples[self._count - 1, SAMPLE.time] // SAMPLE_PERIOD
            ):
                self._keep(steps[row])

    def recent(self, seconds: float) -> Array:
        """Return the rows of `SAMPLE` from the last `seconds`."""
        samples = self._samples[: self._count]
        time = samples[:, SAMPLE.time]
        return samples[np.searchsorted(time, time[-1] - seconds) :] if self._count else samples

    def rate(self, seconds: float = 3.0) -> float | None:
        """Return the control steps a second, lately. Messages that the panel itself missed do not count."""
        if len(samples := self.recent(seconds)) < 10:
            return None
        change = samples[-1] - samples[0]
        return float(change[SAMPLE.sequence] / change[SAMPLE.time])

    def _keep(self, step: Array) -> None:
        if self._count == len(self._samples):
            self._samples[: self._capacity] = self._samples[self._capacity :]
            self._count = self._capacity
        position = step[RECORD.position]
        target = step[RECORD.target_position]
        self._samples[self._count] = SAMPLE.pack(
            time=step[RECORD.time],
            sequence=step[RECORD.sequence],
            position=position,
            target=target,
            error=np.linalg.norm(position - target) if step[RECORD.thrust] else np.nan,
            log_gains=step[RECORD.log_gains],
        )
        self._count += 1
