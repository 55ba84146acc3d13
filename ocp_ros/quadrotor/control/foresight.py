"""The controller's present forecast, from whichever source is chosen."""

from __future__ import annotations

import math

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.control import anticipation
from ocp_ros.quadrotor.control.lap_forecaster import LapForecaster
from ocp_ros.quadrotor.records import UPDATE
from ocp_ros.quadrotor.signals import Forecast
from ocp_ros.settings import InputError


class Foresight:
    """Keeps `window`, a buffer of the control kernel, filled with the next half second."""

    def __init__(self, source: str, window: Array) -> None:
        self.source, self._window = source, window
        self._laps = LapForecaster() if source == "lap" else None
        self._forecast: Forecast | None = None
        self._filled = -math.inf
        self.active = self._laps is not None
        window.fill(0.0)

    def expect(self, forecast: Forecast) -> None:
        """Take a forecast from outside, in place of the last."""
        times, values = np.array(forecast.times, float), np.array(forecast.accelerations, float)
        if times.ndim != 1 or times.size < 2 or values.shape != (times.size, 3):
            raise InputError(
                f"a forecast needs two or more times and a row of 3 for each, not {values.shape}"
            )
        if not (np.isfinite(values).all() and np.isfinite(times).all() and (np.diff(times) > 0).all()):
            raise InputError("a forecast needs finite accelerations, at times that rise")
        if self.source == "topic":
            self._forecast, self._filled, self.active = Forecast(times, values), -math.inf, True

    def advance(self, time: float, last_record: Array, update: Array) -> None:
        """Get ready for the step at `time`."""
        if self._laps:
            self._laps.observe(last_record)
        if abs(time - self._filled) >= anticipation.REFILL and math.isfinite(time):
            self._filled = time
            if self._laps:
                self._forecast = self._laps.forecast(update[UPDATE.velocity_lag])
            self._window[:] = anticipation.window(self._forecast, time) if self._forecast else 0
