"""An emulated vehicle's poses on a ROS topic, as a motion-capture system's driver would publish them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import nan

import rclpy
from geometry_msgs.msg import Point, PoseStamped, Quaternion
from rclpy.exceptions import InvalidTopicNameException
from rclpy.signals import SignalHandlerOptions

from ocp_ros.nodes import topics
from ocp_ros.nodes.process import stay_local_by_default
from ocp_ros.quadrotor.signals import Pose
from ocp_ros.settings import InputError

_NO_ORIENTATION = (nan, nan, nan, nan)  # How Crazyswarm2's tracker marks a single marker.


@contextmanager
def publishing_poses(topic: str) -> Iterator[Callable[[Pose], None]]:
    """Yield a function that publishes a pose on `topic`, stamped with the present time."""
    stay_local_by_default()
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(f"motion_capture_{os.getpid()}", context=context, start_parameter_services=False)

    def publish(pose: Pose) -> None:
        message = PoseStamped()
        message.header.stamp = node.get_clock().now().to_msg()
        message.header.frame_id = "world"
        x, y, z = pose.position
        message.pose.position = Point(x=x, y=y, z=z)
        x, y, z, w = pose.quaternion_xyzw or _NO_ORIENTATION
        message.pose.orientation = Quaternion(x=x, y=y, z=z, w=w)
        publisher.publish(message)

    try:
        publisher = node.create_publisher(PoseStamped, topic, topics.newest())
        yield publish
    except InvalidTopicNameException:
        raise InputError(f"--mocap {topic!r} is not a topic's name") from None
    finally:
        node.destroy_node()
        rclpy.shutdown(context=context)
