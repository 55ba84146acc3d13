"""What `Flight` adds to a control step, and the time to load a trajectory file or to change to one."""

from __future__ import annotations

import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np

from ocp_ros.quadrotor.controller import Controller
from ocp_ros.quadrotor.mission import Flight, Phase
from ocp_ros.quadrotor.signals import Reference, State
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.settings import Config
from ocp_sim.plant import Plant
from ocp_sim.scenarios import load_scenario


def run() -> dict[str, Any]:
    config = load_scenario()
    states, settings = _states(config), config.without("plant")
    whole = np.min([_step_times(Flight(settings, Controller(settings)), states) for _ in range(5)], axis=0)
    bare = np.min([_step_times(Controller(settings), states, Reference((0, 0, 1))) for _ in range(5)], axis=0)
    return {
        "own_step_us": float(np.median(whole) - np.median(bare)) * 1e6,
        "slowest_step_us": float(whole.max()) * 1e6,
        "set_up_ms": _best(lambda: Flight(settings, Controller(settings))) * 1e3,
        **{f"load_{pieces}_pieces_ms": _load_time(settings, pieces) * 1e3 for pieces in (1_000, 10_000)},
    }


def _states(config: Config) -> list[State]:
    """Return the states of one whole flight, which a new `Flight` will answer in the same way."""
    settings, plant = config.without("plant"), Plant(config)
    flight, command, states = Flight(settings, Controller(settings)), None, []
    while flight.phase is not Phase.LANDED:
        for state in plant.step(command):
            states.append(state)
            command = flight.step(state)
    return states


def _step_times(stepper: Any, states: list[State], *arguments: Any) -> Any:
    times = [time.perf_counter()]
    for state in states:
        stepper.step(state, *arguments)
        times.append(time.perf_counter())
    return np.diff(times)


def _load_time(settings: Config, pieces: int) -> float:
    lap = sine_loop("figure8", 4.0)
    rows = np.column_stack([lap.durations, lap.coefficients.reshape(len(lap.durations), -1)])
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder, "path.csv"), np.resize(rows, (pieces, rows.shape[1])), "%.6f", ",")
        settings = settings.replace({"trajectory.name": str(path)})
        return _best(lambda: Flight(settings, Controller(settings)))


def _best(work: Any) -> float:
    return min(timeit.repeat(work, number=1, repeat=5))
