"""What all tuners share: a compiled kernel, and parameters that can be pinned, saved and loaded."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.copying import Copyable
from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import fill, numbers
from ocp_ros.learning.parameter_file import read_parameters, write_parameters
from ocp_ros.learning.problem import Problem
from ocp_ros.settings import InputError
from ocp_ros.settings.errors import about, suggestion

_MOST_EVENTS = 1000  # That a tuner keeps. Older ones are dropped.


@dataclass(frozen=True)
class TunerEvent:
    """Something that a tuner did, and why. `step` counts from when it last started anew."""

    step: int
    kind: str
    message: str


@dataclass(frozen=True)
class Veto:
    """Buffers through which a tuner overrides its parameters in the very step in which they would do harm.

    `TunedPolicy` acts on the `fallback` parameters, and sets `raised`, if the step would otherwise cost more
    than `limits[0]`, and more than `limits[1]` above the fallback's cost.
    """

    fallback: Array
    limits: Array
    raised: Array


class Learner(Copyable):
    """Call `step` with each state. `parameters`, `state` and `inputs` are the kernel's own buffers.

    `memory` names the buffers that hold the sensitivity. `lower` and `upper` are the bounds in force.
    """

    def __init__(self, problem: Problem, kernel: Kernel, memory: Iterable[str]) -> None:
        self.problem = problem
        self.kernel = kernel
        self.run = kernel.run
        self.state = kernel["state"]
        self.inputs = kernel["inputs"]
        self.parameters = kernel["parameters"]
        self.parameters[:] = problem.initial
        self.lower = problem.lower.copy()
        self.upper = problem.upper.copy()
        self.pinned: frozenset[str] = frozenset()
        self.events: deque[TunerEvent] = deque(maxlen=_MOST_EVENTS)
        self.event_count = 0  # Of all time.
        self.veto = Veto(fallback=self.parameters.copy(), limits=np.full(2, np.inf), raised=np.zeros(1))
        self._memory = list(memory)
        self._state_size = self.state.size if problem.observer is None else None
        self._inputs_size = self.inputs.size

    def step(self, state: ArrayLike, inputs: ArrayLike | None = None) -> Array:
        """Learn from the state and inputs that the policy has just acted on; return the next parameters.

        Inputs that are left out stay as they were. The result is a live view: copy it to keep it.
        """
        try:  # The usual case is written out, since two calls of `fill` take as long as a small kernel.
            usual = len(state) == self._state_size and len(inputs) == self._inputs_size  # type: ignore[arg-type]
            if usual:
                self.state[...] = state
                self.inputs[...] = inputs
        except (TypeError, ValueError):
            usual = False
        if not usual:
            self._take(state, inputs)
        self.learn()
        return self.parameters

    def step_with(self, used: Array, state: ArrayLike, inputs: ArrayLike | None = None) -> Array:
        """The same as `step`, for a policy that is a few steps behind, and acted on the parameters `used`."""
        return self.step(state, inputs)

    def learn(self) -> None:
        """Take a step on the `state` and `inputs` that are already in the buffers."""
        self.run()

    def reset(self, parameters: ArrayLike | None = None) -> None:
        """Forget the sensitivity, as after a gap; with `parameters`, also start anew from them."""
        for name in self._memory:
            self.kernel[name].fill(0.0)
        if parameters is not None:
            fill("parameters", self.parameters, parameters)
            for index in map(self._index, self.pinned):
                self.lower[index] = self.upper[index] = self.parameters[index]

    def pin(self, name: str, value: float | None = None) -> None:
        """Hold a parameter where it is, or at `value`. The others are tuned anew from where they are."""
        parameters = self.parameters.copy()
        if value is not None:
            parameters[self._index(name)] = self._within_bounds(name, value)
        self.restart(parameters, self.pinned | {name})

    def unpin(self, name: str) -> None:
        """Let a parameter be tuned again."""
        self._index(name)
        self.restart(self.parameters.copy(), self.pinned - {name})

    def restart(self, parameters: Array, pinned: Iterable[str]) -> None:
        """Start anew from these parameters, with those of these names pinned and no others."""
        pinned = frozenset(pinned)
        for index in [self._index(name) for name in self.pinned | pinned]:
            self.lower[index] = self.problem.lower[index]
            self.upper[index] = self.problem.upper[index]
        self.pinned = pinned
        self.reset(parameters)

    def save(self, path: str | Path) -> None:
        """Write the parameters and their pins to a YAML file."""
        write_parameters(
            path, dict(zip(self.problem.names, self.parameters.tolist(), strict=True)), self.pinned
        )

    def load(self, path: str | Path) -> None:
        """Start anew from a file's parameters and pins. Parameters that it leaves out stay as they are."""
        values, pinned = read_parameters(path)
        parameters = self.parameters.copy()
        with about(path):
            for name, value in values.items():
                parameters[self._index(name)] = self._within_bounds(name, value)
            self.restart(parameters, pinned)

    def figures(self) -> dict[str, float]:
        """Return what the tuner knows of how it is doing, by name."""
        return {}

    def events_since(self, count: int) -> list[TunerEvent]:
        """Return the events that have come since `event_count` was `count`."""
        return list(self.events)[count - self.event_count :] if count < self.event_count else []

    def _take(self, state: ArrayLike, inputs: ArrayLike | None) -> None:
        if self.problem.observer is None:
            fill("state", self.state, state)
        if inputs is not None:
            fill("inputs", self.inputs, inputs)

    def _index(self, name: str) -> int:
        names = self.problem.names
        if name not in names:
            raise InputError(f"there is no parameter {name!r}{suggestion(str(name), names)}")
        return names.index(name)

    def _within_bounds(self, name: str, value: ArrayLike) -> float:
        index = self._index(name)
        number = float(numbers(name, value, 1)[0])
        low = self.problem.lower[index]
        high = self.problem.upper[index]
        if not (np.isfinite(number) and low <= number <= high):
            raise InputError(f"{name} = {number:g} is outside {low:g} to {high:g}")
        return number
