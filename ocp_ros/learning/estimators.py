"""Estimators of unknown dynamics (thesis section 5.4).

The dynamics hold a residual f(w, a) of known form and unknown parameters a, of which noisy observations
f̃ are made. In the meta-framework (Algorithm 7) the estimate â is one of the `Problem`'s inputs: the policy
cancels f(w, â), and the tuner differentiates the model at â (Algorithm 8).

Each update is a function of expressions, to fuse into a larger kernel, and a class that runs it alone.
"""

from __future__ import annotations

from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.copying import Copyable
from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import bounded, expression, fill, sizes, symbols


def gradient_update(estimate: ca.SX, regressors: ca.SX, innovation: ca.SX, rate: Any) -> ca.SX:
    """Algorithm 9 before its projection: â − rate · ∂|f − f̃|²/∂a, with regressors ∂f/∂a, innovation f̃ − f."""
    return estimate + 2 * rate * (regressors.T @ innovation)


def kalman_update(
    estimate: ca.SX, covariance: ca.SX, regressors: ca.SX, innovation: ca.SX, drift: Any, noise: Any
) -> tuple[ca.SX, ca.SX]:
    """A Kalman step for parameters that walk at random, by a variance of `drift` a step.

    Each observation has variance `noise`. They are taken one at a time, so no matrix is inverted.
    """
    correction = ca.SX.zeros(estimate.numel())
    covariance = ca.triu2symm(ca.triu(covariance)) + ca.diag(drift)
    for row in range(innovation.numel()):
        regressor = regressors[row, :]
        spread = covariance @ regressor.T
        gain = spread / (regressor @ spread + noise[row])
        correction += gain * (innovation[row] - regressor @ correction)
        covariance = ca.triu2symm(ca.triu(covariance - gain @ spread.T))
    return estimate + correction, covariance


class Estimator(Copyable):
    """What both estimators share: a compiled update, over the `symbols` that it was given."""

    def __init__(self, unknowns: ca.SX, inputs: ca.SX, residual: ca.SX) -> None:
        self.symbols = {"unknowns": symbols("unknowns", unknowns), "inputs": symbols("inputs", inputs)}
        residual = expression("residual", residual, None, self.symbols)
        self.symbols["observed"] = ca.SX.sym("observed", residual.numel())
        self._regressors = ca.jacobian(residual, unknowns)
        self._innovation = self.symbols["observed"] - residual

    def _compile(
        self, updates: dict[str, ca.SX], initial: ArrayLike, lower: ArrayLike, upper: ArrayLike
    ) -> None:
        initial, lower, upper = bounded(initial, lower, upper, updates["unknowns"].numel())
        finite = ca.sumsqr(updates["unknowns"]) < ca.inf
        updates["unknowns"] = ca.fmin(ca.fmax(updates["unknowns"], lower), upper)
        outputs = {name: ca.if_else(finite, value, self.symbols[name]) for name, value in updates.items()}
        self.kernel = Kernel("estimator", self.symbols, outputs)
        self.estimate[:] = initial

    @property
    def estimate(self) -> Array:
        """The unknowns as now estimated: a live view."""
        return self.kernel["unknowns"]

    def step(self, inputs: ArrayLike, observed: ArrayLike) -> Array:
        """Take one observation of the residual; return the estimate, as a live view."""
        fill("inputs", self.kernel["inputs"], inputs)
        fill("observed", self.kernel["observed"], observed)
        self.kernel.run()
        return self.estimate


class GradientEstimator(Estimator):
    """The thesis's Algorithm 9, for a `residual` that is an expression of `unknowns` and `inputs`."""

    def __init__(
        self,
        *,
        unknowns: ca.SX,
        inputs: ca.SX,
        residual: ca.SX,
        rate: ArrayLike,
        initial: ArrayLike = 0.0,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
    ) -> None:
        super().__init__(unknowns, inputs, residual)
        rates = ca.DM(sizes("rate", rate, unknowns.numel()))
        updated = gradient_update(unknowns, self._regressors, self._innovation, rates)
        self._compile({"unknowns": updated}, initial, lower, upper)


class KalmanEstimator(Estimator):
    """A Kalman filter on such a residual. `spread`, `drift` (a step) and `noise` are standard deviations."""

    def __init__(
        self,
        *,
        unknowns: ca.SX,
        inputs: ca.SX,
        residual: ca.SX,
        noise: ArrayLike,
        drift: ArrayLike = 0.0,
        spread: ArrayLike = 1.0,
        initial: ArrayLike = 0.0,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
    ) -> None:
        super().__init__(unknowns, inputs, residual)
        size = unknowns.numel()
        covariance = self.symbols["covariance"] = ca.SX.sym("covariance", size, size)
        variances = sizes("drift", drift, size) ** 2, sizes("noise", noise, self._innovation.numel()) ** 2
        updated = kalman_update(unknowns, covariance, self._regressors, self._innovation, *variances)
        self._compile(dict(zip(("unknowns", "covariance"), updated, strict=True)), initial, lower, upper)
        self.covariance[:] = np.diag(sizes("spread", spread, size) ** 2)

    @property
    def covariance(self) -> Array:
        """Of the estimate's error: a live view."""
        return self.kernel["covariance"].reshape(self.estimate.size, -1, order="F")
