"""Missions on a running graph, from a script."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped

from ocp_ros.nodes import geometry, goal_arguments, services, topics
from ocp_ros.nodes.messages import Report
from ocp_ros.quadrotor.mission.commander import Commander
from ocp_ros.quadrotor.mission.goals import Goal, Outcome, Progress
from ocp_ros.quadrotor.signals import Vector
from ocp_ros.settings import InputError

if TYPE_CHECKING:
    from ocp_ros.nodes.client import Client

_GONE_AFTER = 5.0  # s of listening in vain for the controller's status, which comes five times a second.


class RemoteCommander(Commander):
    """Each call returns once its goal has begun or been refused. For a take-off, that is after preflight."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._running: dict[str, Progress] = {}
        self._pose: Any = None  # The latest PoseStamped.
        self._silence = 0.0
        client.listen(topics.PROGRESS, self._on_progress)
        client.listen(topics.STATUS, self._on_status)
        client.listen(topics.POSE, self._on_pose)

    def cancel(self) -> None:
        self._client.call(topics.CANCEL)

    def sleep(self, seconds: float) -> None:
        self._silence += seconds  # A status that is heard meanwhile clears it.
        self._client.sleep(seconds)
        if self._silence > _GONE_AFTER:
            for progress in self._running.values():
                progress.end(Outcome.FAILED, "The controller has gone silent.")

    @property
    def position(self) -> Vector:
        self._pose = None
        return geometry.xyz(self._client.until(lambda: self._pose).pose.position)

    def _send(self, goal: Goal) -> Callable[[], Progress]:
        progress = Progress()
        name = f"goal_{secrets.token_hex(4)}"
        self._running[name] = progress
        try:
            request = services.request_with({"id": name, **goal_arguments.to_arguments(goal)})
        except InputError as error:
            begun = False
            message = str(error)
        else:
            self._client.until(self._is_ready)
            service = goal_arguments.SERVICES[type(goal)]
            begun, message = services.reply_of(self._client.request(services.WithArguments, service, request))
        if not begun:
            progress.end(Outcome.REFUSED, message)
            self._running.pop(name, None)
        return lambda: self._look(progress)

    def _look(self, progress: Progress) -> Progress:
        self._client.sleep(0.0)
        return progress

    def _is_ready(self) -> bool:
        """A script may be started together with the graph. Poses come once the vehicle's states do."""
        return self._pose is not None

    def _on_progress(self, message: DiagnosticStatus) -> None:
        outcome = Outcome(Report.from_message(message).values["outcome"])
        if message.name in self._running and outcome is not Outcome.RUNNING:
            self._running.pop(message.name).end(outcome, message.message)

    def _on_status(self, _: DiagnosticStatus) -> None:
        self._silence = 0.0

    def _on_pose(self, message: PoseStamped) -> None:
        self._pose = message
