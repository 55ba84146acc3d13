"""A stability margin for any robot: how far each loop stays from −1, at every operating point that matters.

The model is linearised, and the loop is opened at one action at a time:

    S(z) = (I − ∂π/∂x · (zI − ∂g/∂x)⁻¹ · ∂g/∂u · actuator(z))⁻¹          margin = 1 / |Sᵢᵢ|

The least margin is the inverse of the peak sensitivity. It does not depend on the robot's units.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.qp import positive
from ocp_ros.learning.safe.actuator import Actuator
from ocp_ros.learning.safe.counterfactual import has_curvature, state_error

FREQUENCIES = np.geomspace(2e-4, np.pi, 72)  # rad/step, 15% apart: a peak of 4 is nearly twice as wide.
_Z = (1 + 1e-9) * np.exp(1j * FREQUENCIES)  # Just off the unit circle, where a pole may sit.
_MOST_VISITED = 6  # Operating points that are kept. Each one costs time at every check.
_SAME_MODEL = 0.03  # Linearisations whose entries are all this close are one operating point,
_SAME_LOOP = 0.06  # and so are those whose sensitivities are, as when only the heading differs.
_DOUBTED_SHARE = 0.5  # Of the margin: what must be left with the model as given, and with the worst actuator.
_TOLERANCE = 0.96  # Of the margin asked for. A step that is planned on slopes may fall this short.
_UNSTABLE = 1 + 1e-5  # A pole's magnitude. Rounding moves a repeated pole at 1 by up to this much.
_MOST_ROWS = 32  # Of the constraints, tightest first.
_HALVINGS = 5  # In the search along a line for the last point that keeps the margin.
_SETTLED = 0.8  # Of a disturbance's whole cost: when a first-order loop has spent 0.8 time constants.
_LONG = 50.0  # Steps. Only a longer time constant is worth checking for ringing.
_PERIODS = 1.0  # Of its ringing, that count as a loop's time constant.
_DOUBLINGS = 14  # Of the horizon over which that cost is summed: 16,384 steps.

Complex = NDArray[np.complexfloating]


@dataclass(frozen=True)
class _Point:
    """An operating point, and the model's linearisation there."""

    state: Array
    inputs: Array
    action: Array
    by_state: Array
    by_action: Array
    response: Complex  # Of the state to the actions: frequencies × states × actions.


