"""A timed path of straight lines: what a user asks for when the whole future is known."""

from __future__ import annotations

from bisect import bisect_right

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.estimation.timing import LATEST_TIME
from ocp_ros.quadrotor.trajectories import smoother
from ocp_ros.settings import InputError

LARGEST_VALUE = 1e6  # In SI units. No vehicle goes there, and the squares of such numbers stay finite.


class Path:
    """Points joined by straight lines. It holds still before its first time and after its last.

    `times` has shape (n,), in s, and must rise. `positions` has shape (n, 3), in m in the world frame.
    `headings` has shape (n,), in rad, and turns the short way between points; without it the heading is zero.
    The arrays are copied, and cannot be changed afterwards.
    """

    __slots__ = ("headings", "positions", "times")

    def __init__(self, times: ArrayLike, positions: ArrayLike, headings: ArrayLike | None = None) -> None:
        self.times = checked_times("Path.times", times)
        count = len(self.times)
        self.positions = checked_values("Path.positions", positions, (count, 3))
        self.headings: Array | None = None
        if headings is not None:
            self.headings = np.unwrap(checked_values("Path.headings", headings, (count,)))
            self.headings.flags.writeable = False
        smoother.prepare()

    def __repr__(self) -> str:
        return f"<Path of {len(self.times)} points from {self.times[0]:g} s to {self.times[-1]:g} s>"

    def same_as(self, other: Path) -> bool:
        """Return whether two paths have the same points at the same times."""
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in self.__slots__)

    def position_at(self, time: float) -> tuple[float, ...]:
        """Return the position at one time. It runs at every control step, so it works on plain floats."""
        times = self.times.data
        after = bisect_right(times, time)
        if after == 0:
            return tuple(self.positions[0].tolist())
        if after == len(times):
            return tuple(self.positions[-1].tolist())
        (x, y, z), (next_x, next_y, next_z) = self.positions[after - 1 : after + 1].tolist()
        begins = times[after - 1]
        share = (time - begins) / (times[after] - begins)
        return x + share * (next_x - x), y + share * (next_y - y), z + share * (next_z - z)

    def points_at(self, times: Array) -> Array:
        """Return a row of (x, y, z, heading) for each of some rising times."""
        first, last = np.searchsorted(self.times, times[[0, -1]])
        near = slice(max(first - 1, 0), last + 1)  # So that the cost does not grow with the path's length.
        points = np.zeros((len(times), 4))
        for axis in range(3):
            points[:, axis] = np.interp(times, self.times[near], self.positions[near, axis])
        if self.headings is not None:
            points[:, 3] = np.interp(times, self.times[near], self.headings[near])
        return points


def checked_times(name: str, times: ArrayLike) -> Array:
    """Return a read-only copy of some times, or raise InputError unless they are finite and rise."""
    array = _numbers(name, times)
    if array.ndim != 1 or array.size == 0:
        raise InputError(f"{name} has shape {array.shape}, not (n,) with at least one time")
    _refuse_rows(name, array, ~np.isfinite(array), "is not finite")
    if abs(array[0]) >= LATEST_TIME:
        raise InputError(f"{name} begin at {array[0]:g}, which is no time in seconds: are they nanoseconds?")
    stalled = np.flatnonzero(np.diff(array) <= 0)
    if stalled.size:
        row = stalled[0] + 1
        raise InputError(f"{name} must rise, but [{row}] is {array[row]} after {array[row - 1]}")
    return array


def checked_values(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Return a read-only copy of some values, or raise InputError unless they are finite and have `shape`."""
    array = _numbers(name, values)
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, not {shape}: it needs a row for each time")
    _refuse_rows(name, array, ~np.isfinite(array), "is not finite")
    _refuse_rows(name, array, np.abs(array) > LARGEST_VALUE, f"is beyond ±{LARGEST_VALUE:g}")
    return array


def _numbers(name: str, values: ArrayLike) -> Array:
    try:
        array = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers, with rows of one length") from None
    array.flags.writeable = False
    return array


def _refuse_rows(name: str, array: Array, bad: np.ndarray, problem: str) -> None:
    if bad.any():
        row = np.argwhere(bad)[0, 0]
        raise InputError(f"{name}[{row}] = {array[row].tolist()} {problem}")
