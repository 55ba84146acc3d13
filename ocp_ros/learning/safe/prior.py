"""The belief that the best parameters lie near the starting ones. It decides where the history does not."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ocp_ros.kernels.layout import Array

# Standard deviations of a parameter's logarithm. A short history favours small gains, since effort comes
# before its reward, and so shrinking needs more evidence.
_GROWING_SPREAD = 1.2
_SHRINKING_SPREAD = 0.5
# The most noise, in parts of the cost, that growth is weighed against, for histories of these lengths. The
# shortest are all noise by any measure, and soft gains would stay soft while the robot drifts away.
_STEPS = (48, 160)
_MOST_NOISE = (0.02, 0.1)


@dataclass(frozen=True)
class Prior:
    """A penalty on the distance from `start`, which is logarithmic above `knee` and linear through zero.

    `noise` is the history's noise level and `cost` its total cost, both in the cost's units.
    """

    start: Array
    knee: Array
    noise: float
    cost: float
    steps: float

    def penalty(self, parameters: Array) -> float:
        """Return what is added to the history's cost."""
        distance = self._distance(parameters)
        return float(self._weights(distance) @ distance**2 / 2)

    def derivatives(self, parameters: Array, downhill: Array) -> tuple[Array, Array]:
        """Return the penalty's gradient and diagonal curvature. At the start, they are those `downhill`."""
        distance = self._distance(parameters)
        weights = self._weights(np.where(distance != 0, distance, downhill))
        slopes = 1 / np.hypot(parameters, self.knee)
        return weights * distance * slopes, weights * slopes**2

    def _distance(self, parameters: Array) -> Array:
        distance: Array = np.arcsinh(parameters / self.knee) - np.arcsinh(self.start / self.knee)
        return distance

    def _weights(self, direction: Array) -> Array:
        shrinking = self.noise / _SHRINKING_SPREAD**2
        growing = min(self.noise, self.cost * np.interp(self.steps, _STEPS, _MOST_NOISE)) / _GROWING_SPREAD**2
        return np.where(direction * self.start < 0, shrinking, growing)
