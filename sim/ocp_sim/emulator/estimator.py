"""How the firmware's Kalman filter behaves, seen from outside: resets, convergence and drift.

It is no filter. The simulator's sensor model gives the estimate, and this adds an error to it.
"""

from __future__ import annotations

from collections.abc import MutableMapping, Sequence

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_sim.emulator.model import Model
from ocp_sim.emulator.parameters import Parameter
from ocp_sim.plant.sensing import ESTIMATE

PERIOD = 10  # ms
KALMAN = 2
_UNKNOWN, _KNOWN = 100.0, 1e-4  # m²: the firmware's cap on a variance, and a converged one.
_DRIFT = np.array([0.1, -0.05, 0.02])  # m/s²: the accelerometer's bias, which nothing corrects when blind.
_POSE_LIFE = 100  # ms


def parameters(model: Model) -> list[Parameter]:
    """Return the estimator's parameters. A positioning deck selects the Kalman filter at boot."""
    decks = {"bcLighthouse4": "lighthouse", "bcFlow2": "flow", "bcFlow": "", "bcLoco": ""}
    return [
        Parameter("stabilizer.estimator", "B", 1 if model.positioning == "mocap" else KALMAN),
        Parameter("kalman.resetEstimation", "B", 0),
        Parameter("kalman.initialYaw", "f", 0.0),
        *(
            Parameter(f"deck.{n}", "B", deck == model.positioning, read_only=True)
            for n, deck in decks.items()
        ),
    ]


class Estimator:
    """`error` is added to the sensors' estimate. While `blind`, the deck sees nothing."""

    def __init__(self, model: Model, table: MutableMapping[str, float]) -> None:
        self.error = np.zeros(ESTIMATE.size)
        self.variance = np.zeros(3)  # Zero is what the log shows of a filter that has never run.
        self.blind = False
        self._model, self._table = model, table
        self._running = False
        self._pose: tuple[int, Sequence[float]] = (-_POSE_LIFE, ())

    def measure(self, position: Sequence[float], now: int) -> None:
        """Take a position from motion capture."""
        self._pose = (now, position)

    def update(self, sensed: Array, now: int) -> None:
        """Advance by `PERIOD`."""
        position, velocity = self.error[ESTIMATE.position], self.error[ESTIMATE.velocity]
        flow = self._model.positioning == "flow"
        was_running, self._running = self._running, self._table["stabilizer.estimator"] == KALMAN
        if not self._running:  # The complementary filter knows no position.
            position[:] = -sensed[ESTIMATE.position]
            return
        if self._table["kalman.resetEstimation"] or not was_running:
            self._table["kalman.resetEstimation"] = 0
            self.variance[:] = _UNKNOWN
            position[:], velocity[:] = -sensed[ESTIMATE.position], 0

        if now - self._pose[0] < _POSE_LIFE:
            seen, target = slice(3), self._pose[1] - sensed[ESTIMATE.position]
        elif self.blind or self._model.positioning == "mocap":
            velocity += _DRIFT * PERIOD / 1000
            position += velocity * PERIOD / 1000
            self.variance[:] = np.minimum(self.variance * 1.02 + 1e-5, _UNKNOWN)
            return
        else:  # A Flow deck measures height and velocity, and never learns where it is.
            seen, target = slice(2 * flow, 3), np.zeros(3)
        share = np.minimum(self.variance[seen] / (50 * _KNOWN), 0.5)
        position[seen] += share * (target[seen] - position[seen])
        velocity *= 0.9
        self.variance[seen] += 0.3 * (_KNOWN - self.variance[seen])
