"""One M-GAPS step of the thesis's problem as an ordinary CasADi call: the unit of the speed benchmarks."""

from __future__ import annotations

import functools
from typing import Any

import casadi as ca
import numpy as np

from ocp_ros.learning.mgaps import MGaps
from ocp_ros.quadrotor import thesis


def plain_casadi_step() -> functools.partial[Any]:
    """Return the call, bound to (state, target, parameters, sensitivity).

    Only what changes is passed in and out, which makes it the cheapest ordinary call.
    """
    problem = thesis.thesis_problem()
    tuner = MGaps(problem, thesis.GRADIENT_RATE)
    random = np.random.default_rng(0)
    state = random.normal(0, 0.02, thesis.STATE.size)
    target = random.normal(0, 0.02, thesis.TARGET.size)
    tuner.step(state, target)
    graph = tuner.kernel.graph
    changing = graph.sx_in()[:4]
    results = graph.call([*changing, thesis.GRADIENT_RATE, problem.lower, problem.upper])
    plain = ca.Function("plain", changing, results[:2])
    return functools.partial(plain, state, target, problem.initial, tuner.kernel["sensitivity"].copy())
