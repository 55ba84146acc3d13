"""The panel beside a 500 Hz graph: frames a second, processor share, memory, and the latency of an edit."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil
import pyqtgraph as pg
from pyqtgraph.Qt import QT_LIB, QtCore

from ocp_ros.nodes.client import Client
from ocp_ros.panel.widget import Panel
from ocp_ros.panel.window import SIZE
from ocp_sim.benchmarks._live import live, seconds

WARM_UP = 20.0  # s, until the plots are full.
EDITS = 20  # Whose round trips are timed.
EDITED = "gains.integral_z"


class _Paints(QtCore.QObject):
    """Counts the times that a widget is really drawn."""

    count = 0

    def eventFilter(self, _: Any, event: Any) -> bool:
        self.count += event.type() == QtCore.QEvent.Type.Paint
        return False


def run() -> dict[str, Any]:
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = pg.mkQApp()
    with live("ideal", {"flight.duration": 0}, once=False) as (processes, client):
        processes.start()
        client.until(lambda: client.phase == "trajectory")
        panel = Panel(processes.graph.namespace)
        try:
            panel.resize(*SIZE)
            panel.show()
            _show_for(WARM_UP)
            figures = _drawing(panel, seconds(60)) | _editing(panel, client)
            figures["loop_hz"] = panel.connection.history.rate()
        finally:
            panel.shutdown()
            processes.running["recorder"].kill()  # Its report would only take time.
    return {"qt": f"{QT_LIB} on {application.platformName()}", **figures}


def _show_for(duration: float) -> None:
    loop = QtCore.QEventLoop()
    QtCore.QTimer.singleShot(round(1000 * duration), loop.quit)
    loop.exec()


def _drawing(panel: Panel, duration: float) -> dict[str, Any]:
    panel.path.viewport().installEventFilter(paints := _Paints())
    frames = panel.frames
    process = psutil.Process()
    memory = []
    started = time.monotonic()
    used = time.process_time()
    while (elapsed := time.monotonic() - started) < duration:
        memory.append((elapsed / 3600, process.memory_info().rss / 1e6))
        _show_for(duration / 60)
    # The history's buffer is first written all through after two minutes, so the slope is the second half's.
    hours, megabytes = np.transpose(memory[len(memory) // 2 :])
    return {
        "measured_s": elapsed,
        "frames_per_s": min(paints.count, panel.frames - frames) / elapsed,
        "core_fraction": (time.process_time() - used) / elapsed,
        "memory_mb": megabytes[-1],
        "memory_slope_mb_per_hour": np.polyfit(hours, megabytes, 1)[0],
    }


def _editing(panel: Panel, client: Client) -> dict[str, float]:
    """Time each edit from the Enter key to the stamp of the event with which the controller takes it."""
    latencies = []
    for count in range(EDITS):
        field = panel.controls.editors[EDITED]
        text = f"{1 + count / 100 + 0.001:.3f}"
        field.setText(text)
        typed = time.time()
        field.returnPressed.emit()
        _show_for(0.2)
        latencies.append(1e3 * (client.until(_event_with(client, f"{EDITED} set to {text}")).time - typed))
    return {"edit_median_ms": float(np.median(latencies)), "edit_max_ms": max(latencies)}


def _event_with(client: Client, words: str) -> Callable[[], Any]:
    return lambda: next((event for event in client.events if words in event.message), None)
