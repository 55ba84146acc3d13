"""A forecaster that needs no sensor: the disturbance that repeats from lap to lap."""

from __future__ import annotations

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.estimation.forces import SMOOTHING
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Forecast

_BIN = 0.03  # s
_MOST_BINS = 20_000
_NEWEST = 0.4  # The latest lap's share of the average.
_AHEAD = np.arange(-0.1, 0.7, _BIN)


class LapForecaster:
    """Averages the measured disturbance by place in the lap. Whether that helps is for the tuner to find."""

    def __init__(self) -> None:
        self._table, self._visits = np.zeros((1, 3)), np.zeros(1)
        self._time, self._lap, self._lap_seconds = 0.0, -1.0, 0.0
        self._bin, self._sum, self._count = 0, np.zeros(3), 0

    def observe(self, record: Array) -> None:
        """Take a step record."""
        time, lap = record.item(RECORD.time), record.item(RECORD.lap)
        if 0 <= self._lap < lap and time > self._time:
            seconds = (time - self._time) / (lap - self._lap)
            if abs(seconds - self._lap_seconds) > 0.05 * seconds:  # Another trajectory.
                bins = min(round(seconds / _BIN) + 1, _MOST_BINS)
                self._table, self._visits, self._count = np.zeros((bins, 3)), np.zeros(bins), 0
                self._lap_seconds = seconds
            self._add(int(lap % 1 * len(self._table)), record[RECORD.disturbance])
        self._time, self._lap = time, lap

    def _add(self, index: int, disturbance: Array) -> None:
        if index != self._bin and self._count:
            self._visits[self._bin] += 1
            share = max(_NEWEST, 1 / self._visits[self._bin])
            self._table[self._bin] += share * (self._sum / self._count - self._table[self._bin])
            self._count = 0
        self._sum = self._sum + disturbance if self._count else disturbance.copy()
        self._bin, self._count = index, self._count + 1

    def forecast(self, velocity_lag: float) -> Forecast | None:
        """Return what earlier laps met from here on, if there were any. It was measured a little late."""
        if self._lap < 0 or not self._lap_seconds:
            return None
        bins = len(self._table)
        places = np.floor((self._lap + _AHEAD / self._lap_seconds) * bins).astype(int)
        places = np.unique(places[self._visits[places % bins] > 0])
        if places.size < _AHEAD.size / 2:
            return None
        times = self._time + ((places + 0.5) / bins - self._lap) * self._lap_seconds
        return Forecast(times - SMOOTHING - velocity_lag, self._table[places % bins])
