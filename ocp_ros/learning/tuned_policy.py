"""A policy that tunes itself as it acts: the thesis's Algorithm 7."""

from __future__ import annotations

import copy
import functools
from collections import deque
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ocp_ros.kernels.copying import Copyable
from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import fill, instance
from ocp_ros.learning.estimators import Estimator
from ocp_ros.learning.learner import Learner
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.tuners import make_tuner
from ocp_ros.settings import InputError


class TunedPolicy(Copyable):
    """`action = policy.step(state, inputs)`, once a period. `method` is a tuner, or its name.

    An `estimator` fits the dynamics. Its unknowns are some of the problem's inputs, which `step` then
    leaves out. Its inputs are any of the problem's other symbols, and its residual predicts the next state.
    """

    def __init__(
        self,
        problem: Problem,
        method: str | Learner = "guarded",
        *,
        estimator: Estimator | None = None,
        **options: Any,
    ) -> None:
        if options and isinstance(method, Learner):
            raise InputError(f"{min(options)} is an option of make_tuner, and this tuner is already made")
        self.tuner = method if isinstance(method, Learner) else make_tuner(problem, method, **options)
        self.problem = problem
        self._kernel = _policy_kernel(problem)
        self._kernel.share(state=self.tuner.state, inputs=self.tuner.inputs, parameters=self.tuner.parameters)
        self._kernel.share(**vars(self.tuner.veto))
        self._action = self._kernel["action"]
        self._cost = self._kernel["cost"]
        self.estimator = estimator and copy.deepcopy(instance("estimator", estimator, Estimator))
        self._fit = self.estimator and _Fit(problem, self.estimator)

    @property
    def parameters(self) -> Array:
        """Those that the next step will use: a live view."""
        return self.tuner.parameters

    @property
    def cost(self) -> float:
        """The last step's."""
        return self._cost.item()

    @property
    def used_parameters(self) -> Array:
        """Those that the last step acted on: a live view."""
        return self._kernel["used"]

    def evaluate(self, parameters: Array, state: Array, inputs: Array) -> tuple[Array, float]:
        """Return the action and the cost of a step that other code has taken, and learn nothing from it."""
        kernel = self._bystander
        kernel["parameters"][:] = parameters
        kernel["state"][:] = state
        kernel["inputs"][:] = inputs
        kernel.run()
        return kernel["action"], kernel["cost"].item()

    @functools.cached_property
    def _bystander(self) -> Kernel:
        """The policy on buffers of its own, with no veto."""
        kernel = self._kernel.copy()
        kernel["limits"].fill(np.inf)
        return kernel

    def step(self, state: ArrayLike, inputs: ArrayLike | None = None) -> Array:
        """Return the action for this state, and learn from it."""
        tuner = self.tuner
        fill("state", tuner.state, state)
        if self._fit:
            self._fit.observe(tuner.state, inputs, tuner.inputs)
        elif inputs is not tuner.inputs and (inputs is not None or tuner.inputs.size):
            fill("inputs", tuner.inputs, inputs)
        self._kernel.run()
        action = self._action.copy()
        if self._fit:
            self._fit.remember(tuner.state, action, tuner.inputs)
        tuner.learn()
        return action


def _policy_kernel(problem: Problem) -> Kernel:
    """Return the policy and its cost, subject to the tuner's `Veto`. The action is always finite.

    A number that is not finite is replaced by the last that was, or by zero at first. So is the action.
    """
    measured = ca.vertcat(problem.state, problem.inputs)
    given = {
        "state": problem.state,
        "inputs": problem.inputs,
        "parameters": problem.parameters,
        "fallback": ca.SX.sym("fallback", problem.parameters.numel()),
        "limits": ca.SX.sym("limits", 2),
        "held": ca.SX.sym("held", measured.numel()),
        "action": ca.SX.sym("last_action", problem.action.numel()),
    }
    cost = ca.substitute(problem.cost, problem.action, problem.policy)
    state = problem.state if problem.observer is None else problem.observer
    action, cost = ca.substitute([problem.policy, cost], [problem.state], [state])

    extra_cost = cost - ca.substitute(cost, problem.parameters, given["fallback"])
    raised = ca.logic_and(cost > given["limits"][0], extra_cost > given["limits"][1])
    parameters = ca.if_else(raised, given["fallback"], problem.parameters)
    action, cost = ca.substitute([action, cost], [problem.parameters], [parameters])

    held = ca.if_else(ca.fabs(measured) < ca.inf, measured, given["held"])
    # A policy may have its own use for NaN, such as for a missing forecast, so it sees the NaN first.
    on_held = ca.substitute(action, measured, held)
    on_held = ca.if_else(ca.fabs(on_held) < ca.inf, on_held, given["action"])
    usable = ca.logic_and(ca.fabs(action) < ca.inf, ca.fabs(ca.sum1(state)) < ca.inf)
    outputs = {
        "action": ca.if_else(usable, action, on_held),
        "cost": cost,
        "held": held,
        "parameters": parameters,
        "used": parameters,
        "raised": raised,
    }
    return Kernel("policy", given, outputs)


class _Fit:
    """Passes each step to an estimator, and its estimate to the problem's inputs."""

    def __init__(self, problem: Problem, estimator: Estimator) -> None:
        self._estimator = estimator
        symbols = estimator.symbols
        if (size := symbols["observed"].numel()) != problem.state.numel():
            raise InputError(
                f"estimator must predict the next state, {problem.state.numel()} numbers, not {size}"
            )
        self._unknown = _places("unknowns", symbols["unknowns"], problem.inputs, "inputs")
        everything = ca.vertcat(problem.state, problem.action, problem.inputs)
        self._seen = _places("inputs", symbols["inputs"], everything, "state, action or inputs")
        self._known = np.setdiff1d(np.arange(problem.inputs.numel()), self._unknown)
        self._given = np.zeros(self._known.size)
        self._actions = deque(
            [np.zeros(problem.action.numel())] * (problem.delay + 1), maxlen=problem.delay + 1
        )
        self._last: Array | None = None

    def observe(self, state: Array, given: ArrayLike | None, inputs: Array) -> None:
        fill("inputs, without the estimator's unknowns,", self._given, given)
        if self._last is not None:
            self._estimator.step(self._last, state)
        inputs[self._known] = self._given
        inputs[self._unknown] = self._estimator.estimate

    def remember(self, state: Array, action: Array, inputs: Array) -> None:
        self._actions.append(action.copy())
        self._last = np.concatenate([state, self._actions[0], inputs])[self._seen]


def _places(name: str, symbols: ca.SX, within: ca.SX, where: str) -> NDArray[np.intp]:
    index = {symbol.element_hash(): place for place, symbol in enumerate(within.elements())}
    if strays := [symbol for symbol in symbols.elements() if symbol.element_hash() not in index]:
        raise InputError(f"the estimator's {name} hold {strays[0]}, which is not in the problem's {where}")
    return np.array([index[symbol.element_hash()] for symbol in symbols.elements()], dtype=np.intp)
