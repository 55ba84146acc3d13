"""The tuner node for a user's own robot: its controller's steps in, parameters out.

python -m ocp_ros.nodes.robot_tuner --ros-args -p robot:=my_robot.py
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from std_msgs.msg import Float64MultiArray

from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.learning.learner import Learner
from ocp_ros.learning.robot_file import load_robot
from ocp_ros.learning.tuners import METHOD, OPTIONS, make_tuner, options_of
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.messages import OK, WARN, Report
from ocp_ros.nodes.process import run
from ocp_ros.nodes.topics import Topic, latched, reliable
from ocp_ros.settings import Config, InputError, Setting

STEPS = Topic("tuner/steps", Float64MultiArray, reliable(1000))
PARAMETERS = Topic("tuner/parameters", Float64MultiArray, latched(1))
SETTINGS = (
    Setting("robot", "", "The Python file that sets `problem` or `robot`."),
    METHOD,
    Setting("paused", False, "Hold the parameters where they are.", live=True),
    *OPTIONS.values(),
)
_PUBLISH_PERIOD = 0.01  # s
_RECENT = 100  # Publications that the controller may lag behind by.
_SILENCE = 2.0  # s


class RobotTunerNode(SettingsNode):
    """A step is a row: sequence number, state, inputs, and the parameters that the policy used.

    The controller has the last word. If it uses parameters that did not come from here, because either
    node has just started or a person set them, tuning starts anew from those.
    """

    def __init__(self, **ros: Any) -> None:
        super().__init__("robot_tuner", [setting.name for setting in SETTINGS], **ros)
        if not self.config["robot"]:
            raise InputError("name your robot's Python file: --ros-args -p robot:=my_robot.py")
        p, method = load_robot(self.config["robot"]).problem, self.config["method"]
        self.tuner: Learner = make_tuner(
            p, method, **{name: self.config[name] for name in options_of(method)}
        )
        sizes = {"state": p.state.numel(), "inputs": p.inputs.numel(), "parameters": p.parameters.numel()}
        self._row = Layout(sequence=1, **sizes)
        self._recent: deque[bytes] = deque(maxlen=_RECENT)
        self._sequence, self._steps, self._gaps, self._rollbacks = math.nan, 0, 0, 0
        self._heard, self._complaint = -math.inf, ""
        self._publisher = self.publisher(PARAMETERS)
        self.listen(STEPS, self._receive)
        self.every(_PUBLISH_PERIOD, self._publish)

    def load(self, given: dict[str, Any]) -> Config:
        return Config(SETTINGS, given)

    def configure(self, config: Config, changes: Mapping[str, Any]) -> None:
        self.tuner.reset()

    def _receive(self, message: Float64MultiArray) -> None:
        self._heard, data = self.now(), np.frombuffer(message.data)
        if data.size % self._row.size:
            fields = ", ".join(f"{name} ({size})" for name, size in self._row.sizes.items())
            self._complain(f"A step has {data.size} numbers, but needs {self._row.size}: {fields}.")
            return
        for row in data.reshape(-1, self._row.size):
            self._step(row)

    def _step(self, row: Array) -> None:
        f, tuner, used = self._row, self.tuner, row[self._row.span("parameters", "parameters")]
        if _key(used) not in self._recent:
            if not ((tuner.lower <= used) & (used <= tuner.upper) & np.isfinite(used)).all():
                self._complain("The controller's parameters are outside the problem's bounds.")
                return
            tuner.reset(used)
            self._recent.clear()
            self._recent.append(_key(used))
        elif row[f.sequence] != self._sequence + 1:
            self._gaps += 1
            tuner.reset()
        self._sequence, self._complaint = row[f.sequence], ""
        if not self.config["paused"]:
            tuner.step(row[f.state], row[f.inputs])
            self._steps += 1

    def _publish(self) -> None:
        if self._recent and (key := _key(self.tuner.parameters)) != self._recent[-1]:
            self._recent.append(key)
            self._publisher.publish(Float64MultiArray(data=self.tuner.parameters.tolist()))
        if (rollbacks := getattr(self.tuner, "rollbacks", 0)) > self._rollbacks:
            self._rollbacks = rollbacks
            self.tell("tuner", "rollback", "The cost swelled, so the parameters went back towards the start.")

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            self.get_logger().warning(complaint)
        self._complaint = complaint

    def health(self) -> Report:
        figures = {"steps": self._steps, "gaps": self._gaps, "rollbacks": self._rollbacks}
        figures |= dict(zip(self.tuner.problem.names, self.tuner.parameters.tolist(), strict=True))
        if self.now() - self._heard > _SILENCE:
            return Report(WARN, "No steps are arriving from the controller.", figures)
        if self._complaint:
            return Report(WARN, self._complaint, figures)
        return Report(OK, "Paused." if self.config["paused"] else "Tuning.", figures)


def _key(parameters: Array) -> bytes:
    """Identify parameters at single precision, which is all that a controller may keep."""
    return parameters.astype(np.float32).tobytes()


def main() -> None:
    run(RobotTunerNode)


if __name__ == "__main__":
    main()