class Margin:
    """Keeps the peak sensitivity below `limit` at the points declared and visited, with three actuators.

    Where the `start` parameters have a higher peak, that is the limit. Arrays here have the axes
    actuators × points × frequencies × actions, or the first of those.
    """

    def __init__(self, problem: Problem, limit: float) -> None:
        self._limit = limit
        self._delay = problem.delay
        self._states = problem.state.numel()
        self._actions = problem.action.numel()
        feedback = ca.jacobian(problem.policy, problem.state)
        slope = ca.jacobian(ca.vec(feedback), problem.parameters)
        self._active = bool(limit) and slope.nnz() > 0  # Not if the parameters only feed forward.
        entry, parameter = (np.array(each, dtype=int) for each in slope.sparsity().get_triplet())
        self._slope_state, self._slope_action = np.divmod(entry, self._actions)
        self._slope_parameter = np.eye(problem.parameters.numel())[parameter]
        given = {"state": problem.state, "inputs": problem.inputs, "parameters": problem.parameters}
        self._policy = Kernel(
            "feedback",
            given,
            {
                "action": problem.policy,
                "cost": ca.substitute(problem.cost, problem.action, problem.policy),
                "feedback": ca.vec(feedback.T),
                "slope": ca.vec(slope.nz[:]),
            },
            compile=False,
        )
        self._model = _model_kernel(problem)
        self._declarations = problem.operating_points
        self.restart(problem.initial)

    @property
    def is_blind(self) -> bool:
        """Whether there is a loop but no point to check it at, as when every action so far was saturated."""
        return self._active and not self._points

    def restart(self, start: Array) -> None:
        """Take new starting parameters, and forget the points that were visited."""
        self._start = start.copy()
        self._points: list[_Point] = []
        for state, inputs in self._declarations:
            self._evaluate_policy(state, inputs, start)
            point = self._linearise(state, inputs, self._policy["action"], start)
            if point is not None:
                self._points.append(point)
        self._declared = len(self._points)
        self.start_peak = 1.0  # The start's peak sensitivity at its best point,
        self.start_worst_peak = 1.0  # and at its worst.
        self._latest: _Point | None = None
        ideal = Actuator.ideal(self._actions)
        self.doubt(ideal, ideal)

    def doubt(self, likely: Actuator, worst: Actuator) -> None:
        """Keep the whole margin with the `likely` actuator, and part of it with the worst and the ideal."""
        actuators = list(dict.fromkeys([likely, worst, Actuator.ideal(self._actions)]))
        self._actuators = np.array([actuator.response(_Z, self._delay) for actuator in actuators])
        self._state_spaces = [actuator.state_space(self._delay) for actuator in actuators]
        self._refresh()

    def visit(self, state: Array, inputs: Array, action: Array, parameters: Array) -> bool:
        """Take the present operating point, and say whether it is a new one."""
        point = self._linearise(state, inputs, action, parameters, like=self._latest)
        if point is None:
            return False
        self._latest = point
        if not self._active:
            return False
        points = [*self._points, point]
        responses = np.array([each.response for each in points])
        loops = self._feedback(points, parameters)[:, None] @ responses * self._actuators[0][:, None]
        curves = np.log(np.abs(_diagonal(_inverse(np.eye(self._actions) - loops)))).reshape(len(points), -1)
        distances = np.abs(curves[:, None] - curves).max(axis=2)
        if not (distances[-1, :-1] > _SAME_LOOP).all():
            return False
        if len(points) > self._declared + _MOST_VISITED:
            # A point may go if another is at least as near to instability: the one most like that other.
            peaks = curves.max(axis=1)
            covered = (peaks >= peaks[:, None]) & ~np.eye(len(points), dtype=bool)
            loss = np.where(covered, distances, np.inf).min(axis=1)[self._declared :]
            if points.pop(self._declared + int(loss.argmin())) is point:
                return False
        self._points = points
        self._refresh()
        return True

    def allows(self, parameters: Array, in_use: bool = False) -> bool:
        """Say whether these parameters keep the margin, and leave every loop stable that the start does.

        Where the model takes the start for unstable, a search must be free to pass −1. Parameters that are
        to be `in_use` must there be no less stable than the start, or else stable with the whole margin.
        """
        if not (self._active and self._points):
            return True
        feedback = self._feedback(self._points, parameters)
        margins = 1 / np.abs(_diagonal(self._sensitivity(feedback)))
        if not (margins >= _TOLERANCE * self._needed).all():
            return False
        unstable, growth = self._instability(feedback)
        if not in_use:
            return bool((unstable <= self._start_unstable_poles).all())
        no_worse = (unstable == self._start_unstable_poles) & (growth <= self._start_growth * _UNSTABLE)
        return bool(((unstable == 0) | no_worse).all())

    def furthest(self, safe: Array, wanted: Array, in_use: bool = False) -> Array:
        """Return `wanted` if it is allowed, or else the nearest that is on the line from `safe`."""
        if self.allows(wanted, in_use):
            return wanted
        for _ in range(_HALVINGS):
            middle = (safe + wanted) / 2
            if self.allows(middle, in_use):
                safe = middle
            else:
                wanted = middle
        return safe

    def constraints(self, parameters: Array) -> tuple[Array, Array]:
        """Return `slopes` and `needs`: a small step d with `slopes · d ≥ needs` keeps the margin."""
        if not (self._active and self._points):
            return np.zeros((0, parameters.size)), np.zeros(0)
        feedback_slopes: list[Array] = []
        sensitivity = self._sensitivity(self._feedback(self._points, parameters, feedback_slopes))
        own = _diagonal(sensitivity)
        margins = 1 / np.abs(own)
        needs = np.nan_to_num(self._needed - margins, nan=-np.inf)
        urgency = needs / np.maximum(
            np.abs(1 - 1 / own), 1e-9
        )  # The change of loop gain that would use it up.
        rows = np.argsort(-urgency, axis=None)[:_MOST_ROWS]
        actuator, point, frequency, loop = index = np.unravel_index(rows, needs.shape)
        # dS = S · dK · plant · S, and d(1/|s|) = −Re(ds / s) / |s|.
        left = sensitivity[actuator, point, frequency, loop] * (-margins[index] / own[index])[:, None]
        column = sensitivity[actuator, point, frequency, :, loop] * self._actuators[actuator, frequency]
        right = (self._responses[point, frequency] @ column[:, :, None])[:, :, 0]
        by_entry = (left[:, self._slope_action] * right[:, self._slope_state]).real
        slopes = (by_entry * np.array(feedback_slopes)[point]) @ self._slope_parameter
        usable = np.isfinite(slopes.sum(axis=1) + needs[index])
        return slopes[usable], needs[index][usable]

    def cost(self, state: Array, inputs: Array, parameters: Array) -> float:
        """Return what one step would cost."""
        self._evaluate_policy(state, inputs, parameters)
        return float(self._policy["cost"][0])

    def peak_sensitivity(self, parameters: Array) -> float:
        """Return the highest over the points, with the likely actuator. It is 1 where there is no loop."""
        if not self._points:
            return 1.0
        return float(np.abs(_diagonal(self._sensitivity(self._feedback(self._points, parameters))[0])).max())

    def time_constant(self, parameters: Array) -> float:
        """Return the loop's time constant at the latest point, in steps.

        It is that of the cost that follows a disturbance, at the slowest action.
        """
        point = self._latest
        if point is None:
            return 1.0
        loops, entries = self._closed_loops([point], self._feedback([point], parameters), 0)
        transition = loops[0]
        entry = entries[0]
        self._evaluate_model(point.state, point.inputs, point.action, parameters)
        self._model.run()
        gramian = np.zeros_like(transition)
        weight = self._model["weight"].reshape(self._states, self._states)
        gramian[: self._states, : self._states] = positive(np.nan_to_num(weight, posinf=0.0, neginf=0.0))
        gramians = [gramian]
        for _ in range(_DOUBLINGS):
            gramians.append(gramians[-1] + transition.T @ gramians[-1] @ transition)
            transition = transition @ transition
            if np.vdot(transition, transition.T) < 1e-4 and np.abs(transition.diagonal()).max() < 1e-2:
                break  # Every mode has died away.
        costs = ((np.array(gramians) @ entry) * entry).sum(axis=1)
        horizons = np.arange(len(gramians))
        doublings = [np.interp(_SETTLED * cost[-1], cost, horizons) for cost in costs.T if cost[-1] > 0]
        if not np.isfinite(costs).all():
            return _within_ringing(2.0**_DOUBLINGS, loops[0])
        return _within_ringing(2.0 ** max(doublings, default=0.0), loops[0])

    def _refresh(self) -> None:
        """Find what each loop needs, after a change of the points or the actuators."""
        if not (self._active and self._points):
            return
        self._responses = np.array([point.response for point in self._points])
        feedback = self._feedback(self._points, self._start)
        self._start_unstable_poles, self._start_growth = self._instability(feedback)
        at_start = 1 / np.abs(_diagonal(self._sensitivity(feedback))).max(axis=2, keepdims=True)
        wanted = np.full((len(self._actuators), 1, 1, 1), _DOUBTED_SHARE / self._limit)
        wanted[0] = 1 / self._limit
        peaks = np.where(self._start_unstable_poles[0], math.inf, 1 / at_start[0].min(axis=(1, 2)))
        self.start_peak = float(peaks.min())
        self.start_worst_peak = float(peaks.max())
        # A loop that starts unstable has to pass −1 to become stable, so it is given no margin to keep.
        stable = self._start_unstable_poles[:, :, None, None] == 0
        self._needed = np.where(stable, np.fmin(wanted, at_start), 0.0)

    def _evaluate_policy(self, state: Array, inputs: Array, parameters: Array) -> None:
        self._policy["state"][:] = state
        self._policy["inputs"][:] = inputs
        self._policy["parameters"][:] = parameters
        self._policy.run()

    def _evaluate_model(self, state: Array, inputs: Array, action: Array, parameters: Array) -> None:
        self._model["state"][:] = state
        self._model["inputs"][:] = inputs
        self._model["action"][:] = action
        self._model["parameters"][:] = parameters
        self._model.run()

    def _linearise(
        self, state: Array, inputs: Array, action: Array, parameters: Array, like: _Point | None = None
    ) -> _Point | None:
        """Return the point, unless it is `like` another, or its actions are saturated, or it is singular."""
        self._evaluate_model(state, inputs, action, parameters)
        by_state = self._model["by_state"].reshape(self._states, self._states).copy()
        by_action = self._model["by_action"].reshape(self._states, self._actions).copy()
        identity = np.eye(self._states)
        if not (by_action.any() and np.isfinite(by_state.sum() + by_action.sum())):
            return None
        same_model = (
            like is not None
            and (np.abs(by_state - like.by_state) <= _SAME_MODEL * np.abs(by_state - identity)).all()
            and (np.abs(by_action - like.by_action) <= _SAME_MODEL * np.abs(by_action)).all()
        )
        if like is not None and same_model:
            feedback = self._feedback([like], parameters)
            self._evaluate_policy(state, inputs, parameters)
            change = feedback.ravel() - self._policy["feedback"]
            if (np.abs(change) <= _SAME_MODEL * np.abs(self._policy["feedback"])).all():
                return None
        right_side = np.broadcast_to(by_action, (_Z.size, *by_action.shape))
        response = np.linalg.solve(_Z[:, None, None] * identity - by_state, right_side)
        return _Point(state.copy(), inputs.copy(), action.copy(), by_state, by_action, response)

    def _feedback(self, points: list[_Point], parameters: Array, slopes: list[Array] | None = None) -> Array:
        """Return ∂π/∂x as points × actions × states. Its derivatives are appended to `slopes`."""
        feedback = np.empty((len(points), self._actions * self._states))
        for index, point in enumerate(points):
            self._evaluate_policy(point.state, point.inputs, parameters)
            feedback[index] = self._policy["feedback"]
            if slopes is not None:
                slopes.append(self._policy["slope"].copy())
        feedback[~np.isfinite(feedback)] = 0.0
        return feedback.reshape(len(points), self._actions, self._states)

    def _sensitivity(self, feedback: Array) -> Complex:
        loops = (feedback[:, None] @ self._responses) * self._actuators[:, None, :, None, :]
        return _inverse(np.eye(self._actions) - loops)

    def _closed_loops(self, points: list[_Point], feedback: Array, actuator: int) -> tuple[Array, Array]:
        """Return each point's transition matrix with an actuator's states, and how an action enters it."""
        a, b, c, d = self._state_spaces[actuator]
        states = self._states
        by_action = np.array([point.by_action for point in points])
        entry = np.empty((len(points), states + len(a), self._actions))
        entry[:, :states] = by_action @ d
        entry[:, states:] = b
        transition = np.zeros((len(points), states + len(a), states + len(a)))
        transition[:, :states, :states] = [point.by_state for point in points]
        transition[:, :states, states:] = by_action @ c
        transition[:, states:, states:] = a
        transition[:, :, :states] += entry @ feedback
        return transition, entry

    def _instability(self, feedback: Array) -> tuple[NDArray[np.intp], Array]:
        """Return the number of unstable poles, and the largest pole's magnitude."""
        counts = []
        largest = []
        for actuator in range(len(self._state_spaces)):
            magnitudes = np.abs(np.linalg.eigvals(self._closed_loops(self._points, feedback, actuator)[0]))
            counts.append((magnitudes > _UNSTABLE).sum(axis=1))
            largest.append(magnitudes.max(axis=1))
        return np.array(counts), np.array(largest)


