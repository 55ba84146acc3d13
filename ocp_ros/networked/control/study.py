"""How far LPC is from the centralised optimum, and how fast that gap closes with k and r."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.networked.control.lpc import LocalizedPredictiveControl
from ocp_ros.networked.control.problem import Inputs, NetworkedProblem
from ocp_ros.networked.control.window import Window
from ocp_ros.networked.graph import Graph

_RESOLUTION = 1e-11  # A smaller gap is rounding.
_ABOVE_FLOOR = 10.0  # A gap counts towards a rate while it is this many times that of the largest k and r.

Predictor = Callable[[int, Inputs], Inputs]  # From the step and the true inputs ahead, to their prediction.


@dataclass(frozen=True)
class Decay:
    """LPC's cost above the optimum, as a share of it. Each k has the largest r, and vice versa."""

    by_horizon: dict[int, float]
    by_radius: dict[int, float]

    @property
    def horizon_rate(self) -> float:
        """What each further step multiplies the gap by. NaN if too few gaps stand out."""
        return _rate(self.by_horizon)

    @property
    def radius_rate(self) -> float:
        """What each further hop multiplies the gap by."""
        return _rate(self.by_radius)


class Instance:
    """A problem on a graph, with its starting actions and its true inputs for every step."""

    def __init__(
        self,
        problem: NetworkedProblem,
        graph: Any,
        start: ArrayLike,
        inputs: ArrayLike | None = None,
        edge_inputs: ArrayLike | None = None,
    ) -> None:
        self.problem = problem
        self.graph = Graph.of(graph)
        self.start = problem.checked_actions("start", start, len(self.graph))
        self.inputs = problem.checked_inputs(inputs, edge_inputs, len(self.graph), len(self.graph.edges))

    def optimum(self) -> Array:
        """Return the best actions, chosen centrally with all inputs known, in the shape (steps, nodes, ·)."""
        edges = tuple((first, second) for first, second in self.graph.edges.tolist())
        nodes = len(self.graph)
        steps = len(self.inputs)
        return Window(self.problem, edges, nodes, nodes, steps, steps).solve(self.start, self.inputs)

    def run(self, horizon: int, radius: int, predict: Predictor | None = None) -> Array:
        """Return LPC's actions, with exact predictions or with those of `predict`."""
        lpc = LocalizedPredictiveControl(self.problem, self.graph, horizon, radius)
        actions = [self.start]
        for step in range(len(self.inputs)):
            ahead = self.inputs.steps(step, horizon)
            predicted = predict(step, ahead) if predict else ahead
            actions.append(lpc.step(actions[-1], predicted.nodes, predicted.edges, ends=len(ahead) < horizon))
        return np.array(actions[1:])

    def cost(self, actions: Array) -> float:
        """Return the total cost of a run."""
        problem = self.problem
        before = np.concatenate([self.start[None], actions[:-1]])
        firsts, seconds = self.graph.edges.T
        return (
            _total(problem.node_cost, actions, self.inputs.nodes)
            + _total(problem.temporal_cost, actions, before, self.inputs.nodes)
            + _total(problem.spatial_cost, actions[:, firsts], actions[:, seconds], self.inputs.edges)
        )

    def decay(self, horizons: Sequence[int], radii: Sequence[int]) -> Decay:
        """Run LPC with exact predictions at these horizons and radii."""
        least = self.cost(self.optimum())

        def gap(horizon: int, radius: int) -> float:
            return (self.cost(self.run(horizon, radius)) - least) / (abs(least) or 1.0)

        return Decay(
            {horizon: gap(horizon, max(radii)) for horizon in horizons},
            {radius: gap(max(horizons), radius) for radius in radii},
        )


def _total(function: Any, *arguments: Array) -> float:
    count = math.prod(arguments[0].shape[:2])
    if not count:
        return 0.0
    columns = [argument.reshape(count, argument.shape[2]).T for argument in arguments]
    return float(function.map(count)(*columns).full().sum())


def _rate(gaps: dict[int, float]) -> float:
    floor = max(_ABOVE_FLOOR * gaps[max(gaps)], _RESOLUTION)
    sizes = [size for size, gap in gaps.items() if gap > floor]
    if len(sizes) < 2:
        return math.nan
    slope, _ = np.polyfit(sizes, np.log([gaps[size] for size in sizes]), 1)
    return math.exp(slope)
