"""One vehicle's part in a formation: Localized Predictive Control over its position and velocity.

In each step of `STEP` seconds, vehicle i with position p and velocity v pays

    |p − p*|² + T²·|v − v*|²                      for being off its place p*, v* in the schedule,
    ∫ |acceleration|² dt / (STEP·ω⁴)              for the cubic from its last position and velocity, and
    w·|(p − pⱼ) − (p* − pⱼ*)|²                    for each neighbour j that it is out of shape with.

So it rounds the route's corners before it gets to them, and yields to a neighbour that is pushed off.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import casadi as ca
import numpy as np

from ocp_ros.fleet.schedule import Schedule
from ocp_ros.kernels.layout import Array
from ocp_ros.networked.control.lpc import NodeController
from ocp_ros.networked.control.problem import Inputs, NetworkedProblem
from ocp_ros.networked.graph import Graph

STEP = 0.2  # s between the points of a plan, and between plans.
_SMOOTHING = 4.0  # rad/s, ω: a right angle at 0.5 m/s is rounded with under 2 m/s².
_VELOCITY_TIME = 0.2  # s, T: damps the return to a place.
_SHAPE_WEIGHT = 0.5  # w: neighbours yield, yet the gap to a central plan stays small at two hops.
_LARGEST_YIELD = 0.3  # m of a neighbour's displacement that count. Beyond that the monitor acts.
_RUN_ON = 4  # Steps of the schedule after the plan, so that the controller does not prepare for a stop.


def step_times(first: int, count: int) -> Array:
    """Return the times of some steps. All vehicles count them from the zero of the clock that they share."""
    return np.asarray(STEP * (first + np.arange(count)), dtype=float)


@dataclass(frozen=True)
class Plan:
    """What a vehicle tells its neighbours."""

    first_step: int  # Its first row is for this many `STEP`s on the fleet's clock.
    motion: Array  # A row of position and velocity for each step.
    error: Array  # m: how far the vehicle is from its reference now.

    @property
    def times(self) -> Array:
        """The time of each row."""
        return step_times(self.first_step, len(self.motion))

    def at(self, step: int) -> Array | None:
        """Return the row for a step, or None if the plan is too old or too new to have one."""
        row = step - self.first_step
        return self.motion[row] if 0 <= row < len(self.motion) else None


@functools.cache
def formation_problem() -> NetworkedProblem:
    """Return the costs above. A node's input is its target, and an edge's the offset between its ends."""
    motion, previous, neighbour, target = (
        ca.SX.sym(name, 6) for name in ("x", "previous", "other", "target")
    )
    offset = ca.SX.sym("offset", 3)
    position = motion[:3]
    velocity = motion[3:]
    mean_acceleration = (velocity - previous[3:]) / STEP
    beyond_coasting = position - previous[:3] - STEP * (velocity + previous[3:]) / 2
    mean_square_acceleration = ca.sumsqr(mean_acceleration) + 12 * ca.sumsqr(beyond_coasting) / STEP**4
    return NetworkedProblem(
        action=motion,
        previous=previous,
        neighbour=neighbour,
        inputs=target,
        edge_inputs=offset,
        node_cost=ca.sumsqr(position - target[:3]) + _VELOCITY_TIME**2 * ca.sumsqr(velocity - target[3:]),
        temporal_cost=mean_square_acceleration / _SMOOTHING**4,
        spatial_cost=_SHAPE_WEIGHT * ca.sumsqr(position - neighbour[:3] - offset),
    )


class Planner:
    """Plans for one vehicle from the schedule and the plans of `neighbours`, those within r hops, alone.

    `last` is its latest plan under the schedule before, if it had one.
    """

    def __init__(self, name: str, schedule: Schedule, last: Plan | None = None) -> None:
        self.plan = last
        self._schedule = schedule
        graph = Graph(range(len(schedule.names)), schedule.edges)
        index = schedule.names.index(name)
        self._lpc = NodeController(formation_problem(), graph, index, schedule.horizon, schedule.radius)
        self.neighbours = [schedule.names[node] for node in self._lpc.nodes[1:]]
        row_of = {node: row for row, node in enumerate(self._lpc.nodes)}
        ends = [[row_of[node] for node in edge] for edge in graph.edges[self._lpc.edges]]
        self._firsts, self._seconds = np.array(ends, dtype=np.intp).reshape(-1, 2).T

    def due(self, now: float) -> bool:
        """Return whether it has not yet planned in the present step."""
        return self.plan is None or self.plan.first_step < math.floor(now / STEP)

    def step(self, now: float, error: Array, heard: dict[str, Plan]) -> Plan:
        """Return the vehicle's timed path. `heard` has the latest plan of any neighbours.

        The step that is under way stays as planned. A neighbour whose plan is missing or has run out is
        taken to be at its place, so lost and late plans cost only the yielding.
        """
        step = math.floor(now / STEP)
        horizon = self._schedule.horizon
        motion = self._schedule.targets(step_times(step, 2 + horizon + _RUN_ON), self._lpc.nodes)
        own = motion[:, 0].copy()
        for row in (0, 1):
            if self.plan and (planned := self.plan.at(step + row)) is not None:
                own[row] = planned
        previous = motion[1]
        previous[0] = own[1]
        targets = motion[2 : 2 + horizon]
        offsets = targets[:, self._firsts, :3] - targets[:, self._seconds, :3]
        for row, name in enumerate(self.neighbours, start=1):
            if name in heard and (planned := heard[name].at(step + 1)) is not None:
                # A gust that moves all alike does not change the shape, so only the difference counts.
                displacement = np.clip(heard[name].error - error, -_LARGEST_YIELD, _LARGEST_YIELD)
                previous[row] = planned
                previous[row, :3] += displacement
                targets[:, row, :3] += displacement
        own[2 : 2 + horizon] = self._lpc.plan(previous, Inputs(targets, offsets))
        self.plan = Plan(step, own, error)
        return self.plan
