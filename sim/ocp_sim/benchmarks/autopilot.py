"""`Autopilot` with everything on, on the samples of a simulated flight with motion capture.

Each step is timed with the pose that came before it. An ordinary CasADi call of the thesis's step is timed
between the rounds, as the unit that carries over to other machines.
"""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from ocp_ros import Autopilot, Pose, Reference, State
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.benchmarks._plain_step import plain_casadi_step
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario

_ROUNDS = 5
_PLAIN_CALLS = 2000


def run() -> dict[str, Any]:
    config = load_scenario("detuned")
    log = fly(config)
    samples = [_sample(RECORD.split(row)) for row in log.steps[log.tracking]]
    plain_step = plain_casadi_step()
    steps = []
    plain_steps = []
    for _ in range(_ROUNDS):
        pilot = Autopilot(config.without("plant"))
        for pose, state, reference in samples:
            start = time.perf_counter()
            pilot.observe(pose)
            pilot.step(state, reference)
            steps.append(time.perf_counter() - start)
        for _ in range(_PLAIN_CALLS):
            start = time.perf_counter()
            plain_step()
            plain_steps.append(time.perf_counter() - start)

    steps_us = 1e6 * np.array(steps)
    plain_us = 1e6 * float(np.median(plain_steps))
    return {
        "median_us": float(np.median(steps_us)),
        "mean_us": float(steps_us.mean()),
        "p99_us": float(np.percentile(steps_us, 99)),
        "max_us": float(steps_us.max()),
        "plain_casadi_step_us": plain_us,
        "mean_in_plain_calls": float(steps_us.mean()) / plain_us,
        "p99_in_plain_calls": float(np.percentile(steps_us, 99)) / plain_us,
    }


def _sample(step: Any) -> tuple[Pose, State, Reference]:
    """Return what the controller was given at one recorded step."""
    pose = Pose(float(step.pose_time), step.pose_position, step.pose_quaternion_xyzw)
    state = State(
        time=float(step.time),
        position=step.reported_position,
        velocity=step.reported_velocity,
        quaternion_xyzw=step.reported_quaternion_xyzw,
        body_rates=step.body_rates,
        specific_force=step.specific_force,
    )
    reference = Reference(
        step.target_position, step.target_velocity, step.target_acceleration, step.target_jerk
    )
    return pose, state, reference
