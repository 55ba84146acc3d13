"""A step of MPC with confidence coefficients: its closed form, against solving its quadratic program."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.flights.forecast_data import quadrotor_system
from ocp_ros.kernels.layout import Array
from ocp_ros.predictive.confidence import ConfidenceMPC, quadratic_program
from ocp_ros.predictive.linear import LinearSystem
from ocp_ros.predictive.mpc import MPC
from ocp_ros.predictive.planner import transcribe
from ocp_ros.settings import load_config

_ROUNDS = 30  # The median of these is reported.
_CALLS = 20  # In a round.


def run() -> dict[str, Any]:
    cases = {
        "double_integrator": _case(LinearSystem([[1.0, 0.1], [0.0, 1.0]], [0, 0.1], 1, 1), 10),
        "quadrotor": _case(quadrotor_system(load_config(), 3, 100.0), 30),
    }
    return {"speedup": min(case["speedup"] for case in cases.values()), **cases}


def _case(system: LinearSystem, horizon: int) -> dict[str, float]:
    """Every step takes arrays and returns an action. The closed form's also tunes the confidences."""
    random = np.random.default_rng(0)
    samples = [
        (random.normal(size=system.states), random.normal(size=(horizon, system.disturbances)))
        for _ in range(_CALLS)
    ]
    steps: dict[str, Callable[[Array, Array], Array]] = {
        "closed_form_us": ConfidenceMPC(system, horizon, method="mgaps", rate=0.0).step,
        "closed_form_guarded_us": ConfidenceMPC(system, horizon).step,
        "qp_us": _bare_solver(system, horizon),
        "mpc_us": MPC(quadratic_program(system), horizon).step,
    }
    for step in (steps["qp_us"], steps["mpc_us"]):
        if not np.allclose(step(*samples[0]), steps["closed_form_us"](*samples[0]), rtol=1e-5):
            raise AssertionError("the closed form and the solver disagree")
    rounds: dict[str, list[float]] = {name: [] for name in steps}
    for _, (name, step) in itertools.product(range(_ROUNDS), steps.items()):  # In turn, under the same load.
        start = time.thread_time()
        for state, predictions in samples:
            step(state, predictions)
        rounds[name].append((time.thread_time() - start) / _CALLS * 1e6)
    us = {name: float(np.median(times)) for name, times in rounds.items()}
    return {**us, "speedup": us["qp_us"] / us["closed_form_us"]}


def _bare_solver(system: LinearSystem, horizon: int) -> Callable[[Array, Array], Array]:
    """Return CasADi's sparse QP solver on the same program, with nothing around it."""
    quiet = {"print_header": False, "print_iter": False, "print_info": False}
    solver = ca.qpsol("qp", "qrqp", transcribe(quadratic_program(system), horizon), quiet)
    end = np.r_[np.zeros(system.disturbances), horizon, 1.0]

    def step(state: Array, predictions: Array) -> Array:
        known = np.concatenate([state, predictions.ravel(), end])
        return solver(p=known, lbg=0, ubg=0)["x"].full()[: system.actions, 0]

    return step
