"""The tuner node for a user's own robot: its controller's steps in, parameters out.

python -m ocp_ros.nodes.robot_tuner --ros-args -p robot:=my_robot.py
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from std_msgs.msg import Float64MultiArray

from ocp_ros.flights.robot_recorder import RobotRecorder
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.learning.problem import Problem
from ocp_ros.learning.robot_file import load_robot
from ocp_ros.learning.tuned_policy import TunedPolicy
from ocp_ros.learning.tuners import METHOD, OPTIONS, options_of
from ocp_ros.nodes import topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.messages import OK, WARN, Report
from ocp_ros.nodes.process import run
from ocp_ros.nodes.robot_topics import NODE, PARAMETERS, PINNED, START, STATUS, STEPS, VALUE
from ocp_ros.settings import Config, InputError, Setting

SETTINGS = (
    Setting("robot", "", "The Python file that sets `problem` or `robot`."),
    METHOD,
    Setting("paused", False, "Hold the parameters where they are.", live=True),
    Setting(PINNED, "", "The parameters that the tuner leaves alone, separated by commas.", live=True),
    Setting("save_to", "parameters.yaml", "The file that `save_gains` writes.", live=True),
    Setting("load_from", "", "The file that `load_gains` reads. If given at start, it is loaded.", live=True),
    Setting("out", "", "A folder to record the run into, with a report."),
    *OPTIONS.values(),
)
_PUBLISH_PERIOD = 0.01  # s
_STATUS_PERIOD = 0.1  # s: smooth enough for the panel's plots.
_RECENT = 100  # Publications that the controller may lag behind by.
_SILENCE = 2.0  # s without a step, before that is reported.


class RobotTunerNode(SettingsNode):
    """A step is a row: sequence number, state, inputs, and the parameters that the policy used.

    If the controller uses parameters that did not come from here, because either node has just started,
    tuning starts anew from those. Values that a person gave this node wait until the controller has them.
    """

    def __init__(self, **ros: Any) -> None:
        super().__init__(NODE, [VALUE.rstrip("."), *(setting.name for setting in SETTINGS)], **ros)
        problem = self._problem
        method = self.config["method"]
        self._policy = TunedPolicy(
            problem, method, **{name: self.config[name] for name in options_of(method)}
        )
        self.tuner = self._policy.tuner
        self._row = Layout(
            sequence=1,
            state=problem.state.numel(),
            inputs=problem.inputs.numel(),
            parameters=problem.parameters.numel(),
        )
        self._start = problem.initial.copy()
        self._recent: deque[bytes] = deque(maxlen=_RECENT)
        self._awaiting_controller = False
        self._sequence = math.nan
        self._steps = 0
        self._gaps = 0
        self._costs: list[float] = []  # Since the last status.
        self._events_told = 0
        self._heard = -math.inf
        self._complaint = ""
        self._publisher = self.publisher(PARAMETERS)
        self._status = self.publisher(STATUS)
        if self.config["load_from"]:
            self._load_file()
        self.configure(self.config, {name: self.config[name] for name in self.given})
        out = self.config["out"]
        self._recorder = RobotRecorder(self._policy, out, Path(self.config["robot"]).stem) if out else None
        self.listen(STEPS, self._receive)
        self.serve(topics.SAVE_GAINS, self._save_file)
        self.serve(topics.LOAD_GAINS, self._load_file)
        self.serve(topics.REVERT_GAINS, self._revert)
        self.every(_PUBLISH_PERIOD, self._publish)
        self.every(_STATUS_PERIOD, self._publish_status)

    def load(self, given: dict[str, Any]) -> Config:
        if not given.get("robot"):
            raise InputError("name your robot's Python file: --ros-args -p robot:=my_robot.py")
        self._problem = load_robot(str(given["robot"])).problem
        return Config((*SETTINGS, *_parameter_settings(self._problem)), given)

    def configure(self, config: Config, changes: Mapping[str, Any]) -> None:
        names = self._problem.names
        values = [
            changes.get(VALUE + name, now) for name, now in zip(names, self.tuner.parameters, strict=True)
        ]
        pinned = config[PINNED].replace(",", " ").split() if PINNED in changes else self.tuner.pinned
        if any(name.startswith(VALUE) for name in changes):
            self.tuner.restart(np.array(values), pinned)
            self._insist()
        elif PINNED in changes:
            self.tuner.restart(np.array(values), pinned)
        elif "paused" in changes:
            self.tuner.reset()

    def close(self) -> None:
        if self._recorder:
            self._recorder.close()

    # What a person asks for.

    def _save_file(self) -> tuple[bool, str]:
        self.tuner.save(self.config["save_to"])
        return True, f"Saved the parameters to {self.config['save_to']}."

    def _load_file(self) -> tuple[bool, str]:
        if not self.config["load_from"]:
            raise InputError("set load_from to the file first")
        self.tuner.load(self.config["load_from"])
        self.show({PINNED: ", ".join(sorted(self.tuner.pinned))})
        self._insist()
        return True, f"Loaded the parameters from {self.config['load_from']}."

    def _revert(self) -> tuple[bool, str]:
        self.tuner.reset(self._start)
        self._insist()
        return True, "The starting parameters are back."

    def _insist(self) -> None:
        """Send the tuner's parameters, and keep to them until the controller uses them."""
        if not self._steps:
            self._start = self.tuner.parameters.copy()
        self._awaiting_controller = True
        self._recent.clear()
        self._send()

    # Steps.

    def _receive(self, message: Float64MultiArray) -> None:
        self._heard = self.now()
        data = np.frombuffer(message.data)
        if data.size % self._row.size:
            fields = ", ".join(f"{name} ({size})" for name, size in self._row.sizes.items())
            self._complain(f"A step has {data.size} numbers, but needs {self._row.size}: {fields}.")
            return
        for row in data.reshape(-1, self._row.size):
            self._step(row)

    def _step(self, row: Array) -> None:
        state, inputs, used = (row[self._row.span(name, name)] for name in ("state", "inputs", "parameters"))
        sequence = row[self._row.sequence]
        if _key(used) in self._recent:
            if sequence != self._sequence + 1 and not self._awaiting_controller:
                self._gaps += 1
                self.tuner.reset()
            self._awaiting_controller = False
        elif self._awaiting_controller or not self._adopt(used):
            return
        self._sequence = sequence
        self._complaint = ""
        action, cost = self._policy.evaluate(used, state, inputs)
        self._costs.append(cost)
        if not self.config["paused"]:
            self.tuner.step_with(used, state, inputs)
            self._steps += 1
        if self._recorder:
            self._recorder.add(cost, used, state, inputs, action)

    def _adopt(self, used: Array) -> bool:
        """Start anew from the controller's own parameters, and say whether they can be used."""
        problem = self._problem
        slack = np.abs(used) * np.finfo(np.float32).eps  # A bound may have been rounded to single precision.
        if not ((problem.lower <= used + slack) & (used - slack <= problem.upper) & np.isfinite(used)).all():
            self._complain("The controller's parameters are outside the problem's bounds.")
            return False
        keep = [bool(self._recent) and name in self.tuner.pinned for name in problem.names]
        self.tuner.reset(np.where(keep, self.tuner.parameters, np.clip(used, problem.lower, problem.upper)))
        self._start = self.tuner.parameters.copy()
        self._recent.clear()
        self._recent.append(_key(used))
        return True

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            self.get_logger().warning(complaint)
        self._complaint = complaint

    # What goes out.

    def _publish(self) -> None:
        if self._recent and _key(self.tuner.parameters) != self._recent[-1]:
            self._send()
        for event in self.tuner.events_since(self._events_told):
            self.tell("tuner", event.kind, event.message)
        self._events_told = self.tuner.event_count

    def _send(self) -> None:
        self._recent.append(_key(self.tuner.parameters))
        self._publisher.publish(Float64MultiArray(data=self.tuner.parameters.tolist()))

    def _publish_status(self) -> None:
        costs = self._costs
        self._costs = []
        if not self._status.get_subscription_count():
            return
        health = self.health()
        values = {name: value for name, value in health.values.items() if name not in self._problem.names}
        values |= {"time": self.now(), "cost": np.mean(costs) if costs else math.nan}
        for name, value, start in zip(self._problem.names, self.tuner.parameters, self._start, strict=True):
            values[VALUE + name] = float(value)
            values[START + name] = float(start)
        self._status.publish(Report(health.level, health.message, values).to_message(NODE, self.graph))

    def health(self) -> Report:
        figures = {"steps": self._steps, "gaps": self._gaps, "rollbacks": 0, **self.tuner.figures()}
        figures |= dict(zip(self._problem.names, self.tuner.parameters.tolist(), strict=True))
        if self.now() - self._heard > _SILENCE:
            return Report(WARN, "No steps are arriving from the controller.", figures)
        if self._awaiting_controller:
            return Report(WARN, "The controller has not taken the new parameters yet.", figures)
        trouble = self._complaint or (self._recorder and self._recorder.failure)
        if trouble:
            return Report(WARN, trouble, figures)
        return Report(OK, "Paused." if self.config["paused"] else "Tuning.", figures)


def _parameter_settings(problem: Problem) -> list[Setting]:
    """Return a live setting for each of the problem's parameters."""
    columns = (problem.initial.tolist(), problem.lower.tolist(), problem.upper.tolist())
    return [
        Setting(VALUE + name, initial, "Set it, and tuning starts anew from there.", "", low, high, live=True)
        for name, initial, low, high in zip(problem.names, *columns, strict=True)
    ]


def _key(parameters: Array) -> bytes:
    """Identify parameters at single precision, which is all that a controller may keep."""
    return parameters.astype(np.float32).tobytes()


def main() -> None:
    run(RobotTunerNode)


if __name__ == "__main__":
    main()
