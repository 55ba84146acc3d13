"""`ocp sim` with the tuner on, against RotorPy's own simulation loop and controller on the same flight."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from ocp_ros.flights.laps import rms
from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.records import RECORD
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario


def run() -> dict[str, Any]:
    config = load_scenario("figure8")
    log = fly(config)
    flight = min(_seconds(lambda: fly(config)) for _ in range(5))
    with tempfile.TemporaryDirectory() as folder:
        words = [sys.executable, "-m", "ocp_ros", "sim", "--out", folder]
        command = min(
            _seconds(lambda: subprocess.run(words, check=True, capture_output=True)) for _ in range(3)
        )
    results = {"simulated_s": float(log.elapsed[-1]), "flight_s": flight, "command_with_report_s": command}
    if not find_spec("rotorpy"):
        return results | {"rotorpy": "not installed"}
    # RotorPy's default is 100 Hz. Our plant, like a real rate loop, steps at 500 Hz.
    return results | {f"rotorpy_{rate}_hz": _rotorpy(log, rate, flight, command) for rate in (100, 500)}


def _rotorpy(log: FlightLog, rate: int, flight: float, command: float) -> dict[str, float]:
    """Fly the log's reference. RotorPy's imports are not timed, and it writes no report."""
    from rotorpy.controllers.quadrotor_control import SE3Control
    from rotorpy.environments import Environment
    from rotorpy.vehicles.crazyflie_params import quad_params
    from rotorpy.vehicles.multirotor import Multirotor

    environment = Environment(Multirotor(quad_params), SE3Control(quad_params), _Replay(log), sim_rate=rate)
    seconds = _seconds(lambda: environment.run(t_final=log.elapsed[-1], terminate=False))
    result = environment.result
    return {
        "simulated_s": float(result["time"][-1]),
        "rms_error_m": rms(np.linalg.norm(result["state"]["x"] - result["flat"]["x"], axis=1)),
        "flight_s": seconds,
        "over_our_flight": seconds / flight,
        "over_our_command": seconds / command,
    }


class _Replay:
    """A flight's reference as a RotorPy trajectory."""

    def __init__(self, log: FlightLog) -> None:
        self._rate = log.setting("nominal.rate")
        still = {"x_ddddot": np.zeros(3), "yaw": 0.0, "yaw_dot": 0.0, "yaw_ddot": 0.0}
        jets = log.steps[:, RECORD.span("target_position", "target_jerk")].reshape(-1, 4, 3)
        self._points = [
            dict(zip(("x", "x_dot", "x_ddot", "x_dddot"), jet, strict=True)) | still for jet in jets
        ]

    def update(self, time: float) -> dict[str, Any]:
        return self._points[round(min(time * self._rate, len(self._points) - 1))]


def _seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
