"""One flight in memory, whether it was flown in lock step or read from a recording."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np

from ocp_ros.flights.provenance import Provenance
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.tuning_result import asked_position
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.quadrotor.signals import Event
from ocp_ros.settings import InputError
from ocp_ros.settings.catalog import SETTINGS
from ocp_ros.settings.catalog.controller import GAIN_NAMES, INNER_GAIN_NAMES

# The simulator's true position, in the world frame and on the states' clock.
TRUTH = Layout(time=1, position=3)
# The battery's voltage as the vehicle reports it, on the states' clock.
BATTERY = Layout(time=1, volts=1)

FLYING_PHASES = [phase for phase in Phase if phase.flying]

Answer = TypeVar("Answer")

_DECLARED = {setting.name: setting for setting in SETTINGS}
_TRUTH_REACH = 0.1  # s: the truth is not interpolated to a step that is further from any of its rows.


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
        return self.settings[name] if name in self.settings else _DECLARED[name].default

    @property
    def final_settings(self) -> dict[str, Any]:
        """The settings at the end, after whatever the user changed in flight."""
        return with_changes(self.settings, self.events)

    @property
    def provenance(self) -> Provenance:
        return Provenance.of(self.settings, self.facts)

    @property
    def acting_gains(self) -> list[str]:
        """The names of the gains that acted on this vehicle.

        Only the cascade has inner gains, and a flight that is older than they are flew without them.
        """
        acting = set(self.setting("nominal.tunable"))
        if self.setting("onboard.controller") == "none":
            acting |= {name for name in INNER_GAIN_NAMES if f"gains.{name}" in self.settings}
        return [name for name in GAIN_NAMES if name in acting]

    @cached_property
    def position(self) -> Array:
        """The position at each step, in m: the true one where it is known, otherwise the estimate."""
        position = self.steps[:, RECORD.position].copy()
        if self.truth is not None:
            truth = self.truth[np.argsort(self.truth[:, TRUTH.time], kind="stable")]
            stamps = truth[:, TRUTH.time]
            time = self.steps[:, RECORD.time]
            known = np.abs(_nearest(stamps, time) - time) <= _TRUTH_REACH
            for axis, values in enumerate(truth[:, TRUTH.position].T):
                position[known, axis] = np.interp(time[known], stamps, values)
        return position

    @cached_property
    def error(self) -> Array:
        """The distance of `position` from the target at each step, in m."""
        return np.linalg.norm(self.position - self.target, axis=1)

    @cached_property
    def estimated_error(self) -> Array:
        """The distance of the best estimate from the target, in m: all that a real vehicle can know."""
        return np.linalg.norm(self.steps[:, RECORD.position] - self.target, axis=1)

    @cached_property
    def estimate_error(self) -> Array:
        """The distance of the best estimate from `position`, in m. It is zero without the truth."""
        return np.linalg.norm(self.steps[:, RECORD.position] - self.position, axis=1)

    @cached_property
    def target(self) -> Array:
        """Where the user asked the vehicle to be at each step, in m."""
        return asked_position(self.steps)

    @cached_property
    def motors_on(self) -> Any:
        """For each step, whether it lies between the start of a take-off and the motors' stop."""
        return np.isin(self.steps[:, RECORD.phase], FLYING_PHASES)

    @cached_property
    def tracking(self) -> Any:
        """For each step, whether it is on the trajectory, past the entry ramp."""
        return self.steps[:, RECORD.lap] >= 0

    @cached_property
    def hovering(self) -> Any:
        """For each step, whether it is in a hover, as between a mission's goals."""
        return self.steps[:, RECORD.phase] == Phase.HOVER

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

    @cached_property
    def unrecorded_fraction(self) -> float:
        """The share of the controller's steps in the air that the recorder missed."""
        in_the_air = self.motors_on[:-1] & self.motors_on[1:]
        strides = np.diff(self.steps[:, RECORD.sequence])[in_the_air]
        strides = strides[strides > 0]  # A controller that restarts counts anew.
        return float(1 - len(strides) / strides.sum()) if len(strides) else 0.0

    def elapsed_at(self, time: Any) -> Array:
        """Return `elapsed` for stamps on the states' clock, such as those of updates and events."""
        time = np.asarray(time, float)
        if not len(self.steps):
            return np.zeros_like(time)
        order = np.argsort(self.steps[:, RECORD.time], kind="stable")
        return np.interp(time, self.steps[order, RECORD.time], self.elapsed[order])


def once_per_flight(analyse: Callable[[FlightLog], Answer]) -> Callable[[FlightLog], Answer]:
    """Keep a function's answer with the log, as its cached properties are. It may read only the tables."""

    @wraps(analyse)
    def remembered(log: FlightLog) -> Answer:
        answers = vars(log)
        if analyse.__name__ not in answers:
            answers[analyse.__name__] = analyse(log)
        return answers[analyse.__name__]

    return remembered


def with_changes(settings: Mapping[str, Any], events: Iterable[Event]) -> dict[str, Any]:
    """Return settings as the user's changes left them. A node tells of each as "NAME set to VALUE."."""
    changed = dict(settings)
    for event in events:
        name, _, value = event.message.removesuffix(".").partition(" set to ")
        if event.kind == "setting" and name in _DECLARED:
            with suppress(InputError):  # An older release may have allowed another value.
                changed[name] = _DECLARED[name].check(value)
    return changed


def _nearest(ascending: Array, values: Array) -> Array:
    return ascending[np.searchsorted((ascending[1:] + ascending[:-1]) / 2, values)]
