"""A node's process: spinning, priority, reach and exit status."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NoReturn

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from rclpy.utilities import remove_ros_args

from ocp_ros.nodes.base import OPTIONS, SettingsNode
from ocp_ros.nodes.graph import LAUNCHER_VARIABLE, NETWORK_VARIABLE, RANGE_VARIABLE, reach
from ocp_ros.nodes.interrupts import LAND, SIGNALS, Interrupts
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.files import CONFIG_DIR
from ocp_ros.vehicles.errors import VehicleError

try:
    from rclpy.experimental.events_executor import EventsExecutor as Executor
except ImportError:  # Before rclpy 7.1.5. This one takes twice the processor time.
    from rclpy.executors import SingleThreadedExecutor as Executor

_SPIN_TIME = 0.05  # s between looks at the signals.
_DDS_PROFILES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # Before and from 3.0.
_PRIORITY = 10  # Low among real-time priorities, and under the kernel's interrupt threads.
_LINGER = 0.25  # s: the last messages are sent and heard, and a take-off that had just begun is noticed.
_SWITCH_INTERVAL = 2e-4  # s: Python's 5 ms would let any thread hold a state or a command up for that long.
_NETWORK_ARGUMENT = "network:="


def ask_for_priority(process_id: int | None = None) -> bool:
    """Put a process's threads, by default ours, ahead of all ordinary ones, and say if that was allowed."""
    if not hasattr(os, "sched_setscheduler"):
        return False
    try:
        for thread in Path(f"/proc/{process_id or 'self'}/task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setscheduler(int(thread.name), os.SCHED_RR, os.sched_param(_PRIORITY))
    except PermissionError:
        return False
    return True


def spin(nodes: Sequence[SettingsNode], interrupts: Interrupts) -> None:
    """Run the nodes' callbacks until each has failed, or has been asked to leave and is no longer busy."""
    executor = Executor()
    for node in nodes:
        executor.add_node(node)
    gc.collect()
    gc.freeze()  # A full collection would otherwise take several control periods.
    if any(node.in_loop for node in nodes):
        sys.setswitchinterval(_SWITCH_INTERVAL)
        real_time = ask_for_priority()
        for node in nodes:
            node.real_time = real_time
    launcher = os.environ.get(LAUNCHER_VARIABLE)
    never = Future()
    last_needed = time.monotonic()
    while working := [node for node in nodes if node.error is None]:
        orphaned = launcher is not None and launcher != str(os.getppid())
        level = interrupts.level or (LAND if orphaned else 0)
        for node in nodes:
            if level > node.interrupts:
                node.interrupts = level
                node.interrupt()
        if any(node.busy() or not (node.interrupts or node.done) for node in working):
            last_needed = time.monotonic()
        elif time.monotonic() - last_needed > _LINGER:
            break
        executor.spin_until_future_complete(never, _SPIN_TIME)
    executor.shutdown()


def stay_local_by_default() -> None:
    """Keep this process's nodes on this machine, unless a `network` option of ours has opened it.

    ROS's own variable says nothing of what the user wants: sourcing ROS 2 sets it to the whole subnet.
    """
    os.environ.update(reach(network=bool(os.environ.get(NETWORK_VARIABLE))))


def open_node(name: str, namespace: str, network: bool = False) -> Node:
    """Return a node in a context of its own, which handles no signals. `close_node` ends both.

    Without `network` it stays on this machine. The environment is left as it was, for the caller's nodes.
    """
    ours = reach(network or bool(os.environ.get(NETWORK_VARIABLE)))
    theirs = {variable: os.environ[variable] for variable in ours if variable in os.environ}
    os.environ.update(ours)
    try:
        context = rclpy.Context()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        return rclpy.create_node(name, namespace=namespace, context=context, start_parameter_services=False)
    finally:
        for variable in ours:
            del os.environ[variable]
        os.environ.update(theirs)


def close_node(node: Node) -> None:
    """End a node that `open_node` made."""
    node.destroy_node()
    rclpy.shutdown(context=node.context)


def _choose_reach() -> bool:
    """Open this node to the network or close it, and say which. It must be known before ROS starts."""
    given = [word.removeprefix(_NETWORK_ARGUMENT) for word in sys.argv if word.startswith(_NETWORK_ARGUMENT)]
    asked = given and Config(OPTIONS, {"network": given[-1]})["network"]
    network = bool(asked or os.environ.get(NETWORK_VARIABLE))
    os.environ.update(reach(network))
    if not network:
        _listen_on_loopback_only()
    return network


def _listen_on_loopback_only() -> None:
    """Close the gap in Fast DDS's LOCALHOST range, which still answers any machine that knows our address."""
    has_own_profile = any(map(os.environ.get, _DDS_PROFILES))
    if "fastrtps" in rclpy.get_rmw_implementation_identifier() and not has_own_profile:
        os.environ[RANGE_VARIABLE] = "SYSTEM_DEFAULT"  # As the profile says.
        # Kilted brought both this class and Fast DDS 3, which complains if it finds the old name too.
        variable = _DDS_PROFILES[hasattr(rclpy, "InitContextManager")]
        os.environ[variable] = str(CONFIG_DIR / "dds" / "loopback.xml")


def run(make_node: Callable[[], SettingsNode]) -> NoReturn:
    """Be the process of one node. Exit with 0 when done, 1 if it failed, and 2 for bad input."""
    run_together(lambda _: [make_node()])


def run_together(make_nodes: Callable[[contextlib.ExitStack], Iterable[SettingsNode]]) -> NoReturn:
    """Be the process of several nodes, of which any may fail and leave the rest running.

    `make_nodes` should yield each as it is made, so that it is closed even if the next cannot be made.
    Whatever it puts on the stack is closed with them, last first.
    """
    interrupts = Interrupts().__enter__()  # For as long as the process lives.
    signal.signal(signal.SIGTSTP, signal.SIG_IGN)  # Ctrl-Z would freeze the loop in the air.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    nodes = []
    try:
        network = _choose_reach()
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        with contextlib.ExitStack() as stack:
            for node in make_nodes(stack):
                nodes.append(node)
                stack.callback(node.destroy_node)
                stack.callback(node.close)
                if node.options["network"] and not network:
                    raise InputError("a parameter file cannot open the network: give -p network:=true")
            spin(nodes, interrupts)
    except (InputError, VehicleError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        rclpy.try_shutdown()
        for number in SIGNALS:  # Python drops its handlers as it exits, and a late signal would then kill.
            signal.signal(number, signal.SIG_IGN)
    sys.exit(1 if any(node.failed for node in nodes) else 0)


def own_arguments() -> list[str]:
    """Return the words of this process's command line that are not ROS's."""
    return remove_ros_args(sys.argv)[1:]
