"""One M-GAPS step of the thesis's problem: compiled, as an ordinary CasADi call, and in jitted JAX."""

from __future__ import annotations

import timeit
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from ocp_ros.learning.mgaps import MGaps
from ocp_ros.quadrotor import thesis
from ocp_sim.benchmarks._plain_step import plain_casadi_step

_ROUNDS = 200  # The median of these is reported.
_CALLS = 100  # In a round: far longer than the clock's tick.


def run() -> dict[str, Any]:
    problem = thesis.thesis_problem()
    tuner = MGaps(problem, thesis.GRADIENT_RATE)
    plain = plain_casadi_step()
    arguments = plain.args
    state, target = arguments[:2]
    tuner.step(state, target)

    calls: dict[str, Callable[[], Any]] = {
        "step_us": tuner.run,
        "public_step_us": lambda: tuner.step(state, target),
        "plain_casadi_step_us": plain,
    }
    if find_spec("jax"):
        from ocp_sim.benchmarks._jax_step import jitted_step

        step = jitted_step()
        if not np.allclose(step(*arguments)[0], plain()[0].full(), atol=1e-9):
            raise AssertionError("the JAX step computes something else")
        calls["jax_step_us"] = lambda: step(*arguments)[1].block_until_ready()

    rounds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(_ROUNDS):  # In turn, so that all see the same load.
        for name, call in calls.items():
            tuner.reset(problem.initial)
            rounds[name].append(timeit.timeit(call, number=_CALLS) / _CALLS * 1e6)
    us = {name: float(np.median(times)) for name, times in rounds.items()}
    return {
        "jax_step_us": None,
        **us,
        "speedup": us["plain_casadi_step_us"] / us["step_us"],
        "public_speedup": us["plain_casadi_step_us"] / us["public_step_us"],
        "compiled": tuner.kernel.compiled,
    }
