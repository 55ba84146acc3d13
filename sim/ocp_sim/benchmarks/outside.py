"""Six cases in crazyflow and in RotorPy: `Autopilot` beside nonlinear MPC that is told the true loop.

`OCP_BENCH_SIMULATORS`, `OCP_BENCH_CASES` and `OCP_BENCH_SEEDS` are lists that choose a part of it.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from importlib import import_module
from typing import Any

import numpy as np

from ocp_sim.outside.cases import CASES, Case
from ocp_sim.outside.flight import Score, Vehicle, autopilot, fly
from ocp_sim.rivals.mpc import MpcTuning, NonlinearMpc

_VEHICLES = {"crazyflow": "CrazyflowVehicle", "rotorpy": "RotorPyVehicle"}
_SEEDS = ("101", "102", "103")  # Both controllers were tuned on seeds below 12.
# The rival's best for each kind of case, where ours has one setting for all. At 18 rad/s of tilt bandwidth it
# loses the vehicle in the wind, and at 15.5 on half of the zigzags.
_IN_STILL_AIR = MpcTuning(tilt_bandwidth=15.5, thrust_bandwidth=26.0, force_drift=0.4)
_IN_WIND = MpcTuning(tilt_bandwidth=15.5, thrust_bandwidth=26.0, force_drift=1.5, most_rate=6.0)
_AT_CORNERS = MpcTuning(tilt_bandwidth=14.0, thrust_bandwidth=22.0, force_drift=1.0, most_rate=6.0)


def run() -> dict[str, Any]:
    seeds = [int(seed) for seed in _chosen("SEEDS", _SEEDS)]
    results: dict[str, Any] = {}
    for simulator in _chosen("SIMULATORS", _VEHICLES):
        try:
            with redirect_stdout(sys.stderr):  # MuJoCo prints as it loads.
                module = import_module(f"ocp_sim.outside.{simulator}_vehicle")
                vehicle = getattr(module, _VEHICLES[simulator])()
        except ModuleNotFoundError as error:
            results[simulator] = {"skipped": f"needs {error.name}"}
            continue
        results[simulator] = {name: _compare(vehicle, CASES[name], seeds) for name in _chosen("CASES", CASES)}
    return results


def _chosen(name: str, default: Iterable[str]) -> list[str]:
    return os.environ.get(f"OCP_BENCH_{name}", "").replace(",", " ").split() or list(default)


def _rival_tuning(case: Case) -> MpcTuning:
    if case.zigzag:
        return _AT_CORNERS
    return _IN_WIND if case.windy else _IN_STILL_AIR


def _compare(vehicle: Vehicle, case: Case, seeds: list[int]) -> dict[str, Any]:
    tuning = _rival_tuning(case)
    ours = _over_seeds([fly(vehicle, autopilot(vehicle), case, seed) for seed in seeds])
    rival = _over_seeds([fly(vehicle, NonlinearMpc(vehicle.actuation, tuning), case, seed) for seed in seeds])
    return {
        "ours": ours._asdict(),
        "mpc": rival._asdict(),
        "error_ratio": ours.rms_error_m / rival.rms_error_m,
        "effort_ratio": max(ours.rate_effort / rival.rate_effort, ours.thrust_effort / rival.thrust_effort),
    }


def _over_seeds(scores: list[Score]) -> Score:
    mean = Score(*np.mean(scores, axis=0).tolist())
    return mean._replace(max_error_m=max(score.max_error_m for score in scores))
