"""A member of the fleet that runs a graph of its own, which may be on another machine."""

from __future__ import annotations

import math
import secrets
import time
from dataclasses import replace
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped, Quaternion, Transform, Vector3
from rclpy.task import Future
from std_msgs.msg import Float64
from std_srvs.srv import Trigger
from trajectory_msgs.msg import MultiDOFJointTrajectory, MultiDOFJointTrajectoryPoint

from ocp_ros.fleet.member import Fix, Member, Sighting
from ocp_ros.fleet.roster import Roster
from ocp_ros.kernels.layout import Array
from ocp_ros.nodes import formation_topics, geometry, goal_arguments, messages, services, topics
from ocp_ros.nodes.client import Client
from ocp_ros.nodes.messages import Report
from ocp_ros.nodes.ordered_calls import OrderedCalls
from ocp_ros.quadrotor.mission import Phase, thrust
from ocp_ros.quadrotor.mission.goals import Goal, GoTo, Land, Outcome, Progress, TakeOff
from ocp_ros.quadrotor.mission.mission import PREEMPTED

_BRAKE_AGAIN = 0.15  # s: by then its planner has stopped too, and no late path takes over from the brake.


class RemoteMember(Member):
    """Uses only the topics and services that any script can. Its clock is the system's."""

    def __init__(self, name: str, roster: Roster, client: Client) -> None:
        super().__init__(name, roster)
        self.clock_error = math.inf  # s: the least that its planner's clock has seemed off, delay included.
        self._thrust_to_weight = thrust.expected_thrust_to_weight(roster.configs[name])
        self._status: Report | None = None
        self._pose: PoseStamped | None = None
        self._pose_fix = self.fix
        self._target: PoseStamped | None = None
        self._calls = OrderedCalls()
        self._goal_name = ""  # Of the latest goal,
        self._goal_progress = Progress(Outcome.SUCCEEDED)  # and how that stands.
        self._goal_is_landing = False
        self._brake_at = math.inf
        node = client.node
        self._reference = node.create_publisher(
            MultiDOFJointTrajectory, f"/{name}/reference", topics.REFERENCE.qos
        )
        self._goals: dict[type[Goal], Any] = {
            kind: node.create_client(services.WithArguments, f"/{name}/{goal_arguments.SERVICES[kind]}")
            for kind in (TakeOff, GoTo, Land)
        }
        self._cancel = node.create_client(Trigger, f"/{name}/{topics.CANCEL}")
        self._stop = node.create_client(Trigger, f"/{name}/{topics.STOP}")
        # On a lossy network, a reliable topic waits for seconds to send a lost message again.
        for topic, callback in (
            (topics.POSE, self._on_pose),
            (topics.TARGET_POSE, lambda message: setattr(self, "_target", message)),
            (topics.STATUS, lambda message: setattr(self, "_status", Report.from_message(message))),
            (formation_topics.PLANNER_CLOCK, self._on_clock),
        ):
            client.listen(formation_topics.of_vehicle(name, replace(topic, qos=topics.newest())), callback)
        self._progress = client.listen(formation_topics.of_vehicle(name, topics.PROGRESS), self._on_progress)

    @property
    def missing(self) -> str | None:
        """What of its graph has not been heard yet, if anything."""
        served = all(each.service_is_ready() for each in (*self._goals.values(), self._cancel, self._stop))
        if not (served and self._status and self._progress.get_publisher_count()):
            return f"the controller of {self.name}"
        if not (self._pose and self._target):
            return f"the states of {self.name}"
        return None if math.isfinite(self.clock_error) else f"the formation node of {self.name}"

    @property
    def busy(self) -> bool:
        """Whether it is in the air, or has yet to say how a goal ended."""
        return self.seen.phase.flying or not self._goal_progress.done

    def brake(self) -> None:
        self._take_over()
        self._calls.send_at_once(self._call_cancel)
        self._brake_at = time.time() + _BRAKE_AGAIN

    def steer(self, point: Array) -> None:
        self._take_over()
        x, y, z = point.tolist()
        rotation = self._target.pose.orientation if self._target else Quaternion()
        transform = Transform(translation=Vector3(x=x, y=y, z=z), rotation=rotation)
        self._reference.publish(
            MultiDOFJointTrajectory(points=[MultiDOFJointTrajectoryPoint(transforms=[transform])])
        )

    def stop(self) -> None:
        self._take_over()
        self._stop.call_async(Trigger.Request())

    def _take_over(self) -> None:
        """Give up the last command, for a new one."""
        self._brake_at = math.inf
        self._calls.withdraw()
        self._goal_progress.end(Outcome.PREEMPTED, PREEMPTED)

    def _call_cancel(self) -> Future:
        return self._cancel.call_async(Trigger.Request())

    def _start(self, goal: Goal) -> Progress:
        self._take_over()
        progress = Progress()
        self._goal_name = f"fleet_{secrets.token_hex(4)}"
        self._goal_progress = progress
        self._goal_is_landing = isinstance(goal, Land)
        request = services.request_with({"id": self._goal_name, **goal_arguments.to_arguments(goal)})

        def on_reply(reply: Any) -> None:
            begun, message = services.reply_of(reply.result())
            if not begun:
                progress.end(Outcome.REFUSED, message)

        def call() -> Future:
            reply = self._goals[type(goal)].call_async(request)
            reply.add_done_callback(on_reply)
            return reply

        self._calls.send_in_turn(call)
        return progress

    def _look(self, now: float) -> Sighting:
        if now > self._brake_at:
            self._brake_at = math.inf
            self._calls.send_in_turn(self._call_cancel)
        self._calls.send_due()
        if not (self._status and self._pose and self._target):
            return self.seen
        phase = Phase.__members__.get(self._status.values.get("phase", "").upper(), Phase.IDLE)
        if phase is Phase.LANDED and self._goal_is_landing:  # Its graph may leave before it has said so.
            self._goal_progress.end(Outcome.SUCCEEDED, "Landed.")
        fix = self._pose_fix
        silence = now - fix.time
        return Sighting(
            phase=phase,
            landing=phase is Phase.LANDING,
            failure=self._status.values.get("failure") or None,
            position=fix.position,
            target=np.array(geometry.xyz(self._target.pose.position)),
            fix=fix if silence < self.patience and phase is not Phase.BLIND_DESCENT else None,
            silence=silence,
            thrust_to_weight=self._thrust_to_weight,
        )

    def _on_pose(self, message: PoseStamped) -> None:
        position = np.array(geometry.xyz(message.pose.position))
        before = messages.from_stamp(self._pose.header.stamp) if self._pose else -math.inf
        interval = messages.from_stamp(message.header.stamp) - before
        self._pose = message
        if interval > 0 and np.isfinite(position).all():
            self._pose_fix = Fix(time.time(), position, (position - self._pose_fix.position) / interval)

    def _on_clock(self, message: Float64) -> None:
        self.clock_error = min(self.clock_error, abs(time.time() - message.data))

    def _on_progress(self, message: DiagnosticStatus) -> None:
        outcome = Outcome(Report.from_message(message).values["outcome"])
        if message.name == self._goal_name and outcome is not Outcome.RUNNING:
            self._goal_progress.end(outcome, message.message)
