"""The fleet's one control logic, in lock step and as a node. It runs tasks, and the monitor overrules it."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from ocp_ros.fleet import procedures, tasks
from ocp_ros.fleet.formation import FormationFlight
from ocp_ros.fleet.group import Group, Interrupted, Script
from ocp_ros.fleet.local_member import LocalMember
from ocp_ros.fleet.member import Member
from ocp_ros.fleet.monitor import Monitor, SeparationRecord
from ocp_ros.fleet.planners import LocalPlanners, Planners
from ocp_ros.fleet.roster import Roster
from ocp_ros.fleet.sorties import Sortie
from ocp_ros.quadrotor.mission import Flight
from ocp_ros.quadrotor.mission.flight import Reply
from ocp_ros.quadrotor.mission.goals import Outcome, Progress
from ocp_ros.quadrotor.mission.mission import PREEMPTED
from ocp_ros.settings import InputError

_MOST_BRAKES = 5  # In one task, for vehicles that closed in. More means that the plans cannot be kept.


class Coordinator:
    """Call `step` at 20 Hz or more, on a steady clock. Build each `Flight` with the roster's `fence_base`.

    `may_fly(names)` says whether these vehicles can be in the air at once. `arm(name)` may be set to prepare
    each take-off, and `call_off(name)` to undo that. For vehicles in other processes, give a `Member` in
    place of each flight, and their `planners`.
    """

    def __init__(
        self,
        roster: Roster,
        flights: Mapping[str, Flight | Member],
        may_fly: Callable[[Sequence[str]], bool] | None = None,
        planners: Planners | None = None,
    ) -> None:
        self.members = {
            name: each if isinstance(each, Member) else LocalMember(name, roster, each)
            for name, each in flights.items()
        }
        local = {name: member for name, member in self.members.items() if isinstance(member, LocalMember)}
        self.failure: str | None = None  # Why the latest task was given up, if it was.
        self.arm: Callable[[str], Future[Reply]] = _needs_no_arming
        self.call_off: Callable[[str], None] = lambda name: None
        self._group = Group(
            roster,
            self.members,
            planners or LocalPlanners(local),
            arm=lambda name: self.arm(name),
            call_off=lambda name: self.call_off(name),
        )
        self.events = self._group.events  # For whoever shows them to take out.
        self._monitor = Monitor(self._group)
        self._record = SeparationRecord()
        self._radios_allow = may_fly or (lambda names: True)
        self._task: tasks.Task | None = None
        self._script: Script | None = None
        self._formation: FormationFlight | None = None
        self._progress = Progress(Outcome.SUCCEEDED)
        self._interrupted = False
        self._epoch = math.nan  # The time of the first step.

    @property
    def finished(self) -> bool:
        """Whether a task has been flown or given up, and every vehicle is on the ground."""
        in_the_air = any(member.flying or member.hazard for member in self.members.values())
        return self._task is not None and self._script is None and not in_the_air

    @property
    def min_separation_m(self) -> float | None:
        """The least distance so far between two vehicles' centres, by their estimates."""
        return self._record.least if math.isfinite(self._record.least) else None

    @property
    def states(self) -> dict[str, str]:
        """A word or two for what each vehicle is doing."""
        return {name: self._state_of(member) for name, member in self.members.items()}

    def step(self, now: float) -> None:
        """Look at every vehicle, keep them apart, and go on with the task."""
        group = self._group
        group.now = now
        if math.isnan(self._epoch):
            self._epoch = now
        for member in self.members.values():
            member.update(now)
        seen = [member for member in self.members.values() if math.isfinite(member.fix.time)]
        if any(member.flying or member.hazard for member in seen):
            places = np.array([member.fix.position for member in seen])
            self._record.add(now - self._epoch, [member.name for member in seen], places)
        if self._monitor.step():
            self._interrupted = True
        elif self._script:
            self._advance(self._script)
        if self._script and self._monitor.brakes > _MOST_BRAKES and not isinstance(self._task, tasks.Land):
            self._give_up("The vehicles keep closing in: space them further, or tune them one at a time.")

    def start(self, task: tasks.Task) -> Progress:
        """Start a task in place of the running one. One that is refused changes nothing."""
        try:
            if isinstance(task, tasks.ChangeShape) and self._formation:
                return self._formation.change_shape(task)
            script, formation = self._plan(task)
        except InputError as error:
            return Progress(Outcome.REFUSED, _sentence(error, self.members))
        self._end(Outcome.PREEMPTED, PREEMPTED)
        if not isinstance(task, tasks.Land):
            self.failure = None
        self._task = task
        self._script = self._from_a_halt(script)
        self._formation = formation
        self._progress = Progress()
        self._monitor.brakes = 0
        next(self._script)
        return self._progress

    def take_off(self) -> Reply:
        """Take off, fly the trajectory, and land."""
        return _reply(self.start(tasks.FlyTrajectory()), "Taking off.")

    def tune(self) -> Reply:
        """Fly every vehicle's tuning flight, and land."""
        return _reply(self.start(tasks.Tune()), "Tuning.")

    def land(self, names: Iterable[str] | None = None) -> Reply:
        """Land all at their take-off points, or some where they are while the others keep clear."""
        chosen = set(self.members if names is None else names)
        if not chosen >= self.members.keys():
            for name in chosen:
                self.members[name].leave()
        elif not (self._script and isinstance(self._task, tasks.Land)):
            self.start(tasks.Land())
        return True, "Landing."

    def stop(self) -> Reply:
        """Cut every vehicle's motors at once."""
        for member in self.members.values():
            member.stop()
        self._task = self._task or tasks.Land()
        self._end(Outcome.FAILED, "Emergency stop.")
        return True, "The motors are off."

    def drop(self, name: str, reason: str) -> None:
        """Go on without a vehicle that can no longer be reached, and keep clear of where it may be."""
        if not self.members[name].dropped:
            self.members[name].drop(self._group.now, reason)
            self._group.tell("dropped", f"Going on without {name}. {reason}")

    def outcome(self) -> dict[str, Any]:
        """Return what the fleet's report needs, as plain data. Times count from the first step."""
        events = [asdict(event) | {"time": event.time - self._epoch} for event in self._group.history]
        faults = {name: member.dropped or member.refusal for name, member in self.members.items()}
        return {
            "failure": self.failure,
            "left_out": {name: reason for name, reason in faults.items() if reason},
            "events": events,
            "separation": self._record.as_data(),
        }

    def _plan(self, task: tasks.Task) -> tuple[Script, FormationFlight | None]:
        group = self._group
        if isinstance(task, tasks.Land):
            return group.persist(partial(group.land, self.members.values(), task.home)), None
        if not group.available:
            raise InputError("no vehicle is left to fly")
        if isinstance(task, tasks.GoTo):
            return procedures.go_to(group, task), None
        if not group.flying:
            for member in group.available:
                member.believe_again(group.now)
            group.check_ground()
        if isinstance(task, tasks.FlyTrajectory | tasks.Tune):
            return Sortie(group, isinstance(task, tasks.Tune), self._may_fly).fly(), None
        if isinstance(task, tasks.TakeOff):
            procedures.check_all_can_fly(group, self._may_fly)
            return procedures.take_off(group, task), None
        if isinstance(task, tasks.ChangeShape):
            if not group.flying:
                raise InputError("the vehicles are on the ground: take off first")
            task = tasks.Formation(task.shape, spacing=task.spacing)
        if not isinstance(task, tasks.Formation):
            raise InputError(f"{task!r} is not a fleet's task")
        if not group.flying:
            procedures.check_all_can_fly(group, self._may_fly)
        formation = FormationFlight(group, task)
        return formation.fly(), formation

    def _may_fly(self, names: Sequence[str]) -> bool:
        most = self._group.roster.config["fleet.at_once"] or math.inf
        return len(names) <= most and self._radios_allow(names)

    def _from_a_halt(self, script: Script) -> Script:
        """Brake whatever the task before left running, and then fly `script`."""
        self._group.in_step = True
        with suppress(Interrupted):
            yield  # The monitor has its say first.
        yield from self._group.persist(lambda: self._group.pause(0.0))
        yield from script

    def _advance(self, script: Script) -> None:
        interrupted = self._interrupted
        self._interrupted = False
        try:
            if interrupted:
                script.throw(Interrupted())
            else:
                next(script)
        except StopIteration:
            self._conclude()
        except InputError as error:
            self._give_up(_sentence(error, self.members))

    def _conclude(self) -> None:
        lost = [name for name, member in self.members.items() if member.failure]
        if len(lost) == len(self.members) and not isinstance(self._task, tasks.Land):
            self._end(Outcome.FAILED, f"Every vehicle failed. {lost[0]}: {self.members[lost[0]].failure}")
        else:
            self._end(Outcome.SUCCEEDED, f"Done, without {', '.join(lost)}." if lost else "Done.")

    def _give_up(self, reason: str) -> None:
        """End the task, and land."""
        self.failure = self.failure or reason
        self._group.tell("failsafe", f"{reason} Landing.")
        was_landing = isinstance(self._task, tasks.Land)
        self._end(Outcome.FAILED, reason)
        if was_landing:
            for member in self.members.values():
                member.leave()
        else:
            self.start(tasks.Land(home=False))

    def _end(self, outcome: Outcome, message: str) -> None:
        if self._script:
            self._script.close()
        self._script = None
        self._formation = None
        self._interrupted = False
        self._progress.end(outcome, message)
        self._group.in_step = False
        self._group.planners.assign(None)

    def _state_of(self, member: Member) -> str:
        if member.failure:
            return "failed"
        if member.name in self._group.avoidance.held:
            return "giving way"
        return member.seen.phase.name.lower().replace("_", " ")


def _sentence(error: InputError, names: Container[str]) -> str:
    """Return a refusal as a sentence. A vehicle's name at its start keeps its case."""
    text = str(error).rstrip(".")
    return f"{text}." if text.split()[0] in names else f"{text[0].upper()}{text[1:]}."


def _reply(progress: Progress, started: str) -> Reply:
    return (False, progress.message) if progress.outcome is Outcome.REFUSED else (True, started)


def _needs_no_arming(name: str) -> Future[Reply]:
    armed: Future[Reply] = Future()
    armed.set_result((True, f"{name} needs no arming."))
    return armed
