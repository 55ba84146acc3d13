"""Where a flight stands. Everything in `mission` reads and writes this one object."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ocp_ros.quadrotor.mission.faults import Response
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.signals import Event, Mode


class Job(Enum):
    """What the flight has been asked to do. A job goes through several phases."""

    REST = auto()
    TAKE_OFF = auto()
    TRAJECTORY = auto()
    STREAM = auto()
    GOAL = auto()  # A mission's goal, and the hover after it.
    TUNING = auto()
    LANDING = auto()  # Any way down, with or without a fault.

    @property
    def steerable(self) -> bool:
        """Whether another trajectory, a stream or a tuning flight may take over."""
        return self in (Job.TRAJECTORY, Job.STREAM, Job.GOAL)


@dataclass(slots=True)
class Status:
    """The state of one vehicle's flights."""

    fence: Fence
    events: deque[Event]

    job: Job = Job.REST
    phase: Phase = Phase.IDLE
    mode: Mode = Mode.GROUNDED  # How much of the controller may adapt.
    response: Response = Response.NONE  # The gravest response to a fault in this flight.
    responded_at: float = 0.0  # When it began.
    failure: str | None = None  # The first fault of this flight.
    sensing_failed: bool = False  # Whether any of its faults was one of the sensing.

    time: float = 0.0  # s, on a clock that never jumps.
    stamp: float = 0.0  # s: the same moment on the states' clock.
    lap: float = -1.0  # Laps flown, with their fraction. Negative off the trajectory.
    next_lap: int = 0
    flown: float = 0.0  # s that count towards `flight.duration`.

    floor: float = 0.0  # m: the height of the take-off point.
    heading: float = 0.0  # rad, at take-off.
    lifted: bool = False  # Whether the vehicle has left the floor in this flight.
    touching: bool = False  # Whether it may be on the floor now.
    lands_at_home: bool = False  # From a loop it lands at its take-off point, and otherwise where it is.
    landed_at: Sequence[float] = (math.inf, math.inf, math.inf)

    ferrying: bool = False  # Whether a goal or a stream only makes room in a group, with no laps or tuning.
    in_group: bool = False  # Whether a job ends in a hover, since others may be in the way of a landing.
    tuner_activity: float | None = None  # An `Activity`, or None while the tuner is silent.

    @property
    def touching_down(self) -> bool:
        """Whether a landing has gone too far to be called off."""
        return self.job is Job.LANDING and self.touching

    def tell(self, kind: str, message: str) -> None:
        """Tell the user."""
        self.events.append(Event(self.stamp, "flight", kind, message))

    def fail(self, kind: str, message: str, response: str = "") -> None:
        """Tell of a failure. The first of a flight is the one that it ends with."""
        self.failure = self.failure or message
        self.tell(kind, f"{message} {response}".strip())

    def begin(self, phase: Phase, mode: Mode = Mode.AIRBORNE) -> None:
        """Change phase. A lap that is under way stays unfinished, and its number is not used again."""
        self.next_lap = max(self.next_lap, math.floor(self.lap) + 1)
        self.phase = phase
        self.mode = mode
        self.lap = -1.0

    def count_laps(self, phase: Phase, mode: Mode, period: float, carry_on: bool = False) -> float:
        """Begin a phase on the trajectory, and return the time at which the count of laps was zero."""
        if carry_on:
            self.phase = phase
            self.mode = mode
        else:
            self.begin(phase, mode)
            self.lap = float(self.next_lap)
        return self.time - self.lap * period
