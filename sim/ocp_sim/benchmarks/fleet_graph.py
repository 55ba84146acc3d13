"""Eight simulated vehicles as nodes at 100 Hz, tuned and recorded on a figure-8: timing and memory."""

from __future__ import annotations

import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from ocp_ros.fleet.roster import Roster
from ocp_ros.nodes import topics
from ocp_ros.nodes.client import Client
from ocp_ros.nodes.fleet_graph import describe_fleet
from ocp_ros.nodes.messages import Report
from ocp_ros.nodes.runner import Processes
from ocp_sim.benchmarks import _live
from ocp_sim.scenarios import load_scenario

_HOMES = {f"cf{n + 1}": (2.6 * (n % 4), 2.0 * (n // 4), 0.0) for n in range(8)}  # m: room for each figure-8.
_SETTINGS = {"flight.duration": 0, "flight.auto_take_off": False, "safety.space": (12, 5, 2.5)}


def run() -> dict[str, Any]:
    duration = _live.seconds(30)
    config = load_scenario("detuned", overrides=_SETTINGS)
    roster = Roster(_HOMES, {name: config.replace({"plant.start": home}) for name, home in _HOMES.items()})
    with tempfile.TemporaryDirectory() as folder, Client("all") as client:
        graph = describe_fleet(roster, Path(folder), sim={"patience": 0.0})
        with Processes(graph) as processes:
            ready = _live.time_to_take_off(processes, client)
            started = time.monotonic()
            before = _live.processor_seconds(processes)
            time.sleep(duration)
            used = _live.processor_seconds(processes)
            elapsed = time.monotonic() - started
            memory = _live.memory_mb(processes)
            loops = [_loop_of(name, client) for name in _HOMES]
            status = Report.from_message(client.next(topics.STATUS)).values
    return {
        "vehicles_on_trajectory": sum(status[f"vehicle.{name}"] == "trajectory" for name in _HOMES),
        "mean_missed_fraction": sum(loop["missed_fraction"] for loop in loops) / len(loops),
        "worst_missed_fraction": max(loop["missed_fraction"] for loop in loops),
        "worst_latency_p99_ms": max(loop["latency_p99_ms"] for loop in loops),
        "real_time_priority": loops[0]["real_time"],
        "ready_s": ready,
        "memory_mb": {"all": sum(memory.values()), **memory},
        "processor_percent": {name: 100 * (used[name] - before[name]) / elapsed for name in used},
    }


def _loop_of(name: str, client: Client) -> Any:
    message = client.next(replace(topics.VEHICLE, name=f"/{name}/{topics.VEHICLE.name}"))
    return Report.from_message(message).values
