"""The manoeuvres that a flight is made of.

Each is a generator that is resumed after every control step. It yields None to let the controller's command
stand, or a command of its own. So a manoeuvre reads as a procedure, and is interrupted by dropping it.
"""

from __future__ import annotations

import math
from collections.abc import Generator

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.control.controller import Controller
from ocp_ros.quadrotor.estimation.integrity.navigator import Navigator
from ocp_ros.quadrotor.estimation.thrust_curve import ThrustCurve
from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.descent import Descent
from ocp_ros.quadrotor.mission.lift_off import LiftOff
from ocp_ros.quadrotor.mission.motion import Motion
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.planning import PathPlan
from ocp_ros.quadrotor.mission.status import Job, Status
from ocp_ros.quadrotor.mission.weighing import HoverThrustEstimator
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Command, Mode
from ocp_ros.quadrotor.trajectories import joins
from ocp_ros.quadrotor.trajectories.envelope import Envelope
from ocp_ros.quadrotor.trajectories.guide import Guide
from ocp_ros.quadrotor.trajectories.spline import POSITION, VELOCITY, XY, XYZ, Spline, Z, at_rest
from ocp_ros.quadrotor.trajectories.trajectory import flyable_envelope
from ocp_ros.settings import Config

Script = Generator[Command | None, None, None]

_MOST_BEND = 0.3  # Of the thrust's curve that a plan counts on: a Crazyflie's. An early estimate may be more.


