"""One flight of a comparison, reduced to what its tables and figures need."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import summarise
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.policy import SOFT_CLAMP
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.thesis import COST_WEIGHTS
from ocp_ros.settings.catalog.controller import GAIN_NAMES

_SAMPLES = 1000  # Points of each curve: about a figure's width in pixels.
_RATE_GAINS = [GAIN_NAMES.index(name) for name in ("rate_xy", "rate_xy", "rate_z")]


@dataclass(frozen=True)
class Trial:
    """Curves over `time`, which starts with the trajectory. They are NaN once the flight has failed."""

    failed: bool  # It crashed, or a failsafe ended it.
    rms_error: float  # m, over the time that it flew.
    lap_errors: list[float]
    lap_time: float
    time: Array
    position: Array
    target: Array
    error: Array
    squared_error: Array  # ∫ error² dt
    cost: Array  # ∫ cost dt

    def time_to_reach(self, error: float) -> float:
        """Return when the first lap-long stretch starts with an RMS error up to `error`, or infinity."""
        later = np.interp(self.time + self.lap_time, self.time, self.squared_error, right=np.nan)
        reached = self.time[later - self.squared_error <= error**2 * self.lap_time]
        return float(reached[0]) if len(reached) else math.inf


def reduce(log: FlightLog) -> Trial:
    """Return a flight's trial, on a grid of times that depends only on the duration asked for."""
    summary = summarise(log)
    tracking = log.tracking
    failed = bool(log.crashed or log.failure)
    grid = np.linspace(0, log.settings["flight.duration"], _SAMPLES + 1)
    steps = RECORD.split(log.steps[tracking].T)
    error = log.error[tracking]
    time = steps.time - steps.time[:1]
    dt = np.diff(time, prepend=0)

    def sampled(values: Array) -> Array:
        if not len(values):
            return np.full_like(grid, np.nan)
        return np.interp(grid, time, values, right=np.nan if failed else None)

    return Trial(
        failed,
        summary["rms_error_m"],
        summary["lap_rms_error_m"],
        lap_time=float(time[-1] / np.ptp(steps.lap)) if len(time) > 1 else math.nan,
        time=grid,
        position=np.column_stack([sampled(axis) for axis in log.position[tracking].T]),
        target=np.column_stack([sampled(axis) for axis in steps.target_position]),
        error=sampled(error),
        squared_error=sampled(np.cumsum(error**2 * dt)),
        cost=sampled(np.cumsum(_cost(steps, error) * dt)),
    )


def _cost(steps: Any, error: Array) -> Array:
    """Return the thesis's cost at each step. τ is equation 5.20b's, whoever closes the rate loop."""
    limit = SOFT_CLAMP.full()
    rate_error = steps.rate_command - steps.body_rates
    terms = {
        "position": error[None],
        "velocity": steps.velocity - steps.target_velocity,
        "rate": steps.body_rates - steps.feed_rates,
        "thrust": steps.thrust[None],
        "torque": limit * np.tanh(np.exp(steps.log_gains[_RATE_GAINS]) * rate_error / limit),
    }
    return np.sum([COST_WEIGHTS[name] * (term**2).sum(axis=0) for name, term in terms.items()], axis=0) / 2
