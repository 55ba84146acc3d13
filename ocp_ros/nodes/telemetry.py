"""Topics that a person can read, for `ros2 topic echo`, rqt_plot, RViz and Foxglove.

All are slow and reliable, and none is made until someone listens.
"""

from __future__ import annotations

import json
import math
from collections import deque
from collections.abc import Mapping
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from rclpy.publisher import Publisher
from std_msgs.msg import Float64, String

from ocp_ros.flights.estimates import apparent_mass
from ocp_ros.nodes import geometry, messages, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.frames import BASE_LINK, Frames
from ocp_ros.nodes.messages import OK, Report
from ocp_ros.quadrotor.control.controller import Controller
from ocp_ros.quadrotor.records import RECORD, Source
from ocp_ros.quadrotor.signals import Mode
from ocp_ros.settings.files import CONFIG_DIR

try:
    from tf2_msgs.msg import TFMessage
except ImportError:  # Every ROS 2 installation has it, but there is no wheel of it.
    TFMessage = None

PERIOD = 0.05  # s: smooth enough for a viewer.
_FIGURES_EVERY = 2  # Periods: 10 Hz, which rqt_plot keeps up with.
_TRAIL_EVERY = 2  # Periods. A path of 200 poses takes 0.6 ms to send, which still fits a period at 1 kHz.
_PATH_EVERY = 10  # Periods: twice a second is enough for a viewer.
_TRAIL_POSES = round(20.0 / (PERIOD * _TRAIL_EVERY))  # The last 20 s.
_ROBOT_DESCRIPTION = CONFIG_DIR / "urdf" / "quadcopter.urdf"


class Telemetry:
    """Call `publish` once in each `PERIOD`."""

    def __init__(self, node: SettingsNode, controller: Controller) -> None:
        self._node = node
        self._controller = controller
        self._frames = Frames.of(node.get_namespace())
        self._vehicle = _Track(node.publisher(topics.POSE), node.publisher(topics.PATH))
        self._target = _Track(node.publisher(topics.TARGET_POSE), node.publisher(topics.TARGET_PATH))
        self._gains = node.publisher(topics.GAINS)
        self._estimates = node.publisher(topics.ESTIMATES)
        self._plots = {name: node.publisher(topic) for name, topic in topics.PLOTS.items()}
        self._tf = node.create_publisher(TFMessage, "/tf", topics.reliable(100)) if TFMessage else None
        self._of_poses = [*self._vehicle.publishers, *self._target.publishers, *filter(None, [self._tf])]
        self._of_figures = [self._gains, self._estimates, *self._plots.values()]
        self._count = 0
        node.publisher(topics.LAYOUTS).publish(String(data=json.dumps(layouts())))
        node.publisher(topics.ROBOT_DESCRIPTION).publish(String(data=robot_description(self._frames)))

    def publish(self) -> None:
        """Publish from the controller's latest step."""
        self._count += 1
        shows_poses = any(publisher.get_subscription_count() for publisher in self._of_poses)
        shows_figures = self._count % _FIGURES_EVERY and any(
            publisher.get_subscription_count() for publisher in self._of_figures
        )
        if not (shows_poses or shows_figures):
            return
        step = RECORD.split(self._controller.record.tolist())
        if shows_poses:
            self._publish_poses(step)
        if shows_figures:
            self._publish_figures(step)

    def _publish_poses(self, step: Any) -> None:
        half_heading = step.target_heading / 2
        target_attitude = (0.0, 0.0, math.sin(half_heading), math.cos(half_heading))
        pose = geometry.to_pose(step.time, step.position, step.quaternion_xyzw)
        target = geometry.to_pose(step.time, step.asked_position, target_attitude)
        self._vehicle.publish(pose, self._count)
        self._target.publish(target, self._count + _PATH_EVERY // 2 + 1)  # The two paths take turns.
        if self._tf and self._tf.get_subscription_count():
            transforms = map(geometry.to_transform, (pose, target), self._frames)
            self._tf.publish(TFMessage(transforms=list(transforms)))

    def _publish_figures(self, step: Any) -> None:
        gains = self._controller.gains
        estimates = self._name_estimates(step)
        self._publish_named(self._gains, "The gains in force", gains)
        self._publish_named(self._estimates, "What has been learned of the vehicle and the air", estimates)
        plotted = {
            "error": estimates["error_m"],
            "thrust": step.thrust,
            "mass": estimates["mass_kg"],
            "delay": estimates["delay_s"],
            **{f"gains/{name}": gain for name, gain in gains.items()},
        }
        for name, publisher in self._plots.items():
            if publisher.get_subscription_count():
                publisher.publish(Float64(data=float(plotted[name])))

    def _name_estimates(self, step: Any) -> dict[str, Any]:
        loop = self._controller.loop
        return {
            "error_m": math.dist(step.position, step.asked_position),
            "mass_kg": self._mass(step),
            "drag_per_s": step.drag,
            **{f"disturbance_{axis}_m_s2": value for axis, value in zip("xyz", step.bias, strict=True)},
            "delay_s": loop.delay,
            "motor_lag_s": loop.motor_lag,
            "position_from": Source(int(step.source)).name.lower(),
            "pose_latency_s": step.pose_latency,
            "marker_roll_rad": step.marker_tilt[0],
            "marker_pitch_rad": step.marker_tilt[1],
        }

    def _mass(self, step: Any) -> float:
        """Return the estimated mass in kg, or on the floor the announced one."""
        config = self._node.config
        if step.mode == Mode.GROUNDED:
            return config["nominal.mass"] + config["nominal.payload"]
        return float(apparent_mass(self._controller.record, config))

    def _publish_named(self, publisher: Publisher, meaning: str, values: Mapping[str, Any]) -> None:
        if publisher.get_subscription_count():
            publisher.publish(Report(OK, meaning, values).to_message(self._node.get_name(), self._node.graph))


class _Track:
    """A moving point: its latest pose, and the path that it has come while anyone watched."""

    def __init__(self, pose: Publisher, path: Publisher) -> None:
        self.publishers = (pose, path)
        self._pose = pose
        self._path = path
        self._trail: deque[PoseStamped] = deque(maxlen=_TRAIL_POSES)

    def publish(self, pose: PoseStamped, count: int) -> None:
        if self._pose.get_subscription_count():
            self._pose.publish(pose)
        if count % _TRAIL_EVERY == 0:
            self._trail.append(pose)
        if count % _PATH_EVERY == 0 and self._path.get_subscription_count():
            self._path.publish(Path(header=pose.header, poses=list(self._trail)))


def layouts() -> dict[str, Any]:
    """Return, for each topic that is a table, its fingerprint and its fields' sizes in order."""
    return {
        topic.name: {"fingerprint": messages.fingerprint(topic.layout), "fields": topic.layout.sizes}
        for topic in topics.TABLES
        if topic.layout
    }


def robot_description(frames: Frames) -> str:
    """Return the URDF of a Crazyflie's shape, on the vehicle's own frame."""
    return _ROBOT_DESCRIPTION.read_text("utf-8").replace(f'"{BASE_LINK}"', f'"{frames.body}"')
