"""What all tuners share: a compiled kernel around the sensitivity recursion."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.learning.kernel import Kernel
from ocp_ros.learning.layout import Array
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.sensitivity import Sensitivity
from ocp_ros.settings import InputError

SomeLearner = TypeVar("SomeLearner", bound="Learner")


class Learner:
    """Call `step` with each state. `parameters`, `state` and `inputs` are the kernel's own buffers."""

    def __init__(
        self, problem: Problem, step: Sensitivity, inputs: Mapping[str, Any], outputs: Mapping[str, Any]
    ) -> None:
        self.problem = problem
        self._memory = [name for name in step.advanced if name != "action"]
        self.lower, self.upper = problem.lower.copy(), problem.upper.copy()
        self._attach(Kernel("tuner", {**step.inputs, **inputs}, {**step.advanced, **outputs}))
        self.parameters[:] = problem.initial

    def _attach(self, kernel: Kernel) -> None:
        self.kernel, self.run = kernel, kernel.run
        self.state, self.inputs, self.parameters = kernel["state"], kernel["inputs"], kernel["parameters"]

    def step(self, state: ArrayLike, inputs: ArrayLike | None = None) -> Array:
        """Learn from the state and inputs that the policy has just acted on; return the next parameters.

        The result is a live view: copy it to keep it.
        """
        try:
            self.state[...] = state
            if inputs is not None:
                self.inputs[...] = inputs
        except ValueError:
            raise InputError(
                f"state must have shape {self.state.shape} and inputs {self.inputs.shape}, "
                f"not {np.shape(state)} and {np.shape(inputs)}"  # type: ignore[arg-type]
            ) from None
        self.run()
        return self.parameters

    def reset(self, parameters: ArrayLike | None = None) -> None:
        """Forget the sensitivity, as after a gap; with `parameters`, also start anew from them."""
        for name in self._memory:
            self.kernel[name].fill(0.0)
        if parameters is not None:
            self.parameters[:] = parameters

    def copy(self: SomeLearner) -> SomeLearner:
        """Return an independent tuner in the same state, much faster than building one."""
        shared = {id(self.problem): self.problem, id(self.kernel): None, id(self.run): None}
        twin = copy.deepcopy(self, shared)
        twin._attach(self.kernel.copy())
        return twin
