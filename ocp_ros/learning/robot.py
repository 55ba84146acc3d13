"""A user's robot: a `Problem`, and the simulated plant and task that tuners are tried on."""

from __future__ import annotations

import copy
import inspect
import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import fill, instance, numbers, sizes, whole
from ocp_ros.learning.estimators import Estimator
from ocp_ros.learning.learner import Learner
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.tuned_policy import TunedPolicy
from ocp_ros.settings import InputError

Schedule = Callable[[int], ArrayLike]
MAX_STEPS = 10_000_000  # A run's arrays then take about a gigabyte.
_DIVERGED = 1e30  # The state's squared norm.


@dataclass(frozen=True)
class Run:
    """A row for each step. After a divergence, the costs are infinite and the rest is NaN."""

    costs: Array
    parameters: Array
    states: Array
    actions: Array


class Robot:
    """What `compare` needs. `t` counts steps from 0, and `rng` is a NumPy generator seeded for the run.

    `plant(t, state, action, rng)` returns the next state as measured, and is the problem's own dynamics by
    default. Its action has already waited out the problem's delay. `inputs(t, state, rng)` returns the
    problem's inputs, but for those that `estimator` fits. Both are copied for each run, so an object may
    keep hidden state. `start` is the first state, or a function of `rng`.

    `baselines` are parameters to set beside the tuners', by name: numbers, or a function of `t`.
    `period`, in seconds, only labels the figures.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        start: ArrayLike | Callable[[np.random.Generator], ArrayLike] = 0.0,
        steps: int = 5000,
        plant: Callable[[int, Array, Array, np.random.Generator], ArrayLike] | None = None,
        inputs: Callable[[int, Array, np.random.Generator], ArrayLike] | None = None,
        estimator: Estimator | None = None,
        baselines: Mapping[str, ArrayLike | Schedule] | None = None,
        period: float | None = None,
    ) -> None:
        self.problem = instance("problem", problem, Problem)
        _check_callable("plant", plant, "t", "state", "action", "rng")
        _check_callable("inputs", inputs, "t", "state", "rng")
        if estimator and not plant:
            raise InputError("an estimator needs a plant to learn from")
        self.steps = whole("steps", steps, 1, MAX_STEPS)
        self.period = None if period is None else sizes("period", period, 1).item()
        self.start = start if callable(start) else numbers("start", start, problem.state.numel())
        self.plant = plant
        self.inputs = inputs
        self.estimator = estimator
        self.baselines = dict(baselines or {})

    def policy(self, method: str | Learner = "guarded", **options: Any) -> TunedPolicy:
        """Return a fresh policy with that tuner."""
        return TunedPolicy(self.problem, method, estimator=self.estimator, **options)

    def run(
        self, policy: TunedPolicy, seed: int = 0, schedule: Schedule | None = None, steps: int = 0
    ) -> Run:
        """Run `policy` on the plant. A `schedule` overrules its parameters at each step."""
        problem = self.problem
        theta = policy.parameters
        steps = steps or self.steps
        plant, inputs = _copies(self.plant or _model(problem, policy), self.inputs)
        start_rng, plant_rng, inputs_rng = np.random.default_rng(seed).spawn(3)
        widths = (part.numel() for part in (problem.parameters, problem.state, problem.action))
        run = Run(np.full(steps, np.inf), *(np.full((steps, width), np.nan) for width in widths))
        costs = run.costs
        parameters = run.parameters
        states = run.states
        actions = run.actions
        x = np.zeros(problem.state.numel())
        waiting = deque(np.zeros((problem.delay, problem.action.numel())))
        fill("start", x, self.start(start_rng) if callable(self.start) else self.start)
        with np.errstate(over="ignore", invalid="ignore"):
            for t in range(steps):
                if schedule:
                    fill("a baseline", theta, schedule(t))
                parameters[t] = theta
                states[t] = x
                actions[t] = u = policy.step(x, inputs and inputs(t, x, inputs_rng))
                if not (math.isfinite(cost := policy.cost) and x.dot(x) < _DIVERGED):
                    break
                costs[t] = cost
                waiting.append(u)
                try:
                    fill("the plant's result", x, plant(t, x, waiting.popleft(), plant_rng))
                except OverflowError:
                    break
        return run


def _check_callable(name: str, function: Any, *arguments: str) -> None:
    try:
        if function is not None:
            inspect.signature(function).bind(*arguments)
    except TypeError:
        raise InputError(f"{name} must take ({', '.join(arguments)})") from None
    except ValueError:
        pass  # Compiled functions may have no signature to check.


def _copies(plant: Any, inputs: Any) -> tuple[Any, Any]:
    """Copy the two together, so that they still share what they shared."""
    try:
        return copy.deepcopy((plant, inputs))
    except TypeError as error:
        raise InputError(
            f"plant and inputs are copied for each run, but {error}: wrap it in a function"
        ) from None


def _model(problem: Problem, policy: TunedPolicy) -> Callable[..., Array]:
    """Return the problem's own dynamics as a plant, at the inputs and parameters that the policy has."""
    given = {
        "state": problem.state,
        "action": problem.action,
        "inputs": problem.inputs,
        "parameters": problem.parameters,
    }
    kernel = Kernel("model", given, {"next": problem.dynamics})
    kernel.share(state=policy.tuner.state, inputs=policy.tuner.inputs, parameters=policy.parameters)

    def plant(t: int, state: Array, action: Array, rng: np.random.Generator) -> Array:
        kernel["action"][:] = action
        kernel.run()
        return kernel["next"]

    return plant
