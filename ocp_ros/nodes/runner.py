"""Runs a graph's nodes as child processes, as `ros2 launch` would. Needs no ROS itself."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ocp_ros.flights.run import summarise_run
from ocp_ros.nodes.graph import PATIENCE, Graph, Member
from ocp_ros.nodes.interrupts import CUT, SIGNALS, Interrupts
from ocp_ros.nodes.timing import FIGURES
from ocp_ros.settings import InputError

_POLL = 0.05  # s between looks at the processes.
_BAD_INPUT = 2  # The exit status of a node that refuses its parameters.


def require_ros() -> None:
    """Refuse in one line where rclpy is not installed."""
    if find_spec("rclpy") is None:
        raise InputError("this needs rclpy: source a ROS 2 installation, or install the `ros` extra")


class Processes:
    """A graph's processes. Leaving the `with` block lands the vehicle, and leaves none of them behind."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        self._folder = tempfile.TemporaryDirectory(prefix="ocp_ros_")

    def __enter__(self) -> Processes:
        return self

    def start(self, *names: str) -> None:
        """Start these members, or all of them."""
        environment = {"RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{name}] {message}", **os.environ}
        # A child inherits the block, and lifts it when it is ready to handle the signals.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        try:
            for member in self.graph.members:
                if member.name in names or not names:
                    self.running[member.name] = subprocess.Popen(
                        self.command(member),
                        env=environment | dict(self.graph.environment),
                        stdin=subprocess.DEVNULL,
                        stdout=sys.__stderr__,
                    )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def command(self, member: Member) -> list[str]:
        """Return the command line of one node."""
        parameters = str(member.write_parameters(Path(self._folder.name)))
        ros = ["--params-file", parameters, "--disable-external-lib-logs"]
        if not member.nodes:  # A fleet's process puts each node in its vehicle's namespace.
            ros += ["-r", f"__ns:={self.graph.namespace}"]
        return [sys.executable, "-m", member.module, *member.arguments, "--ros-args", *ros]

    def send(self, number: int) -> None:
        """Signal every node that still runs."""
        for process in self.running.values():
            process.send_signal(number)

    def statuses(self) -> dict[str, int]:
        """Return the exit status of each node that has ended."""
        return {
            name: process.returncode for name, process in self.running.items() if process.poll() is not None
        }

    def stop(self) -> None:
        """Ask every node to land and leave, and wait for them. Any that do not are made to."""
        for number, patience in ((signal.SIGTERM, PATIENCE), (signal.SIGQUIT, 5.0), (signal.SIGKILL, 5.0)):
            self.send(number)
            deadline = time.monotonic() + patience
            while len(self.statuses()) < len(self.running) and time.monotonic() < deadline:
                time.sleep(_POLL / 5)

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._folder.cleanup()


def run_graph(graph: Graph) -> dict[str, Any]:
    """Run `graph` until it ends or is interrupted, and return its flight's summary.

    A node that refuses its input raises InputError.
    """
    ended = supervise(graph)
    essential = {member.name: ended.get(member.name, 0) for member in graph.members if member.essential}
    return summarise_flight(graph.folder, essential)


def summarise_flight(folder: Path, statuses: Mapping[str, int]) -> dict[str, Any]:
    """Return the summary of what one vehicle recorded, given the exit statuses of the nodes that flew it."""
    dead = [name for name, status in statuses.items() if status not in (0, 1)]
    try:
        summary = summarise_run(
            folder,
            cause=f"The {dead[0]} node died." if dead else None,
            symptom="A node failed, as it says above." if any(statuses.values()) else None,
        )
    except InputError as error:
        _remove_if_empty(folder)
        return no_flight(f"No flight was recorded: {error}")
    return dict.fromkeys(FIGURES) | summary


def no_flight(failure: str) -> dict[str, Any]:
    """Return the summary of a flight that never began, with the keys that a reader of one relies on."""
    unknown = dict.fromkeys(("rms_error_m", "gains", "out", *FIGURES))
    return {"crashed": False, "failure": failure, "lap_rms_error_m": []} | unknown


def supervise(graph: Graph) -> dict[str, int]:
    """Run `graph` until an essential process ends, or a signal comes, and return every exit status.

    A node that refuses its input raises InputError.
    """
    require_ros()
    processes = Processes(graph)
    essential = {member.name for member in graph.members if member.essential}
    interrupts = Interrupts(lambda level: processes.send(signal.SIGQUIT if level == CUT else signal.SIGTERM))
    with interrupts, processes:
        processes.start()
        while not interrupts.level:
            ended = processes.statuses()
            if essential & ended.keys() or _BAD_INPUT in ended.values():
                break
            time.sleep(_POLL)
    ended = processes.statuses()
    if refusing := [name for name, status in ended.items() if status == _BAD_INPUT]:
        _remove_if_empty(graph.folder)
        raise InputError(f"the {refusing[0]} node refused to start")
    return ended


def _remove_if_empty(folder: Path) -> None:
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
