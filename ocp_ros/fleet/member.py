"""One vehicle as the fleet sees it: what is known of it, and what it can be told."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from ocp_ros.fleet.roster import Roster
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission.goals import Goal, Land, Progress, TakeOff
from ocp_ros.quadrotor.mission.phase import Phase

_SILENT_SHARE = 0.6  # Of `safety.timeout`: by default four times a radio's usual stall.
_FALL_TIME = 1.0  # s after its motors stop for which a vehicle may still be in the air: a fall from 5 m.
_SLOWEST_DESCENT = 0.3  # m/s: a vehicle that nobody hears comes down at least this fast,
_DESCENT_DELAY = 3.0  # after at most this many s.
# s for which a lost vehicle may keep its speed. With its radio dead, it is cut after 2 s, and then falls.
_LONGEST_COAST = 2.8
_DRIFT = 0.7  # m that it may drift besides, on its way down: a gust of 1 m/s for two seconds.
_ON_TARGET = 0.1  # m: more than any but the softest gains miss a descent by.
_LIFTED = 0.15  # m above its take-off point: lower down, a vehicle cannot step aside.


@dataclass(frozen=True)
class Fix:
    """Where a vehicle was last seen by a source that can be believed."""

    time: float  # s, on the fleet's clock.
    position: Array
    velocity: Array
    acceleration: Array = field(default_factory=lambda: np.zeros(3))  # Of its reference, where that is known.


@dataclass(frozen=True)
class Sighting:
    """A vehicle's own account of itself."""

    phase: Phase
    landing: bool  # Whether it is on its way down, which begins with braking.
    failure: str | None
    position: Array  # The latest estimate, believed or not.
    target: Array  # Where its reference is.
    fix: Fix | None  # None while its position cannot be believed.
    silence: float  # s since its last state.
    thrust_to_weight: float


class Member(ABC):
    """Call `update` once a step. Subclasses reach the vehicle, in this process or over ROS."""

    def __init__(self, name: str, roster: Roster) -> None:
        home = roster.homes[name]
        self.name = name
        self.patience = _SILENT_SHARE * roster.configs[name]["safety.timeout"]  # s without a state.
        self.home = home  # Where it last took off from.
        self.fix = Fix(-math.inf, home, np.zeros(3))
        self.seen = Sighting(Phase.IDLE, False, None, home, home, None, math.inf, 1.0)
        self.dropped: str | None = None  # Why it is out of the fleet for good, if it is.
        self.refusal: str | None = None  # Why its latest take-off was refused, if it was.
        self.hazard = False  # Whether it may be in the air, and the fleet cannot steer it.
        self._told_to_land = False
        self.found = False  # Whether it has been set up again since it came down unseen.
        self._down_by = -math.inf  # s: until then it counts as a hazard.

    @property
    def failure(self) -> str | None:
        """What ended its latest flight early, if anything did."""
        return self.dropped or self.refusal or self.seen.failure

    @property
    def heard(self) -> bool:
        """Whether its states are coming."""
        return self.seen.silence < self.patience

    @property
    def flying(self) -> bool:
        """Whether it is in the air, or on its way there, and does as the fleet says."""
        return self.seen.phase.flying and not self.hazard and not self.dropped

    @property
    def can_give_way(self) -> bool:
        """Whether it is flying, and clear of the floor."""
        return self.flying and self.seen.position[2] > self.home[2] + _LIFTED

    @property
    def landing_gently(self) -> bool:
        """Whether it is seen to follow a landing's reference, so that it will not stray."""
        seen = self.seen
        on_target = math.dist(seen.position, seen.target) < _ON_TARGET
        return seen.phase is Phase.LANDING and on_target and self.heard and not self.dropped

    @property
    def place(self) -> Array:
        """Where plans start from: its reference while it flies, and otherwise where it lies."""
        if self.flying:
            return self.seen.target
        if self.lost:
            return np.append(self.fix.position[:2] + self._half_coast, self.home[2])
        return self.fix.position

    @property
    def doubt(self) -> float:
        """How far from `place` it may lie, in m. A lost one may have braked at once, or not at all."""
        return _DRIFT + math.hypot(*self._half_coast) if self.lost else 0.0

    @property
    def _half_coast(self) -> Array:
        return _LONGEST_COAST / 2 * self.fix.velocity[:2]

    @property
    def lost(self) -> bool:
        """Whether it came down unseen, so that `place` is only a guess."""
        return not self.found and self.seen.fix is None and bool(self.dropped or self.seen.failure)

    def update(self, now: float) -> None:
        """Take the vehicle's latest account, and judge whether the others must keep clear of it."""
        seen = self._look(now)
        self.seen = seen
        self.fix = seen.fix or self.fix
        if self.dropped:
            self.hazard = now < self._down_by
        elif seen.phase.flying:
            self.hazard = bool(seen.failure or (seen.landing and not self._told_to_land) or not self.heard)
            self._down_by = now + _FALL_TIME
        else:
            cut = bool(seen.failure) or seen.phase is Phase.STOPPED
            self.hazard = cut and now < self._down_by

    def believe_again(self, now: float) -> None:
        """Take a standing vehicle's word for where it is. After a fault, someone has put it back."""
        if self.heard and self.seen.failure:
            self.fix = Fix(now, self.seen.position, np.zeros(3))
            self.found = True

    def drop(self, now: float, reason: str) -> None:
        """Give it no more commands, and keep clear of it until its own watchdog must have landed it."""
        if self.seen.phase.flying and not self.dropped:
            height = max(self.fix.position[2] - self.home[2], 0.0)
            self._down_by = now + _DESCENT_DELAY + height / _SLOWEST_DESCENT
        self.dropped = self.dropped or reason

    def start(self, goal: Goal) -> Progress:
        """Start a goal in place of whatever it is doing."""
        if isinstance(goal, TakeOff) and not self.seen.phase.flying:
            self.home = self.seen.position
            self.refusal = None
            self.found = False
        self._told_to_land = isinstance(goal, Land)
        return self._start(goal)

    def leave(self) -> None:
        """Land by itself, straight down. The others then keep clear of it as of any hazard."""
        if self.flying and not self.seen.landing:
            self._told_to_land = False
            self._start(Land())

    @abstractmethod
    def _look(self, now: float) -> Sighting:
        """Return what the vehicle says of itself now."""

    @abstractmethod
    def _start(self, goal: Goal) -> Progress:
        """Send a goal."""

    @abstractmethod
    def brake(self) -> None:
        """Stop as soon as it can, and hover."""

    @abstractmethod
    def steer(self, point: Array) -> None:
        """Head for a point, from any motion. It must be repeated at every step."""

    @abstractmethod
    def stop(self) -> None:
        """Cut its motors."""
