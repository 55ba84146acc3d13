"""Measurements in standard message types, from a bridge of the user's own."""

from __future__ import annotations

import math
from collections.abc import Callable

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu

from ocp_ros.nodes import geometry, messages, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.quadrotor.signals import Pose, State

_OLDEST_IMU = 2.5  # Periods between an accelerometer's stamp and a state's, if one message was lost.
_LONGEST_BACKLOG = 30.0  # s: far more than a subscription holds.
_UNIT_TOLERANCE = 0.1  # Of a quaternion's norm. A single marker's is NaN, or zero.


class StandardInputs:
    """Joins `odom` and `imu` into states, and stamps `mocap_pose` by `vehicle_time`, the clock of `odom`."""

    def __init__(
        self, node: SettingsNode, receive: Callable[[State | Pose], None], vehicle_time: Callable[[], float]
    ) -> None:
        self._node = node
        self._receive = receive
        self._vehicle_time = vehicle_time
        self._period = 1 / node.config["nominal.rate"]
        self._latest_stamp = -math.inf
        self._imu: Imu | None = None
        self._subscriptions = [
            node.listen(topics.IMU, self._on_imu),
            node.listen(topics.STATE, self._on_odometry),
            node.listen(topics.MOCAP, self._on_pose),
        ]

    def close(self) -> None:
        """Stop listening, for good."""
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop())

    def has_passed(self, measurement: State | Pose) -> bool:
        """Say whether `odom` has already come this far.

        A vehicle's node repeats its states there for stock tools, and a controller that has just started
        may hear either backlog first. The second must not pass for a clock that was set back.
        """
        return 0 <= self._latest_stamp - measurement.time < _LONGEST_BACKLOG

    def _on_imu(self, message: Imu) -> None:
        has_accelerometer = message.linear_acceleration_covariance[0] != -1  # As the message defines it.
        self._imu = message if has_accelerometer else None

    def _on_odometry(self, message: Odometry) -> None:
        state = geometry.from_odometry(message)
        if self._imu:
            skew = state.time - messages.from_stamp(self._imu.header.stamp)
            if abs(skew) < _OLDEST_IMU * self._period:
                state.specific_force = geometry.xyz(self._imu.linear_acceleration)
        if self._subscriptions:
            self._latest_stamp = state.time
            self._receive(state)

    def _on_pose(self, message: PoseStamped) -> None:
        arrival = self._vehicle_time()
        orientation = geometry.xyzw(message.pose.orientation)
        is_rotation = abs(math.hypot(*orientation) - 1) < _UNIT_TOLERANCE
        if math.isfinite(arrival):
            self._receive(
                Pose(arrival, geometry.xyz(message.pose.position), orientation if is_rotation else None)
            )
