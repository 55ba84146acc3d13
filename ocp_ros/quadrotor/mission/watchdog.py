"""The failsafe next to the vehicle, for when commands stop: the controller has died, or hears no states."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence

from ocp_ros.quadrotor.estimation.integrity.layouts import Footing
from ocp_ros.quadrotor.estimation.integrity.navigator import Navigator
from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.descent import Descent, rates_towards
from ocp_ros.quadrotor.mission.motion import Motion
from ocp_ros.quadrotor.mission.stamps import Stamps
from ocp_ros.quadrotor.mission.weighing import HoverThrustEstimator
from ocp_ros.quadrotor.signals import Command, Event, State
from ocp_ros.settings import Config

FRESH = 0.1  # s: an older state's attitude is no use for levelling.
_LONGEST_STEP = 0.1  # s: more between two calls is a jump of the clock or a stall of this process.
_CLEAR = 0.1  # m above the floor: the vehicle can be weighed, if commands are still coming.
# Until then, its weight is taken as this share of the most thrust so far, since the take-off's ramp runs
# well ahead of the lift-off. To hold the last command would be to climb for seconds.
_UNWEIGHED = 0.65
_TYPICAL_DRAG = 0.38  # 1/s: the median of NanoBench's Crazyflie flights.


class Watchdog:
    """Passes commands on while they come, and flies the vehicle down when they stop.

    After half of `safety.timeout` without a new command it brakes and holds the vehicle. After all of it, it
    descends, cuts the motors, and takes no thrust until it has been sent a zero.
    A command is new if it is finite and answers another state than the last one did.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._timeout = config["safety.timeout"]
        self._drag = config["nominal.drag"] or _TYPICAL_DRAG
        self.events: deque[Event] = deque(maxlen=100)
        self.failure: str | None = None  # Set from the start of a descent until the next take-off.

        self._stamps = Stamps(1 / config["nominal.rate"], self._timeout)
        self._motion = Motion()
        self._navigator = Navigator(config)
        self._weight: HoverThrustEstimator | None = None
        self._floor = 0.0
        self._most_thrust = 0.0  # In this flight.

        self._fed = Command(0.0)
        self._descent: Descent | None = None
        self._silence = 0.0  # s since the last new command.
        self._now = -math.inf
        self._observed = -math.inf  # When the last state arrived.
        self._locked = False  # Whether it waits for a zero.
        self._restarted = False  # Whether the controller has started again during this descent.

    @property
    def active(self) -> bool:
        """Whether the watchdog, and not the controller, is flying."""
        return self._descent is not None

    @property
    def blind(self) -> bool:
        """Whether it is flying with no fresh state, so that the vehicle must hold `Command.tilt` itself."""
        return self.active and abs(self._now - self._observed) > FRESH

    def observe(self, state: State, now: float) -> None:
        """Take a state as it arrives."""
        elapsed = self._stamps.elapsed(state.time)
        finite = math.isfinite(sum(state.position) + sum(state.velocity))
        if elapsed is None or not (finite and 0.9 < math.hypot(*state.quaternion_xyzw) < 1.1):
            return
        self._stamps.accept(state.time)
        self._observed = now
        self._motion.update(elapsed, state)
        if not self._fed.thrust:
            self._floor = state.position[2]
            self._weight = None
            self._most_thrust = 0.0
            self._navigator.reset()
        elif not self._descent:
            self._weigh(state)
        footing = Footing.FLYING if self._weight or self._descent else Footing.STANDING
        self._navigator.step(elapsed, state, state, self._in_force, (self._hover, self._drag, 0.0), footing)

    def feed(self, command: Command, now: float) -> None:
        """Take a command as it arrives."""
        new = command.stamp != self._fed.stamp
        finite = math.isfinite(command.thrust + command.heading + sum(command.body_rates))
        if command.thrust == 0:
            # A controller that starts again idles, and one that missed the lift-off cuts. Neither is a
            # reason to drop the vehicle.
            self._restarted |= new and self._silence > self._timeout
            if self._descent and (self._restarted or not self._weight):
                return
            self._fed = command
            self._descent = None
            self._locked = False
        elif not (new and finite and command.thrust > 0):
            return
        elif not (self._locked or (self._descent and self._descent.sinking)):
            self._fed = command
            self._descent = None
            self._restarted = False
            self.failure = None
            self._most_thrust = max(self._most_thrust, command.thrust)
        self._silence = -min(abs(now - self._now), _LONGEST_STEP)  # The next `command` adds this back.

    def cut(self) -> None:
        """Stop the motors now."""
        self._fed = Command(0.0, heading=self._fed.heading, stamp=self._fed.stamp)
        self._descent = None
        self._locked = True

    def command(self, now: float, attitude_xyzw: Sequence[float] | None = None) -> Command:
        """Return what the vehicle should do now. Call it every period.

        A simulated vehicle gives its own attitude while this is `blind`, and gets the rates to its `tilt`.
        """
        dt = min(max(now - self._now, 0.0), _LONGEST_STEP)
        self._now = now
        self._silence += dt
        if not self._descent and (not self._fed.thrust or self._silence <= self._timeout / 2):
            return self._fed
        if not self._descent:
            most_thrust = thrust.most_thrust(self._config)
            self._descent = Descent(self._navigator, self._floor, None, self._fed, most_thrust)
            self._descent.sinking = False
        descent = self._descent
        if self.blind:
            unseen = min(abs(now - self._observed) - self._navigator.coasted, self._timeout)
            self._navigator.coast(unseen, None, self._in_force, (self._hover, self._drag, 0.0))
        if not descent.sinking and self._silence > self._timeout:
            descent.sinking = True
            cause = "the link is lost" if self.blind else "the controller is silent"
            self.failure = f"No command for {self._timeout:g} s: {cause}."
            self.events.append(Event(now, "link", "failsafe", f"{self.failure} Descending."))
        if descent.done or (not self.blind and self._motion.upright < 0):
            self.events.append(Event(now, "link", "cut", "The descent is over, and the motors are off."))
            self.cut()
            return self._fed
        command = descent.step(dt, self._hover, self._fed.stamp)
        if command.tilt is not None and attitude_xyzw is not None:
            command.body_rates = rates_towards(command.tilt, attitude_xyzw)
        return command

    @property
    def _hover(self) -> float:
        return self._weight.hover if self._weight else max(_UNWEIGHED * self._most_thrust, 1.0)

    @property
    def _in_force(self) -> Command:
        return self._descent.intended if self._descent else self._fed

    def _weigh(self, state: State) -> None:
        if state.position[2] > self._floor + _CLEAR and (self._weight or self._silence < FRESH / 2):
            lag = thrust.expected_lag(self._config)
            self._weight = self._weight or HoverThrustEstimator(self._fed.thrust, lag)
            self._weight.update(self._fed.thrust, self._motion)
