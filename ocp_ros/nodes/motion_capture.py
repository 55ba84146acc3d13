"""Motion capture's two kinds of topic, for the Crazyflie node and for `ocp check`."""

from __future__ import annotations

import math
import os
import posixpath
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from ocp_ros.nodes import geometry, topics
from ocp_ros.nodes.process import close_node, open_node
from ocp_ros.settings import Config, InputError
from ocp_ros.vehicles.crazyflie.mocap import Mocap
from ocp_ros.vehicles.waiting import wait_for

_DEPTH = 10  # Poses that may wait: they often arrive in twos and threes.
_DISCOVERY_TIME = 7.0  # s for a new node to find the publisher, on a busy machine.
_SPIN_TIME = 0.1  # s, which is how long leaving may take.


def listen_to_mocap(node: Node, config: Config, mocap: Mocap, namespace: str = "") -> None:
    """Forward `crazyflie.mocap`: a NamedPoseArray if `crazyflie.body` is set, and else a PoseStamped.

    A relative topic is in `namespace`, by default the node's.
    """
    topic = config["crazyflie.mocap"]
    body = config["crazyflie.body"]

    def receive(message: Any) -> None:
        if body:
            pick(message, body, mocap)
        else:
            _forward(message.pose, mocap)

    kind = _named_pose_array() if body else PoseStamped
    try:
        node.create_subscription(kind, posixpath.join(namespace, topic), receive, topics.newest(_DEPTH))
    except InvalidTopicNameException:
        raise InputError(f"crazyflie.mocap = {topic!r} is not a topic's name") from None


@contextmanager
def mocap_in_background(vehicles: Mapping[str, tuple[Config, Mocap]], network: bool) -> Iterator[None]:
    """Forward poses to these vehicles, by namespace, for one `with` block, on a thread of its own."""
    with ExitStack() as stack:
        node = open_node(f"_ocp_check_{os.getpid()}", "/", network)  # The underscore hides it.
        stack.callback(close_node, node)
        for namespace, (config, mocap) in vehicles.items():
            listen_to_mocap(node, config, mocap, namespace)
        executor = SingleThreadedExecutor(context=node.context)
        stack.callback(executor.shutdown)
        executor.add_node(node)
        leaving = threading.Event()

        def spin() -> None:
            while not leaving.is_set():
                executor.spin_once(_SPIN_TIME)

        thread = threading.Thread(target=spin, name="motion-capture", daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(leaving.set)
        mocaps = [mocap for _, mocap in vehicles.values()]
        wait_for(lambda: all(math.isfinite(mocap.age) or mocap.bodies for mocap in mocaps), _DISCOVERY_TIME)
        yield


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
