"""The manoeuvres that a fleet's tasks are made of: take off, move, halt and land, all in step.

Each is a generator that is resumed at every step of the coordinator, as one vehicle's manoeuvres are. When
the monitor has braked the group, it waits, and `Interrupted` is raised in it once the way is clear again.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress

import numpy as np

from ocp_ros.fleet.avoidance import Avoidance
from ocp_ros.fleet.keep_out import MEASURED
from ocp_ros.fleet.member import Member
from ocp_ros.fleet.moves import assign, leg_duration, plan_legs
from ocp_ros.fleet.planners import Planners
from ocp_ros.fleet.roster import Roster
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission import goals, thrust
from ocp_ros.quadrotor.mission.flight import Reply
from ocp_ros.quadrotor.signals import Event
from ocp_ros.settings import InputError

Script = Generator[None, None, None]

_PATIENCE = 3.0  # s for every vehicle's states to come before a take-off.
_STANDING_TIME = 0.3  # s of states that a vehicle's own checks need before it takes off.
_STILL = 0.01  # m/s: a reference is at rest if it is slower than this
_STILL_TIME = 0.2  # for so many s, in which at least one state has come.
_LONGEST_HALT = 5.0  # s: a vehicle that has not stopped by then is being steered by someone else.
_LIFT_OFF_TIME = 1.5  # s that the thrust may take to lift the heaviest vehicle.
_MOST_EVENTS = 1000  # Bounds the memory of a fleet that runs all day.
_SPOT_RINGS = 6  # Places to land are sought within so many gaps of the one that is wanted.


class Interrupted(Exception):
    """The group was braked, and its vehicles are no longer where the manoeuvre left them."""


class Group:
    """The members, and what their manoeuvres share.

    `arm(name)` prepares a vehicle's take-off, and `call_off(name)` undoes that.
    """

    def __init__(
        self,
        roster: Roster,
        members: Mapping[str, Member],
        planners: Planners,
        arm: Callable[[str], Future[Reply]],
        call_off: Callable[[str], None],
    ) -> None:
        self.roster = roster
        self.members = members
        self.planners = planners
        self.avoidance = Avoidance(roster.keep_out, roster.fence)
        self._arm = arm
        self._call_off = call_off
        self.events: deque[Event] = deque(maxlen=_MOST_EVENTS)  # Those that have not been shown yet,
        self.history: deque[Event] = deque(maxlen=_MOST_EVENTS)  # and all.
        self.now = 0.0
        # Whether the plans keep clear only as long as all go on, so that all must brake as one.
        self.in_step = False

    @property
    def flying(self) -> list[Member]:
        """The members that are in the air, and do as they are told."""
        return [member for member in self.members.values() if member.flying]

    @property
    def available(self) -> list[Member]:
        """The members that are flying, or could be."""
        return [member for member in self.members.values() if not (member.dropped or member.hazard)]

    def tell(self, kind: str, message: str) -> None:
        """Tell the user."""
        event = Event(self.now, "fleet", kind, message)
        self.events.append(event)
        self.history.append(event)

    def check_ground(self) -> None:
        """Raise InputError if the vehicles' own positions show that they do not stand safely."""
        # One that has just come down after a fault lies where it lies.
        standing = [each for each in self.available if not (each.flying or each.seen.failure) or each.found]
        if standing:
            places = np.array([member.place for member in standing])
            least = MEASURED * self.roster.keep_out.radius
            self.roster.check_places([member.name for member in standing], places, least)

    def persist(self, manoeuvre: Callable[[], Script]) -> Script:
        """Fly a manoeuvre, and begin it again from a halt whenever it is interrupted."""
        while True:
            with suppress(Interrupted):
                yield from self.halt()
                yield from manoeuvre()
                return

    def wait(self, done: Callable[[], bool], longest: float = math.inf) -> Script:
        """Wait for a condition, but no longer than so many seconds."""
        end = self.now + longest
        while not done() and self.now < end:
            yield

    def pause(self, seconds: float) -> Script:
        """Let time pass."""
        yield from self.wait(lambda: False, seconds)

    def halt(self) -> Script:
        """Brake all that are flying, and wait until their references are at rest."""
        self.in_step = True
        self.planners.assign(None)
        members = self.flying
        for member in members:
            member.brake()
        end = self.now + _LONGEST_HALT
        while members and self.now < end:
            before = [member.seen.target for member in members]
            began = self.now
            yield from self.pause(_STILL_TIME)
            moved = np.abs(np.subtract([member.seen.target for member in members], before)).max()
            if moved < _STILL * (self.now - began):
                return

    def take_off(self, members: Sequence[Member], height: float) -> Script:
        """Have those on the ground rise in step. One that is refused stays there, and the others go."""
        standing = [member for member in members if not member.flying]
        if not standing:
            return
        yield from self.persist(lambda: self.wait(lambda: all(each.heard for each in standing), _PATIENCE))
        yield from self.persist(lambda: self.pause(_STANDING_TIME))
        self.check_ground()
        armings = {member: self._arm(member.name) for member in standing if not member.dropped}
        try:
            yield from self.persist(lambda: self.wait(lambda: all(each.done() for each in armings.values())))
        except GeneratorExit:  # Another task has taken over.
            for member in armings:
                self._call_off(member.name)
            raise
        weakest = min(map(thrust.expected_thrust_to_weight, self.roster.configs.values()))
        goal = goals.TakeOff(height, _LIFT_OFF_TIME + leg_duration(height, weakest))
        climbs = {}
        for member, arming in armings.items():
            armed, reason = arming.result()
            refused = goals.Progress(goals.Outcome.REFUSED, member.dropped or reason)
            climbs[member] = member.start(goal) if armed and not member.dropped else refused
        with suppress(Interrupted):  # They are in the air, and the next manoeuvre starts from where they are.
            yield from self._await(climbs, self._leave_on_ground)

    def legs_to(self, ends: Mapping[str, Array]) -> list[Array]:
        """Return every member's place after each leg of a move, or raise InputError if there is no way."""
        starts = np.array([member.place for member in self.members.values()])
        wanted = [
            ends.get(name, member.place) if member.flying else member.place
            for name, member in self.members.items()
        ]
        return plan_legs(
            list(self.members), starts, np.array(wanted), self.roster.keep_out, self.roster.fence
        )

    def move(self, ends: Mapping[str, Array]) -> Script:
        """Move those of these vehicles that are flying, from a halt, and keep them clear of all others."""
        here = np.array([member.place for member in self.members.values()])
        for there in self.legs_to(ends):
            distances = np.linalg.norm(there - here, axis=1)
            movers = [
                (member, end)
                for member, end, far in zip(self.members.values(), there, distances, strict=True)
                if far
            ]
            if not movers:
                continue
            weakest = min(member.seen.thrust_to_weight for member, _ in movers)
            duration = leg_duration(distances.max(), weakest)
            moves = {member: member.start(goals.GoTo(end, duration=duration)) for member, end in movers}
            yield from self._await(moves, _give_up)
            here = there

    def land(self, members: Iterable[Member], home: bool) -> Script:
        """Bring those that are flying to clear places, from a halt, and land them in step."""
        landing = [member for member in members if member.flying]
        if not landing:
            return
        try:
            yield from self.move(self._above_landing_places(landing, home))
        except InputError as error:
            self.tell("note", f"Landing where they are, since {error}.")
            yield from self.halt()
        yield from self._await({member: member.start(goals.Land()) for member in landing}, _give_up)

    def _above_landing_places(self, landing: Sequence[Member], home: bool) -> dict[str, Array]:
        """Return the points to land from: the vehicles' own, or else whichever are nearest to each."""
        names = [member.name for member in landing]
        others = [member for member in self.members.values() if member not in landing]
        here = np.array([member.place for member in landing])
        level = max(float(np.median(here[:, 2])), self.roster.fence.hover_point[2] / 2)
        wanted = [member.home if home else member.place for member in landing]
        points = np.array([[*spot, level] for spot in self._clear_spots(wanted, others)])
        own = dict(zip(names, points, strict=True))
        with suppress(InputError):
            self.legs_to(own)
            return own
        if home:
            self.tell("note", "There is no clear way home for all, so some land at one another's places.")
        return dict(zip(names, assign(here, points), strict=True))

    def _clear_spots(self, wanted: Sequence[Array], others: Sequence[Member]) -> list[Array]:
        """Return x and y of each wanted place, or of the nearest one with no other vehicle on it."""
        fence = self.roster.fence
        keep_out = self.roster.keep_out
        enough = MEASURED * keep_out.gap
        steps = keep_out.gap / 2 * np.arange(-2 * _SPOT_RINGS, 2 * _SPOT_RINGS + 1)
        shifts = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        shifts = shifts[np.argsort(np.linalg.norm(shifts, axis=1), kind="stable")]
        taken = [member.place[:2] for member in others]
        doubts = [member.doubt for member in others] + [0.0] * len(wanted)
        for place in wanted:
            choices = np.clip(place[:2] + shifts, fence.reach_low[:2], fence.reach_high[:2])
            distances = np.linalg.norm(choices[:, None] - np.reshape(taken, (-1, 2)), axis=-1)
            room = (distances - doubts[: len(taken)]).min(axis=1, initial=np.inf)
            taken.append(choices[np.minimum(room, enough).argmax()])
        return taken[len(others) :]

    def _await(
        self, running: Mapping[Member, goals.Progress], refused: Callable[[Member, str], None]
    ) -> Script:
        """Wait until every goal has ended, and pass on those that are refused."""
        running = dict(running)
        while running:
            for member, progress in list(running.items()):
                if progress.outcome is goals.Outcome.REFUSED:
                    refused(member, progress.message)
                if progress.done or member.dropped:
                    del running[member]
            yield

    def _leave_on_ground(self, member: Member, reason: str) -> None:
        member.refusal = reason
        self._call_off(member.name)
        self.tell("refused", f"{member.name} stays on the ground. {reason}")


def _give_up(member: Member, reason: str) -> None:
    raise InputError(f"{member.name} refused its move: {reason[:1].lower()}{reason[1:].rstrip('.')}")
