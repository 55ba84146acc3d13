"""What a flight does from take-off to landing, and what it does instead after a fault."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission import landing, take_off
from ocp_ros.quadrotor.mission.faults import Fault, Response
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.goals import Outcome, Progress
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.pilot import Pilot, Script
from ocp_ros.quadrotor.mission.planning import PathPlan
from ocp_ros.quadrotor.mission.status import Job
from ocp_ros.quadrotor.mission.tuning import Tuning, tuning_centre
from ocp_ros.quadrotor.signals import Mode
from ocp_ros.quadrotor.trajectories.spline import Spline, Z
from ocp_ros.quadrotor.trajectories.stream import Stream
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory

PREEMPTED = "Another command took over."

_STANDING = 1e-6  # m/s: a trajectory that is never faster is a hover.
_ROUNDING = 1e-9  # s


class Mission:
    """Holds the running `script`. Each ends at rest, and any can take over from another in the air."""

    def __init__(self, pilot: Pilot, trajectory: Trajectory) -> None:
        self._pilot = pilot
        self._status = pilot.status
        self.trajectory = trajectory
        self.stream = Stream(pilot.guide)
        self.script = pilot.rest(Phase.IDLE)
        self.tuning: Tuning | None = None  # The latest flight's tuning procedure, if it had one.
        self._progress = Progress(Outcome.SUCCEEDED)  # Of the goal that the script serves.
        # A goal that came during the thrust ramp: what starts it, and its progress.
        self._waiting: tuple[Callable[[], None], Progress] | None = None

    def take_off(self, fence: Fence, tune: bool) -> None:
        """Begin a flight from where the vehicle stands, on to the trajectory or the tuning procedure."""
        self._prepare(fence)
        self.tuning = Tuning(self._pilot, self.trajectory) if tune else None
        self.script = self._sortie()

    def take_off_to(self, fence: Fence, height: float, duration: float | None, progress: Progress) -> None:
        """Begin a flight that climbs to a height and waits there."""
        self._prepare(fence)
        self.tuning = None
        self._progress = progress
        self.script = self._climb_and_hover(height, duration)

    def after_lift_off(self, command: Callable[[], None], progress: Progress) -> None:
        """Carry out a goal's `command` as soon as the vehicle is in the air, in place of the climb."""
        self._end_waiting(Outcome.PREEMPTED, PREEMPTED)
        self._waiting = (command, progress)

    def cruise(self) -> None:
        """Change over to `trajectory`."""
        self._switch(Job.TRAJECTORY, self._cruise())

    def follow(self) -> None:
        """Change over to the stream, unless that is being followed."""
        if self._status.job is not Job.STREAM:
            self._switch(Job.STREAM, self._follow())

    def tune(self) -> None:
        """Change over to the tuning procedure."""
        tuning = Tuning(self._pilot, self.trajectory)
        self._switch(Job.TUNING, self._tune(tuning))
        self.tuning = tuning

    def go(self, move: Spline, progress: Progress) -> None:
        """Change over to a move that starts from the reference as it is now."""
        self._switch(Job.GOAL, self._reach(self._pilot.go(move), "Arrived."), progress)
        next(self.script)  # The move starts from this very jet, before the reference has gone on.

    def fly_path(self, plan: PathPlan, progress: Progress) -> None:
        """Change over to a plan that starts from the reference as it is now."""
        self._switch(Job.GOAL, self._reach(self._pilot.fly_path(plan), "Flew the path."), progress)
        next(self.script)

    def hover(self) -> None:
        """Brake, and wait for a goal."""
        self._switch(Job.GOAL, self._reach(self._pilot.brake(), "Hovering."))

    def land(self, home: bool, duration: float | None = None, progress: Progress | None = None) -> None:
        """Land, unless that or something graver is under way."""
        if self._status.job is Job.LANDING:
            if progress:
                self._progress.end(Outcome.PREEMPTED, PREEMPTED)
                self._progress = progress
        elif self._status.lifted:
            self._switch(Job.LANDING, self._land(home, duration), progress)
        else:
            self.end(Phase.LANDED, progress)

    def end(self, phase: Phase, progress: Progress | None = None) -> None:
        """Stop the motors now."""
        self._switch(self._status.job, self._rest(phase), progress)
        next(self.script)

    def respond(self, fault: Fault) -> None:
        """Act on a fault, if it is graver than those before it, or is another jump on the way down."""
        status = self._status
        jumped = fault.kind == "jump"
        # During the thrust ramp there is nothing to steer. If the sensing is at fault, it may be in the air.
        on_floor = not status.lifted and fault.response is not Response.DESCEND
        response = Response.CUT if on_floor else fault.response
        if fault.response <= status.response and not (jumped and status.response is Response.RECOVER):
            return
        status.response = response
        status.sensing_failed |= fault.of_sensing
        status.responded_at = status.time
        status.fail("failsafe", fault.message, response.sentence)
        self._progress.end(Outcome.FAILED, fault.message)
        self._pilot.controller.fall_back(out_of_control=response is Response.RECOVER and not jumped)
        if response is Response.LAND:
            self.land(home=False)
        elif response is Response.RECOVER:
            self._switch(Job.LANDING, self._recover())
        elif response is Response.DESCEND:
            self._switch(Job.LANDING, self._descend())
        else:
            self.end(Phase.STOPPED)

    def _prepare(self, fence: Fence) -> None:
        """Take the floor and the heading of a new flight from the standing vehicle."""
        status = self._status
        status.job = Job.TAKE_OFF
        status.fence = fence
        status.floor = self._pilot.motion.position[Z]
        status.heading = self._pilot.motion.heading
        status.response = Response.NONE
        status.failure = None
        status.sensing_failed = False
        status.lifted = False
        status.lands_at_home = False
        status.flown = 0.0
        status.begin(Phase.TAKE_OFF, Mode.GROUNDED)
        self._pilot.controller.reset()

    def _switch(self, job: Job, script: Script, progress: Progress | None = None) -> None:
        if self.tuning:
            self.tuning.finish()
        if progress is not self._progress:
            self._progress.end(Outcome.PREEMPTED, PREEMPTED)
            self._progress = progress or self._progress
        self._status.job = job
        self.script = script

    def _end_waiting(self, outcome: Outcome, message: str) -> None:
        if self._waiting:
            self._waiting[1].end(outcome, message)
            self._waiting = None

    def _sortie(self) -> Script:
        fence = self._status.fence
        rise = self._rise(tuning_centre(fence) if self.tuning else fence.hover_point, None)
        yield from self.tuning.watch(rise) if self.tuning else rise
        yield from self._tune(self.tuning) if self.tuning else self._cruise()

    def _climb_and_hover(self, height: float, duration: float | None) -> Script:
        x, y, _ = self._pilot.motion.position
        above = np.array([x, y, self._status.floor + height])
        yield from self._reach(self._rise(above, duration), "Took off.")

    def _rise(self, point: Array, duration: float | None) -> Script:
        """Lift off and climb. This returns only if the vehicle is fit to fly on."""
        status = self._status
        began = status.time
        yield from take_off.lift_off(self._pilot)
        if not status.lifted:
            yield from self._rest(Phase.LANDED)
        if self._waiting:
            command, _ = self._waiting
            self._waiting = None
            self._pilot.begin_at_vehicle()
            command()
            if status.job is not Job.TAKE_OFF:
                yield None  # Another script has taken over.
        time_left = None if duration is None else duration - (status.time - began)
        if not (yield from take_off.climb(self._pilot, point, time_left)):
            self._progress.end(Outcome.FAILED, status.failure or "")
            yield from self._land(home=False)

    def _cruise(self) -> Script:
        pilot = self._pilot
        status = self._status
        trajectory = self.trajectory.placed(*status.fence.place(status.heading))
        status.job = Job.TRAJECTORY
        status.lands_at_home = trajectory.demand.top_speed > _STANDING
        path, note = trajectory.fitted(pilot.thrust_to_weight)
        if note:
            status.tell("slowed", note)
        period = path.duration
        top_speed = trajectory.demand.top_speed * trajectory.path.duration / period
        yield from pilot.enter(path, status.fence.hover_point, top_speed)
        flying = f"Flying {trajectory.name}, {period:.3g} s a lap."
        status.tell("trajectory", flying if status.lands_at_home else "Holding position.")
        zero = status.count_laps(Phase.TRAJECTORY, Mode.LEARNING, period)
        yield None
        while self._time_left():
            status.lap = (status.time - zero) / period
            yield None
        yield from self._conclude()

    def _follow(self) -> Script:
        pilot = self._pilot
        status = self._status
        status.lands_at_home = False
        period = pilot.config["trajectory.period"]
        zero = 0.0
        self.stream.limit(status.fence.reach_low, status.fence.reach_high, pilot.envelope)
        pilot.guide.yield_to(self.stream.advance)
        while status.in_group or self._time_left():
            if status.ferrying:
                status.begin(Phase.EXIT)
            elif self.stream.live and status.phase is not Phase.STREAM:
                zero = status.count_laps(Phase.STREAM, Mode.LEARNING, period)
                status.tell("stream", "Following the streamed reference.")
            elif self.stream.live:
                status.lap = (status.time - zero) / period
            elif status.phase is not Phase.HOVER:
                status.begin(Phase.HOVER)
                status.tell("stream", "The stream has stopped. Holding its last position.")
            yield None
        yield from self._land(home=False)

    def _tune(self, tuning: Tuning) -> Script:
        self._status.job = Job.TUNING
        self._status.lands_at_home = True
        yield from tuning.fly()
        tuning.finish()
        yield from self._conclude()

    def _conclude(self) -> Script:
        """End a trajectory or a tuning: land at the take-off point or, in a group, hover."""
        if self._status.in_group:
            yield from self._reach(self._pilot.halt(), "Hovering.")
        yield from self._land(home=True)

    def _reach(self, manoeuvre: Script, message: str) -> Script:
        """Fly a goal's manoeuvre, report it, and hover until the next."""
        status = self._status
        status.lands_at_home = False
        yield from manoeuvre
        status.job = Job.GOAL
        status.begin(Phase.HOVER, Mode.AIRBORNE if status.ferrying else Mode.LEARNING)
        self._progress.end(Outcome.SUCCEEDED, message)
        while True:
            yield None

    def _land(self, home: bool, duration: float | None = None) -> Script:
        status = self._status
        status.job = Job.LANDING
        if (yield from landing.land(self._pilot, home and status.lands_at_home, duration)):
            status.tell(
                "landed", f"On the ground after a fault. {status.failure}" if status.failure else "Landed."
            )
            yield from self._rest(Phase.LANDED)
        self.respond(Fault("landing", "The vehicle did not follow its descent.", Response.DESCEND))
        yield None

    def _recover(self) -> Script:
        yield from self._pilot.recover()
        yield from self._land(home=False)

    def _descend(self) -> Script:
        yield from landing.descend(self._pilot)
        yield from self._rest(Phase.LANDED)

    def _rest(self, phase: Phase) -> Script:
        """Stop the motors. This never returns."""
        status = self._status
        if status.job is not Job.REST:
            status.job = Job.REST
            status.landed_at = self._pilot.motion.position
        self._progress.end(
            Outcome.FAILED if status.failure else Outcome.SUCCEEDED, status.failure or "Landed."
        )
        self._end_waiting(
            Outcome.FAILED if status.failure else Outcome.PREEMPTED, status.failure or PREEMPTED
        )
        yield from self._pilot.rest(phase)

    def _time_left(self) -> bool:
        """Count a step towards `flight.duration`, and return whether the flight goes on."""
        self._status.flown += self._pilot.motion.dt
        return not 0 < self._pilot.config["flight.duration"] <= self._status.flown - _ROUNDING
