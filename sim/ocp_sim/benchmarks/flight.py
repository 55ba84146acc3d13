"""What `Flight` and a `Path` add to a control step, and what loading a trajectory file costs."""

from __future__ import annotations

import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path as File
from typing import Any

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.clock_check import ClockCheck
from ocp_ros.quadrotor.control.controller import Controller
from ocp_ros.quadrotor.mission import Flight, Phase
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.thrust import expected_thrust_to_weight
from ocp_ros.quadrotor.path_follower import PathFollower
from ocp_ros.quadrotor.signals import Reference, State
from ocp_ros.quadrotor.trajectories import loading
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.spline import XYZ
from ocp_ros.settings import Config
from ocp_sim.outside.cases import CASES, PERIOD
from ocp_sim.plant import Plant
from ocp_sim.scenarios import load_scenario

_REPEATS = 5  # The least time of so many is the one that other programs did not disturb.
_LAP = sine_loop("figure8", 6.0)
_HOUR: Array = np.arange(0, 3600, PERIOD, dtype=float)  # s: the longest waypoint file, at 100 Hz.
_TICK = 0.002  # s: a 500 Hz loop, whose longest wait is measured while a file loads.


def run() -> dict[str, Any]:
    config = load_scenario(overrides={"plant.sensing": "clean"})
    settings = config.without("plant")
    states = _states(config)
    hover = Reference((0, 0, 1))
    whole = _step_times(lambda: Flight(settings, Controller(settings)).step, states)
    bare = _step_times(lambda: Controller(settings).step, states, hover)
    an_hour = Path(_HOUR, _LAP.points_at(_HOUR % _LAP.duration)[:, XYZ])
    return {
        "own_step_us": float(np.median(whole) - np.median(bare)) * 1e6,
        "slowest_step_us": float(whole.max()) * 1e6,
        "set_up_ms": _best(lambda: Flight(settings, Controller(settings))) * 1e3,
        **{f"load_{pieces}_pieces_ms": _load_time(settings, pieces) * 1e3 for pieces in (1_000, 10_000)},
        "load_an_hour_in_flight": _load_in_flight(settings, an_hour),
        "path_of_an_hour": _path_cost(settings, an_hour),
        "path_with_corners": _path_cost(settings, CASES["zigzag"].path(seed=0)),
    }


def _states(config: Config) -> list[State]:
    """Return the states of one whole flight, which a new `Flight` will answer in the same way."""
    settings = config.without("plant")
    plant = Plant(config)
    flight = Flight(settings, Controller(settings))
    command = None
    states = []
    while flight.phase is not Phase.LANDED:
        for state in plant.step(command):
            assert isinstance(state, State), "clean sensing has no poses"
            states.append(state)
            command = flight.step(state)
    return states


def _step_times(make_step: Callable[[], Callable[..., Any]], states: list[State], *arguments: Any) -> Array:
    """Return each state's least time over several flights, in s."""
    flights = []
    for _ in range(_REPEATS):
        step = make_step()
        times = [time.perf_counter()]
        for state in states:
            step(state, *arguments)
            times.append(time.perf_counter())
        flights.append(np.diff(times))
    return np.min(flights, axis=0)


def _path_cost(settings: Config, path: Path) -> dict[str, float]:
    """Return what look-ahead adds to each step of `Autopilot`, over 30 s. The slowest steps are its plans."""
    states = [State(moment, path.position_at(moment)) for moment in _HOUR[:3000].tolist()]
    times = 1e6 * _step_times(
        lambda: PathFollower(Controller(settings), ClockCheck()).reference, states, path
    )
    return {
        "median_us": float(np.median(times)),
        "mean_us": float(times.mean()),
        "p99_us": float(np.percentile(times, 99)),
        "slowest_us": float(times.max()),
    }


def _load_time(settings: Config, pieces: int) -> float:
    rows = np.column_stack([_LAP.durations, _LAP.coefficients.reshape(len(_LAP.durations), -1)])
    with tempfile.TemporaryDirectory() as folder:
        file = File(folder, "path.csv")
        np.savetxt(file, np.resize(rows, (pieces, rows.shape[1])), "%.6f", ",")
        settings = settings.replace({"trajectory.name": str(file)})
        return _best(lambda: Flight(settings, Controller(settings)))


def _load_in_flight(settings: Config, path: Path) -> dict[str, float]:
    """Return how long a file of waypoints takes to load, and the most CPU time that one cycle lost to it."""
    fence = Fence(settings)
    place = (fence.hover_point, 0.0, fence.inner_low, fence.inner_high)
    with tempfile.TemporaryDirectory() as folder:
        file = File(folder, "waypoints.csv")
        np.savetxt(file, np.column_stack([path.times, path.positions]), "%.5f", ",", header="t,x,y,z")
        settings = settings.replace({"trajectory.name": str(file)})
        began = time.perf_counter()
        used = [time.process_time()]
        future = loading.load(settings, expected_thrust_to_weight(settings), place)
        while not future.done():
            used.append(time.process_time())
            time.sleep(_TICK)
        future.result().placed(*place).fitted(expected_thrust_to_weight(settings))
        used.append(time.process_time())
        return {"ready_after_s": time.perf_counter() - began, "busiest_cycle_ms": 1e3 * np.diff(used).max()}


def _best(work: Callable[[], Any]) -> float:
    return min(timeit.repeat(work, number=1, repeat=_REPEATS))
