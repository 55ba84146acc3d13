"""Piecewise polynomials of degree seven, the form in which every path is flown.

A path has four axes: x, y, z (m, world frame) and heading (rad). A *jet* is a 4×4 array whose rows are
their values and first three derivatives. Two jets fix one piece, so paths join smoothly through jerk.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories.path import Path

# The rows of a jet. Snap is a fifth row where one is needed.
POSITION, VELOCITY, ACCELERATION, JERK, SNAP = range(5)
# Its columns.
XY = slice(0, 2)
XYZ = slice(0, 3)
Z = 2
HEADING = 3

ORDERS = np.arange(4)  # Of the derivatives in a jet.
POWERS = np.arange(8)  # Of time in a piece.

_CHORD = 0.01  # s: straight lines this short follow an acceleration of 1 g to 0.12 mm.
_DERIVATIVE_FACTORS = np.array([[math.perm(power, order) for power in POWERS] for order in ORDERS], float)
_BINOMIALS = np.array([[math.comb(old, new) for new in POWERS] for old in POWERS], float)


def _basis(time: ArrayLike) -> Array:
    """Return dᵏtⁿ/dtᵏ, indexed [..., k, n]."""
    return _DERIVATIVE_FACTORS * np.asarray(time)[..., None, None] ** np.maximum(POWERS - ORDERS[:, None], 0)


@functools.cache
def _hermite_matrix(orders: int) -> Array:
    """Return the map from the first `orders` derivatives at times 0 and 1 to the eight coefficients."""
    conditions = _basis([0.0, 1.0])[:, :orders, : 2 * orders].reshape(2 * orders, 2 * orders)
    matrix = np.zeros((POWERS.size, 2 * orders))
    matrix[: 2 * orders] = np.linalg.inv(conditions)
    return matrix


def at_rest(point: ArrayLike) -> Array:
    """Return the jet that stands at (x, y, z, heading)."""
    jet = np.zeros((4, 4))
    jet[POSITION] = point
    return jet


def hermite(start: Array, end: Array, duration: ArrayLike) -> Array:
    """Return the ascending coefficients, indexed [..., axis, power], that lead from one jet to another.

    Jets cut to their first two or three rows give a cubic or a quintic.
    """
    orders = start.shape[-2]
    time = np.asarray(duration, dtype=float)[..., None, None]
    to_unit_time = time ** ORDERS[:orders, None]
    ends = np.concatenate([start * to_unit_time, end * to_unit_time], axis=-2)
    return np.swapaxes(_hermite_matrix(orders) @ ends, -1, -2) / time**POWERS


def coasting(start: Array, velocity: ArrayLike, duration: float) -> Array:
    """Return the jet that the smoothest change from `start` to a steady `velocity` ends at."""
    end = np.zeros_like(start)
    end[VELOCITY] = velocity
    weights = np.array([1, duration / 2, duration**2 / 10, duration**3 / 120])
    end[POSITION] = weights @ start + end[VELOCITY] * duration / 2
    return end


@dataclass(frozen=True, eq=False)
class Spline:
    """Pieces flown one after another. Each one's coefficients ascend in the time since it began.

    A path that was reshaped to suit a vehicle keeps the one that was `asked` for, on the same clock.
    """

    durations: Array  # [piece], s
    coefficients: Array  # [piece, axis, power]
    asked: Path | None = None

    @classmethod
    def through(cls, jets: ArrayLike, durations: ArrayLike) -> Spline:
        """Return the path through n + 1 jets, in n pieces."""
        jets = np.asarray(jets)
        durations = np.asarray(durations, dtype=float)
        return cls(durations, hermite(jets[:-1], jets[1:], durations))

    @functools.cached_property
    def knots(self) -> Array:
        """The times at which the pieces begin, then the time at which the last one ends."""
        return np.concatenate([[0.0], np.cumsum(self.durations)])

    @functools.cached_property
    def duration(self) -> float:
        return float(self.knots[-1])

    @functools.cached_property
    def start(self) -> Array:
        return _basis(0.0) @ self.coefficients[0].T

    @functools.cached_property
    def end(self) -> Array:
        return _basis(self.durations[-1]) @ self.coefficients[-1].T

    @property
    def turn(self) -> float:
        """The whole turns that the heading makes from start to end, in rad."""
        return math.tau * round((self.end - self.start)[POSITION, HEADING] / math.tau)

    def sample(self, count: int) -> tuple[Array, Array]:
        """Return times [piece, sample] and jets [piece, sample, order, axis], each piece's ends included."""
        fractions = np.linspace(0, 1, count)
        durations = self.durations[:, None, None]
        in_unit_time = (self.coefficients * durations**POWERS).reshape(-1, POWERS.size)
        jets = (in_unit_time @ _basis(fractions).reshape(-1, POWERS.size).T).reshape(-1, 4, count, 4)
        jets /= durations[..., None] ** ORDERS
        times = self.knots[:-1, None] + self.durations[:, None] * fractions
        return times, jets.transpose(0, 2, 3, 1)

    def points_at(self, times: Array) -> Array:
        """Return a row of (x, y, z, heading) for each time. Beyond either end, its velocity goes on."""
        inside = np.clip(times, 0, self.duration)
        pieces = np.searchsorted(self.knots[1:-1], inside, side="right")
        elapsed = (inside - self.knots[pieces])[:, None]
        points = np.zeros((len(times), 4))
        for power in POWERS[::-1]:
            points = points * elapsed + self.coefficients[pieces, :, power]
        beyond = (times - inside)[:, None]
        return points + beyond * np.where(beyond < 0, self.start[VELOCITY], self.end[VELOCITY])

    def as_asked(self) -> Path:
        """Return the path that errors are scored against: `asked`, or else this one as short lines."""
        if self.asked is not None:
            return self.asked
        times = np.sort(np.concatenate([self.knots, np.arange(0, self.duration, _CHORD)]))
        times = times[np.diff(times, prepend=-math.inf) > 1e-6]  # Keeps them rising when they are scaled.
        return Path(times, self.points_at(times)[:, XYZ])

    def scaled(self, time: float = 1.0, size: ArrayLike = 1.0) -> Spline:
        """Return the path taking `time` times as long, with x, y and z multiplied by `size`."""
        sizes = np.ones(4)
        sizes[XYZ] = size
        asked = self.asked and Path(self.asked.times * time, self.asked.positions * sizes[XYZ])
        return Spline(self.durations * time, self.coefficients * (sizes[:, None] / time**POWERS), asked)

    def shifted(self, offset: ArrayLike) -> Spline:
        """Return the path moved by (x, y, z, heading)."""
        offset = np.asarray(offset, dtype=float)
        coefficients = self.coefficients.copy()
        coefficients[:, :, 0] += offset
        asked = self.asked and Path(self.asked.times, self.asked.positions + offset[XYZ])
        return Spline(self.durations, coefficients, asked)

    def reversed(self) -> Spline:
        """Return the path flown from its end to its start."""
        # Expand each piece in powers of (duration − t) by the binomial theorem.
        to_unit_time = self.durations[:, None, None] ** POWERS
        coefficients = (self.coefficients * to_unit_time) @ _BINOMIALS * (-1.0) ** POWERS / to_unit_time
        asked = self.asked and Path(self.duration - self.asked.times[::-1], self.asked.positions[::-1])
        return Spline(self.durations[::-1], coefficients[::-1], asked)

    def then(self, other: Spline) -> Spline:
        """Return this path followed by `other`."""
        asked = None
        if self.asked or other.asked:
            first = self.as_asked()
            second = other.as_asked()
            asked = Path(
                np.concatenate([first.times, self.duration + second.times[1:]]),
                np.concatenate([first.positions, second.positions[1:]]),
            )
        durations = np.concatenate([self.durations, other.durations])
        return Spline(durations, np.concatenate([self.coefficients, other.coefficients]), asked)
