"""One vehicle's flights: the controller's step, wrapped in phases and failsafes."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.controller import Controller
from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.checks import check_vehicle, plan
from ocp_ros.quadrotor.mission.failsafes import Fault, Response
from ocp_ros.quadrotor.mission.mission import Mission
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.pilot import Pilot
from ocp_ros.quadrotor.mission.touchdown import CONTACT, STILL
from ocp_ros.quadrotor.mission.tuning import Comparison, gains_are_held
from ocp_ros.quadrotor.records import RECORD, UPDATE
from ocp_ros.quadrotor.signals import Command, Mode, Pose, Reference, State
from ocp_ros.quadrotor.trajectories.crazyswarm import check_quick_to_read
from ocp_ros.settings import Config

Reply = tuple[bool, str]  # Whether a request was taken, and what to tell whoever made it.

# Looked up once, since `step` runs at up to 1 kHz.
_SEQUENCE, _POSITION, _VELOCITY = RECORD.sequence, RECORD.position, RECORD.velocity
_ATTITUDE, _TARGET, _PHASE, _LAP = RECORD.quaternion_xyzw, RECORD.target_position, RECORD.phase, RECORD.lap
_GROUNDED = Mode.GROUNDED

_STANDING = 0.15  # s of states that the preflight checks look at.
_AUTO_PATIENCE = 3.0  # s for the checks to pass, before an automatic take-off is given up.
_TUNER_TIMEOUT = 2.0  # s


class Flight:
    """Call `step` for each state, and `tick` when none comes."""

    def __init__(self, config: Config, controller: Controller) -> None:
        trajectory, self.notes = plan(config, thrust.expected_thrust_to_weight(config))
        self.config, self.controller = config, controller
        self.record, self.events = controller.record, controller.events
        self._seen = self.record[RECORD.span("sequence", "target_position")]
        self._written: Any = self.record.data
        self._period, self._timeout = 1 / config["nominal.rate"], config["safety.timeout"]
        self._pilot = Pilot(config, controller)
        self._mission = Mission(self._pilot, trajectory)
        self._automatic = config["flight.auto_take_off"]
        self._standing: deque[State] = deque(maxlen=max(round(_STANDING / self._period), 2))
        self._battery_v: float | None = None
        self._mocap_lost = False
        self._command, self._sequence = Command(0.0), self._written[_SEQUENCE]
        self._stamp = self._heard = math.nan  # The last good state's time, and when it arrived.
        self._silence = 0.0  # s since then.
        self._guided = 0.0  # s that the guide is ahead of that state, after one that was refused.
        self._tuner_heard = math.inf

    @property
    def phase(self) -> Phase:
        return self._pilot.phase

    @property
    def finished(self) -> bool:
        """Whether a flight has ended, or an automatic one was given up."""
        return self.phase in (Phase.LANDED, Phase.STOPPED)

    @property
    def failure(self) -> str | None:
        """What ended the latest flight early, if anything did."""
        return self._pilot.failure

    @property
    def comparison(self) -> Comparison | None:
        """The result of the latest tuning flight, once it has one."""
        return self._mission.tuning.result if self._mission.tuning else None

    @property
    def dropped(self) -> bool:
        """Whether the latest flight was one of tuning, and has no result that was kept."""
        return bool(self._mission.tuning) and not (self.comparison and self.comparison.better)

    def observe(self, pose: Pose) -> None:
        """Take a pose from motion capture."""
        self.controller.observe(pose)

    def step(self, state: State, age: float = 0.0) -> Command:
        """Answer a state that is `age` seconds old. A stale, repeated or non-finite one counts as missing."""
        pilot, mission, elapsed = self._pilot, self._mission, state.time - self._stamp
        if not (age < self._timeout / 2 and elapsed and math.isfinite(state.time)):
            return self._miss(self._silence + self._period)
        if not -self._timeout < elapsed < self._timeout:  # The first state, or a jump of the clock.
            elapsed = self._period
        pilot.guide.advance(elapsed - self._guided)
        mode = _GROUNDED if pilot.touching else pilot.mode
        command = self.controller.step(state, pilot.guide.reference, mode)
        seen = self._seen.tolist()
        if seen[_SEQUENCE] == self._sequence:
            self._guided = elapsed
            return self._miss(self._silence + self._period)
        self._sequence, self._stamp, self._heard = seen[_SEQUENCE], state.time, state.time + age
        self._silence = self._guided = 0.0
        self._written[_PHASE], self._written[_LAP] = pilot.phase, pilot.lap
        pilot.time, pilot.stamp, pilot.answer = pilot.time + elapsed, state.time, command
        motion = pilot.motion
        motion.update(elapsed, seen[_POSITION], seen[_VELOCITY], seen[_ATTITUDE])

        if mission.flying:
            pilot.touching = -CONTACT < motion.position[2] - pilot.floor < CONTACT and motion.climb < STILL
            if mode is not _GROUNDED:
                pilot.scale.update(self._command.thrust, motion)
            if fault := mission.failsafes.check_motion(motion, seen[_TARGET], pilot.touching):
                mission.respond(fault)
            if pilot.time - self._tuner_heard > _TUNER_TIMEOUT:
                pilot.tuner_activity, self._tuner_heard = None, math.inf
                pilot.tell("tuner", "The tuner is silent. Flying on with its last gains.")
        else:
            self._stand(
                State(state.time, motion.position, motion.velocity, motion.attitude, seen[RECORD.body_rates])
            )
        if overruling := next(mission.script):
            command, self._written[_PHASE] = overruling, pilot.phase
            self.record[RECORD.thrust], self.record[RECORD.rate_command] = command.thrust, command.body_rates
        self._command = command
        return command

    def tick(self, now: float) -> Command | None:
        """Let time pass, on the states' clock. Returns a command once the motors must be off."""
        if now - self._heard > self._silence:
            self._miss(now - self._heard)
        return self._motors_off() if self.finished else None

    def receive(self, update: Array) -> None:
        """Pass a tuner's update on to the controller."""
        self.controller.receive(update)
        self._pilot.tuner_activity, self._tuner_heard = update[UPDATE.activity], self._pilot.time

    def take_off(self) -> Reply:
        """Run the preflight checks and, if they pass, take off and fly the trajectory."""
        return (False, "Already flying.") if self._mission.flying else self._launch(tune=False)

    def tune(self) -> Reply:
        """Fly the tuning procedure, from the ground or from the trajectory, and land."""
        if gains_are_held(self.config):
            return False, "The gains are held: check tuner.method, tuner.paused and controller.compare."
        if not self._mission.flying:
            return self._launch(tune=True)
        if not self._mission.steerable:
            return False, f"Cannot start tuning during {self.phase.name}."
        self._mission.tune()
        return True, "Tuning."

    def land(self) -> Reply:
        """Leave the trajectory smoothly and land."""
        self._automatic = False
        if not self._mission.flying:
            return True, "Already on the ground."
        self._mission.land(home=self.failure is None)
        return True, "Landing."

    def stop(self) -> Reply:
        """Cut the motors at once, wherever the vehicle is."""
        self._automatic = False
        if self._mission.flying:
            self._mission.respond(Fault("stop", "Emergency stop.", Response.CUT))
        return True, "The motors are off."

    def follow(self, reference: Reference, time: float) -> None:
        """Take a streamed reference for `time`. It takes over from the trajectory, and from nothing else."""
        if self._mission.steerable and self._mission.stream.receive(reference, time, self._stamp):
            self._mission.follow()

    def configure(self, config: Config) -> None:
        """Take new live settings. For a trajectory that cannot be flown, only raise InputError."""
        pilot, mission = self._pilot, self._mission
        if changed := config.section("trajectory") != self.config.section("trajectory"):
            if mission.flying:
                check_quick_to_read(config["trajectory.name"])
            ratio = pilot.thrust_to_weight if mission.flying else thrust.expected_thrust_to_weight(config)
            mission.trajectory, self.notes = plan(config, ratio)
        self.config, pilot.config, pilot.duration = config, config, config["flight.duration"]
        self.controller.configure(config)
        mission.failsafes.configure(config)
        if changed and mission.steerable:
            mission.cruise()

    def report_vehicle(
        self, battery_v: float | None = None, mocap_age: float | None = None, fault: str | None = None
    ) -> None:
        """Take the voltage, the age of the last motion-capture pose, or a fault seen at the vehicle."""
        if battery_v is not None:
            self._battery_v = battery_v if battery_v > 0 else None
        if mocap_age is not None:
            self._mocap_lost = mocap_age > self._timeout
        if not (mission := self._mission).flying:
            return
        if fault:
            mission.respond(Fault("vehicle", fault, Response.DESCEND))
        elif found := mission.failsafes.check_vehicle(self._pilot.time, battery_v, mocap_age):
            mission.respond(found)

    def _launch(self, tune: bool) -> Reply:
        checks = check_vehicle(self.config, self._standing, self._battery_v)
        problems = [check.message for check in checks if not check.ok]
        if self._mocap_lost:
            problems.append("motion capture does not see the vehicle: check its markers and its name")
        if problems:
            return False, f"Not taking off: {'; '.join(problems)}."
        self._automatic = False
        self._standing.clear()
        self._mission.take_off(tune)
        return True, "Taking off."

    def _stand(self, state: State) -> None:
        """Keep a standing vehicle's states for the checks, and take off if that is automatic."""
        self._standing.append(state)
        if self._automatic and len(self._standing) == self._standing.maxlen:
            started, why = self.tune() if self.config["flight.auto_tune"] else self.take_off()
            if not started and self._pilot.time > _AUTO_PATIENCE:
                self._automatic = False
                self._pilot.fail("preflight", why)
                self._mission.end(Phase.STOPPED)

    def _miss(self, silence: float) -> Command:
        """Go on without a state. The command keeps its stamp, so a `Watchdog` takes over."""
        passed, self._silence, mission = min(silence - self._silence, self._timeout), silence, self._mission
        if silence > self._timeout:
            self._standing.clear()
            if mission.flying:
                mission.respond(Fault("stale", f"No usable state for {self._timeout:g} s.", Response.DESCEND))
                self._pilot.time += passed
                self._command = next(mission.script) or self._command
        return self._command if mission.flying else self._motors_off()

    def _motors_off(self) -> Command:
        return Command(0.0, heading=self._command.heading, stamp=self._command.stamp)
