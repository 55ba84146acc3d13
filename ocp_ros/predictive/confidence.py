"""MPC with confidence coefficients, tuned online (the thesis's Example 5.1.1 and section 5.5)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.copying import Copyable
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import floats, instance, whole
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.tuned_policy import TunedPolicy
from ocp_ros.predictive.control_problem import ControlProblem
from ocp_ros.predictive.linear import LinearSystem, backward_pass, preview_gains, weight
from ocp_ros.settings import InputError

MAX_HORIZON = 1000  # Steps. Each has a confidence to tune.


class ConfidenceMPC(Copyable):
    """Plans as if the disturbance i steps ahead were λᵢ times its prediction, in closed form (5.17):

        u = −K x − Σᵢ λᵢ K⁽ⁱ⁾ ŵᵢ         0 ≤ λᵢ ≤ 1

    The tuner that `method` names learns the λᵢ, or one λ for all if `shared`. The `terminal` weight defaults
    to the regulator's. If the system is `varying`, each step is told the systems that lie ahead.
    """

    def __init__(
        self,
        system: LinearSystem,
        horizon: int,
        *,
        terminal: ArrayLike | None = None,
        initial: ArrayLike = 1.0,
        shared: bool = False,
        varying: bool = False,
        method: str = "guarded",
        **options: Any,
    ) -> None:
        self.system = instance("system", system, LinearSystem)
        self.horizon = whole("horizon", horizon, 1, MAX_HORIZON)
        self._terminal = system.lqr.P if terminal is None else terminal
        self._varying = varying
        x = ca.SX.sym("x", system.states)
        u = ca.SX.sym("u", system.actions)
        confidences = ca.SX.sym("confidence", 1 if shared else self.horizon)
        w = ca.SX.sym("w", system.disturbances, self.horizon)
        matrices: list[Any] = self._matrices([system] * self.horizon)
        if varying:
            matrices = [ca.SX.sym("matrix", *matrix.shape) for matrix in matrices]
        A, B, Q, R, K, previews = matrices
        trusted = ca.if_else(ca.fabs(w) < ca.inf, w, 0) @ ca.diag(confidences * ca.DM.ones(self.horizon))
        problem = Problem(
            state=x,
            action=u,
            parameters=confidences,
            inputs=ca.vertcat(ca.vec(w), *(map(ca.vec, matrices) if varying else ())),
            dynamics=A @ x + B @ u,  # The true disturbance adds nothing to the derivatives.
            policy=-K @ x - previews @ ca.vec(trusted),
            cost=ca.bilin(Q, x, x) + ca.bilin(R, u, u),
            initial=initial,
            lower=0,
            upper=1,
        )
        self.policy = TunedPolicy(problem, method, **options)
        self._inputs = self.policy.tuner.inputs
        self._predictions = self._inputs[: w.numel()].reshape(self.horizon, -1)

    @property
    def confidences(self) -> Array:
        """The λᵢ that the next step will use: a live view."""
        return self.policy.parameters

    def step(self, state: ArrayLike, predictions: ArrayLike, systems: Sequence[LinearSystem] = ()) -> Array:
        """Return the action. Row i of `predictions` is the disturbance i steps from now.

        Rows past the horizon are ignored, and one that is missing or NaN counts as no prediction.
        """
        if isinstance(predictions, np.ndarray) and predictions.shape == self._predictions.shape:
            self._predictions[...] = predictions
        else:
            self._pad(floats("predictions", predictions))
        if self._varying or systems:
            self._foresee(systems[: self.horizon])
        return self.policy.step(state, self._inputs)

    def _pad(self, rows: Array) -> None:
        columns = self.system.disturbances
        if rows.ndim < 2 and (columns == 1 or rows.size in (0, columns)):
            rows = rows.reshape(-1, columns)
        if rows.shape[1:] != (columns,):
            raise InputError(f"predictions must have shape (steps, {columns}), not {rows.shape}")
        self._predictions[: len(rows)] = rows[: self.horizon]
        self._predictions[len(rows) :] = 0.0

    def _foresee(self, systems: Sequence[LinearSystem]) -> None:
        if not (self._varying and systems):
            raise InputError("systems must be given at each step if varying=True, and at none otherwise")
        if (systems[0].B.shape, systems[0].E.shape) != (self.system.B.shape, self.system.E.shape):
            raise InputError("systems must have as many states, actions and disturbances as the first had")
        matrices = [matrix.ravel("F") for matrix in self._matrices(systems)]
        self._inputs[self._predictions.size :] = np.concatenate(matrices)

    def _matrices(self, systems: Sequence[LinearSystem]) -> list[Array]:
        """Return the present A, B, Q and R, then K, and the K⁽ⁱ⁾ side by side."""
        now = systems[0]
        stages = backward_pass(systems, self._terminal)
        previews = np.zeros((now.actions, self.horizon * now.disturbances))
        previews[:, : len(stages) * now.disturbances] = np.hstack(list(preview_gains(stages)))
        return [now.A, now.B, now.Q, now.R, stages[0].K, previews]


def quadratic_program(system: LinearSystem, terminal: ArrayLike | None = None) -> ControlProblem:
    """Return the problem (5.15) that the closed form solves. Its inputs are the trusted predictions λᵢ ŵᵢ."""
    x = ca.SX.sym("x", system.states)
    u = ca.SX.sym("u", system.actions)
    w = ca.SX.sym("w", system.disturbances)
    terminal = system.lqr.P if terminal is None else weight("terminal", terminal, system.states)
    return ControlProblem(
        state=x,
        action=u,
        inputs=w,
        dynamics=ca.sparsify(system.A) @ x + ca.sparsify(system.B) @ u + ca.sparsify(system.E) @ w,
        cost=ca.bilin(system.Q, x, x) + ca.bilin(system.R, u, u),
        terminal_cost=ca.bilin(terminal, x, x),
    )
