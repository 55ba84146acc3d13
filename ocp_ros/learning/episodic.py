"""The thesis's baselines, which change the parameters once an episode."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.mgaps import MGaps
from ocp_ros.learning.problem import Problem


class _Episodic(MGaps):
    """Runs M-GAPS's kernel at rate zero, for its gradient and cost, and sums them over each episode."""

    rate = 0.0  # A plain attribute here, so that the kernel's own rate stays zero.

    def __init__(self, problem: Problem, rate: float, episode: int) -> None:
        super().__init__(problem, rate)
        self.episode = episode
        self._begin()

    def _begin(self) -> None:
        self._steps = 0
        self._cost = 0.0
        self._gradient = np.zeros_like(self.parameters)

    def learn(self) -> None:
        self.run()
        if math.isfinite(cost := self.kernel["cost"][0]):
            self._cost += cost
            self._gradient += self.gradient
        self._steps += 1
        if self._steps >= self.episode:
            if np.isfinite(proposal := self._proposal()).all():
                self.parameters[:] = np.clip(proposal, self.lower, self.upper)
            self.reset()
            self._begin()

    def reset(self, parameters: ArrayLike | None = None) -> None:
        super().reset(parameters)
        if parameters is not None:
            self._begin()

    def _proposal(self) -> Array:
        raise NotImplementedError


class DiffTune(_Episodic):
    """The episodic gradient (Cheng et al., 2024): θ⁺ = Π(θ − rate · ΣG), with y restarted each episode."""

    def __init__(self, problem: Problem, rate: float = 1e-3, episode: int = 100) -> None:
        super().__init__(problem, rate, episode)

    def _proposal(self) -> Array:
        return self.parameters - self.rate * self._gradient


class Orpf(_Episodic):
    """One-point residual feedback (Zhang et al., 2024), which uses costs but no derivatives.

    Episode k flies θ + radius · uₖ, for a standard normal uₖ, at a total cost cₖ. Then
    θ⁺ = Π(θ − rate · (cₖ − cₖ₋₁) · uₖ / radius).
    """

    def __init__(
        self, problem: Problem, rate: float = 1e-4, episode: int = 100, radius: float = 0.1, seed: int = 0
    ) -> None:
        super().__init__(problem, rate, episode)
        self.radius = radius
        self.random = np.random.default_rng(seed)
        self.reset(problem.initial)

    def reset(self, parameters: ArrayLike | None = None) -> None:
        super().reset(parameters)
        if parameters is not None:
            self.centre = self.parameters.copy()
            self._direction = np.zeros_like(self.centre)
            self._previous_cost = 0.0

    def _proposal(self) -> Array:
        slope = (self._cost - self._previous_cost) / self.radius * self._direction
        self.centre = np.clip(self.centre - self.rate * slope, self.lower, self.upper)
        self._direction = self.random.standard_normal(self.centre.size)
        self._previous_cost = self._cost
        return self.centre + self.radius * self._direction
