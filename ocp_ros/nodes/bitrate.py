"""SODA as a node: a link's throughput and the receiver's buffer in, the encoder's bitrate out.

python -m ocp_ros.nodes.bitrate --ros-args -p bitrates:=[300000,750000,1500000,3000000]
"""

from __future__ import annotations

import math
from typing import Any

from std_msgs.msg import Float64

from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.messages import OK, WARN, Report
from ocp_ros.nodes.process import run
from ocp_ros.nodes.topics import Topic, latched, newest
from ocp_ros.predictive.bitrate.soda import LIVE_BUFFER, Soda
from ocp_ros.settings import Config, InputError, Setting

THROUGHPUT = Topic("throughput", Float64, newest(10))  # bit/s, since the message before.
BUFFER = Topic("buffer", Float64, newest())  # s of video that wait at the receiver.
BITRATE = Topic("bitrate", Float64, latched(1))  # bit/s
SETTINGS = (
    Setting("bitrates", "", "The bitrates that the encoder offers, rising.", "bit/s"),
    Setting("interval", 2.0, "The time between decisions.", "s", 0.01, 60.0),
    Setting("max_buffer", LIVE_BUFFER, "The most video that the receiver holds.", "s", 0.02, 3600.0),
    Setting("horizon", 5, "The intervals that a decision plans for.", "", 1, 12),
    Setting("timeout", 6.0, "After this long without either input, the lowest bitrate is sent.", "s", 0.01),
)


class BitrateNode(SettingsNode):
    """Publishes a bitrate every interval: the lowest while either input is missing or silent."""

    def __init__(self, **ros: Any) -> None:
        super().__init__("bitrate", [setting.name for setting in SETTINGS], **ros)
        words = self.config["bitrates"].strip("[] ").replace(",", " ").split()
        if not words:
            raise InputError("list the encoder's bitrates in bit/s: --ros-args -p bitrates:=[300000,750000]")
        self.soda = Soda(words, self.config["interval"], self.config["max_buffer"], self.config["horizon"])
        self._buffer = 0.0
        self._buffer_heard = -math.inf
        self._throughput_heard = -math.inf
        self._publisher = self.publisher(BITRATE)
        self.listen(THROUGHPUT, self._take_throughput)
        self.listen(BUFFER, self._take_buffer)
        self.every(self.soda.interval, self._decide)
        self._decide()

    def load(self, given: dict[str, Any]) -> Config:
        bitrates = given.get("bitrates", "")
        if hasattr(bitrates, "__iter__") and not isinstance(bitrates, str):
            given["bitrates"] = " ".join(map(str, bitrates))
        return Config(SETTINGS, given)

    @property
    def _informed(self) -> bool:
        return self.now() - min(self._buffer_heard, self._throughput_heard) < self.config["timeout"]

    def _take_throughput(self, message: Float64) -> None:
        now = self.now()
        if self._usable(THROUGHPUT, message.data) and now > self._throughput_heard:
            self.soda.observe(message.data, min(now - self._throughput_heard, self.config["timeout"]))
            self._throughput_heard = now

    def _take_buffer(self, message: Float64) -> None:
        if self._usable(BUFFER, message.data):
            self._buffer = message.data
            self._buffer_heard = self.now()

    def _usable(self, topic: Topic, value: float) -> bool:
        if 0 <= value < math.inf:
            return True
        self.get_logger().warning(f"Ignoring a {topic.name} of {value}.", throttle_duration_sec=5.0)
        return False

    def _decide(self) -> None:
        if self._informed:
            self.soda.choose(self._buffer)
        else:
            self.soda.restart()
        self._publisher.publish(Float64(data=float(self.soda.bitrates[self.soda.rung])))

    def health(self) -> Report:
        figures = {"bitrate": float(self.soda.bitrates[self.soda.rung]), "buffer": self._buffer}
        if self._informed:
            return Report(OK, "Running", figures)
        return Report(WARN, "The throughput or the buffer is not arriving: at the lowest bitrate.", figures)


def main() -> None:
    run(BitrateNode)


if __name__ == "__main__":
    main()