class Pilot:
    """Steers the reference in the air. `take_off` and `landing` hold the manoeuvres near the floor."""

    def __init__(self, config: Config, controller: Controller, status: Status) -> None:
        self.config = config
        self.controller = controller
        self.status = status
        self.guide = Guide()
        self.motion = Motion()
        self.weight = HoverThrustEstimator(thrust.expected_hover(config))
        self.navigator = Navigator(config)
        self.ramp: LiftOff | None = None  # While the vehicle has yet to lift off.
        self.descent: Descent | None = None  # While it flies without the controller.
        self.most_thrust_to_weight = math.inf  # That plans may count on.
        self.has_accelerometer = False
        self.answer = Command(0.0)  # The controller's, in this step.
        self.sent = Command(0.0)  # The last command that went to the vehicle.
        self._stopping_time = 0.0  # s to stop along the path that is playing; 0 where that is not the way.

    @property
    def height(self) -> float:
        """The estimated height above the take-off point, in m."""
        return self.motion.position[Z] - self.status.floor

    @property
    def hover_thrust(self) -> float:
        """The thrust command that holds the weight, as far as is known, in m/s²."""
        return self.ramp.least_hover if self.ramp else self.weight.hover

    @property
    def thrust_to_weight(self) -> float:
        """The largest thrust over the weight, as measured, and as far as plans may count on it."""
        bend = min(max(self.controller.record.item(RECORD.thrust_bend), 0.0), _MOST_BEND)
        hover = self.weight.hover
        ratio = ThrustCurve(bend, hover).thrust(thrust.most_thrust(self.config)) / hover
        return min(ratio, self.most_thrust_to_weight)

    @property
    def envelope(self) -> Envelope:
        """The limits of the reference, for the weight as measured."""
        return flyable_envelope(self.config, self.thrust_to_weight)

    def rest(self, phase: Phase) -> Script:
        """Keep the motors off."""
        self.status.begin(phase, Mode.GROUNDED)
        self._stopping_time = 0.0
        self.ramp = None
        self.descent = None
        while True:
            heading = self.motion.heading
            self.guide.hold([*self.motion.position, heading])
            yield Command(0.0, heading=heading, stamp=self.status.stamp)

    def wait(self, seconds: float) -> Script:
        """Let the reference go on as it is."""
        end = self.status.time + seconds
        while self.status.time < end:
            yield None

    def begin_move(self, move: Spline) -> None:
        """Start the reference on a path that is flown once."""
        self.guide.play(move)
        self._stopping_time = 0.0

    def move(self, move: Spline) -> Script:
        """Fly a path once."""
        self.begin_move(move)
        while self.guide.path_time < move.duration:
            yield None

    def go(self, move: Spline) -> Script:
        """Fly a move as one lap, with the gains learning."""
        status = self.status
        if status.ferrying:
            status.begin(Phase.ENTRY)
            yield from self.move(move)
            return
        zero = status.count_laps(Phase.TRAJECTORY, Mode.LEARNING, move.duration)
        for command in self.move(move):
            status.lap = (status.time - zero) / move.duration
            yield command

    def enter(self, path: Spline, centre: Array, top_speed: float) -> Script:
        """Go to the start of a loop about `centre`, and speed up along it."""
        yield from self.halt()
        yield from self._get_on(path, np.array([*centre, self.status.heading]), top_speed, loop=True)
        while self.guide.ramping:
            yield None

    def fly_path(self, plan: PathPlan) -> Script:
        """Fly a plan's laps, with the gains learning, and come to rest at the end of the last."""
        guide = self.guide
        path = plan.path
        if plan.stop:
            self.status.begin(Phase.EXIT)
            yield from self.move(plan.stop)
        yield from self._get_on(path, np.zeros(4), plan.top_speed, loop=plan.laps != 1, length=plan.laps)
        self.status.count_laps(Phase.TRAJECTORY, Mode.LEARNING, path.duration)
        first_lap = self.status.lap
        # A ramp of the path's clock covers half as much of the path as full speed would.
        slowing_time = 0.0 if _stands(path.end) else self._stopping_time
        slow_from = plan.laps * path.duration - slowing_time / 2
        while guide.path_time < slow_from:
            self.status.lap = first_lap + guide.path_time / path.duration
            yield None
        if slowing_time:
            self.status.begin(Phase.EXIT)
            guide.ramp(0.0, max(2 * (plan.laps * path.duration - guide.path_time), slowing_time / 2))
            while guide.ramping:
                yield None
        guide.hold(guide.jet[POSITION].copy())

    def halt(self) -> Script:
        """Bring the reference to rest: along the path if it is on one, and otherwise by braking."""
        guide = self.guide
        if self._stopping_time and guide.playing and not guide.resting:
            self.status.begin(Phase.EXIT)
            guide.ramp(0.0, self._stopping_time)
            while guide.ramping:
                yield None
        else:
            yield from self.brake()

    def brake(self) -> Script:
        """Bring the reference to rest as soon as it can be, inside the fence."""
        guide = self.guide
        fence = self.status.fence
        if guide.resting:
            guide.hold(guide.jet[POSITION].copy())
        else:
            self.status.begin(Phase.EXIT)
            yield from self.move(joins.brake(guide.jet, self.envelope, fence.reach_low, fence.reach_high))

    def recover(self) -> Script:
        """Start the reference anew from the measured state, and bring it to rest inside the fence."""
        fence = self.status.fence
        self.status.begin(Phase.EXIT)
        low = np.array([*fence.reach_low[XY], -math.inf])  # The floor may no longer be where it was.
        yield from self.move(joins.brake(self.measured_jet(), self.envelope, low, fence.reach_high))

    def begin_at_vehicle(self) -> None:
        """Put the reference where the vehicle is, at its speed, for the next plan to start from."""
        self.guide.jet[:] = self.measured_jet()

    def measured_jet(self) -> Array:
        """Return the reference's jet with the vehicle's position and velocity."""
        jet = at_rest(self.guide.jet[POSITION])
        jet[POSITION, XYZ] = self.motion.position
        jet[VELOCITY, XYZ] = self.motion.velocity
        return jet

    def _get_on(
        self, path: Spline, origin: Array, top_speed: float, loop: bool, length: float = math.inf
    ) -> Script:
        """Go to the start of a path, and start it. `length` is the number of laps that will be flown."""
        guide = self.guide
        gentle = self.envelope.gentle
        # A tuning flight first measures its starting gains, and the published tuners wait for the first lap.
        learns = self.config["tuner.method"] == "guarded" and self.status.job is not Job.TUNING
        self.status.begin(Phase.ENTRY, Mode.LEARNING if learns else Mode.AIRBORNE)
        start = at_rest(origin + path.start[POSITION])
        if not joins.coincide(guide.jet, start):
            yield from self.move(joins.join(guide.jet, start, gentle))
        origin = guide.jet[POSITION] - path.start[POSITION]  # The heading may be whole turns from the first.
        self._stopping_time = min(joins.ramp_duration(top_speed, gentle), length * path.duration)
        guide.play(path, origin, loop=loop, rate=float(_stands(path.start)))
        if not _stands(path.start):
            guide.ramp(1.0, self._stopping_time)


def _stands(jet: Array) -> bool:
    return joins.coincide(jet, at_rest(jet[POSITION]))
