"""A hidden node on a thread of its own, for callbacks that wait or that must not wait for others."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from ocp_ros.nodes.process import stay_local_by_default


@contextmanager
def side_node(namespace: str) -> Iterator[Node]:
    """Yield a spinning node. It starts ROS in this process if nothing else has."""
    if alone := not rclpy.ok():
        stay_local_by_default()
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(
        f"_crazyflie_{os.getpid()}",
        namespace=namespace,
        use_global_arguments=False,
        start_parameter_services=False,
    )
    executor, leaving = SingleThreadedExecutor(), threading.Event()
    executor.add_node(node)

    def spin() -> None:
        while not leaving.is_set():
            executor.spin_once(0.1)

    thread = threading.Thread(target=spin, name="crazyflie-side", daemon=True)
    thread.start()
    try:
        yield node
    finally:
        leaving.set()
        thread.join()
        executor.shutdown()
        node.destroy_node()
        if alone:
            rclpy.shutdown()
