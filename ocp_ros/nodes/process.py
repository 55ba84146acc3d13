"""A node's process: spinning, priority, reach and exit status."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import rclpy
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.graph import LAUNCHER_VARIABLE, local_environment
from ocp_ros.nodes.interrupts import LAND, SIGNALS, Interrupts
from ocp_ros.settings import InputError
from ocp_ros.settings.files import CONFIG_DIR

try:
    from rclpy.experimental.events_executor import EventsExecutor as Executor
except ImportError:  # Before rclpy 7.1.5. This one takes twice the processor time.
    from rclpy.executors import SingleThreadedExecutor as Executor

_POLL = 0.05
_DDS_PROFILES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # Before and from 3.0.
_PRIORITY = 10  # Low among real-time priorities, and under the kernel's interrupt threads.
_LINGER = 0.25  # s: the last messages are sent and heard, and a take-off that had just begun is noticed.


def ask_for_priority() -> bool:
    """Put this process's threads ahead of all ordinary ones, and say whether the system allowed it."""
    if not hasattr(os, "sched_setscheduler"):
        return False
    try:
        for thread in Path("/proc/self/task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setscheduler(int(thread.name), os.SCHED_RR, os.sched_param(_PRIORITY))
    except PermissionError:
        return False
    return True


def spin(node: SettingsNode, interrupts: Interrupts) -> None:
    """Run the node's callbacks until it has been asked to leave and is no longer busy."""
    executor, never = Executor(), Future()
    executor.add_node(node)
    gc.collect()
    gc.freeze()  # A full collection would otherwise take several control periods.
    node.real_time = node.in_loop and ask_for_priority()
    needed, launcher = time.monotonic(), os.environ.get(LAUNCHER_VARIABLE)
    while True:
        orphaned = launcher is not None and launcher != str(os.getppid())
        if (level := interrupts.level or orphaned * LAND) > node.interrupts:
            node.interrupts = level
            node.interrupt()
        if not (node.interrupts or node.done) or node.busy():
            needed = time.monotonic()
        elif time.monotonic() - needed > _LINGER:
            return
        executor.spin_until_future_complete(never, _POLL)


def stay_local_by_default() -> None:
    """Keep this process's nodes on this machine, unless its environment says how far they reach."""
    if "ROS_AUTOMATIC_DISCOVERY_RANGE" not in os.environ:
        os.environ.update(local_environment())


def _listen_on_loopback_only() -> None:
    """Close the gap in Fast DDS's LOCALHOST range, which still answers any machine that knows our address."""
    chosen = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", *_DDS_PROFILES)
    if (
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
        and "fastrtps" in rclpy.get_rmw_implementation_identifier()
        and not any(map(os.environ.get, chosen))
    ):
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SYSTEM_DEFAULT"  # As the profile says.
        # Kilted brought both this class and Fast DDS 3, which complains if it finds the old name too.
        variable = _DDS_PROFILES[hasattr(rclpy, "InitContextManager")]
        os.environ[variable] = str(CONFIG_DIR / "dds" / "loopback.xml")


def run(make_node: Callable[[], SettingsNode]) -> NoReturn:
    """Be the process of one node. Exit with 0 when done, 1 if it failed, and 2 for bad input."""
    interrupts = Interrupts().__enter__()  # For as long as the process lives.
    signal.signal(signal.SIGTSTP, signal.SIG_IGN)  # Ctrl-Z would freeze the loop in the air.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    stay_local_by_default()
    _listen_on_loopback_only()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = make_node()
        try:
            spin(node, interrupts)
        finally:
            node.close()
            node.destroy_node()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    finally:
        rclpy.try_shutdown()
    sys.exit(1 if node.failed else 0)
