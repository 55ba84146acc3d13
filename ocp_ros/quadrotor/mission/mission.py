"""What a flight does from take-off to landing, and what it does instead after a fault."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ocp_ros.quadrotor.mission.failsafes import Failsafes, Fault, Response
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.pilot import Pilot, Script
from ocp_ros.quadrotor.mission.tuning import Tuning, tuning_centre
from ocp_ros.quadrotor.signals import Mode
from ocp_ros.quadrotor.trajectories.stream import Stream
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory

_UNMOVED = 0.3  # m: a vehicle this near to where it landed keeps its fence.


class Mission:
    """Holds the running `script`. Each ends at rest, and any can take over from another in the air."""

    def __init__(self, pilot: Pilot, trajectory: Trajectory) -> None:
        self._pilot, self.trajectory, self.stream = pilot, trajectory, Stream(pilot.guide)
        self.failsafes, self.response = Failsafes(pilot.config, pilot.fence), Response.NONE
        self.script = pilot.rest(Phase.IDLE)
        self.tuning: Tuning | None = None
        self.flying = False
        self.steerable = False  # Whether another trajectory, a stream or a tuning may take over now.
        self._streaming = self._landing = False
        self._looping = False  # From a loop the vehicle lands at its take-off point, and else where it is.
        self._flown = 0.0  # s, towards `flight.duration`.
        self._landed_at: Sequence[float] = (math.inf,) * 3

    def take_off(self, tune: bool) -> None:
        """Begin a flight from where the vehicle stands."""
        pilot, position = self._pilot, self._pilot.motion.position
        if math.dist(position, self._landed_at) > _UNMOVED:
            pilot.fence = Fence(pilot.config, position)
        pilot.prepare()
        self.failsafes, self.response = Failsafes(pilot.config, pilot.fence), Response.NONE
        self.flying, self._looping, self._landing, self._flown = True, False, False, 0.0
        self.tuning = Tuning(pilot) if tune else None
        self.script = self._sortie()

    def cruise(self) -> None:
        """Change over to `trajectory`."""
        self._switch(self._cruise(), steerable=True)

    def follow(self) -> None:
        """Change over to the stream, unless that is being followed."""
        if not self._streaming:
            self._switch(self._follow(), steerable=True)
            self._streaming = True

    def tune(self) -> None:
        """Change over to the tuning procedure."""
        self._switch(self._tune(tuning := Tuning(self._pilot)))
        self.tuning = tuning

    def land(self, home: bool) -> None:
        """Land, unless that or something graver is under way."""
        if not self._pilot.lifted:
            self.end(Phase.LANDED)
        elif self.response < Response.RECOVER and not self._landing:
            self._switch(self._land(home))
            self._landing = True

    def end(self, phase: Phase) -> None:
        """Stop the motors now."""
        self._switch(self._rest(phase))
        next(self.script)

    def respond(self, fault: Fault) -> None:
        """Act on a fault, if it is graver than those before it, or is another jump on the way down."""
        pilot, jumped = self._pilot, fault.kind == "jump"
        response = fault.response if pilot.lifted else Response.CUT
        if response <= self.response and not (jumped and self.response is Response.RECOVER):
            return
        if fault.kind == "error" and pilot.phase is Phase.LANDING:
            return  # The reference goes on below the floor.
        self.response = response
        pilot.fail("failsafe", fault.message, response.sentence)
        pilot.controller.fall_back(out_of_control=response is Response.RECOVER and not jumped)
        if jumped:
            pilot.shift(pilot.motion.surprise)
            self.failsafes.move(pilot.fence)
        if response is Response.LAND:
            self.land(home=False)
        elif response is Response.RECOVER:
            self._switch(self._recover())
        elif response is Response.DESCEND:
            self._switch(self._descend(trusting=fault.kind == "stale"))
        else:
            self.end(Phase.STOPPED)

    def _switch(self, script: Script, steerable: bool = False) -> None:
        if self.tuning:
            self.tuning.finish()
        self.script, self.steerable, self._streaming = script, steerable, False

    def _sortie(self) -> Script:
        pilot, tuning = self._pilot, self.tuning
        if (yield from pilot.take_off(tuning_centre(pilot.fence) if tuning else pilot.fence.hover_point)):
            yield from self._tune(tuning) if tuning else self._cruise()
        else:
            yield from self._land(home=False) if pilot.lifted else self._rest(Phase.LANDED)

    def _cruise(self) -> Script:
        pilot, self.steerable, self._looping = self._pilot, True, self.trajectory.demand.top_speed > 1e-6
        path, note = self.trajectory.fitted(pilot.thrust_to_weight)
        if note:
            pilot.tell("slowed", note)
        name, period = self.trajectory.name, path.duration
        speed = self.trajectory.demand.top_speed * self.trajectory.path.duration / period
        yield from pilot.enter(path, pilot.fence.hover_point, speed)
        pilot.tell(
            "trajectory", f"Flying {name}, {period:.3g} s a lap." if self._looping else "Holding position."
        )
        zero = pilot.count_laps(Phase.TRAJECTORY, Mode.LEARNING, period)
        yield None
        while self._time_left():
            pilot.lap = (pilot.time - zero) / period
            yield None
        yield from self._land(home=True)

    def _follow(self) -> Script:
        pilot, self._looping = self._pilot, False
        period, zero = pilot.config["trajectory.period"], 0.0
        self.stream.limit(pilot.fence.inner_low, pilot.fence.inner_high, pilot.envelope)
        pilot.guide.yield_to(self.stream.advance)
        while self._time_left():
            if self.stream.live and pilot.phase is not Phase.STREAM:
                zero = pilot.count_laps(Phase.STREAM, Mode.LEARNING, period)
                pilot.tell("stream", "Following the streamed reference.")
            elif self.stream.live:
                pilot.lap = (pilot.time - zero) / period
            elif pilot.phase is not Phase.HOVER:
                pilot.begin(Phase.HOVER)
                pilot.tell("stream", "The stream has stopped. Holding its last position.")
            yield None
        yield from self._land(home=False)

    def _tune(self, tuning: Tuning) -> Script:
        self._looping = True
        yield from tuning.fly()
        tuning.finish()
        yield from self._land(home=True)

    def _land(self, home: bool) -> Script:
        self.steerable, self._landing = False, True
        yield from self._pilot.land(home and self._looping)
        yield from self._rest(Phase.LANDED)

    def _recover(self) -> Script:
        yield from self._pilot.recover()
        yield from self._land(home=False)

    def _descend(self, trusting: bool) -> Script:
        yield from self._pilot.descend(trusting)
        yield from self._rest(Phase.LANDED)

    def _rest(self, phase: Phase) -> Script:
        if self.flying:
            self.flying, self._landed_at = False, self._pilot.motion.position
        yield from self._pilot.rest(phase)

    def _time_left(self) -> bool:
        self._flown += self._pilot.motion.dt
        return not 0 < self._pilot.duration <= self._flown - 1e-9
