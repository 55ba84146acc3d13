"""The ROS graph on the `ideal` vehicle at 500 Hz and 1 kHz, recorder on, beside a bare rclpy relay."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ocp_ros.nodes.graph import Member
from ocp_ros.nodes.timing import FIGURES
from ocp_sim.benchmarks import _live


def run() -> dict[str, Any]:
    duration = _live.seconds(60)
    return {f"{rate}_hz": _beside_relay(rate, duration) for rate in (500, 1000)}


def _beside_relay(rate: int, duration: float) -> dict[str, Any]:
    figures = _fly(rate, duration)
    relay = _relay(rate, duration)
    return figures | {"relay": relay, "p99_over_relay": figures["latency_p99_ms"] / relay["latency_p99_ms"]}


def _fly(rate: int, duration: float) -> dict[str, Any]:
    with _live.live("ideal", {"nominal.rate": rate, "flight.duration": 0}) as (processes, client):
        ready = _live.time_to_take_off(processes, client)
        before = _live.processor_seconds(processes)
        client.sleep(duration)
        used = _live.processor_seconds(processes)
        return {
            **{name: client.vehicle.values[name] for name in FIGURES},
            "ready_s": ready,
            "real_time_priority": client.vehicle.values["real_time"],
            "phase": client.phase,
            "memory_mb": _live.memory_mb(processes),
            "processor_percent": {name: 100 * (used[name] - before[name]) / duration for name in used},
        }


def _relay(rate: int, duration: float) -> dict[str, float]:
    with _live.live("ideal", {}) as (processes, client):
        pair = (
            Member(name, "ocp_sim.benchmarks._relay", {"nominal.rate": rate}) for name in ("source", "relay")
        )
        processes.graph = replace(processes.graph, members=tuple(pair))
        processes.start()
        client.until(lambda: "rate_hz" in client.vehicle.values)
        client.sleep(duration)
        return {name: client.vehicle.values[name] for name in FIGURES}
