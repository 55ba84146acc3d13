"""One vehicle's flights: the controller's step, wrapped in phases and failsafes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.controller import Controller
from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.checks import plan
from ocp_ros.quadrotor.mission.dispatch import Dispatcher
from ocp_ros.quadrotor.mission.failsafes import Failsafes
from ocp_ros.quadrotor.mission.faults import Fault, Response
from ocp_ros.quadrotor.mission.fence import Box, Fence
from ocp_ros.quadrotor.mission.goals import Goal, Outcome, Progress
from ocp_ros.quadrotor.mission.mission import Mission
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.pilot import Pilot
from ocp_ros.quadrotor.mission.stamps import Stamps
from ocp_ros.quadrotor.mission.status import Job, Status
from ocp_ros.quadrotor.mission.take_off_gate import Reply, TakeOffGate
from ocp_ros.quadrotor.mission.touchdown import may_be_standing
from ocp_ros.quadrotor.mission.tuning import Comparison, gains_are_held
from ocp_ros.quadrotor.records import UPDATE
from ocp_ros.quadrotor.signals import Command, Mode, Pose, Reference, State
from ocp_ros.quadrotor.trajectories.crazyswarm import check_quick_to_read
from ocp_ros.settings import Config, InputError

__all__ = ["Flight", "Reply"]

_TUNER_TIMEOUT = 2.0  # s: it sends many updates a second.
_UNMOVED = 0.3  # m: a vehicle this near to where it landed keeps its fence.


class Flight:
    """Call `step` for each state, `observe` for each pose, and `tick` when no state comes.

    `fence_base` fixes the middle of the fence's floor, for vehicles that share one fence. Without it, that
    is the take-off point.
    """

    def __init__(
        self, config: Config, controller: Controller, fence_base: Sequence[float] | None = None
    ) -> None:
        trajectory, self.notes = plan(config, thrust.expected_thrust_to_weight(config))
        self.controller = controller
        self.record = controller.record
        self.events = controller.events
        self._status = Status(Fence(config, base=fence_base), controller.events)
        self._stamps = Stamps(1 / config["nominal.rate"], config["safety.timeout"])
        self._gate = TakeOffGate(self._stamps.period)
        self._pilot = Pilot(config, controller, self._status)
        self._mission = Mission(self._pilot, trajectory)
        self._failsafes = Failsafes(config, self._status)
        self._dispatcher = Dispatcher(self._pilot, self._mission, self._clear_for_take_off)
        self._fence_base = fence_base
        self._room: Box | None = None
        self._command = Command(0.0)
        self._guide_lead = 0.0  # s that the reference is ahead of the last state, after one that was refused.
        self._tuner_heard = math.inf
        if config["flight.auto_take_off"]:
            self.take_off_when_ready(config["flight.auto_tune"])

    @property
    def config(self) -> Config:
        """The settings in force."""
        return self._pilot.config

    @property
    def phase(self) -> Phase:
        """What the vehicle is doing."""
        return self._status.phase

    @property
    def finished(self) -> bool:
        """Whether a flight has ended, or an automatic one was given up."""
        return self._status.phase in (Phase.LANDED, Phase.STOPPED)

    @property
    def failure(self) -> str | None:
        """What ended the latest flight early, if anything did."""
        return self._status.failure

    @property
    def steerable(self) -> bool:
        """Whether another trajectory, a stream or a tuning flight may take over now."""
        return self._status.job.steerable

    @property
    def reference(self) -> Reference:
        """Where the vehicle should be now. The same object is updated at every step."""
        return self._pilot.guide.reference

    @property
    def position(self) -> Sequence[float]:
        """The latest estimate of the position."""
        return self._pilot.motion.position

    @property
    def comparison(self) -> Comparison | None:
        """The result of the latest tuning flight, once it has one."""
        return self._mission.tuning.result if self._mission.tuning else None

    @property
    def dropped(self) -> bool:
        """Whether the latest flight was one of tuning, and has no result that was kept."""
        return bool(self._mission.tuning) and not (self.comparison and self.comparison.better)

    @property
    def interlock(self) -> Callable[[], str | None]:
        """A function that every take-off asks first. It returns why none is allowed now, or None."""
        return self._gate.interlock

    @interlock.setter
    def interlock(self, obstacle: Callable[[], str | None]) -> None:
        self._gate.interlock = obstacle

    # What comes from the vehicle and the tuner.

    def observe(self, pose: Pose) -> None:
        """Take a pose from motion capture."""
        self.controller.observe(pose)

    def step(self, state: State, age: float = 0.0) -> Command:
        """Answer a state that is `age` seconds old. A stale, repeated or non-finite one counts as missing."""
        status = self._status
        pilot = self._pilot
        elapsed = self._stamps.elapsed(state.time, age)
        if elapsed is None:
            return self._miss(self._stamps.miss())
        pilot.guide.advance(elapsed - self._guide_lead)
        mode = Mode.GROUNDED if status.touching else status.mode
        command = self.controller.step(state, pilot.guide.reference, mode)
        estimate = self.controller.estimate
        if estimate is None:
            self._guide_lead = elapsed
            return self._miss(self._stamps.miss())
        self._guide_lead = 0.0
        self._stamps.accept(state.time, age)
        status.time += elapsed
        status.stamp = state.time
        pilot.answer = command
        pilot.motion.update(elapsed, estimate.position, estimate.velocity, estimate.quaternion_xyzw)
        lap = status.lap
        self.controller.annotate(status.phase, lap)

        if status.job is Job.REST:
            self._gate.observe(estimate)
            self._wait_at_gate(elapsed)
        else:
            self._gate.forget()
            self._watch(mode)
        overruling = next(self._mission.script)
        if overruling:
            self.controller.annotate(status.phase, lap, overruling)
        self._command = overruling or command
        return self._command

    def tick(self, now: float) -> Command | None:
        """Let time pass, on the states' clock. Returns a command once the motors must be off."""
        if passed := self._stamps.wait_until(now):
            self._miss(passed)
        return self._motors_off() if self.finished else None

    def receive(self, update: Array) -> None:
        """Pass a tuner's update on to the controller."""
        self.controller.receive(update)
        self._status.tuner_activity = update[UPDATE.activity]
        self._tuner_heard = self._status.time

    def report_vehicle(
        self, battery_v: float | None = None, mocap_age: float | None = None, fault: str | None = None
    ) -> None:
        """Take the voltage, the age of the last motion-capture pose, or a fault seen at the vehicle."""
        found = self._failsafes.check_vehicle(battery_v, mocap_age)
        if fault:
            found = Fault("vehicle", fault, Response.DESCEND)
        if found and self._status.job is not Job.REST:
            self._mission.respond(found)

    # What comes from the user.

    def take_off(self) -> Reply:
        """Run the preflight checks and, if they pass, take off and fly the trajectory."""
        if self._status.job is not Job.REST:
            return False, "Already flying."
        return self._launch(tune=False)

    def take_off_when_ready(self, tune: bool = False) -> None:
        """Take off as soon as the checks pass. If they do not within 3 s, the flight ends as failed."""
        self._gate.start_when_ready(self.tune if tune else self.take_off)

    def tune(self) -> Reply:
        """Fly the tuning procedure, from the ground or from the trajectory, and land."""
        if gains_are_held(self.config):
            return False, "The gains are held: check tuner.method, tuner.paused and controller.compare."
        if self._status.job is Job.REST:
            return self._launch(tune=True)
        if not self.steerable:
            return False, f"Cannot start tuning during {self.phase.name}."
        self._mission.tune()
        return True, "Tuning."

    def start(self, goal: Goal) -> Progress:
        """Start a mission's goal in place of whatever is running. The result is updated as it is flown."""
        progress = self._dispatcher.start(goal)
        if progress.outcome is not Outcome.REFUSED:
            self._gate.withdraw()
        return progress

    def cancel(self) -> Reply:
        """Brake and hover. A take-off that has not left the floor ends there."""
        status = self._status
        if status.job is Job.REST or not status.lifted:
            return self.land()
        if status.failure or (status.job is Job.LANDING and status.touching):
            return False, "The vehicle is coming down, and that cannot be called off."
        self._mission.hover()
        return True, "Hovering."

    def land(self) -> Reply:
        """Leave the trajectory smoothly and land."""
        self._gate.withdraw()
        if self._status.job is Job.REST:
            return True, "Already on the ground."
        self._mission.land(home=self.failure is None)
        return True, "Landing."

    def stop(self) -> Reply:
        """Cut the motors at once, wherever the vehicle is."""
        self._gate.withdraw()
        if self._status.job is not Job.REST:
            self._mission.respond(Fault("stop", "Emergency stop.", Response.CUT))
        return True, "The motors are off."

    def follow(self, reference: Reference, time: float, override: bool = False) -> None:
        """Take a streamed reference for `time`.

        It takes over from the trajectory or a goal. With `override` it also does from a climb or a tuning.
        """
        status = self._status
        allowed = self.steerable or (override and status.lifted and status.job in (Job.TAKE_OFF, Job.TUNING))
        if allowed and self._mission.stream.receive(reference, time, self._stamps.latest):
            self._mission.follow()

    def keep_within(self, low: Sequence[float], high: Sequence[float]) -> None:
        """Plan the next flights inside this box. Unlike leaving the fence, leaving it is no fault."""
        self._room = (low, high)

    def hold_start(self) -> None:
        """Wait in a hover after the climb, until `release_start`, so that a group can start in step."""
        self._status.start_held = True

    def release_start(self) -> None:
        """Go on from the hover after the climb."""
        self._status.start_held = False

    def configure(self, config: Config) -> None:
        """Take new live settings. For a trajectory that cannot be flown, only raise InputError."""
        flying = self._status.job is not Job.REST
        changed = config.section("trajectory") != self.config.section("trajectory")
        if changed and flying:
            check_quick_to_read(config["trajectory.name"])
            planned = plan(config, self._pilot.thrust_to_weight, self._status.fence)
            self._mission.trajectory, self.notes = planned
        elif changed:
            self._mission.trajectory, self.notes = plan(config, thrust.expected_thrust_to_weight(config))
        self._pilot.config = config
        self.controller.configure(config)
        self._failsafes.configure(config)
        if changed and self.steerable:
            self._mission.cruise()

    def _watch(self, mode: Mode) -> None:
        """Weigh the flying vehicle, and look for faults."""
        status = self._status
        pilot = self._pilot
        status.touching = may_be_standing(pilot.height, pilot.motion.climb)
        if mode is not Mode.GROUNDED:
            pilot.weight.update(self._command.thrust, pilot.motion)
        if fault := self._failsafes.check_motion(pilot.motion, pilot.guide.reference.position.tolist()):
            self._mission.respond(fault)
        if status.time - self._tuner_heard > _TUNER_TIMEOUT:
            status.tuner_activity = None
            self._tuner_heard = math.inf
            status.tell("tuner", "The tuner is silent. Flying on with its last gains.")

    def _clear_for_take_off(self) -> Fence:
        """Return the fence of a flight from where the vehicle stands, or raise InputError."""
        status = self._status
        failsafes = self._failsafes
        if refusal := self._gate.refusal(self.config, failsafes.battery_v, failsafes.sensing_problem()):
            raise InputError(refusal)
        position = self._pilot.motion.position
        moved = math.dist(position, status.landed_at) > _UNMOVED
        fence = Fence(self.config, position if moved else status.fence.home, self._fence_base, self._room)
        failsafes.reset()
        return fence

    def _launch(self, tune: bool) -> Reply:
        try:
            fence = self._clear_for_take_off()
        except InputError as refusal:
            return False, str(refusal)
        self._gate.withdraw()
        self._mission.take_off(fence, tune)
        return True, "Taking off."

    def _wait_at_gate(self, dt: float) -> None:
        if reason := self._gate.wait(dt):
            self._status.fail("preflight", reason)
            self._mission.end(Phase.STOPPED)

    def _miss(self, passed: float) -> Command:
        """Go on without a state. The command keeps its stamp, so a `Watchdog` takes over."""
        if self._stamps.timed_out:
            self._gate.forget()
        if self._status.job is Job.REST:
            self._wait_at_gate(passed)
            return self._motors_off()
        if self._stamps.timed_out:
            message = f"No usable state for {self._stamps.timeout:g} s."
            self._mission.respond(Fault("stale", message, Response.DESCEND))
            self._status.time += passed
            self._command = next(self._mission.script) or self._command
        return self._command

    def _motors_off(self) -> Command:
        return Command(0.0, heading=self._command.heading, stamp=self._command.stamp)
