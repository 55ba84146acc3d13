"""The baseline for a confidence coefficient: follow the leader (Li, Yang, Qu, Shi et al., 2022)."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.predictive.confidence import ConfidenceMPC
from ocp_ros.predictive.linear import LinearSystem


class FollowTheLeader(ConfidenceMPC):
    """Uses the one λ that would have been best over all the steps so far:

        λ = Σₛ ηₛ(w)ᵀ H ηₛ(ŵ) / Σₛ ηₛ(ŵ)ᵀ H ηₛ(ŵ)        ηₛ(w) = Σ_{τ ≥ s} (Fᵀ)^(τ−s) P w_τ

    with H = B M⁻¹ Bᵀ, clipped to [0, 1]. Each new disturbance adds a term to every ηₛ, and the sums over s
    follow from a recursion, so a step's time does not grow with the run.
    """

    def __init__(self, system: LinearSystem, horizon: int, initial: float = 1.0) -> None:
        super().__init__(system, horizon, initial=initial, shared=True, method="fixed")
        self._gram = np.zeros_like(system.A)  # Σₛ Fᵏ H (Fᵀ)ᵏ, where k is the age of s.
        self._carried = np.zeros((system.states, 2))  # Σₛ Fᵏ H ηₛ, for w and for ŵ.
        self._sums = np.zeros((2, 2))  # Σₛ ηₛᵀ H ηₛ, between the two.
        self._expected: tuple[Array, Array] | None = None
        self._seen = 0

    def step(self, state: ArrayLike, predictions: ArrayLike) -> Array:  # type: ignore[override]
        x = np.asarray(state, dtype=float).ravel()
        system = self.system
        if self._expected:
            undisturbed, predicted = self._expected
            self._observe(system.lqr.P @ np.column_stack([x - undisturbed, predicted]))
        action = super().step(x, predictions)
        self._expected = system.A @ x + system.B @ action, system.E @ np.nan_to_num(self._predictions[0])
        return action

    def _observe(self, terms: Array) -> None:
        lqr = self.system.lqr
        self._gram = lqr.F @ self._gram @ lqr.F.T + self.system.B @ lqr.G
        carried = lqr.F @ self._carried
        self._carried = carried + self._gram @ terms
        self._sums += terms.T @ self._carried + carried.T @ terms
        self._seen += 1
        if self._seen >= 2 and self._sums[1, 1] > 0:
            self.confidences[:] = np.clip(self._sums[0, 1] / self._sums[1, 1], 0, 1)
