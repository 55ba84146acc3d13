"""Takes what a flight is asked to fly, checks it against the flight as it stands, plans it, and starts it."""

from __future__ import annotations

import os
from collections.abc import Callable

import numpy as np

from ocp_ros.quadrotor.mission import planning, thrust
from ocp_ros.quadrotor.mission.checks import notes_on
from ocp_ros.quadrotor.mission.faults import Response
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.goals import FlyPath, Goal, GoTo, Land, Outcome, Progress, TakeOff
from ocp_ros.quadrotor.mission.loader import Loader
from ocp_ros.quadrotor.mission.mission import PREEMPTED, Mission
from ocp_ros.quadrotor.mission.pilot import Pilot
from ocp_ros.quadrotor.mission.status import Job
from ocp_ros.quadrotor.trajectories import loading
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.quadrotor.trajectories.spline import POSITION, XY
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory, flyable_envelope
from ocp_ros.settings import Config, InputError


class Dispatcher:
    """`clear_for_take_off` returns the fence of a new flight, or raises InputError with the reason."""

    def __init__(self, pilot: Pilot, mission: Mission, clear_for_take_off: Callable[[], Fence]) -> None:
        self._pilot = pilot
        self._status = pilot.status
        self._mission = mission
        self._clear_for_take_off = clear_for_take_off
        self.loader = Loader()

    def start(self, goal: Goal) -> Progress:
        """Start a goal in place of the running one. One that is refused changes nothing."""
        progress = Progress()
        self._attempt(goal, progress)
        return progress

    def change_trajectory(self, config: Config) -> None:
        """In the air, change over to the trajectory of `config`, or raise InputError.

        A file that is slow to plan is taken, or refused with an event, when it has been.
        """
        pilot = self._pilot
        status = self._status
        flown = {f"trajectory.{name}": value for name, value in pilot.config.section("trajectory").items()}

        def take(trajectory: Trajectory) -> None:
            if objection := status.fence.objection(trajectory):
                raise InputError(objection)
            self._mission.trajectory = trajectory
            if trajectory.note:
                status.tell("note", trajectory.note)
            if status.job.steerable:
                self._mission.cruise()

        def drop(reason: str | None) -> None:
            pilot.config = pilot.config.replace(flown)
            if reason:
                status.tell("trajectory_refused", f"Flying on as before: {reason}.")

        future = loading.load(config, pilot.thrust_to_weight, status.fence.place(status.heading))
        self.loader.expect(future, take, drop)
        if self.loader.request:
            status.tell("note", f"Loading {config['trajectory.name']}.")

    def _attempt(self, goal: Goal, progress: Progress) -> None:
        try:
            self._start(goal, progress)
        except InputError as error:
            self._refuse(progress, str(error))

    def _refuse(self, progress: Progress, reason: str | None) -> None:
        if reason is None:
            progress.end(Outcome.PREEMPTED, PREEMPTED)
        else:
            progress.end(Outcome.REFUSED, f"Refused: {reason.rstrip('.')}.")
            self._status.tell("goal_refused", progress.message)

    def _start(self, goal: Goal, progress: Progress) -> None:
        if not isinstance(goal, TakeOff | GoTo | FlyPath | Land):
            raise InputError(f"{goal!r} is not a goal")
        if isinstance(goal, Land):
            self._land(goal, progress)
        elif self._status.job is Job.REST and isinstance(goal, TakeOff):
            self._take_off(goal, progress)
        else:
            self._check_steerable()
            if not self._status.lifted:
                self._mission.after_lift_off(lambda: self._attempt(goal, progress), progress)
            elif isinstance(goal, FlyPath):
                self._load_path(goal, progress)
            else:
                self._go(goal, progress)

    def _check_steerable(self) -> None:
        status = self._status
        if status.job is Job.REST:
            raise InputError("the vehicle is on the ground, so take off first")
        if status.failure and not (status.in_group and status.response is Response.NONE):
            raise InputError(f"the vehicle is coming down after a fault. {status.failure}")
        if status.touching_down:
            raise InputError("the vehicle is touching down, so wait for that and take off again")

    def _take_off(self, goal: TakeOff, progress: Progress) -> None:
        config = self._pilot.config
        fence = self._clear_for_take_off()
        envelope = flyable_envelope(config, thrust.expected_thrust_to_weight(config))
        planning.check_take_off(goal, np.array(self._pilot.motion.position), fence, envelope)
        self._mission.take_off_to(fence, goal.height, goal.duration, progress)

    def _go(self, goal: TakeOff | GoTo, progress: Progress) -> None:
        pilot = self._pilot
        if isinstance(goal, TakeOff):  # In the air, that is a change of height.
            planning.check_height(goal.height)
            above = [*pilot.guide.jet[POSITION, XY], self._status.floor + goal.height]
            goal = GoTo(above, duration=goal.duration)
        move = planning.plan_move(goal, pilot.guide.jet, self._status.fence, pilot.envelope)
        self.loader.cancel()
        self._mission.go(move, progress)

    def _load_path(self, goal: FlyPath, progress: Progress) -> None:
        pilot = self._pilot
        settings = planning.path_settings(goal, pilot.config)
        loop = goal.laps != 1
        place = self._status.fence.place(0.0)
        if isinstance(goal.path, Path):
            future = loading.load(settings, pilot.thrust_to_weight, place, loop, goal.path)
        elif isinstance(goal.path, str | os.PathLike):
            settings = settings.replace({"trajectory.name": os.fspath(goal.path)})
            future = loading.load(settings, pilot.thrust_to_weight, place, loop)
        else:
            raise InputError(
                f"a path is a file's name, a built-in's name or a Path, not {type(goal.path).__name__}"
            )
        self.loader.expect(
            future,
            take=lambda trajectory: self._fly_path(goal, trajectory, progress),
            drop=lambda reason: self._refuse(progress, reason),
        )

    def _fly_path(self, goal: FlyPath, trajectory: Trajectory, progress: Progress) -> None:
        pilot = self._pilot
        self._check_steerable()
        path, _ = trajectory.fitted(pilot.thrust_to_weight)
        plan = planning.plan_path(goal, path, pilot.guide.jet, self._status.fence, pilot.envelope)
        for note in notes_on(trajectory, pilot.thrust_to_weight):
            self._status.tell("note", note)
        self._mission.fly_path(plan, progress)

    def _land(self, goal: Land, progress: Progress) -> None:
        planning.check_duration(goal.duration)
        self.loader.cancel()
        if self._status.job is Job.REST:
            progress.end(Outcome.SUCCEEDED, "Already on the ground.")
        else:
            self._mission.land(home=False, duration=goal.duration, progress=progress)
