"""The space around a vehicle that no other may enter."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ocp_ros.kernels.layout import Array
from ocp_ros.settings import Config

PLANNED = 4 / 3  # Keep-outs between two plans. The third to spare is for both vehicles' tracking errors.
ROUNDING = 1e-3  # Keep-outs by which a distance may fall short: positions in files are rounded.
MEASURED = 0.95  # Of a distance: what vehicles that were set down so far apart may measure.


@dataclass(frozen=True)
class KeepOut:
    """An ellipsoid about a vehicle's centre, in m. It is taller than wide because of the rotors' downwash.

    Distances are counted in keep-outs: another vehicle's centre on the surface is at 1.
    """

    radius: float
    height: float

    @classmethod
    def of(cls, config: Config) -> KeepOut:
        """Return the keep-out of these settings."""
        return cls(config["fleet.separation"], config["fleet.downwash"])

    @property
    def axes(self) -> Array:
        """The half-axes along x, y and z."""
        return np.array([self.radius, self.radius, self.height])

    @property
    def gap(self) -> float:
        """The least distance between two plans side by side, in m."""
        return PLANNED * self.radius

    def distance(self, offsets: Array) -> Array:
        """Return the lengths of offsets whose last axis is x, y, z."""
        return np.linalg.norm(offsets / self.axes, axis=-1)

    def conflicts(self, starts: Array, ends: Array) -> NDArray[np.bool_]:
        """Return, for each pair, whether they come too near as all move in step along straight lines.

        The offset between two such vehicles also moves along a straight line, so the check is exact.
        Two that start nearer than plans may be are in conflict only if they get nearer still.
        """
        return self.too_near(starts[:, None] - starts[None], ends[:, None] - ends[None])

    def passes(self, starts: Array, ends: Array, others: Array) -> NDArray[np.bool_]:
        """Return whether each of some straight ways keeps clear of vehicles that stay where they are."""
        too_near = self.too_near(starts[..., None, :] - others, ends[..., None, :] - others)
        return np.count_nonzero(too_near, axis=-1) == 0

    def too_near(self, first_offsets: Array, last_offsets: Array) -> NDArray[np.bool_]:
        """Return whether each offset between two vehicles gets too short, as it changes along a line."""
        first = first_offsets / self.axes
        change = last_offsets / self.axes - first
        squared_change = np.maximum((change**2).sum(axis=-1), np.finfo(float).eps)
        share_at_nearest = np.clip(-(first * change).sum(axis=-1) / squared_change, 0.0, 1.0)
        nearest = np.linalg.norm(first + share_at_nearest[..., None] * change, axis=-1)
        return nearest < np.minimum(np.linalg.norm(first, axis=-1) - ROUNDING, MEASURED * PLANNED)


def nearest_on_floor(points: Array) -> tuple[float, int, int]:
    """Return the least horizontal distance between two points, and their indices. For one it is infinite."""
    distances = np.linalg.norm(points[:, None, :2] - points[None, :, :2], axis=-1)
    np.fill_diagonal(distances, np.inf)
    first, second = divmod(int(distances.argmin()), len(points))
    return float(distances[first, second]), first, second
