"""Four simulated vehicles at 100 Hz, each with its own graph and namespace, all at once."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from ocp_ros.flights.metrics import summarise
from ocp_ros.flights.recording import read_flight
from ocp_sim.benchmarks import _live

VEHICLES = 4
_REPORTED = ("crashed", "failure", "rms_error_m", "rate_hz", "latency_p99_ms", "missed_fraction")


def run() -> dict[str, Any]:
    duration = _live.seconds(30)
    with ExitStack() as stack:
        fleet = [
            stack.enter_context(_live.live("cf21_upgrade", {"flight.duration": duration}, seed=seed))
            for seed in range(VEHICLES)
        ]
        for processes, _ in fleet:
            processes.start()
        for processes, _ in fleet:
            processes.running["controller"].wait(duration + 120)
        for processes, _ in fleet:
            processes.stop()
        summaries = [summarise(read_flight(processes.graph.folder)) for processes, _ in fleet]
    return {f"vehicle_{k + 1}": {name: s.get(name) for name in _REPORTED} for k, s in enumerate(summaries)}
