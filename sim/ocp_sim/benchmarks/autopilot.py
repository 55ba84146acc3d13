"""`Autopilot` with everything on: it flies a `Path` on the simulated vehicle, with motion capture, and tunes.

Each step is timed with the poses that came before it. An ordinary CasADi call of the thesis's step is timed
between the flights, as the unit that carries over to other machines.
"""

from __future__ import annotations

import time
import timeit
from typing import Any

import numpy as np

from ocp_ros import Autopilot, Pose
from ocp_sim.benchmarks._plain_step import plain_casadi_step
from ocp_sim.outside.cases import CASES, DURATION, START
from ocp_sim.plant import Plant
from ocp_sim.scenarios import load_scenario

_FLIGHTS = 5
_PLAIN_CALLS = 2000  # After each flight.


def run() -> dict[str, Any]:
    plain_step = plain_casadi_step()
    steps = []
    plain_steps = []
    for seed in range(_FLIGHTS):
        steps += _timed_flight(seed)
        plain_steps += timeit.repeat(plain_step, number=1, repeat=_PLAIN_CALLS)

    steps_us = 1e6 * np.array(steps)
    mean_us = float(steps_us.mean())
    p99_us = float(np.percentile(steps_us, 99))
    plain_us = 1e6 * float(np.median(plain_steps))
    return {
        "median_us": float(np.median(steps_us)),
        "mean_us": mean_us,
        "p99_us": p99_us,
        "max_us": float(steps_us.max()),
        "plain_casadi_step_us": plain_us,
        "mean_in_plain_calls": mean_us / plain_us,
        "p99_in_plain_calls": p99_us / plain_us,
    }


def _timed_flight(seed: int) -> list[float]:
    """Return the seconds that the autopilot took for each state."""
    config = load_scenario("detuned", overrides={"plant.start": START})
    plant = Plant(config, seed)
    pilot = Autopilot(config.without("plant"))
    path = CASES["figure8"].path(seed)
    command = None
    durations = []
    busy = 0.0
    while plant.time < DURATION:
        for sample in plant.step(command):
            start = time.perf_counter()
            if isinstance(sample, Pose):
                pilot.observe(sample)
                busy += time.perf_counter() - start
                plant.forward(sample)
            else:
                command = pilot.step(sample, path)
                durations.append(busy + time.perf_counter() - start)
                busy = 0.0
    if plant.crashed:
        raise AssertionError("the vehicle crashed, so these are not the steps of a working flight")
    return durations
