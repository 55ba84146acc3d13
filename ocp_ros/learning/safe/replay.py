"""Recorded steps, and their replay under other parameters, with M-GAPS's sensitivity along the way."""

from __future__ import annotations

from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.kernels.copying import Copyable
from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.learning.safe.counterfactual import Counterfactual, has_curvature
from ocp_ros.learning.sensitivity import Sensitivity

CHUNK = 8  # Steps in one call of the kernel. Replays begin and end on multiples of it.
# The excursion is judged by the sum of this power of the error: nearly the peak, but smooth.
ERROR_POWER = 3
_MOST_BATCHES = 48  # Beyond this, neighbours are merged.
_PARAMETERS_PER_STRIDE = 8  # Curvature costs parameters² a step, so with many it is taken every few steps.
_FIRST_ROWS = 256  # That a history has room for. It grows as needed.


class History:
    """The latest `capacity` rows. `count` is the number of rows that were ever added."""

    def __init__(self, width: int, capacity: int) -> None:
        self.capacity = capacity
        self.rows = np.zeros((_FIRST_ROWS, width))
        self.count = 0

    def make_room(self, steps: int) -> None:
        """Grow, so that this many more rows overwrite none before the capacity is reached."""
        size = len(self.rows)
        if size < min(self.count + steps, self.capacity):
            size = min(4 * (self.count + steps) // CHUNK * CHUNK, self.capacity)
            self.rows = np.concatenate([self.rows, np.zeros((size - len(self.rows), self.rows.shape[1]))])

    def between(self, first: int, end: int) -> Array:
        """Return the rows from step `first` up to step `end`."""
        return self.rows.take(np.arange(first, end), axis=0, mode="wrap")


class Replay(Copyable):
    """One set of `parameters` over the steps from `edges[0]` to `edges[-1]`.

    `batches` has a row of sums, in the `fields`, for the steps between each edge and the next.
    """

    def __init__(self, counterfactual: Counterfactual) -> None:
        size = counterfactual.problem.parameters.numel()
        self.fields = Layout(
            steps=1,
            cost=1,
            start_cost=1,
            error=1,
            start_error=1,
            gradient=size,
            error_gradient=size,
            curvature=size**2,
        )
        self._kernel = _replay_kernel(counterfactual, self.fields)
        self.parameters = self._kernel["parameters"]
        self._table = np.zeros((_MOST_BATCHES + 1, self.fields.size))
        self.edges = [0]

    @property
    def batches(self) -> Array:
        return self._table[: len(self.edges) - 1]

    @property
    def offset(self) -> Array:
        """How the state would differ from the real one at the end, followed by the rest of the memory."""
        return self._kernel["memory"]

    @property
    def last_errors(self) -> Array:
        """The error at the last step: with these parameters, and with the start's."""
        return self._kernel["memory"][-2:]

    def restart(self, first: int, parameters: Array, start: Array, coefficients: Array) -> None:
        """Begin at step `first`, from the state that the robot really had."""
        self.edges = [first]
        self.parameters[:] = parameters
        self._kernel["start"][:] = start
        self._kernel["coefficients"][:] = coefficients
        self._kernel["memory"].fill(0.0)

    def advance(self, history: History, end: int, new_batch: bool) -> None:
        """Replay up to step `end`, into a new batch or into the last one."""
        sums = self._kernel["sums"]
        first = self.edges[-1]
        if new_batch:
            sums.fill(0.0)
            self.edges.append(end)
        self.edges[-1] = end
        rows = history.rows
        chunk = self._kernel["rows"].T
        run = self._kernel.run
        for step in range(first, end, CHUNK):
            place = step % len(rows)
            chunk[...] = rows[place : place + CHUNK]
            run()
        self._table[len(self.edges) - 2] = sums

    def extend(self, history: History, end: int) -> None:
        """Replay the steps that have come since, and keep the batches few and of about one length."""
        edges = self.edges
        if end == edges[-1]:
            return
        self.advance(history, end, new_batch=True)
        if len(edges) > _MOST_BATCHES:
            # Of the neighbours, those that are shortest for their age are merged.
            bounds = np.array(edges)
            index = int(((bounds[2:] - bounds[:-2]) / np.sqrt(end - bounds[:-2])).argmin())
            self._table[index] += self._table[index + 1]
            self._table[index + 1 : -1] = self._table[index + 2 :]
            del edges[index + 1]

    def forget_before(self, step: int) -> None:
        """Drop the batches that begin before `step`, but for the last."""
        while self.edges[0] < step and len(self.edges) > 2:
            self._table[:-1] = self._table[1:]
            del self.edges[0]


def _replay_kernel(counterfactual: Counterfactual, fields: Layout) -> Kernel:
    step, curvature = _step_functions(counterfactual)
    size = counterfactual.problem.parameters.numel()
    stride = min(2 ** (size // _PARAMETERS_PER_STRIDE), CHUNK)
    given = {
        "memory": ca.MX.sym("memory", step.size1_in(0)),
        "parameters": ca.MX.sym("parameters", size),
        "start": ca.MX.sym("start", size),
        "coefficients": ca.MX.sym("coefficients", step.size1_in(3)),
        "rows": ca.MX.sym("rows", counterfactual.row.size, CHUNK),
        "sums": ca.MX.sym("sums", fields.size),
    }
    memory = given["memory"]
    sums, curvature_sum = ca.vertsplit(given["sums"], [0, step.size1_out(1), fields.size])
    for index, row in enumerate(ca.horzsplit(given["rows"])):
        arguments = (memory, given["parameters"], given["start"], given["coefficients"], row)
        memory, sample = step(*arguments)
        sums += sample
        if index % stride == 0:
            curvature_sum += stride * curvature(*arguments)
    return Kernel("replay", given, {"memory": memory, "sums": ca.vertcat(sums, curvature_sum)})


def _step_functions(counterfactual: Counterfactual) -> tuple[ca.Function, ca.Function]:
    """Return one step's next memory and sums, and its curvature, as two functions of the same arguments."""
    problem = counterfactual.problem
    recursion = Sensitivity(problem)
    symbol = recursion.symbol
    start = symbol("start", problem.parameters.numel())
    start_memory = symbol("start_memory", counterfactual.step.size1_in(0))
    inputs = recursion.inputs["inputs"]
    next_start_memory, start_cost, start_error = counterfactual.step(start_memory, start, inputs)
    error, error_gradient = recursion.differentiate(counterfactual.error**ERROR_POWER)
    sample = ca.vertcat(
        1, recursion.cost, start_cost, error, start_error**ERROR_POWER, recursion.gradient, error_gradient.T
    )
    advanced = {"state": recursion.next_state, **recursion.advanced}
    memory = ca.veccat(*(recursion.inputs[name] for name in advanced), start_memory, symbol("errors", 2))
    errors = ca.vertcat(recursion.differentiate(counterfactual.error)[0], start_error)
    next_memory = ca.veccat(*map(ca.densify, advanced.values()), next_start_memory, errors)
    gradient = recursion.gradient
    curvature = recursion.curvature() if has_curvature(problem) else gradient @ gradient.T

    def function(name: str, results: list[Any]) -> ca.Function:
        whole = ca.Function("whole", [memory, recursion.parameters, start, inputs], results)
        row = symbol("row", counterfactual.row.size)
        coefficients = symbol("coefficients", inputs.numel() - row.numel())
        arguments = [symbol("memory", memory.numel()), recursion.parameters, start]
        results = whole.call([*arguments, ca.vertcat(row, coefficients)], True, False)
        return ca.Function(
            name, [*arguments, coefficients, row], list(map(ca.densify, results)), {"cse": True}
        )

    return function("step", [next_memory, sample]), function("curvature", [ca.vec(curvature)])
