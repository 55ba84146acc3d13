"""Motion capture's two kinds of topic, for the Crazyflie node and for `ocp check`."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from ocp_ros.nodes import geometry, topics
from ocp_ros.nodes.process import close_node, open_node
from ocp_ros.settings import Config, InputError
from ocp_ros.vehicles.crazyflie.mocap import Mocap

_DEPTH = 10  # Poses that may wait: they often arrive in twos and threes.
_SPIN_TIME = 0.1  # s, which is how long leaving may take.


def listen_to_mocap(node: Node, config: Config, mocap: Mocap) -> None:
    """Forward `crazyflie.mocap`: a NamedPoseArray if `crazyflie.body` is set, and else a PoseStamped."""
    topic = config["crazyflie.mocap"]
    body = config["crazyflie.body"]

    def receive(message: Any) -> None:
        if body:
            pick(message, body, mocap)
        else:
            _forward(message.pose, mocap)

    kind = _named_pose_array() if body else PoseStamped
    try:
        node.create_subscription(kind, topic, receive, topics.newest(_DEPTH))
    except InvalidTopicNameException:
        raise InputError(f"crazyflie.mocap = {topic!r} is not a topic's name") from None


@contextmanager
def mocap_in_background(namespace: str, network: bool, config: Config, mocap: Mocap) -> Iterator[None]:
    """Forward poses for one `with` block, from a hidden node on a thread of its own."""
    node = open_node(f"_ocp_check_{os.getpid()}", namespace, network)
    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    leaving = threading.Event()

    def spin() -> None:
        while not leaving.is_set():
            executor.spin_once(_SPIN_TIME)

    thread = threading.Thread(target=spin, name="motion-capture", daemon=True)
    thread.start()
    try:
        listen_to_mocap(node, config, mocap)
        yield
    finally:
        leaving.set()
        thread.join()
        executor.shutdown()
        close_node(node)


def pick(array: Any, body: str, mocap: Mocap) -> None:
    """Forward one body of a NamedPoseArray, which leaves out a body that it has lost."""
    pose = next((named.pose for named in array.poses if named.name == body), None)
    mocap.bodies = [named.name for named in array.poses] if pose is None else ()
    if pose is not None:
        _forward(pose, mocap)


def _forward(pose: Any, mocap: Mocap) -> None:
    mocap.forward(geometry.xyz(pose.position), geometry.xyzw(pose.orientation))


def _named_pose_array() -> Any:
    try:
        from motion_capture_tracking_interfaces.msg import NamedPoseArray
    except ImportError:
        raise InputError(
            "a body name needs motion_capture_tracking_interfaces: source the workspace that has it, "
            "or forward a PoseStamped topic"
        ) from None
    return NamedPoseArray
