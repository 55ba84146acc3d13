"""Motion capture's two kinds of topic, for the Crazyflie node and for `ocp check`."""

from __future__ import annotations

from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node

from ocp_ros.nodes import messages, topics
from ocp_ros.settings import Config, InputError
from ocp_ros.vehicles.crazyflie.mocap import Mocap


def listen_to_mocap(node: Node, config: Config, mocap: Mocap) -> None:
    """Forward `crazyflie.mocap`: a NamedPoseArray if `crazyflie.body` is set, and else a PoseStamped."""
    topic, body = config["crazyflie.mocap"], config["crazyflie.body"]

    def receive(message: Any) -> None:
        if body:
            pick(message, body, mocap)
        else:
            _forward(message.pose, mocap)

    try:
        node.create_subscription(
            _named_pose_array() if body else PoseStamped, topic, receive, topics.newest()
        )
    except InvalidTopicNameException:
        raise InputError(f"crazyflie.mocap = {topic!r} is not a topic's name") from None


def pick(array: Any, body: str, mocap: Mocap) -> None:
    """Forward one body of a NamedPoseArray, which leaves out a body that it has lost."""
    pose = next((named.pose for named in array.poses if named.name == body), None)
    mocap.bodies = [named.name for named in array.poses] if pose is None else ()
    if pose is not None:
        _forward(pose, mocap)


def _forward(pose: Any, mocap: Mocap) -> None:
    mocap.forward(messages.xyz(pose.position), (*messages.xyz(pose.orientation), pose.orientation.w))


def _named_pose_array() -> Any:
    try:
        from motion_capture_tracking_interfaces.msg import NamedPoseArray
    except ImportError:
        raise InputError(
            "a body name needs motion_capture_tracking_interfaces: source the workspace that has it, "
            "or forward a PoseStamped topic"
        ) from None
    return NamedPoseArray
