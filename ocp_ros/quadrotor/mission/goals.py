"""What a mission can ask of the vehicle, and how each request ended. SI units, in the estimate's frame."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Any

from ocp_ros.quadrotor.signals import Vector


@dataclass(frozen=True)
class TakeOff:
    """Rise to `height` above the take-off point, and hover. With no `duration`, rise gently."""

    height: float
    duration: float | None = None


@dataclass(frozen=True)
class GoTo:
    """Go to a position and heading, and hover. With no `heading`, keep it. With no `duration`, go gently.

    With `relative`, both are added to the present target, along the world's axes.
    """

    position: Vector
    heading: float | None = None
    duration: float | None = None
    relative: bool = False


@dataclass(frozen=True)
class FlyPath:
    """Fly a path `laps` times, and hover at its end. With `laps` 0, loop until another goal comes.

    `path` is a file's name, a built-in trajectory's name, or a `Path`. It takes `time_scale` times as long,
    and is `size` times as large. With `relative` it starts at the vehicle, and otherwise where it says.
    """

    path: Any
    laps: int = 1
    time_scale: float = 1.0
    size: float = 1.0
    reverse: bool = False
    relative: bool = True


@dataclass(frozen=True)
class Land:
    """Land straight below, and stop the motors. A `duration` that is too short is lengthened."""

    duration: float | None = None


Goal = TakeOff | GoTo | FlyPath | Land


class Outcome(Enum):
    """How a goal stands."""

    RUNNING = "running"
    SUCCEEDED = "succeeded"
    PREEMPTED = "preempted"  # Another command took over.
    REFUSED = "refused"  # It never began, and the flight went on as before.
    FAILED = "failed"  # A fault ended it.


@dataclass
class Progress:
    """A goal's outcome so far, with the reason in plain words."""

    outcome: Outcome = Outcome.RUNNING
    message: str = ""

    @property
    def done(self) -> bool:
        """Whether the goal has ended, in whatever way."""
        return self.outcome is not Outcome.RUNNING

    @property
    def succeeded(self) -> bool:
        """Whether the goal was reached."""
        return self.outcome is Outcome.SUCCEEDED

    def end(self, outcome: Outcome, message: str) -> None:
        """Say how the goal ended, unless that has been said."""
        if not self.done:
            self.outcome = outcome
            self.message = message
