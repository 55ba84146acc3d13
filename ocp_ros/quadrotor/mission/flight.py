"""One vehicle's flights: the controller's step, wrapped in phases and failsafes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.control.controller import Controller
from ocp_ros.quadrotor.mission import landing, thrust
from ocp_ros.quadrotor.mission.checks import plan
from ocp_ros.quadrotor.mission.dispatch import Dispatcher
from ocp_ros.quadrotor.mission.estimate_watch import EstimateWatch
from ocp_ros.quadrotor.mission.failsafes import Failsafes
from ocp_ros.quadrotor.mission.faults import Fault, Response
from ocp_ros.quadrotor.mission.fence import Fence, Room
from ocp_ros.quadrotor.mission.goals import Goal, Outcome, Progress
from ocp_ros.quadrotor.mission.mission import Mission
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.pilot import Pilot
from ocp_ros.quadrotor.mission.stamps import Stamps
from ocp_ros.quadrotor.mission.status import Job, Status
from ocp_ros.quadrotor.mission.take_off_gate import Reply, TakeOffGate
from ocp_ros.quadrotor.mission.touchdown import may_be_standing
from ocp_ros.quadrotor.mission.tuning import check_tuning_path, gains_are_held
from ocp_ros.quadrotor.mission.tuning_result import TuningResult
from ocp_ros.quadrotor.onboard.starting_gains import vet_starting_gains
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.quadrotor.signals import Command, Mode, Pose, Reference, State
from ocp_ros.quadrotor.trajectories.waypoints import Waypoints
from ocp_ros.settings import Config, InputError

__all__ = ["Flight", "Reply"]

_TUNER_TIMEOUT = 2.0  # s: it sends many updates a second.
_LONGEST_HOLD = 0.15  # s without a state for which the last command stands: longer than a radio's usual gap.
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
        self.last_pose: Pose | None = None  # The latest from motion capture, believable or not.
        self._status = Status(Fence(config, base=fence_base), controller.events)
        self._stamps = Stamps(1 / config["nominal.rate"], config["safety.timeout"])
        self._gate = TakeOffGate(self._stamps.period)
        self._pilot = Pilot(config, controller, self._status)
        self._mission = Mission(self._pilot, trajectory)
        self._failsafes = Failsafes(config, self._status)
        self._watch = EstimateWatch(self._pilot)
        self._dispatcher = Dispatcher(self._pilot, self._mission, self._clear_for_take_off)
        self._fence_base = fence_base
        self._room: Room | None = None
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
    def sensing_failed(self) -> bool:
        """Whether the latest flight found fault with its estimate, its sensors or their link."""
        return self._status.sensing_failed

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
    def velocity(self) -> Sequence[float]:
        """The latest estimate of the velocity."""
        return self._pilot.motion.velocity

    @property
    def job(self) -> Job:
        """What the flight has been asked to do."""
        return self._status.job

    @property
    def stamp(self) -> float:
        """The time of the last usable state, on the states' clock."""
        return self._status.stamp

    @property
    def state_age(self) -> float:
        """The time since the last usable state arrived, in s."""
        return self._stamps.silence

    @property
    def thrust_to_weight(self) -> float:
        """The largest thrust over the weight, as measured, or as `plan_for` has limited it."""
        return self._pilot.thrust_to_weight

    @property
    def in_group(self) -> bool:
        """Whether a trajectory or a tuning ends in a hover, for the group to bring the vehicle home."""
        return self._status.in_group

    @in_group.setter
    def in_group(self, value: bool) -> None:
        self._status.in_group = value

    @property
    def comparison(self) -> TuningResult | None:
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
        self.last_pose = pose
        self.controller.observe(pose)
        self._watch.poses.observe(pose)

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
            return self._miss(self._stamps.miss(), state if state.time > self._stamps.latest else None)
        self._guide_lead = 0.0
        self._stamps.accept(state.time, age)
        status.time += elapsed
        status.stamp = state.time
        pilot.answer = command
        pilot.motion.update(elapsed, estimate)
        self._watch.poses.wait(elapsed)
        lap = status.lap
        self.controller.annotate(status.phase, lap)

        if status.job is Job.REST:
            pilot.has_accelerometer = state.specific_force is not None
            self._gate.observe(replace(estimate, specific_force=state.specific_force))
            self._wait_at_gate(elapsed)
        else:
            self._gate.forget()
            self._look_for_faults(state, age, mode)
        if self._dispatcher.loader.request:
            self._dispatcher.loader.poll()
        overruling = next(self._mission.script)
        if overruling:
            self.controller.annotate(status.phase, lap, overruling)
        self._pilot.sent = overruling or command
        return self._pilot.sent

    def tick(self, now: float) -> Command | None:
        """Let time pass, on the states' clock. Returns a command once the last one can no longer stand."""
        sent = self._pilot.sent
        if passed := self._stamps.wait_until(now):
            self._miss(passed)
        if self.finished:
            return self._motors_off()
        return None if self._pilot.sent is sent else self._pilot.sent

    def overrule(self, command: Command) -> None:
        """Take note that `command` was sent in place of the last step's own, as a rival controller's is."""
        self.controller.annotate(int(self.record[RECORD.phase]), self.record[RECORD.lap], command)
        self._pilot.sent = command

    def receive(self, update: Array) -> None:
        """Pass a tuner's update on to the controller."""
        self.controller.receive(update)
        self._status.tuner_activity = update[UPDATE.activity]
        self._tuner_heard = self._status.time

    def report_vehicle(
        self, battery_v: float | None = None, mocap_age: float | None = None, fault: str | None = None
    ) -> None:
        """Take the voltage, the age of the last motion-capture pose, or a fault seen at the vehicle."""
        low_battery = None if battery_v is None else self._failsafes.check_battery(battery_v)
        if mocap_age is not None:
            self._watch.poses.report_age(mocap_age)
        if self._status.job is Job.REST:
            return
        at_vehicle = Fault("vehicle", fault, Response.DESCEND) if fault else None
        if found := at_vehicle or self._watch.check_poses() or low_battery:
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
        trajectory = self._mission.trajectory
        try:
            if self.config["flight.tune_on_trajectory"]:
                check_tuning_path(trajectory.name, trajectory.path.duration, trajectory.demand.top_speed)
        except InputError as refusal:
            return False, f"Not tuning: {refusal}."
        if self._status.job is Job.REST:
            return self._launch(tune=True)
        if not self.steerable:
            return False, f"Cannot start tuning during {self.phase.name}."
        self._mission.tune()
        return True, "Tuning."

    def start(self, goal: Goal, ferry: bool = False) -> Progress:
        """Start a mission's goal in place of whatever is running. The result is updated as it is flown.

        With `ferry` it only makes room in a group: it counts as no lap, and the gains stay as they are.
        """
        was_ferrying = self._status.ferrying
        self._status.ferrying = ferry
        progress = self._dispatcher.start(goal)
        if progress.outcome is Outcome.REFUSED:
            self._status.ferrying = was_ferrying
        else:
            self._gate.withdraw()
        return progress

    def cancel(self) -> Reply:
        """Brake and hover. A take-off that has not left the floor ends there."""
        status = self._status
        if status.job is Job.REST or not status.lifted:
            return self.land()
        if status.failure or status.touching_down:
            return False, "The vehicle is coming down, and that cannot be called off."
        self._dispatcher.loader.cancel()
        self._mission.hover()
        return True, "Hovering."

    def land(self) -> Reply:
        """Leave the trajectory smoothly and land."""
        self._gate.withdraw()
        if self._status.job is Job.REST:
            return True, "Already on the ground."
        self._dispatcher.loader.cancel()
        self._mission.land(home=self.failure is None)
        return True, "Landing."

    def stop(self) -> Reply:
        """Cut the motors at once, wherever the vehicle is."""
        self._gate.withdraw()
        if self._status.job is not Job.REST:
            self._mission.respond(Fault("stop", "Emergency stop.", Response.CUT))
        return True, "The motors are off."

    def follow(
        self, reference: Reference | Waypoints, time: float, override: bool = False, ferry: bool = False
    ) -> None:
        """Take a streamed reference for `time`.

        It takes over from the trajectory or a goal. With `override` it also does from a climb or a tuning.
        """
        status = self._status
        allowed = self.steerable or (override and status.lifted and status.job in (Job.TAKE_OFF, Job.TUNING))
        if allowed and self._mission.stream.receive(reference, time, self._stamps.latest):
            status.ferrying = ferry
            self._mission.follow()

    def cruise(self) -> Reply:
        """Change over to the trajectory of the settings."""
        if not self.steerable:
            return False, f"Cannot start the trajectory during {self.phase.name}."
        self._dispatcher.loader.cancel()
        self._mission.cruise()
        return True, "Flying the trajectory."

    def keep_within(
        self, low: Sequence[float], high: Sequence[float], centre: Sequence[float] | None = None
    ) -> None:
        """Plan trajectories inside this box from now on, about the x and y of `centre` if that is given.

        Unlike leaving the fence, leaving the box is no fault.
        """
        self._room = Room(np.array(low), np.array(high), None if centre is None else np.array(centre[:2]))
        self._status.fence = self._status.fence.with_room(self._room)

    def plan_for(self, thrust_to_weight: float | None) -> None:
        """Plan as if there were no more thrust than this, so that unequal vehicles fly in step."""
        self._pilot.most_thrust_to_weight = math.inf if thrust_to_weight is None else thrust_to_weight

    def configure(self, config: Config) -> None:
        """Take new live settings. For a trajectory that cannot be flown, only raise InputError."""
        if config.section("trajectory") != self.config.section("trajectory"):
            if self._status.job is Job.REST:
                self._mission.trajectory, self.notes = plan(config, thrust.expected_thrust_to_weight(config))
            else:
                self._dispatcher.change_trajectory(config)
        self._pilot.config = config
        self.controller.configure(config)
        self._failsafes.configure(config)

    def wait_for_trajectory(self) -> None:
        """Block until a file that is loading in the air is ready, so that a simulation is repeatable."""
        self._dispatcher.loader.wait()

    def ahead(self, seconds: Array) -> Array:
        """Return the (x, y, z, heading) that will be asked for at some times from now."""
        return self._pilot.guide.ahead(seconds)

    def _look_for_faults(self, report: State, age: float, mode: Mode) -> None:
        """Weigh the flying vehicle, and respond to whatever is wrong."""
        status = self._status
        pilot = self._pilot
        status.touching = may_be_standing(pilot.height, pilot.motion.climb)
        if mode is not Mode.GROUNDED:
            pilot.weight.update(pilot.sent.thrust, pilot.motion)
        fault = self._watch.step(report, age, self._in_force())
        if not fault and self._watch.trusted:
            fault = self._failsafes.check_motion(pilot.motion, pilot.guide.reference.position.tolist())
        if not fault and self._stamps.keep_jumping:
            fault = Fault("stale", "The states' stamps jump at every step: give them in s.", Response.LAND)
        if pilot.descent and not pilot.descent.sinking:  # States are back before the time-out.
            pilot.descent = None
        if fault:
            self._mission.respond(fault)
        if status.time - self._tuner_heard > _TUNER_TIMEOUT:
            status.tuner_activity = None
            self._tuner_heard = math.inf
            status.tell("tuner", "The tuner is silent. Flying on with its last gains.")

    def _in_force(self) -> Command:
        """Return the command that the vehicle is reckoned to be following."""
        pilot = self._pilot
        return pilot.descent.intended if pilot.descent else pilot.sent

    def _clear_for_take_off(self) -> Fence:
        """Return the fence of a flight from where the vehicle stands, or raise InputError."""
        status = self._status
        if refusal := self._gate.refusal(self.config, self._failsafes.battery_v, self._watch.objection()):
            raise InputError(refusal)
        position = self._pilot.motion.position
        moved = math.dist(position, status.landed_at) > _UNMOVED
        fence = Fence(self.config, position if moved else status.fence.home, self._fence_base, self._room)
        self._watch.reset()
        gains = vet_starting_gains(self.config)
        if gains.lowered and status.phase is Phase.IDLE:
            status.tell("lowered", f"Before take-off: {gains.message}.")
        return fence

    def _launch(self, tune: bool) -> Reply:
        try:
            fence = self._clear_for_take_off()
        except InputError as refusal:
            return False, str(refusal)
        trajectory = self._mission.trajectory.placed(*fence.place(self._pilot.motion.heading))
        will_fly_it = self.config["flight.tune_on_trajectory"] or not tune
        if will_fly_it and (objection := fence.objection(trajectory)):
            return False, f"Not taking off: {objection}."
        self._gate.withdraw()
        self._mission.trajectory = trajectory
        self._mission.take_off(fence, tune)
        return True, "Taking off."

    def _wait_at_gate(self, dt: float) -> None:
        if reason := self._gate.wait(dt):
            self._status.fail("preflight", reason)
            self._mission.end(Phase.STOPPED)

    def _miss(self, passed: float, report: State | None = None) -> Command:
        """Go on without an estimate. The command keeps its stamp, so a `Watchdog` takes over if there is one.

        `report` is a fresh state that the controller refused. Its gyro may still be of use.
        """
        pilot = self._pilot
        stamps = self._stamps
        if stamps.timed_out:
            self._gate.forget()
        if self._status.job is Job.REST:
            stamps.forget_clock()
            self._wait_at_gate(passed)
            return self._motors_off()
        holding = stamps.silence < min(_LONGEST_HOLD, stamps.timeout)
        if report or not holding:
            since_estimate = report.time - stamps.latest if report else stamps.silence
            unseen = min(since_estimate - pilot.navigator.coasted, stamps.timeout)
            self._watch.coast(unseen, report, self._in_force())
        if holding:
            return pilot.sent
        if stamps.timed_out:
            message = f"No usable state for {stamps.timeout:g} s: check the radio, and the states' stamps."
            self._mission.respond(Fault("stale", message, Response.DESCEND))
        if self._status.response is Response.DESCEND:
            self._status.time += passed
            pilot.sent = next(self._mission.script) or pilot.sent
        else:
            pilot.sent = landing.hold(pilot).step(passed, pilot.hover_thrust, self._status.stamp)
        return pilot.sent

    def _motors_off(self) -> Command:
        return Command(0.0, heading=self._pilot.sent.heading, stamp=self._pilot.sent.stamp)
