"""Piecewise polynomials of degree seven, the one form that every path takes.

A path has four axes: x, y, z (m, world frame) and heading (rad). A *jet* is a 4×4 array whose rows are
their values and first three derivatives. Two jets fix one piece, so paths join smoothly through jerk.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array

POSITION, VELOCITY, ACCELERATION, JERK = range(4)  # A jet's rows,
XY, XYZ, Z, HEADING = slice(0, 2), slice(0, 3), 2, 3  # and its columns.
ORDERS, POWERS = np.arange(4), np.arange(8)

_FACTORS = np.array([[math.perm(power, order) for power in POWERS] for order in ORDERS], dtype=float)


def _basis(time: ArrayLike) -> Array:
    """Return dᵏtⁿ/dtᵏ, indexed [..., k, n]."""
    return _FACTORS * np.asarray(time)[..., None, None] ** np.maximum(POWERS - ORDERS[:, None], 0)


_HERMITE = np.linalg.inv(np.vstack(_basis([0.0, 1.0]).tolist()))


def at_rest(point: ArrayLike) -> Array:
    """Return the jet that stands at (x, y, z, heading)."""
    jet = np.zeros((4, 4))
    jet[POSITION] = point
    return jet


def hermite(start: Array, end: Array, duration: ArrayLike) -> Array:
    """Return the ascending coefficients, indexed [..., axis, power], that lead from one jet to another."""
    time = np.asarray(duration, dtype=float)[..., None, None]
    ends = np.concatenate([start * time ** ORDERS[:, None], end * time ** ORDERS[:, None]], axis=-2)
    return np.swapaxes(_HERMITE @ ends, -1, -2) / time**POWERS


def coasting(start: Array, velocity: ArrayLike, duration: float) -> Array:
    """Return the jet that the smoothest change from `start` to a steady `velocity` ends at."""
    end = np.zeros_like(start)
    end[VELOCITY] = velocity
    weights = np.array([1, duration / 2, duration**2 / 10, duration**3 / 120])
    end[POSITION] = weights @ start + end[VELOCITY] * duration / 2
    return end


@dataclass(frozen=True, eq=False)
class Spline:
    """Pieces flown one after another. Each one's coefficients ascend in the time since it began."""

    durations: Array  # [piece], s
    coefficients: Array  # [piece, axis, power]

    @classmethod
    def through(cls, jets: ArrayLike, durations: ArrayLike) -> Spline:
        """Return the path through n + 1 jets, in n pieces."""
        jets, durations = np.asarray(jets), np.asarray(durations, dtype=float)
        return cls(durations, hermite(jets[:-1], jets[1:], durations))

    @cached_property
    def knots(self) -> list[float]:
        """The times at which the pieces begin, then the time at which the last one ends."""
        return [0.0, *np.cumsum(self.durations).tolist()]

    @property
    def duration(self) -> float:
        return self.knots[-1]

    @cached_property
    def start(self) -> Array:
        return _basis(0.0) @ self.coefficients[0].T

    @cached_property
    def end(self) -> Array:
        return _basis(self.durations[-1]) @ self.coefficients[-1].T

    def sample(self, count: int) -> tuple[Array, Array]:
        """Return times [piece, sample] and jets [piece, sample, order, axis], each piece's ends included."""
        fractions, durations = np.linspace(0, 1, count), self.durations[:, None, None]
        unit = (self.coefficients * durations**POWERS).reshape(-1, POWERS.size)
        jets = (unit @ _basis(fractions).reshape(-1, POWERS.size).T).reshape(-1, 4, count, 4)
        jets /= durations[..., None] ** ORDERS
        times = np.array(self.knots[:-1])[:, None] + self.durations[:, None] * fractions
        return times, jets.transpose(0, 2, 3, 1)

    def scaled(self, time: float = 1.0, size: ArrayLike = 1.0) -> Spline:
        """Return the path taking `time` times as long, with x, y and z multiplied by `size`."""
        sizes = np.ones(4)
        sizes[XYZ] = size
        return Spline(self.durations * time, self.coefficients * (sizes[:, None] / time**POWERS))

    def then(self, other: Spline) -> Spline:
        """Return this path followed by `other`."""
        return Spline(
            np.concatenate([self.durations, other.durations]),
            np.concatenate([self.coefficients, other.coefficients]),
        )
