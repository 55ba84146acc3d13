"""Takes a mission's goals: checks each against the flight as it stands, plans it, and starts it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ocp_ros.quadrotor.mission import planning, thrust
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.goals import FlyPath, Goal, GoTo, Land, Outcome, Progress, TakeOff
from ocp_ros.quadrotor.mission.mission import Mission
from ocp_ros.quadrotor.mission.pilot import Pilot
from ocp_ros.quadrotor.mission.status import Job
from ocp_ros.quadrotor.trajectories.spline import POSITION, XY
from ocp_ros.settings import InputError


class Dispatcher:
    """`clear_for_take_off` returns the fence of a new flight, or raises InputError with the reason."""

    def __init__(self, pilot: Pilot, mission: Mission, clear_for_take_off: Callable[[], Fence]) -> None:
        self._pilot = pilot
        self._mission = mission
        self._clear_for_take_off = clear_for_take_off

    def start(self, goal: Goal) -> Progress:
        """Start a goal in place of the running one. One that is refused changes nothing."""
        progress = Progress()
        self._attempt(goal, progress)
        return progress

    def _attempt(self, goal: Goal, progress: Progress) -> None:
        try:
            self._start(goal, progress)
        except InputError as error:
            reason = str(error).rstrip(".")
            progress.end(Outcome.REFUSED, f"{reason[:1].upper()}{reason[1:]}.")
            self._pilot.status.tell("goal_refused", f"Refused a goal. {progress.message}")

    def _start(self, goal: Goal, progress: Progress) -> None:
        status = self._pilot.status
        if isinstance(goal, Land):
            self._land(goal, progress)
        elif not isinstance(goal, TakeOff | GoTo | FlyPath):
            raise InputError(f"{goal!r} is not a goal")
        elif status.job is Job.REST:
            self._take_off(goal, progress)
        elif status.failure:
            raise InputError(f"the vehicle is coming down after a fault. {status.failure}")
        elif not status.lifted:
            self._mission.after_lift_off(lambda: self._attempt(goal, progress), progress)
        elif status.job is Job.LANDING and status.touching:
            raise InputError("the vehicle is touching down: wait for that, and take off again")
        elif isinstance(goal, FlyPath):
            self._fly_path(goal, progress)
        else:
            self._go(goal, progress)

    def _take_off(self, goal: Goal, progress: Progress) -> None:
        if not isinstance(goal, TakeOff):
            raise InputError("the vehicle is on the ground: take off first")
        fence = self._clear_for_take_off()
        envelope = thrust.envelope(self._pilot.config, thrust.expected_thrust_to_weight(self._pilot.config))
        planning.check_take_off(goal, np.array(self._pilot.motion.position), fence, envelope)
        self._mission.take_off_to(fence, goal.height, goal.duration, progress)

    def _go(self, goal: TakeOff | GoTo, progress: Progress) -> None:
        pilot = self._pilot
        if isinstance(goal, TakeOff):  # In the air, that is a change of height.
            planning.check_height(goal.height)
            above = [*pilot.guide.jet[POSITION, XY], pilot.status.floor + goal.height]
            goal = GoTo(above, duration=goal.duration)
        move = planning.plan_move(goal, pilot.guide.jet, pilot.status.fence, pilot.envelope)
        self._mission.go(move, progress)

    def _fly_path(self, goal: FlyPath, progress: Progress) -> None:
        pilot = self._pilot
        path, note = planning.read_path(goal, pilot.config, pilot.thrust_to_weight)
        plan = planning.plan_path(goal, path, pilot.guide.jet, pilot.status.fence, pilot.envelope)
        if note:
            pilot.status.tell("note", note)
        self._mission.fly_path(plan, progress)

    def _land(self, goal: Land, progress: Progress) -> None:
        planning.check_duration(goal.duration)
        if self._pilot.status.job is Job.REST:
            progress.end(Outcome.SUCCEEDED, "Already on the ground.")
        else:
            self._mission.land(home=False, duration=goal.duration, progress=progress)
