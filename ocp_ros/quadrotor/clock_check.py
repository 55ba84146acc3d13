"""Notices time stamps in the wrong unit or on the wrong clock, which would otherwise be quietly ignored."""

from __future__ import annotations

import math

from ocp_ros.quadrotor.estimation.timing import LATEST_TIME
from ocp_ros.quadrotor.signals import Event
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.settings import InputError

_IN_A_ROW = 10  # So many odd intervals between states are no hiccup of a radio.
POSE_SLACK = 10.0  # s from the last state: far beyond any latency, and any stall that can be flown through.
_PATH_SLACK = 3600.0  # s from the present: longer than a flight.


class ClockCheck:
    """Is shown the stamps that look odd, and tells of each kind of mistake once, in `events`."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self._odd_in_a_row = 0
        self._last_odd = math.nan  # s: the stamp of the last state that came after an odd interval.

    def odd_interval(self, before: float, time: float) -> None:
        """Take the stamps of two successive states that are too far apart, or do not rise."""
        self._odd_in_a_row = self._odd_in_a_row + 1 if before == self._last_odd else 1
        self._last_odd = time
        if self._odd_in_a_row == _IN_A_ROW:
            message = (
                f"State.time changes by {time - before:g} from one state to the next, so nothing is learned: "
                "it must be in seconds, and rise."
            )
            self._tell(time, "state_clock", message)

    def odd_pose(self, pose_time: float, time: float) -> None:
        """Take a pose's stamp that is not within `POSE_SLACK` of the last state's `time`."""
        if LATEST_TIME <= abs(pose_time) < math.inf:
            raise InputError(
                f"Pose.time is {pose_time:g}, which is no time in seconds: is it in nanoseconds?"
            )
        if math.isfinite(pose_time - time):
            message = f"Pose.time is {pose_time:g} where State.time is {time:g}: both must be on one clock."
            self._tell(time, "pose_clock", message)

    def new_path(self, path: Path, time: float) -> None:
        """Take a path that is begun at `time`. A single point is the same on any clock."""
        first, last = path.times[[0, -1]]
        if first < last and (time < first - _PATH_SLACK or time > last + _PATH_SLACK):
            message = (
                f"Path.times run from {first:g} to {last:g} where State.time is {time:g}, so the vehicle "
                "holds at one end of the path: both must be on one clock."
            )
            self._tell(time, "path_clock", message)

    def _tell(self, time: float, kind: str, message: str) -> None:
        if all(event.kind != kind for event in self.events):
            self.events.append(Event(time, "controller", kind, message))
