"""Missions from a script: the same calls for a simulation in lock step and for a running graph."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from ocp_ros.quadrotor.mission.goals import FlyPath, Goal, GoTo, Land, Progress, TakeOff
from ocp_ros.quadrotor.signals import Vector

_POLL_PERIOD = 0.02  # s between looks at a goal that is awaited: two control periods over the radio.


class Ticket:
    """A goal that has been sent."""

    def __init__(self, latest: Callable[[], Progress], sleep: Callable[[float], None]) -> None:
        self._latest = latest
        self._sleep = sleep

    @property
    def progress(self) -> Progress:
        """How the goal stands, as last heard."""
        return self._latest()

    def wait(self, timeout: float | None = None) -> Progress:
        """Return once the goal has ended, or after `timeout` seconds with the goal still running."""
        time_left = math.inf if timeout is None else timeout
        while time_left > 0 and not self.progress.done:
            self._sleep(_POLL_PERIOD)
            time_left -= _POLL_PERIOD
        return self.progress


class Commander(ABC):
    """Sends goals to one vehicle. Each call returns at once, and pre-empts the goal before it."""

    def take_off(self, height: float, duration: float | None = None) -> Ticket:
        """Rise to `height` metres above the take-off point in `duration` seconds."""
        return self.start(TakeOff(height, duration))

    def go_to(
        self,
        position: Vector,
        heading: float | None = None,
        duration: float | None = None,
        relative: bool = False,
    ) -> Ticket:
        """Go to a position and heading, or with `relative` move and turn by that much."""
        return self.start(GoTo(position, heading, duration, relative))

    def fly_path(
        self,
        path: Any,
        laps: int = 1,
        time_scale: float = 1.0,
        size: float = 1.0,
        reverse: bool = False,
        relative: bool = True,
    ) -> Ticket:
        """Fly a file, a built-in trajectory or a `Path`. With `laps` 0, loop until another goal comes."""
        return self.start(FlyPath(path, laps, time_scale, size, reverse, relative))

    def land(self, duration: float | None = None) -> Ticket:
        """Land straight below in `duration` seconds, and stop the motors."""
        return self.start(Land(duration))

    def start(self, goal: Goal) -> Ticket:
        """Send any goal."""
        return Ticket(self._send(goal), self.sleep)

    @abstractmethod
    def _send(self, goal: Goal) -> Callable[[], Progress]:
        """Send a goal, and return a function that gives its latest progress."""

    @abstractmethod
    def cancel(self) -> None:
        """End the running goal: brake, and hover."""

    @abstractmethod
    def sleep(self, seconds: float) -> None:
        """Let the vehicle fly on for so long."""

    @property
    @abstractmethod
    def position(self) -> Vector:
        """The vehicle's estimated position, in m."""
