"""Localized Predictive Control on a grid: a node's time, and the gap to the optimum."""

from __future__ import annotations

import time
from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.networked.control.lpc import LocalizedPredictiveControl
from ocp_ros.networked.control.problem import NetworkedProblem
from ocp_ros.networked.control.study import Instance
from ocp_ros.networked.graph import Graph

_HORIZON = 6  # Steps: the radius then makes nearly all of the gap.
_RADIUS = 2  # Hops, as formations use.
_SIDES = (3, 7, 20)  # Of the square grids that are timed.
_TIMED_STEPS = 5  # Of every node, so 45 or more in all.
_WEIGHTS = ((1.0, 0.25), (1.0, 1.0), (4.0, 1.0), (4.0, 4.0))  # Temporal and spatial, over the node cost's.
_TIGHT_BOUND = 1.0  # Binds for about a third of the targets.


def tracking_problem(temporal: float, spatial: float, size: int = 3, **limits: Any) -> NetworkedProblem:
    """Return the problem of staying near a target, near the last action, and near the neighbours."""
    x, previous, neighbour, target = (
        ca.SX.sym(name, size) for name in ("x", "previous", "neighbour", "target")
    )
    return NetworkedProblem(
        action=x,
        previous=previous,
        neighbour=neighbour,
        inputs=target,
        node_cost=ca.sumsqr(x - target),
        temporal_cost=temporal * ca.sumsqr(x - previous),
        spatial_cost=spatial * ca.sumsqr(x - neighbour),
        **limits,
    )


def random_instance(problem: NetworkedProblem, graph: Graph, steps: int, seed: int = 0) -> Instance:
    """Return an instance whose targets are independent in every node and step, which is hard for LPC."""
    targets = np.random.default_rng(seed).normal(size=(steps, len(graph), problem.action_size))
    return Instance(problem, graph, np.zeros(targets.shape[1:]), targets)


def run() -> dict[str, Any]:
    free = tracking_problem(1.0, 0.25)
    bounded = tracking_problem(1.0, 0.25, lower=-_TIGHT_BOUND, upper=_TIGHT_BOUND)
    return {
        "node_step_us": {f"{side * side}_nodes": _step_time(free, side) for side in _SIDES},
        "bounded_node_step_us": {f"{side * side}_nodes": _step_time(bounded, side) for side in _SIDES},
        **{f"temporal_{t:g}_spatial_{s:g}": _gaps(tracking_problem(t, s, size=1)) for t, s in _WEIGHTS},
    }


def _step_time(problem: NetworkedProblem, side: int) -> float:
    instance = random_instance(problem, Graph.grid(side, side), _HORIZON + _TIMED_STEPS)
    lpc = LocalizedPredictiveControl(problem, instance.graph, _HORIZON, _RADIUS)
    actions = lpc.step(instance.start, instance.inputs.nodes)  # This builds the programs.
    start = time.process_time()
    for step in range(1, _TIMED_STEPS + 1):
        actions = lpc.step(actions, instance.inputs.nodes[step:])
    return 1e6 * (time.process_time() - start) / _TIMED_STEPS / len(instance.graph)


def _gaps(problem: NetworkedProblem) -> dict[str, float]:
    instance = random_instance(problem, Graph.grid(5, 5), steps=30)
    decay = instance.decay(horizons=(2, 3, 4, 5, 6, 10), radii=(1, 2, 3, 4, 9))
    least = instance.cost(instance.optimum())
    return {
        "gap_at_k6_r2": instance.cost(instance.run(_HORIZON, _RADIUS)) / least - 1,
        "gap_at_k6_r3": instance.cost(instance.run(_HORIZON, _RADIUS + 1)) / least - 1,
        "horizon_rate": decay.horizon_rate,
        "radius_rate": decay.radius_rate,
    }
