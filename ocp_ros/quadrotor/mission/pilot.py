"""The manoeuvres that a flight is made of.

Each is a generator that is resumed after every control step. It yields None to let the controller's command
stand, or a command of its own. So a manoeuvre reads as a procedure, and is interrupted by dropping it.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Sequence

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.controller import Controller
from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.descent import Descent
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.lift_off import LiftOff
from ocp_ros.quadrotor.mission.motion import Motion, Scale
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.touchdown import CONTACT, Touchdown
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import GRAVITY, Command, Event, Mode
from ocp_ros.quadrotor.trajectories import joins
from ocp_ros.quadrotor.trajectories.envelope import Envelope
from ocp_ros.quadrotor.trajectories.guide import Guide
from ocp_ros.quadrotor.trajectories.spline import POSITION, VELOCITY, XY, XYZ, Spline, Z, at_rest
from ocp_ros.quadrotor.trajectories.trajectory import FLYABLE_SHARE
from ocp_ros.settings import Config

Script = Generator[Command | None, None, None]

_SETTLE = 0.4  # s of hover after the climb, to finish weighing.
_FLARE = 0.25  # m: below this height the descent is steady,
_SINK = 0.4  # at this speed, in m/s.
_DEEPEST = 2.5  # m that the reference may sink below a vehicle that does not follow.
_BARELY = 1.02  # Thrust over weight, below which the vehicle cannot be steered.


class Pilot:
    """Steers the reference, and says what phase the flight is in and how much the controller may adapt."""

    def __init__(self, config: Config, controller: Controller) -> None:
        self.config, self.controller = config, controller
        self.guide, self.motion, self.fence = Guide(), Motion(), Fence(config)
        self.scale = Scale(thrust.expected_hover(config))
        self.phase, self.mode = Phase.IDLE, Mode.GROUNDED
        self.failure: str | None = None
        self.tuner_activity: float | None = None  # An `Activity`, or None while the tuner is silent.
        self.time = self.stamp = 0.0  # Now: on a clock that never jumps, and on the states' clock.
        self.answer = Command(0.0)  # The controller's, in this step.
        self.floor = self.heading = 0.0
        self.duration = config["flight.duration"]
        self.lifted = self.touching = False  # Whether it has left the floor in this flight, and is on it now.
        self.lap, self._next_lap = -1.0, 0
        self._ramp = 0.0  # s to stop on the path that is playing; 0 where that is not the way to stop.

    @property
    def height(self) -> float:
        return self.motion.position[Z] - self.floor

    @property
    def thrust_to_weight(self) -> float:
        return thrust.most_thrust(self.config) / self.scale.hover

    @property
    def envelope(self) -> Envelope:
        return Envelope.of(self.thrust_to_weight, self.config["nominal.max_body_rate"], FLYABLE_SHARE)

    def tell(self, kind: str, message: str) -> None:
        self.controller.events.append(Event(self.stamp, "flight", kind, message))

    def fail(self, kind: str, message: str, response: str = "") -> None:
        """Tell of a failure. The first of a flight is the one that it ends with."""
        self.failure = self.failure or message
        self.tell(kind, f"{message} {response}".strip())

    def begin(self, phase: Phase, mode: Mode = Mode.AIRBORNE) -> None:
        """Change phase. A lap that is under way stays unfinished, and its number is not used again."""
        self._next_lap = max(self._next_lap, math.floor(self.lap) + 1)
        self.phase, self.mode, self.lap = phase, mode, -1.0

    def shift(self, jump: Sequence[float]) -> None:
        """Move the floor and the fence with a jump of the position estimate: the room has not moved."""
        self.floor += jump[Z]
        self.fence = Fence(self.config, self.fence.base + jump)

    def rest(self, phase: Phase) -> Script:
        """Keep the motors off."""
        self.begin(phase, Mode.GROUNDED)
        while True:
            self.guide.hold([*self.motion.position, heading := self.motion.heading])
            yield Command(0.0, heading=heading, stamp=self.stamp)

    def prepare(self) -> None:
        """Take the floor and the heading of a new flight from the standing vehicle."""
        self.floor, self.heading = self.motion.position[Z], self.motion.heading
        self.failure, self.lifted, self._ramp = None, False, 0.0
        self.controller.reset()
        self.begin(Phase.TAKE_OFF, Mode.GROUNDED)

    def take_off(self, point: Array) -> Generator[Command | None, None, bool]:
        """Lift off, climb to `point`, and return whether the vehicle is fit to fly on."""
        ramp, motion, record = LiftOff(self.config), self.motion, self.controller.record
        rollbacks = record[RECORD.rollbacks]
        while not ramp.lifted:
            if ramp.exhausted:
                self.fail("take_off", "The vehicle did not lift off: remove payload, or check the motors.")
                return False
            self.guide.hold([*motion.position, self.heading])
            yield self.controller.lift(self.answer, ramp.step(motion.dt, self.height, motion.climb))
        self.scale = Scale(hover := ramp.hover(), thrust.expected_lag(self.config))
        # With no estimator the controller is left with its profile's mass, as the published one is.
        self.controller.reset(None if self.config["estimator.method"] == "none" else GRAVITY / hover)
        self.mode, self.lifted = Mode.AIRBORNE, True
        yield from self._play(
            joins.join(self._measured(), at_rest([*point, self.heading]), self.envelope.gentle)
        )
        self.begin(Phase.HOVER)
        yield from self.wait(_SETTLE)
        self.scale.forget()
        ratio = self.thrust_to_weight
        if ratio < _BARELY and record[RECORD.rollbacks] > rollbacks:
            self.fail("take_off", "The vehicle oscillated, which used up its thrust: start from lower gains.")
        elif ratio < _BARELY:
            self.fail(
                "take_off", f"The vehicle can barely lift itself: {thrust.lighten(self.config, ratio)}."
            )
        elif self.height < 2 * CONTACT:
            self.fail("take_off", "The vehicle sank back: announce its payload, or turn the estimator on.")
        else:
            self.tell("take_off", f"Hovering, with a thrust of {ratio:.2f} times the weight to hand.")
        return self.failure is None

    def wait(self, seconds: float) -> Script:
        end = self.time + seconds
        while self.time < end:
            yield None

    def enter(self, path: Spline, centre: Array, top_speed: float) -> Script:
        """Go to the start of a loop about `centre`, and speed up along it."""
        yield from self.halt()
        self.begin(Phase.ENTRY)
        guide, origin, gentle = self.guide, np.array([*centre, self.heading]), self.envelope.gentle
        start = at_rest(origin + path.start[POSITION])
        if not joins.coincide(guide.jet, start):
            yield from self._play(joins.join(guide.jet, start, gentle))
        origin = guide.jet[POSITION] - path.start[POSITION]  # The heading may be whole turns from the first.
        standing = joins.coincide(path.start, at_rest(path.start[POSITION]))
        self._ramp = joins.ramp_duration(top_speed, gentle)
        guide.play(path, origin, loop=True, rate=float(standing))
        if not standing:
            guide.ramp(1.0, self._ramp)
        while guide.ramping:
            yield None

    def count_laps(self, phase: Phase, mode: Mode, period: float, carry_on: bool = False) -> float:
        """Begin a phase on the trajectory, and return the time at which the laps' count was zero."""
        if carry_on:
            self.phase, self.mode = phase, mode
        else:
            self.begin(phase, mode)
            self.lap = float(self._next_lap)
        return self.time - self.lap * period

    def halt(self) -> Script:
        """Bring the reference to rest: along the path if it is on one, and else by braking."""
        guide = self.guide
        if self._ramp and guide.playing and not guide.resting:
            self.begin(Phase.EXIT)
            guide.ramp(0.0, self._ramp)
            while guide.ramping:
                yield None
        elif guide.resting:
            guide.hold(guide.jet[POSITION].copy())
        else:
            self.begin(Phase.EXIT)
            yield from self._play(
                joins.brake(guide.jet, self.envelope, self.fence.inner_low, self.fence.inner_high)
            )

    def recover(self) -> Script:
        """Start the reference anew from the measured state, and bring it to rest inside the fence."""
        self.begin(Phase.EXIT)
        low = np.array([*self.fence.inner_low[XY], -math.inf])  # The floor may no longer be where it was.
        yield from self._play(joins.brake(self._measured(), self.envelope, low, self.fence.inner_high))

    def land(self, home: bool = False) -> Script:
        """Land below the reference or, with `home`, at the take-off point."""
        yield from self.halt()
        self.begin(Phase.LANDING)
        guide, motion = self.guide, self.motion
        flare = at_rest(guide.jet[POSITION])
        sag = flare[POSITION, Z] - motion.position[Z]  # Weak gains hold a heavy vehicle below its reference.
        flare[POSITION, Z] = min(self.floor + _FLARE + sag, flare[POSITION, Z] - _SINK / 2)
        flare[VELOCITY, Z] = -_SINK
        if home and self.height > 2 * _FLARE:
            flare[POSITION, XY] = self.fence.base[XY]
        guide.play(joins.join(guide.jet, flare, self.envelope.gentle))
        self._ramp = 0.0
        touchdown = Touchdown(min(self.scale.hover, self.controller.hover_thrust))
        while not touchdown.step(motion.dt, self.height, motion.climb, self.answer.thrust):
            if motion.position[Z] - guide.jet[POSITION, Z] > _DEEPEST:
                self.fail("landing", "The vehicle did not follow its descent.", "Descending blind.")
                yield from self.descend(trusting=False)
                return
            yield None
        self.tell("landed", "Landed.")

    def descend(self, trusting: bool) -> Script:
        """Descend without the controller. States give the attitude, and with `trusting` the velocity."""
        self.begin(Phase.BLIND_DESCENT, Mode.GROUNDED)
        motion, before = self.motion, self.time
        descent, seen = Descent(self.scale.hover, self.floor, motion, self.answer, 0.0), motion.position
        while not descent.done:
            fresh, seen = motion.position is not seen, motion.position
            if fresh and trusting:
                descent.measure(motion)
            self.guide.hold([*motion.position, self.heading])
            dt, before = self.time - before, self.time
            yield descent.step(dt, motion.attitude if fresh else None, self.stamp)
        self.tell("landed", "The blind descent is over, and the motors are off.")

    def _measured(self) -> Array:
        """Return the reference's jet with the vehicle's position and velocity."""
        jet = at_rest(self.guide.jet[POSITION])
        jet[POSITION, XYZ], jet[VELOCITY, XYZ] = self.motion.position, self.motion.velocity
        return jet

    def _play(self, path: Spline) -> Script:
        self.guide.play(path)
        self._ramp = 0.0
        while self.guide.path_time < path.duration:
            yield None
