"""One flight in memory, whether it was flown in lock step or read from a recording."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.quadrotor.signals import Event
from ocp_ros.settings.catalog import SETTINGS

# The simulator's true position, in the world frame and on the states' clock.
TRUTH = Layout(time=1, position=3)
# The battery's voltage as the vehicle reports it, on the states' clock.
BATTERY = Layout(time=1, volts=1)

_DEFAULTS = {setting.name: setting.default for setting in SETTINGS}


@dataclass
class FlightLog:
    """A flight's tables, a row to a message: `log.steps[:, RECORD.position]`. Treat it as read-only."""

    settings: Mapping[str, Any]  # By dotted name, as at the start.
    steps: Array  # Rows of `RECORD`.
    updates: Array = field(default_factory=lambda: np.empty((0, UPDATE.size)))
    events: list[Event] = field(default_factory=list)
    truth: Array | None = None  # Rows of `TRUTH`; a real vehicle has none.
    crashed: bool = False
    failure: str | None = None  # Why the flight ended early.
    facts: dict[str, Any] = field(default_factory=dict)  # Such as `seed` or `missed_fraction`; plain JSON.
    name: str = "flight"
    battery: Array = field(default_factory=lambda: np.empty((0, BATTERY.size)))

    def __post_init__(self) -> None:
        self.settings = dict(self.settings)
        self.steps = np.asarray(self.steps, float).reshape(-1, RECORD.size)
        self.updates = np.asarray(self.updates, float).reshape(-1, UPDATE.size)
        self.battery = np.asarray(self.battery, float).reshape(-1, BATTERY.size)
        if self.truth is not None:
            self.truth = np.asarray(self.truth, float).reshape(-1, TRUTH.size) if len(self.truth) else None

    def setting(self, name: str) -> Any:
        """Return a setting's value, or its default if the flight is older than the setting."""
        return self.settings[name] if name in self.settings else _DEFAULTS[name]

    @cached_property
    def position(self) -> Array:
        """The position at each step, in m: the true one where it is known, otherwise the estimate."""
        position = self.steps[:, RECORD.position].copy()
        if self.truth is not None:
            truth = self.truth[np.argsort(self.truth[:, TRUTH.time], kind="stable")]
            stamps, time = truth[:, TRUTH.time], self.steps[:, RECORD.time]
            known = np.abs(_nearest(stamps, time) - time) <= 0.1
            for axis, values in enumerate(truth[:, TRUTH.position].T):
                position[known, axis] = np.interp(time[known], stamps, values)
        return position

    @cached_property
    def error(self) -> Array:
        """The distance from the target at each step, in m."""
        return np.linalg.norm(self.position - self.steps[:, RECORD.target_position], axis=1)

    @cached_property
    def tracking(self) -> Any:
        """For each step, whether it is on the trajectory, past the entry ramp."""
        return self.steps[:, RECORD.lap] >= 0

    @cached_property
    def elapsed(self) -> Array:
        """Seconds since the first step. It never runs backwards, even where the clock did."""
        time = self.steps[:, RECORD.time]
        return np.cumsum(np.maximum(np.diff(time, prepend=time[:1]), 0))

    @cached_property
    def intervals(self) -> Array:
        """Seconds from the step before to each step, or NaN where that step was not recorded."""
        follows = np.diff(self.steps[:, RECORD.sequence], prepend=np.nan) == 1
        return np.where(follows, np.diff(self.elapsed, prepend=np.nan), np.nan)

    def elapsed_at(self, time: Any) -> Array:
        """Return `elapsed` for stamps on the states' clock, such as those of updates and events."""
        time = np.asarray(time, float)
        if not len(self.steps):
            return np.zeros_like(time)
        order = np.argsort(self.steps[:, RECORD.time], kind="stable")
        return np.interp(time, self.steps[order, RECORD.time], self.elapsed[order])


def _nearest(ascending: Array, values: Array) -> Array:
    return ascending[np.searchsorted((ascending[1:] + ascending[:-1]) / 2, values)]
