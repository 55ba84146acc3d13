"""Localized Predictive Control: Algorithms 2 and 3 of the thesis, which differ only in what is predicted."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import instance, whole
from ocp_ros.networked.control.problem import Inputs, NetworkedProblem
from ocp_ros.networked.control.window import shared_window
from ocp_ros.networked.graph import Graph
from ocp_ros.settings import InputError


class NodeController:
    """One node's controller. It reads only the graph's `nodes` (itself first) and `edges`, by index."""

    def __init__(
        self, problem: NetworkedProblem, graph: Graph, node: Hashable, horizon: int, radius: int
    ) -> None:
        self._problem = instance("problem", problem, NetworkedProblem)
        self._horizon = whole("horizon", horizon, 2)
        radius = whole("radius", radius, 1)
        if node not in graph.index:
            raise InputError(f"the graph has no node {node!r}")
        hops = graph.hops_from(graph.index[node], radius)
        self.nodes = np.array(list(hops))
        self._free_nodes = sum(distance < radius for distance in hops.values())
        # An edge between two nodes of the boundary costs the same whatever is decided.
        touching = {edge for index in self.nodes[: self._free_nodes] for edge in graph.edges_at[index]}
        self.edges = np.array(sorted(touching), dtype=np.intp)
        place = {index: position for position, index in enumerate(hops)}
        self._local_edges = tuple(
            (place[first], place[second]) for first, second in graph.edges[self.edges].tolist()
        )

    def plan(self, previous: Array, predictions: Inputs, ends: bool = False) -> Array:
        """Return this node's actions over the horizon. The first is its decision.

        Both arguments are for `nodes` and `edges` alone. If the predictions are shorter than the horizon,
        their last step holds; or, with `ends`, the problem ends there.
        """
        steps = self._horizon
        ending = ends and len(predictions) < steps
        window = shared_window(
            self._problem, self._local_edges, len(self.nodes), self._free_nodes, steps, steps - 1, ending
        )
        return window.solve(previous, predictions)[:, 0]


class LocalizedPredictiveControl:
    """Every node of a graph decides from `horizon` steps of predictions within `radius` hops.

    Arrays have their nodes and edges in the order of `graph.nodes` and `graph.edges`.
    """

    def __init__(self, problem: NetworkedProblem, graph: Any, horizon: int, radius: int) -> None:
        self.problem = problem
        self.graph = Graph.of(graph)
        self.horizon = horizon
        self.controllers = [
            NodeController(problem, self.graph, node, horizon, radius) for node in self.graph.nodes
        ]

    def step(
        self,
        previous: ArrayLike,
        inputs: ArrayLike | None = None,
        edge_inputs: ArrayLike | None = None,
        ends: bool = False,
    ) -> Array:
        """Return every node's action, from the last ones and the inputs predicted from this step on."""
        graph = self.graph
        last = self.problem.checked_actions("previous", previous, len(graph))
        predictions = self.problem.checked_inputs(inputs, edge_inputs, len(graph), len(graph.edges))
        predictions = predictions.steps(0, self.horizon)
        return np.array(
            [
                controller.plan(
                    last[controller.nodes], predictions.part(controller.nodes, controller.edges), ends
                )[0]
                for controller in self.controllers
            ]
        )
