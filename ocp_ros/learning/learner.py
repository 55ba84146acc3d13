"""What all tuners share: a compiled kernel around the sensitivity recursion."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from ocp_ros.kernels.copying import Copyable
from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import fill
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.sensitivity import Sensitivity


class Learner(Copyable):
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

        Inputs that are left out stay as they were. The result is a live view: copy it to keep it.
        """
        if state is not self.state and self.problem.observer is None:
            fill("state", self.state, state)
        if inputs is not None:
            fill("inputs", self.inputs, inputs)
        self._learn()
        return self.parameters

    def _learn(self) -> None:
        self.run()

    def reset(self, parameters: ArrayLike | None = None) -> None:
        """Forget the sensitivity, as after a gap; with `parameters`, also start anew from them."""
        for name in self._memory:
            self.kernel[name].fill(0.0)
        if parameters is not None:
            fill("parameters", self.parameters, parameters)
