"""Missions over ROS: a service for each kind of goal, and a topic that says how each goal ended."""

from __future__ import annotations

import itertools
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseStamped

from ocp_ros.nodes import geometry, goal_arguments, services, topics
from ocp_ros.nodes.base import SettingsNode
from ocp_ros.nodes.frames import WORLD
from ocp_ros.nodes.messages import ERROR, OK, WARN, Report
from ocp_ros.nodes.take_off_sequence import TakeOffSequence
from ocp_ros.quadrotor.mission import Flight
from ocp_ros.quadrotor.mission.flight import Reply
from ocp_ros.quadrotor.mission.goals import Goal, GoTo, Land, Outcome, Progress, TakeOff
from ocp_ros.settings import InputError

_LEVELS = {Outcome.PREEMPTED: WARN, Outcome.REFUSED: WARN, Outcome.FAILED: ERROR}


class MissionServer:
    """A service answers once its goal has begun or been refused. The argument `id` names the goal."""

    def __init__(self, node: SettingsNode, flight: Flight, take_off: TakeOffSequence) -> None:
        self._node = node
        self._flight = flight
        self._take_off = take_off
        self._numbers = itertools.count(1)
        self._running: list[tuple[str, Progress]] = []
        self._progress = node.publisher(topics.PROGRESS)
        for kind, name in goal_arguments.SERVICES.items():
            services.serve_with_arguments(node, name, partial(self._on_request, kind))
        node.serve(topics.CANCEL, self._cancel)
        node.listen(topics.GOAL_POSE, self._on_goal_pose)

    def tick(self) -> None:
        """Say how the goals that have ended did so."""
        for name, progress in self._running:
            if progress.done:
                self._publish(name, progress)
        self._running = [(name, progress) for name, progress in self._running if not progress.done]

    def _on_request(self, kind: type[Goal], arguments: dict[str, Any]) -> services.Answer:
        name = str(arguments.pop("id", "") or f"goal_{next(self._numbers)}")
        goal = goal_arguments.from_arguments(kind, arguments)
        if isinstance(goal, TakeOff):
            return self._take_off.request(lambda: self._start(name, goal))
        if isinstance(goal, Land):
            self._take_off.call_off()
        return self._start(name, goal)

    def _on_goal_pose(self, message: PoseStamped) -> None:
        """RViz's goals lie on the floor, so a height of exactly zero keeps the present one."""
        if message.header.frame_id not in ("", WORLD):
            raise InputError(f"its frame is {message.header.frame_id!r}, and only {WORLD} is understood")
        x, y, z = geometry.xyz(message.pose.position)
        height = z or self._flight.reference.position[2]
        goal = GoTo((x, y, height), geometry.heading_of(message.pose.orientation))
        self._start(f"goal_{next(self._numbers)}", goal)

    def _start(self, name: str, goal: Goal) -> Reply:
        if (self._node.interrupts or self._node.done) and not isinstance(goal, Land):
            return False, "The graph is shutting down."
        progress = self._flight.start(goal)
        self._publish(name, progress)
        if not progress.done:
            self._running.append((name, progress))
        return progress.outcome is not Outcome.REFUSED, progress.message or f"Started as {name}."

    def _cancel(self) -> Reply:
        if self._node.interrupts or self._node.done:
            return False, "The graph is shutting down."
        self._take_off.call_off()
        return self._flight.cancel()

    def _publish(self, name: str, progress: Progress) -> None:
        level = _LEVELS.get(progress.outcome, OK)
        report = Report(level, progress.message, {"outcome": progress.outcome.value})
        self._progress.publish(report.to_message(name, self._node.graph))
