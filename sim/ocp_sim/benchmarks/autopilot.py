"""`Autopilot.step` with the guarded tuner and the Kalman estimator, on the states of a simulated flight."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from ocp_ros import Autopilot, Reference, State
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario


def run() -> dict[str, Any]:
    config = load_scenario("detuned")
    log = fly(config)
    pilot, times = Autopilot(config.without("plant")), []
    for row in log.steps[log.tracking]:
        now = RECORD.split(row)
        state = State(float(now.time), now.position, now.velocity, now.quaternion_xyzw, now.body_rates)
        reference = Reference(
            now.target_position, now.target_velocity, now.target_acceleration, now.target_jerk
        )
        start = time.perf_counter()
        pilot.step(state, reference)
        times.append((time.perf_counter() - start) * 1e6)
    return {
        "median_us": float(np.median(times)),
        "mean_us": float(np.mean(times)),
        "p99_us": float(np.percentile(times, 99)),
    }
