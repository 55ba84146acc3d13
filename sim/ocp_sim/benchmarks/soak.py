"""The graph under one fault after another, for 30 minutes or `$OCP_BENCH_SECONDS`."""

from __future__ import annotations

import itertools
import time
from collections import Counter
from typing import Any

from ocp_ros.flights.recording import read_flight
from ocp_sim.benchmarks import _faults, _live

_CALM = 5.0  # s between faults.


def run() -> dict[str, Any]:
    end = time.monotonic() + _live.seconds(1800)
    passed: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    memory: dict[str, float] = {}
    options = {"start": "wait", "once": False, "sim": {"patience": 0.0}}  # As no real vehicle waits.
    with _live.live("cf21_upgrade", {"flight.duration": 0}, **options) as (processes, client):
        processes.start()
        for fault in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(_faults.FAULTS)):
            try:
                _faults.take_off(client)
                client.sleep(_CALM)
                memory = {
                    name: max(mb, memory.get(name, 0)) for name, mb in _live.memory_mb(processes).items()
                }
                as_documented = fault(processes, client)
            except TimeoutError:
                as_documented = False
            (passed if as_documented else failed)[fault.__name__] += 1
            if not as_documented:
                processes.stop()
                processes.start()
        processes.stop()
        log = read_flight(processes.graph.folder)
    return {
        "faults": passed.total() + failed.total(),
        "not_as_documented": failed.total(),
        "crashed": log.crashed,
        "passed": dict(passed),
        "failed": dict(failed),
        "recorded_steps": len(log.steps),
        "peak_memory_mb": memory,
    }