def _within_ringing(time_constant: float, transition: Array) -> float:
    """Cut the time constant of a loop that rings to a few of its periods, which show all that it does."""
    if time_constant < _LONG or not np.isfinite(transition).all():
        return time_constant
    poles = np.linalg.eigvals(transition)
    frequency = abs(np.angle(poles[np.abs(poles).argmax()]))  # rad/step
    if frequency * time_constant <= 2 * math.pi * _PERIODS:
        return time_constant
    return float(2 * math.pi * _PERIODS / frequency)


def _model_kernel(problem: Problem) -> Kernel:
    """Return the model's Jacobians by rows, and the closed loop's `weight`: its cost's curvature in x."""
    error = state_error(problem)
    if not ca.depends_on(error, problem.state):
        error = ca.fabs(ca.substitute(problem.cost, problem.action, problem.policy))
    weight, gradient = ca.hessian(error, problem.state)
    if problem.residuals is None and not has_curvature(problem):
        weight = gradient @ gradient.T / (2 * error)  # The curvature of the cost's square root.
    given = {name: getattr(problem, name) for name in ("state", "inputs", "action", "parameters")}
    outputs = {
        "by_state": ca.vec(ca.jacobian(problem.dynamics, problem.state).T),
        "by_action": ca.vec(ca.jacobian(problem.dynamics, problem.action).T),
        "weight": ca.vec(weight),
    }
    return Kernel("linearisation", given, outputs, compile=False)


def _diagonal(matrices: Complex) -> Complex:
    return matrices.diagonal(axis1=-2, axis2=-1)


def _inverse(matrices: Complex) -> Complex:
    """Invert each matrix. The smallest sizes have closed forms that are many times faster."""
    size = matrices.shape[-1]
    if size == 1:
        return 1 / matrices
    if size == 2:
        determinant = matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] * matrices[..., 1, 0]
        adjugate = matrices[..., ::-1, ::-1].swapaxes(-1, -2) * np.array([[1, -1], [-1, 1]])
        return adjugate / determinant[..., None, None]
    return np.linalg.inv(matrices)
