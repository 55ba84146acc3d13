"""A tuner's step and first build on dense nonlinear robots, up to 50 states and 100 parameters."""

from __future__ import annotations

import os
import tempfile
import time
from typing import Any
from unittest import mock

import casadi as ca
import numpy as np

from ocp_ros.learning.problem import Problem
from ocp_ros.learning.tuners import make_tuner

SIZES = ((5, 10), (10, 20), (25, 50), (5, 100), (50, 10), (50, 100))  # States, parameters.
_STEPS = 3000  # Enough to take in the tuner's slower decisions many times.
_DECAY = 0.8  # Of the state in a step: stable, with a memory of a few steps.


def run() -> dict[str, Any]:
    """`exponent` is the slope of log time on log(states² × parameters): at most 1 if it grows no faster."""
    figures: dict[str, Any] = {}
    work = np.log([states**2 * parameters for states, parameters in SIZES])
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, OCP_ROS_CACHE=cache):
        for method in ("mgaps", "guarded"):
            cases = {f"{n} states, {d} parameters": _case(method, n, d) for n, d in SIZES}
            times = np.log([case["step_us"] for case in cases.values()])
            figures[method] = {"exponent": float(np.polyfit(work, times, 1)[0]), **cases}
    return figures


def dense_problem(states: int, parameters: int) -> Problem:
    """Return a stable robot in which every state drives every other, and each parameter is a gain."""
    random = np.random.default_rng(0)
    actions = max(2, parameters // states)
    rotation, _ = np.linalg.qr(random.normal(size=(states, states)))
    action_matrix = random.normal(size=(states, actions)) / np.sqrt(states)
    x = ca.SX.sym("x", states)
    u = ca.SX.sym("u", actions)
    k = ca.SX.sym("k", parameters)
    gains = ca.vertcat(k, ca.SX(states * actions - parameters, 1)).reshape((actions, states))
    dynamics = _DECAY * rotation @ ca.tanh(x) + action_matrix @ u
    return Problem(
        state=x,
        action=u,
        parameters=k,
        dynamics=dynamics,
        policy=-gains @ x,
        residuals=ca.vertcat(x, u),
        initial=0,
    )


def _case(method: str, states: int, parameters: int) -> dict[str, float]:
    problem = dense_problem(states, parameters)
    builds = []
    for _ in range(2):
        start = time.perf_counter()
        tuner = make_tuner(problem, method)
        builds.append(time.perf_counter() - start)
    visited = np.random.default_rng(0).normal(size=(_STEPS, states))
    start = time.thread_time()
    for state in visited:
        tuner.step(state)
    step = (time.thread_time() - start) / _STEPS * 1e6
    return {"step_us": step, "first_build_s": builds[0], "cached_build_s": builds[1]}
