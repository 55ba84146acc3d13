"""A family as compiled code: its `Problem`, its plant, and whole runs of the baselines.

A robot's numbers are inputs, so all the robots of a family share one build.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import casadi as ca
import numpy as np
from scipy.linalg import solve_discrete_are

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.robot import Robot, Run
from ocp_ros.learning.sensitivity import Sensitivity
from ocp_ros.learning.tuned_policy import TunedPolicy
from ocp_sim.robots.families import FAMILIES, Family

CHUNK = 20  # Steps in one call of a baseline's kernel. A run's length is a multiple of it.
MOST_HIDDEN_DELAY = 3  # Steps.


@dataclass(frozen=True)
class Setup:
    """One robot of a family. `model` and `plant` are vectors of the rig's `numbers`."""

    model: Array
    plant: Array
    lag: float  # Steps, of a lag that the model lacks.
    hidden_delay: int  # Steps, likewise.
    offset: float = 0.0  # Of the first state from its goal, when a run begins.

    def hidden(self) -> Array:
        """Return what only the plant knows."""
        taps = np.eye(MOST_HIDDEN_DELAY + 1)[self.hidden_delay]
        return np.concatenate([self.plant, [self.lag / (1 + self.lag)], taps])


class Rig:
    """A `script` has a row of `signals` for each step: the task, the disturbances and the sensors' noise."""

    def __init__(self, family: Family) -> None:
        self.family = family
        self.states = len(family.weights)
        self.pattern = np.array(
            family.pattern or np.ones((len(family.trim(_Ones())), self.states)), dtype=bool
        )
        self.actions = len(self.pattern)
        # Beyond the family's own: the action's weight in the cost, and its limit about the trim.
        self.numbers = Layout(**dict.fromkeys(family.numbers, 1), effort=1, limit=1)
        self.signals = Layout(target=1, point=1, push=self.actions, noise=self.states)
        self.problem = self._problem()
        self._plant = self._plant_function()
        self._policy = TunedPolicy(self.problem)
        self._fixed = self._baseline_kernel(tuned=False)
        self._mgaps = self._baseline_kernel(tuned=True)
        given = {name: ca.SX.sym(name, self._plant.size1_in(name)) for name in self._plant.name_in()}
        next_plant, measured = self._plant(*given.values())
        self._plant_kernel = Kernel("robot_plant", given, {"plant": next_plant, "measured": measured})

    def regulator(self, setup: Setup) -> Array:
        """Return the tuned entries of the model's LQR gain, at the middle operating point."""
        problem = self.problem
        inputs = np.concatenate([[0.0, 0.5], setup.model])
        state, action = (part.full().ravel() for part in self._equilibrium(inputs))
        jacobians = [ca.jacobian(problem.dynamics, part) for part in (problem.state, problem.action)]
        linearise = ca.Function("linearise", [problem.state, problem.action, problem.inputs], jacobians)
        a, b = (matrix.full() for matrix in linearise(state, action, inputs))
        effort = setup.model[self.numbers.effort] ** 2 * np.eye(self.actions)
        value = solve_discrete_are(a, b, np.diag(np.square(self.family.weights)), effort)
        gain: Array = np.linalg.solve(effort + b.T @ value @ b, b.T @ value @ a)[self.pattern]
        return gain

    def residuals(self, setup: Setup, script: Array, parameters: Array, rate: float = 0.0) -> Array:
        """Return steps × residuals, under M-GAPS at that rate. The errors come before the actions."""
        kernel = self._mgaps if rate else self._fixed
        kernel["memory"].fill(0.0)
        kernel["memory"][: parameters.size] = parameters
        kernel["memory"][parameters.size :][: self._plant.size1_in(0)] = self._first_state(setup, script)
        kernel["constants"][:] = np.concatenate([[rate], setup.model, setup.hidden()])
        rows = kernel["rows"].T
        result = kernel["residuals"].T
        residuals = np.empty((len(script) // CHUNK, *result.shape))
        for index, chunk in enumerate(script.reshape(-1, *rows.shape)):
            rows[...] = chunk
            kernel.run()
            residuals[index] = result
        return residuals.reshape(len(script), -1)

    def run(
        self, setup: Setup, script: Array, parameters: Array, policy: TunedPolicy | None = None
    ) -> tuple[Run, TunedPolicy]:
        """Run a policy through the public API, by default with the default tuner. Return it too."""
        policy = policy or self._policy.copy()
        policy.tuner.reset(parameters)
        plant = self._plant_kernel.copy()
        plant["plant"][:] = self._first_state(setup, script)
        plant["hidden"][:] = setup.hidden()
        plant["model"][:] = setup.model
        inputs = np.column_stack([script[:, :2], np.tile(setup.model, (len(script), 1))])
        action = plant["action"]
        signals = plant["signals"]
        measured = plant["measured"]

        def advance(step: int, state: Array, applied: Array, random: np.random.Generator) -> Array:
            action[...] = applied
            signals[...] = script[step]
            plant.run()
            return measured

        start = plant["plant"][: self.states].copy()
        robot = Robot(
            self.problem, plant=advance, inputs=lambda step, *_: inputs[step], start=start, steps=len(script)
        )
        return robot.run(policy), policy

    def errors(self, setup: Setup, script: Array, states: Array) -> Array:
        """Return steps × the weighted errors of these states."""
        numbers = vars(self.numbers.split(setup.model)) | {"target": script[:, 0], "point": script[:, 1]}
        goals = np.column_stack(
            np.broadcast_arrays(*self.family.goal(SimpleNamespace(**numbers)), script[:, 0])
        )
        errors: Array = (states - goals[:, :-1]) * self.family.weights
        return errors

    def _first_state(self, setup: Setup, script: Array) -> Array:
        """Return the plant's state at rest, `offset` from the first goal. It is first measured exactly."""
        state = self._equilibrium(np.concatenate([script[0, :2], setup.model]))[0].full().ravel()
        state[0] += setup.offset
        return np.concatenate([state, state, np.zeros(self.actions * (MOST_HIDDEN_DELAY + 1))])

    def _named(self, signals: Any, numbers: Any) -> Any:
        return SimpleNamespace(**vars(self.numbers.split(numbers)), target=signals[0], point=signals[1])

    def _advance(self, state: ca.SX, action: ca.SX, named: Any) -> ca.SX:
        """Take one step, by the midpoint rule."""
        family = self.family
        middle = state + family.period / 2 * ca.vertcat(*family.rates(state, action, named))
        return state + family.period * ca.vertcat(*family.rates(middle, action, named))

    def _saturated(self, action: ca.SX, named: Any) -> ca.SX:
        trim = ca.vertcat(*self.family.trim(named))
        return trim + ca.fmin(ca.fmax(action - trim, -named.limit), named.limit)

    def _problem(self) -> Problem:
        family = self.family
        state = ca.SX.sym("state", self.states)
        action = ca.SX.sym("action", self.actions)
        gains = ca.SX.sym("gain", int(self.pattern.sum()))
        inputs = ca.SX.sym("inputs", 2 + self.numbers.size)
        named = self._named(inputs[:2], inputs[2:])
        goal = ca.SX(ca.vertcat(*family.goal(named)))
        trim = ca.SX(ca.vertcat(*family.trim(named)))
        self._equilibrium = ca.Function("equilibrium", [inputs], [goal, trim])
        matrix = ca.SX(self.actions, self.states)
        for gain, (row, column) in zip(ca.vertsplit(gains), np.argwhere(self.pattern).tolist(), strict=True):
            matrix[row, column] = gain
        errors = [
            weight * (state[index] - goal[index]) for index, weight in enumerate(family.weights) if weight
        ]
        return Problem(
            state=state,
            action=action,
            parameters=gains,
            inputs=inputs,
            dynamics=self._advance(state, self._saturated(action, named), named),
            policy=trim - matrix @ (state - goal),
            residuals=ca.vertcat(*errors, named.effort * (action - trim)),
            initial=1.0,
            delay=family.delay,
        )

    def _plant_function(self) -> ca.Function:
        """Return the true robot's step. Its state is x, the last measurement, the lag and the delay."""
        state = ca.SX.sym("state", self.states)
        last_measured = ca.SX.sym("measured", self.states)
        lagged = ca.SX.sym("lagged", self.actions)
        queue = ca.SX.sym("queue", self.actions, MOST_HIDDEN_DELAY)
        action = ca.SX.sym("action", self.actions)
        signals = ca.SX.sym("signals", self.signals.size)
        model = ca.SX.sym("model", self.numbers.size)
        numbers = ca.SX.sym("numbers", self.numbers.size)
        pole = ca.SX.sym("pole")
        taps = ca.SX.sym("taps", MOST_HIDDEN_DELAY + 1)

        sent = ca.horzcat(self._saturated(action, self._named(signals, model)), queue)
        next_lagged = pole * lagged + (1 - pole) * (sent @ taps)
        next_state = self._advance(
            state, next_lagged + signals[self.signals.push], self._named(signals, numbers)
        )
        measured = next_state + signals[self.signals.noise]
        return ca.Function(
            "plant",
            [
                ca.veccat(state, last_measured, lagged, queue),
                action,
                signals,
                model,
                ca.vertcat(numbers, pole, taps),
            ],
            [ca.veccat(next_state, measured, next_lagged, sent[:, :-1]), measured],
            ["plant", "action", "signals", "model", "hidden"],
            ["next_plant", "measured"],
        )

    def _baseline_kernel(self, tuned: bool) -> Kernel:
        step = self._baseline_step(tuned)
        given = {
            "memory": ca.MX.sym("memory", step.size1_in(0)),
            "constants": ca.MX.sym("constants", step.size1_in(1)),
            "rows": ca.MX.sym("rows", self.signals.size, CHUNK),
        }
        memory = given["memory"]
        columns = []
        for row in ca.horzsplit(given["rows"]):
            memory, residuals = step(memory, given["constants"], row)
            columns.append(residuals)
        return Kernel("robot_baseline", given, {"memory": memory, "residuals": ca.horzcat(*columns)})

    def _baseline_step(self, tuned: bool) -> ca.Function:
        """Return a step of the plant in closed loop, with M-GAPS's update if `tuned`."""
        problem = self.problem
        recursion = Sensitivity(problem)
        plant = ca.SX.sym("plant", self._plant.size1_in(0))
        signals = ca.SX.sym("signals", self.signals.size)
        rate = ca.SX.sym("rate")
        model = ca.SX.sym("model", self.numbers.size)
        hidden = ca.SX.sym("hidden", self._plant.size1_in("hidden"))

        action = recursion.differentiate(problem.policy)[0]
        applied = recursion.inputs["action"][:, 0] if problem.delay else action
        kept = [name for name in recursion.advanced if tuned or name == "action"]
        memory = ca.veccat(recursion.parameters, plant, *(recursion.inputs[name] for name in kept))
        next_memory = ca.veccat(
            recursion.parameters - rate * recursion.gradient if tuned else recursion.parameters,
            self._plant(plant, applied, signals, model, hidden)[0],
            *(ca.densify(recursion.advanced[name]) for name in kept),
        )
        results = ca.substitute(
            [next_memory, recursion.residuals()[0]],
            [recursion.inputs["state"], recursion.inputs["inputs"]],
            [plant[self.states : 2 * self.states], ca.vertcat(signals[:2], model)],
        )
        return ca.Function("step", [memory, ca.vertcat(rate, model, hidden), signals], results, {"cse": True})


class _Ones:
    """Stands for a robot's numbers, where only a result's length matters."""

    def __getattr__(self, name: str) -> float:
        return 1.0


@functools.cache
def rig_of(name: str) -> Rig:
    """Return a family's rig, built once in each process."""
    return Rig(FAMILIES[name])
