"""A stability margin for any robot: how far each loop of the linearised model stays from −1."""

from __future__ import annotations

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.problem import Problem

FREQUENCIES = np.geomspace(1e-4, np.pi, 64)  # rad/step
_USES = 4
_STEEPEST_FALL = 0.4
_Z = (1 + 1e-9) * np.exp(1j * FREQUENCIES)[:, None, None]  # Just off the circle, where a pole may sit.

Complex = NDArray[np.complexfloating]


class LoopMargin:
    """The loop is opened at one action at a time, about the present state and inputs:

        S(z) = (I − ∂π/∂x · (zI − ∂g/∂x)⁻¹ · ∂g/∂u · z^−delay)⁻¹         margin = 1 / |Sᵢᵢ|

    The least margin is the inverse of the peak sensitivity. It does not depend on the robot's units.
    """

    def __init__(self, problem: Problem) -> None:
        p, self._delay = problem, problem.delay
        self._states, self._actions = p.state.numel(), p.action.numel()
        feedback = ca.jacobian(p.policy, p.state)
        slope = ca.jacobian(ca.vec(feedback), p.parameters)
        self._tunable = slope.nnz() > 0  # False if the parameters only feed forward.
        entry, self._parameter = (np.array(each, dtype=int) for each in slope.sparsity().get_triplet())
        self._column, self._row = np.divmod(entry, self._actions)
        self._size = p.parameters.numel()
        outputs = [ca.jacobian(p.dynamics, p.state), ca.jacobian(p.dynamics, p.action), feedback, slope.nz[:]]
        outputs = ca.substitute(outputs, [p.action], [p.policy])
        if p.observer is not None:
            outputs = ca.substitute(outputs, [p.state], [p.observer])
        given = {"state": p.state, "inputs": p.inputs, "parameters": p.parameters}
        self.kernel = Kernel(
            "loop", given, dict(zip(("A", "B", "K", "slope"), map(ca.vec, outputs), strict=True))
        )
        self._plant: Complex
        self._uses = 0

    def constraints(self, peak: float, doubt: float = 0.0) -> tuple[Array, Array]:
        """Return `slopes` and `needs`: a step d with `slopes · d ≥ needs` keeps |Sᵢᵢ| below `peak`.

        A loop that is above it gets no worse. The limit must also hold with `doubt` more steps of delay.
        """
        if not (self._tunable and peak):
            return np.zeros((0, self._size)), np.zeros(0)
        plant = self._linearise()
        if doubt:
            plant = np.concatenate([plant, plant * _Z**-doubt])
        closed = self._sensitivity(plant)
        own = np.diagonal(closed, axis1=1, axis2=2)
        margins = 1 / np.abs(own)
        if not np.isfinite(margins).all():
            return np.zeros((0, self._size)), np.zeros(0)
        by_delay = margins.reshape(-1, FREQUENCIES.size, self._actions)
        needs = (np.minimum(1 / peak, by_delay.min(axis=1, keepdims=True)) - by_delay).reshape(margins.shape)
        at, loop = np.arange(len(needs)), needs.argmax(axis=1)  # The loop nearest its limit, by frequency.
        # dS = S · dK · plant · S, and d(1/|s|) = −Re(ds / s) / |s|.
        response = plant @ closed
        left = closed[at, loop] * (-margins[at, loop] / own[at, loop])[:, None]
        by_gain, needs = left[:, self._row] * response[at, :, loop][:, self._column], needs[at, loop]
        if self._actions > 1:
            # Loops can turn unstable together, each unaware: log |det S⁻¹| must also fall only gently.
            by_gain = np.concatenate([by_gain, -response[:, self._column, self._row]])
            needs = np.concatenate([needs, np.full(at.size, -_STEEPEST_FALL)])
        slopes = np.zeros((self._size, needs.size))
        np.add.at(slopes, self._parameter, (by_gain.real * self.kernel["slope"]).T)
        return slopes.T, needs

    def delay_margin(self) -> float:
        """Return the further delay, in steps, that would make some loop unstable; 0 if none would."""
        loops = 1 / np.diagonal(self._sensitivity(self._linearise()), axis1=1, axis2=2) - 1
        excess = np.abs(loops) - 1
        at, loop = np.nonzero(excess[:-1] * excess[1:] < 0)
        part = excess[at, loop] / (excess[at, loop] - excess[at + 1, loop])
        crossing = loops[at, loop] + part * (loops[at + 1, loop] - loops[at, loop])
        frequency = FREQUENCIES[at] + part * np.diff(FREQUENCIES)[at]
        return float(min((np.angle(crossing) + np.pi) / frequency, default=0.0))

    def _linearise(self) -> Complex:
        """Return the state's response to the actions: frequencies × states × actions."""
        self.kernel.run()
        if not self._uses:
            a, b = (self.kernel[name].reshape(self._states, -1, order="F") for name in "AB")
            self._plant = _solve(_Z * np.eye(self._states) - a, b) * _Z**-self._delay
        # That costs states³, so the larger the robot, the more uses it serves.
        self._uses = (self._uses + 1) % (_USES + self._states // 2)
        return self._plant

    def _sensitivity(self, plant: Complex) -> Complex:
        identity = np.eye(self._actions)
        difference = identity - self.kernel["K"].reshape(self._actions, -1, order="F") @ plant
        return 1 / difference if self._actions == 1 else _solve(difference, identity)


def _solve(matrices: Complex, right: Array) -> Complex:
    """Solve at each frequency. A model that cannot be linearised here gives NaN."""
    shape = (len(matrices), *right.shape)
    try:
        return np.linalg.solve(matrices, np.broadcast_to(right, shape))
    except np.linalg.LinAlgError:
        return np.full(shape, np.nan, dtype=complex)
