"""What the benchmarks of the ROS graph share: a simulated vehicle's real processes, and their cost."""

from __future__ import annotations

import os
import secrets
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from ocp_ros.nodes.client import Client
from ocp_ros.nodes.graph import describe
from ocp_ros.nodes.runner import Processes
from ocp_sim.scenarios import load_scenario


def seconds(default: float) -> float:
    """Return how long to fly: `$OCP_BENCH_SECONDS`, or the default."""
    return float(os.environ.get("OCP_BENCH_SECONDS") or default)


@contextmanager
def live(vehicle: str, overrides: Mapping[str, Any], **options: Any) -> Iterator[tuple[Processes, Client]]:
    """Yield a graph that has not started yet, in a namespace of its own, and a client of it."""
    config = load_scenario("detuned", vehicle, overrides)
    namespace = f"bench_{secrets.token_hex(3)}"
    with tempfile.TemporaryDirectory() as folder, Client(namespace) as client:
        graph = describe(config, Path(folder), namespace=namespace, **options)
        with Processes(graph) as processes:
            yield processes, client


def time_to_take_off(processes: Processes, client: Client) -> float:
    """Start the graph, and return the seconds until all its nodes are ready and the vehicle takes off."""
    started = time.monotonic()
    processes.start()
    client.until(lambda: client.status.values.get("airborne"))
    return time.monotonic() - started


def memory_mb(processes: Processes) -> dict[str, float]:
    """Return each node's resident memory."""
    return {
        name: psutil.Process(node.pid).memory_info().rss / 1e6 for name, node in processes.running.items()
    }


def processor_seconds(processes: Processes) -> dict[str, float]:
    """Return the processor time that each node has used."""
    return {name: sum(psutil.Process(node.pid).cpu_times()[:2]) for name, node in processes.running.items()}
