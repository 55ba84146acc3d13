"""The problem over a window of nodes and steps, with the actions on its boundary fixed (equation 3.14)."""

from __future__ import annotations

import functools

import casadi as ca
import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.networked.control.problem import Inputs, NetworkedProblem
from ocp_ros.networked.control.program import ConvexProgram

Edges = tuple[tuple[int, int], ...]
_CACHED_SHAPES = 1024  # A grid has a few dozen shapes of neighbourhood, and an irregular graph one a node.


class Window:
    """The first `free_nodes` of `nodes` choose their actions for the first `free_steps` of `steps`.

    All other actions are the boundary, and are fixed at the minimisers of their node costs. With `may_end`,
    the problem may end inside the window, and only node costs are paid after that, as in the thesis.
    """

    def __init__(
        self,
        problem: NetworkedProblem,
        edges: Edges,
        nodes: int,
        free_nodes: int,
        steps: int,
        free_steps: int,
        may_end: bool = False,
    ) -> None:
        self._problem = problem
        self._shape = (steps, nodes, problem.action_size)
        self._free = np.zeros((steps, nodes), dtype=bool)
        self._free[:free_steps, :free_nodes] = True
        self._fixed = ~self._free

        # Matrices of symbols, with a column for each step's each node or edge.
        actions = ca.SX.sym("x", problem.action_size, steps * nodes)
        start = ca.SX.sym("previous", problem.action_size, nodes)
        inputs = ca.SX.sym("w", problem.input_size, steps * nodes)
        edge_inputs = ca.SX.sym("z", problem.edge_input_size, steps * len(edges))
        free = np.flatnonzero(self._free).tolist()
        fixed = np.flatnonzero(self._fixed).tolist()

        before = ca.horzcat(start, actions)[:, : steps * nodes]
        cost = ca.sum2(problem.node_cost.map(steps * nodes)(actions, inputs))
        temporal = problem.temporal_cost.map(steps * nodes)(actions, before, inputs)
        interaction = ca.sum1(ca.reshape(temporal, nodes, steps))  # Of each step.
        if edges:
            ends = nodes * np.arange(steps)[:, None, None] + np.array(edges)
            firsts = actions[:, ends[..., 0].ravel().tolist()]
            seconds = actions[:, ends[..., 1].ravel().tolist()]
            spatial = problem.spatial_cost.map(steps * len(edges))(firsts, seconds, edge_inputs)
            interaction += ca.sum1(ca.reshape(spatial, len(edges), steps))
        # 1 for each step before the end. Where it is left out, the Hessian may be constant.
        paid = ca.SX.sym("paid", steps)
        cost += interaction @ paid if may_end else ca.sum2(interaction)
        known = ca.veccat(start, inputs, edge_inputs, actions[:, fixed], paid)
        self._inside = _program(problem, actions[:, free], inputs[:, free], known, cost)
        self._boundary = _minimisers(problem, len(fixed)) if fixed else None

    def solve(self, previous: Array, inputs: Inputs) -> Array:
        """Return the actions of every step and node, the boundary's included. Short inputs hold or end."""
        steps = np.arange(self._shape[0])
        paid = steps < len(inputs)
        rows = np.minimum(steps, len(inputs) - 1)
        inputs = Inputs(inputs.nodes[rows], inputs.edges[rows])
        actions = np.empty(self._shape)
        actions[:] = previous
        size = self._problem.action_size
        if self._boundary:
            best = self._boundary.solve(inputs.nodes[self._fixed].ravel(), actions[self._fixed].ravel())
            actions[self._fixed] = best.reshape(-1, size)
        known = np.concatenate([previous, inputs.nodes, inputs.edges, actions[self._fixed], paid], axis=None)
        actions[self._free] = self._inside.solve(known, actions[self._free].ravel()).reshape(-1, size)
        return actions


shared_window = functools.lru_cache(maxsize=_CACHED_SHAPES)(Window)


@functools.lru_cache(maxsize=_CACHED_SHAPES)
def _minimisers(problem: NetworkedProblem, count: int) -> ConvexProgram:
    """Return the program of `count` separate node costs."""
    actions = ca.SX.sym("x", problem.action_size, count)
    inputs = ca.SX.sym("w", problem.input_size, count)
    cost = ca.sum2(problem.node_cost.map(count)(actions, inputs))
    return _program(problem, actions, inputs, ca.vec(inputs), cost)


def _program(
    problem: NetworkedProblem, actions: ca.SX, inputs: ca.SX, known: ca.SX, cost: ca.SX
) -> ConvexProgram:
    count = actions.size2()
    constraints = ca.vec(problem.constraints.map(count)(actions, inputs))
    lower = np.tile(problem.lower, count)
    upper = np.tile(problem.upper, count)
    return ConvexProgram(ca.vec(actions), known, cost, constraints, lower, upper)
