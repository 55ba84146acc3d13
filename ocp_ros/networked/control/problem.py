"""The costs and constraints of a networked problem (Definition 3.3.1), as CasADi expressions."""

from __future__ import annotations

from dataclasses import dataclass

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ocp_ros.kernels.layout import Array
from ocp_ros.learning.checks import distinct, expression, floats, numbers, symbols
from ocp_ros.predictive.control_problem import _excess
from ocp_ros.settings import InputError


@dataclass(frozen=True)
class Inputs:
    """What varies in the costs, true or predicted, with shapes (steps, nodes, ·) and (steps, edges, ·)."""

    nodes: Array
    edges: Array

    def __len__(self) -> int:
        return len(self.nodes)

    def steps(self, start: int, count: int) -> Inputs:
        """Return `count` steps from `start`, or as many as there are."""
        return Inputs(self.nodes[start : start + count], self.edges[start : start + count])

    def part(self, nodes: NDArray[np.intp], edges: NDArray[np.intp]) -> Inputs:
        """Return those of some nodes and edges."""
        return Inputs(self.nodes[:, nodes], self.edges[:, edges])


class NetworkedProblem:
    """In every step each node picks an action x, and the network pays

        Σ over nodes:  node_cost(x, w) + temporal_cost(x, previous, w)
        Σ over edges:  spatial_cost(x of its first node, neighbour = x of its second, z)

    so that constraints(x, w) ≤ 0 and lower ≤ x ≤ upper at each node.

    `action` (x), `previous`, `neighbour`, `inputs` (w) and `edge_inputs` (z) are columns of `casadi.SX`
    symbols. Whatever differs between nodes, edges or steps is an input. The node cost must be strongly
    convex, and the others and the constraints convex.
    """

    def __init__(
        self,
        *,
        action: ca.SX,
        previous: ca.SX,
        neighbour: ca.SX,
        node_cost: ca.SX,
        temporal_cost: ca.SX,
        spatial_cost: ca.SX,
        inputs: ca.SX | None = None,
        edge_inputs: ca.SX | None = None,
        constraints: ca.SX | None = None,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
    ) -> None:
        known = distinct(
            action=symbols("action", action),
            previous=symbols("previous", previous),
            neighbour=symbols("neighbour", neighbour),
            inputs=ca.SX(0, 1) if inputs is None else symbols("inputs", inputs),
            edge_inputs=ca.SX(0, 1) if edge_inputs is None else symbols("edge_inputs", edge_inputs),
        )
        self.action_size = action.numel()
        self.input_size = known["inputs"].numel()
        self.edge_input_size = known["edge_inputs"].numel()
        if previous.numel() != self.action_size or neighbour.numel() != self.action_size:
            raise InputError(f"previous and neighbour must each have {self.action_size} symbols, like action")

        def function(name: str, value: ca.SX, size: int | None, *arguments: str) -> ca.Function:
            allowed = {argument: known[argument] for argument in arguments}
            return ca.Function(name, list(allowed.values()), [expression(name, value, size, allowed)])

        self.node_cost = function("node_cost", node_cost, 1, "action", "inputs")
        self.temporal_cost = function("temporal_cost", temporal_cost, 1, "action", "previous", "inputs")
        self.spatial_cost = function("spatial_cost", spatial_cost, 1, "action", "neighbour", "edge_inputs")
        limits = [] if constraints is None else ca.SX(constraints).elements()
        excesses = ca.vertcat(ca.SX(0, 1), *map(_excess, limits))
        self.constraints = function("constraints", excesses, None, "action", "inputs")
        self.lower = numbers("lower", lower, self.action_size)
        self.upper = numbers("upper", upper, self.action_size)
        if (self.lower > self.upper).any():
            raise InputError(f"lower {self.lower.tolist()} is above upper {self.upper.tolist()}")

    def checked_inputs(
        self, inputs: ArrayLike | None, edge_inputs: ArrayLike | None, nodes: int, edges: int
    ) -> Inputs:
        """Return a user's arrays as `Inputs`. Edge inputs with no axis of steps hold for every step."""
        node_values = _table("inputs", inputs, nodes, self.input_size)
        edge_values = _table("edge_inputs", edge_inputs, edges, self.edge_input_size)
        steps = max(len(node_values), len(edge_values))
        if {len(node_values), len(edge_values)} - {1, steps}:
            raise InputError(f"inputs have {len(node_values)} steps, but edge_inputs {len(edge_values)}")
        return Inputs(
            np.broadcast_to(node_values, (steps, *node_values.shape[1:])),
            np.broadcast_to(edge_values, (steps, *edge_values.shape[1:])),
        )

    def checked_actions(self, name: str, actions: ArrayLike, nodes: int) -> Array:
        """Return an action for each node."""
        table = _table(name, actions, nodes, self.action_size)
        if len(table) != 1:
            raise InputError(f"{name} must have shape ({nodes}, {self.action_size}), not {table.shape}")
        return table[0]


def _table(name: str, values: ArrayLike | None, rows: int, size: int) -> Array:
    """Return an array of shape (steps, rows, size). The steps' axis may be missing, and a size of 1 too."""
    if values is None and not size * rows:
        return np.zeros((1, rows, size))
    table = floats(name, values) if values is not None else np.zeros(0)
    given = table.shape
    if size == 1 and table.shape[-2:] != (rows, 1):
        table = table[..., None]
    if table.ndim == 2:
        table = table[None]
    if table.ndim != 3 or table.shape[1:] != (rows, size) or not len(table):
        raise InputError(f"{name} must have shape (steps, {rows}, {size}), not {given}")
    if not np.isfinite(table).all():
        raise InputError(f"{name} must be finite")
    return table
