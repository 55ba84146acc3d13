"""A Kalman filter for position, velocity and the forces that a model of the vehicle leaves out."""

from __future__ import annotations

import numpy as np

from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.signals import GRAVITY

# acceleration = (scale T + bend T (T/g − 1) − axial_drag n·v) n − drag v + force − g, for a thrust T along n.
ESTIMATE = Layout(position=3, velocity=3, force=3, scale=1, bend=1, drag=1, axial_drag=1)

_MEASURED = ESTIMATE.span("position", "velocity")
_MODEL = ESTIMATE.span("force", "axial_drag")
_GRAVITY = np.array([0.0, 0.0, GRAVITY])
_NOISE = np.repeat([5e-4, 5e-3], 3)  # m and m/s: a good motion-capture estimate.
# Standard deviations at the start, and of the drift in √s. The force's drift is the observer's tuning.
_FIRST = ESTIMATE.pack(position=1e-3, velocity=1e-2, force=0.3, scale=0.3, bend=0.1, drag=0.5, axial_drag=0.3)
_DRIFT = ESTIMATE.pack(velocity=0.03, scale=2e-3, bend=1e-3, drag=3e-3, axial_drag=3e-3)


class ForceObserver:
    """Its `estimate` is laid out as `ESTIMATE`. The acceleration is linear in all that it learns."""

    def __init__(self, position: Array, velocity: Array, force_drift: float) -> None:
        self.estimate = ESTIMATE.pack(position=position, velocity=velocity, scale=1.0)
        self._covariance = np.diag(_FIRST**2)
        self._drift = np.diag((_DRIFT + ESTIMATE.pack(force=force_drift)) ** 2)
        self._noise = np.diag(_NOISE**2)

    def predict(self, thrust: float, axis: Array, dt: float) -> None:
        """Move on by `dt`, over which the mean thrust and its mean direction were these."""
        estimate = self.estimate
        velocity = estimate[ESTIMATE.velocity]
        regressors = np.column_stack(
            [
                np.eye(3),
                thrust * axis,
                thrust * (thrust / GRAVITY - 1) * axis,
                -velocity,
                -(axis @ velocity) * axis,
            ]
        )
        transition = np.eye(ESTIMATE.size)
        transition[ESTIMATE.position, ESTIMATE.velocity] = dt * np.eye(3)
        transition[ESTIMATE.position, _MODEL] = dt**2 / 2 * regressors
        transition[ESTIMATE.velocity, _MODEL] = dt * regressors
        estimate[:] = transition @ estimate
        estimate[ESTIMATE.position] -= dt**2 / 2 * _GRAVITY
        estimate[ESTIMATE.velocity] -= dt * _GRAVITY
        self._covariance = transition @ self._covariance @ transition.T + dt * self._drift

    def correct(self, position: Array, velocity: Array) -> None:
        """Take a measurement."""
        seen = self._covariance[_MEASURED]
        gain = np.linalg.solve(seen[:, _MEASURED] + self._noise, seen).T
        self.estimate += gain @ (np.concatenate([position, velocity]) - self.estimate[_MEASURED])
        covariance = self._covariance - gain @ seen
        self._covariance = (covariance + covariance.T) / 2
