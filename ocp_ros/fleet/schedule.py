"""What every vehicle of a formation is told: where each should be at any time, and who its neighbours are."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from ocp_ros.kernels.layout import Array
from ocp_ros.settings import InputError

VERSION = 1  # Of its text.
_DIFFERENCE = 0.1  # s before and after a time, between which its velocity is taken.


@dataclass(frozen=True)
class Route:
    """The path of a shape's centre, as timed points from 0. It loops until `duration`, and then stands."""

    times: Array
    positions: Array
    duration: float

    def at(self, times: Array) -> Array:
        """Return the centre at each time, with shape (times, 3)."""
        clipped = np.clip(times, 0.0, self.duration)
        if self.duration > self.times[-1] > 0:
            clipped %= self.times[-1]
        return np.column_stack([np.interp(clipped, self.times, axis) for axis in self.positions.T])


@dataclass(frozen=True)
class Schedule:
    """Times are on the clock that the fleet shares."""

    issued: float
    names: list[str]
    edges: list[tuple[int, int]]  # Between neighbours, by their indices in `names`.
    route: Route
    start: float  # When the centre sets off,
    route_start: float  # from this time of the route.
    old_offsets: Array  # Each vehicle's place about the centre, before a change of shape
    offsets: Array  # and after it.
    change_start: float
    change_duration: float
    horizon: int
    radius: int

    @property
    def end(self) -> float:
        """When the route and any change of shape are over."""
        arrival = self.start + self.route.duration - self.route_start
        return max(arrival, self.change_start + self.change_duration)

    def route_time(self, times: Array | float) -> Array:
        """Return how far along its route the centre is, in s."""
        return self.route_start + np.maximum(np.subtract(times, self.start), 0.0)

    def positions(self, times: Array, vehicles: NDArray[np.intp]) -> Array:
        """Return where some vehicles should be, with shape (times, vehicles, 3)."""
        share = np.clip((times - self.change_start) / self.change_duration, 0.0, 1.0)[:, None, None]
        eased = share**3 * (10 - 15 * share + 6 * share**2)
        offsets = (1 - eased) * self.old_offsets[vehicles] + eased * self.offsets[vehicles]
        return self.route.at(self.route_time(times))[:, None] + offsets

    def targets(self, times: Array, vehicles: NDArray[np.intp]) -> Array:
        """Return their positions and velocities, with shape (times, vehicles, 6)."""
        around = np.concatenate([times - _DIFFERENCE, times, times + _DIFFERENCE])
        before, now, after = self.positions(around, vehicles).reshape(3, len(times), -1, 3)
        return np.concatenate([now, (after - before) / (2 * _DIFFERENCE)], axis=-1)

    def to_json(self) -> str:
        """Return it as text, for vehicles on other machines."""
        content = {"version": VERSION, **vars(self), "route": vars(self.route)}
        return json.dumps(content, default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: str) -> Schedule:
        """Return the schedule that `to_json` wrote, or raise InputError."""
        try:
            content = json.loads(text)
            if content["version"] != VERSION:
                raise InputError(f"it is a schedule of version {content['version']}, and not {VERSION}")
            route = content["route"]
            content["route"] = Route(_finite(route["times"]), _finite(route["positions"]), route["duration"])
            content["edges"] = [(first, second) for first, second in content["edges"]]
            content["old_offsets"] = _finite(content["old_offsets"])
            content["offsets"] = _finite(content["offsets"])
            schedule = cls(**{field.name: content[field.name] for field in fields(cls)})
            _finite(schedule.targets(np.array([schedule.end]), np.arange(len(schedule.names))))
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, IndexError):
            raise InputError("it is not a formation's schedule") from None
        return schedule


def _finite(values: Array) -> Array:
    return np.asarray_chkfinite(values, dtype=float)
