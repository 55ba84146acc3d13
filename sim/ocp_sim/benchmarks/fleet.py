"""Fleets in lock step: time against their size, and a formation planner's step and gap to the optimum."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

import numpy as np

from ocp_ros.fleet import shapes, tasks
from ocp_ros.fleet.keep_out import KeepOut
from ocp_ros.fleet.moves import assign
from ocp_ros.fleet.planner import STEP, Planner, formation_problem, step_times
from ocp_ros.fleet.roster import Roster
from ocp_ros.fleet.schedule import Route, Schedule
from ocp_ros.networked.control.study import Instance
from ocp_ros.networked.graph import Graph
from ocp_sim.fleet.lockstep import FleetSimulation
from ocp_sim.scenarios import load_scenario

_SIZES = (5, 15, 50)  # Vehicles.
_SPACING = 0.7  # m
_KEEP_OUT = KeepOut(0.3, 0.6)  # m: the default one.
_PLANNED_STEPS = 45  # To the end of `corner_schedule`, and a second more.


def run() -> dict[str, Any]:
    _fly(2, tasks.FlyTrajectory())  # Loads the kernels.
    return {
        "trajectory": {f"{size}_vehicles": _fly(size, tasks.FlyTrajectory()) for size in _SIZES},
        "formation": {
            f"{size}_vehicles": _fly(size, tasks.Formation("grid", "circle", duration=4))
            for size in _SIZES[::2]
        },
        "planner_step_us": {f"{size}_vehicles": _planner_step(size) for size in (*_SIZES, 200)},
        "gap_to_optimum": {
            f"radius_{radius}": gap_to_optimum(_changing(corner_schedule("grid", 16), "circle"), radius)
            for radius in (1, 2, 3)
        },
    }


def corner_schedule(shape: str, count: int) -> Schedule:
    """Return the schedule of a shape that sets off at 0.5 m/s, turns a right angle, and stops."""
    offsets = shapes.places(shape, count, _SPACING, _KEEP_OUT)
    corners = np.array([[0.0, 0.0, 1.0], [1.5, 0.0, 1.0], [1.5, 1.5, 1.0]])
    return Schedule(
        issued=0.0,
        names=[f"cf{index}" for index in range(count)],
        edges=shapes.neighbours(offsets),
        route=Route(np.array([0.0, 3.0, 6.0]), corners, duration=6.0),
        start=1.2,
        route_start=0.0,
        old_offsets=offsets,
        offsets=offsets,
        change_start=1.2,
        change_duration=4.0,
        horizon=8,
        radius=2,
    )


def gap_to_optimum(schedule: Schedule, radius: int) -> float:
    """Return the share by which LPC costs more than one planner that knows all of a schedule."""
    graph = Graph(range(len(schedule.names)), schedule.edges)
    targets = schedule.targets(step_times(0, _PLANNED_STEPS), np.arange(len(graph)))
    firsts, seconds = graph.edges.T
    offsets = targets[:, firsts, :3] - targets[:, seconds, :3]
    instance = Instance(formation_problem(), graph, targets[0], targets, offsets)
    return instance.cost(instance.run(schedule.horizon, radius)) / instance.cost(instance.optimum()) - 1


def _changing(schedule: Schedule, shape: str) -> Schedule:
    """Return the schedule with a change to another shape on its way."""
    offsets = assign(schedule.offsets, shapes.places(shape, len(schedule.names), _SPACING, _KEEP_OUT))
    return replace(schedule, offsets=offsets, edges=shapes.neighbours(offsets))


def _planner_step(size: int) -> dict[str, float]:
    """Time whole steps in a grid: the targets, the neighbours' plans and LPC."""
    schedule = corner_schedule("grid", size)
    planners = {name: Planner(name, schedule) for name in schedule.names}
    error = np.zeros(3)
    plans = {name: planner.step(0.0, error, {}) for name, planner in planners.items()}  # Builds the programs.
    times = []
    for step in range(1, _PLANNED_STEPS):
        for name, planner in planners.items():
            start = time.thread_time()
            plans[name] = planner.step(STEP * (step + 0.5), error, plans)
            times.append(1e6 * (time.thread_time() - start))
    return {"mean": float(np.mean(times)), "p99": float(np.percentile(times, 99))}


def _fly(size: int, task: tasks.Task) -> dict[str, Any]:
    config = load_scenario("figure8", overrides={"flight.duration": 4.0, "safety.space": (10.0, 10.0, 2.5)})
    homes = {
        f"cf{index}": home for index, home in enumerate(shapes.places("grid", size, _SPACING, _KEEP_OUT))
    }
    start = time.process_time()
    fleet = FleetSimulation(Roster(homes, config))
    outcome = fleet.start(task).wait().outcome
    fleet.finish()
    seconds = time.process_time() - start
    return {
        "outcome": outcome.value,
        "simulated_s": fleet.time,
        "cpu_s": seconds,
        "cpu_ms_per_vehicle_second": 1e3 * seconds / fleet.time / size,
        "min_separation_m": fleet.separation.least,
    }
