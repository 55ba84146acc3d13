"""One vehicle's formation planner, as a node on that vehicle's machine.

python -m ocp_ros.nodes.formation --ros-args -r __ns:=/cf1 -p network:=true
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, Transform, Twist, Vector3
from rclpy.duration import Duration
from std_msgs.msg import Float64, String
from trajectory_msgs.msg import MultiDOFJointTrajectory, MultiDOFJointTrajectoryPoint

from ocp_ros.fleet.planner import STEP, Plan, Planner, formation_problem
from ocp_ros.fleet.schedule import Schedule
from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import formation_topics, geometry, messages, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.frames import WORLD
from ocp_ros.nodes.messages import OK, Report
from ocp_ros.nodes.process import run
from ocp_ros.settings import InputError

_TICK = STEP / 4  # s: a plan is made early in its step, so that it reaches the neighbours before their next.
_LEADER_TIMEOUTS = 2.5  # Times `safety.timeout`, so 1 s by default, without the leader, before planning ends.


class FormationNode(SettingsNode):
    """Hears the schedule and its neighbours' plans, and sends its controller a timed path on `reference`."""

    def __init__(self, **ros: Any) -> None:
        super().__init__("formation", ("safety",), **ros)
        self._name = self.get_namespace().strip("/")
        if not self._name:
            raise InputError("give the vehicle's namespace: --ros-args -r __ns:=/NAME")
        formation_problem()  # Now, and not in flight.
        self._planner: Planner | None = None
        self._issued = -math.inf  # Of its schedule.
        self._valid_from = -math.inf
        self._leader_heard = -math.inf
        self._heard: dict[str, Plan] = {}
        self._listened_to: set[str] = set()
        self._pose: PoseStamped | None = None
        self._target: PoseStamped | None = None
        self._publish_plan = self.table_publisher(formation_topics.PLAN)
        self._reference = self.publisher(topics.REFERENCE)
        self._clock_publisher = self.publisher(formation_topics.PLANNER_CLOCK)
        self.listen(formation_topics.SCHEDULE, self._on_schedule)
        self.listen(formation_topics.VALID_FROM, self._on_valid_from)
        self.listen(replace(topics.POSE, qos=topics.newest()), partial(setattr, self, "_pose"))
        self.listen(replace(topics.TARGET_POSE, qos=topics.newest()), partial(setattr, self, "_target"))
        self.every(_TICK, self._tick)

    def _on_schedule(self, message: String) -> None:
        schedule = Schedule.from_json(message.data)
        last = self._planner.plan if self._planner and self._issued >= self._valid_from else None
        self._planner = Planner(self._name, schedule, last) if self._name in schedule.names else None
        self._issued = schedule.issued
        for name in set(self._planner.neighbours if self._planner else ()) - self._listened_to:
            self._listened_to.add(name)
            self.listen_table(
                formation_topics.of_vehicle(name, formation_topics.PLAN), partial(self._on_plan, name)
            )

    def _on_valid_from(self, message: Float64) -> None:
        self._valid_from = max(self._valid_from, message.data)  # Messages may overtake one another.
        self._leader_heard = self.now()

    def _on_plan(self, name: str, rows: Array) -> None:
        plan, issued = formation_topics.plan_from(rows)
        if issued >= self._valid_from:
            self._heard[name] = plan

    def _tick(self) -> None:
        now = self.now()
        if not (self._pose and self._target):
            return
        self._clock_publisher.publish(Float64(data=now))
        if self._issued < self._valid_from:
            self._heard.clear()
        elif self._planner and self._is_led and self._planner.due(now):
            error = np.subtract(
                geometry.xyz(self._pose.pose.position), geometry.xyz(self._target.pose.position)
            )
            plan = self._planner.step(now, np.nan_to_num(error), self._heard)
            self._publish_plan(formation_topics.plan_rows(plan, self._issued).tobytes())
            self._reference.publish(_timed_path(plan, self._target.pose.orientation))

    @property
    def _is_led(self) -> bool:
        return self.now() - self._leader_heard < _LEADER_TIMEOUTS * self.config["safety.timeout"]

    def health(self) -> Report:
        if not (self._planner and self._is_led and self._issued >= self._valid_from):
            return Report(OK, "Waiting for a formation")
        step = math.floor(self.now() / STEP)
        heard = [name for name, plan in self._heard.items() if plan.at(step) is not None]
        return Report(
            OK, "Planning", {"neighbours": " ".join(self._planner.neighbours), "heard": " ".join(heard)}
        )


def _timed_path(plan: Plan, orientation: Any) -> MultiDOFJointTrajectory:
    path = MultiDOFJointTrajectory()
    path.header.frame_id = WORLD
    path.header.stamp = messages.to_stamp(plan.times[0])
    for row, (x, y, z, *velocity) in enumerate(plan.motion.tolist()):
        point = MultiDOFJointTrajectoryPoint(
            transforms=[Transform(translation=Vector3(x=x, y=y, z=z), rotation=orientation)],
            velocities=[Twist(linear=Vector3(x=velocity[0], y=velocity[1], z=velocity[2]))],
            time_from_start=Duration(seconds=STEP * row).to_msg(),
        )
        path.points.append(point)
    return path


def main() -> None:
    run(FormationNode)


if __name__ == "__main__":
    main()
