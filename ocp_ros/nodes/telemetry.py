"""Slow, reliable topics for rqt_plot, RViz and Foxglove. None is published until someone listens."""

from __future__ import annotations

import math
from collections import deque

import numpy as np
from std_msgs.msg import Float64

from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import topics, wire
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings.catalog.controller import GAIN_NAMES

PERIOD = 0.05
_PATH_SECONDS = 20.0
_PLOT_EVERY, _PATH_EVERY = 2, 10


class Telemetry:
    """Call `publish` once in each `PERIOD`."""

    def __init__(self, node: SettingsNode) -> None:
        self._mass = node.config["nominal.mass"]
        self._poses = [node.publisher(topic) for topic in (topics.POSE, topics.TARGET_POSE)]
        self._paths = [node.publisher(topic) for topic in (topics.PATH, topics.TARGET_PATH)]
        self._plots = {name: node.publisher(topic) for name, topic in topics.PLOTS.items()}
        self._trails: list[deque[bytes]] = [deque(maxlen=round(_PATH_SECONDS / PERIOD)) for _ in self._paths]
        self._count = 0
        self._heard: set[object] = set()

    def publish(self, record: Array, delay: float) -> None:
        """Publish from the latest step's record, and the loop's delay as the tuner has identified it."""
        if self._count % _PATH_EVERY == 0:
            publishers = (*self._poses, *self._paths, *self._plots.values())
            self._heard = {publisher for publisher in publishers if publisher.get_subscription_count()}
        step = record.tolist()
        time, half = step[RECORD.time], step[RECORD.target_heading] / 2
        poses = (
            wire.pose_bytes(time, step[RECORD.position], step[RECORD.quaternion_xyzw]),
            wire.pose_bytes(time, step[RECORD.target_position], (0.0, 0.0, math.sin(half), math.cos(half))),
        )
        for pose, trail, latest, path in zip(poses, self._trails, self._poses, self._paths, strict=True):
            trail.append(pose)
            if latest in self._heard:
                latest.publish(wire.encode_pose(pose))
            if path in self._heard and self._count % _PATH_EVERY == 0:
                path.publish(wire.encode_path(time, trail))
        if self._heard and self._count % _PLOT_EVERY == 0:
            for name, value in self._figures(record, delay).items():
                if self._plots[name] in self._heard:
                    self._plots[name].publish(Float64(data=float(value)))
        self._count += 1

    def _figures(self, record: Array, delay: float) -> dict[str, float]:
        gains = zip(GAIN_NAMES, np.exp(record[RECORD.log_gains]), strict=True)
        return {
            "error": math.dist(record[RECORD.position], record[RECORD.target_position]),
            "thrust": record[RECORD.thrust],
            "mass": self._mass / (record[RECORD.thrust_scale] or 1.0),
            "delay": delay,
            **{f"gains/{name}": gain for name, gain in gains},
        }
