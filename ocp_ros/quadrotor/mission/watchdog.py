"""The failsafe next to the vehicle, for when commands stop: the controller has died, or hears no states."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence

from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.descent import Descent
from ocp_ros.quadrotor.mission.motion import Motion
from ocp_ros.quadrotor.mission.weighing import HoverThrustEstimator
from ocp_ros.quadrotor.signals import Command, Event, State
from ocp_ros.settings import Config

FRESH = 0.1  # s: an older state's attitude is no use for levelling.
_LONGEST_STEP = 0.1  # s: more between two calls is a jump of the clock or a stall of this process.
_CLEAR = 0.1  # m above the floor: the vehicle can be weighed, if commands are still coming.
# Until then, its weight is taken as this share of the most thrust so far, since the take-off's ramp runs
# well ahead of the lift-off. To hold the last command would be to climb for seconds.
_UNWEIGHED = 0.65


class Watchdog:
    """Passes commands on while they come, and flies the vehicle down when they stop.

    After half of `safety.timeout` without a new command it holds the vehicle level. After all of it, it
    descends, cuts the motors, and takes no thrust until it has been sent a zero.
    A command is new if it is finite and answers another state than the last one did.
    """

    def __init__(self, config: Config) -> None:
        self._config, self._timeout = config, config["safety.timeout"]
        self.events: deque[Event] = deque(maxlen=100)
        self.failure: str | None = None  # Set from the start of a descent until the next take-off.
        self._fed, self._motion = Command(0.0), Motion()
        self._scale: HoverThrustEstimator | None = None
        self._descent: Descent | None = None
        self._floor = self._silence = self._most_thrust = 0.0
        self._now = self._observed = self._state_time = -math.inf
        self._locked = self._restarted = False

    @property
    def active(self) -> bool:
        """Whether the watchdog, and not the controller, is flying."""
        return self._descent is not None

    @property
    def blind(self) -> bool:
        """Whether it is flying with no fresh state, so that the vehicle must level itself."""
        return self.active and abs(self._now - self._observed) > FRESH

    def observe(self, state: State, now: float) -> None:
        """Take a state as it arrives."""
        elapsed, motion = state.time - self._state_time, self._motion
        finite = math.isfinite(sum(state.position) + sum(state.velocity))
        if not (elapsed and finite and 0.9 < math.hypot(*state.quaternion_xyzw) < 1.1):
            return
        self._state_time, self._observed = state.time, now
        motion.update(
            elapsed if abs(elapsed) < self._timeout else 0.0,
            state.position,
            state.velocity,
            state.quaternion_xyzw,
        )
        if self._descent:
            self._descent.measure(motion)
        elif not self._fed.thrust:
            self._floor, self._scale, self._most_thrust = state.position[2], None, 0.0
        elif state.position[2] > self._floor + _CLEAR and (self._scale or self._silence < FRESH / 2):
            self._scale = self._scale or HoverThrustEstimator(
                self._fed.thrust, thrust.expected_lag(self._config)
            )
            self._scale.update(self._fed.thrust, motion)

    def feed(self, command: Command, now: float) -> None:
        """Take a command as it arrives."""
        new = command.stamp != self._fed.stamp
        finite = math.isfinite(command.thrust + command.heading + sum(command.body_rates))
        if command.thrust == 0:
            # A controller that starts again idles, and one that missed the lift-off cuts. Neither is a
            # reason to drop the vehicle.
            self._restarted |= new and self._silence > self._timeout
            if self._descent and (self._restarted or not self._scale):
                return
            self._fed, self._descent, self._locked = command, None, False
        elif not (new and finite and command.thrust > 0):
            return
        elif not (self._locked or (self._descent and self._descent.sinking)):
            self._fed, self._descent, self._restarted, self.failure = command, None, False, None
            self._most_thrust = max(self._most_thrust, command.thrust)
        self._silence = -min(abs(now - self._now), _LONGEST_STEP)  # The next `command` adds this back.

    def cut(self) -> None:
        """Stop the motors now."""
        self._fed = Command(0.0, heading=self._fed.heading, stamp=self._fed.stamp)
        self._descent, self._locked = None, True

    def command(self, now: float, attitude_xyzw: Sequence[float] | None = None) -> Command:
        """Return what the vehicle should do now. Call it every period; on board, give the attitude."""
        dt, self._now = min(max(now - self._now, 0.0), _LONGEST_STEP), now
        self._silence += dt
        if not (descent := self._descent):
            if not self._fed.thrust or self._silence <= self._timeout / 2:
                return self._fed
            hover = self._scale.hover if self._scale else _UNWEIGHED * self._most_thrust
            age = min(abs(now - self._observed), self._timeout)
            descent = self._descent = Descent(hover, self._floor, self._motion, self._fed, age)
            descent.sinking = False
        if not descent.sinking and self._silence > self._timeout:
            descent.sinking = True
            cause = "the link is lost" if self.blind else "the controller is silent"
            self.failure = f"No command for {self._timeout:g} s: {cause}."
            self.events.append(Event(now, "link", "failsafe", f"{self.failure} Descending."))
        if attitude_xyzw is None and not self.blind:
            attitude_xyzw = self._motion.attitude
        if descent.done or (not self.blind and self._motion.upright < 0):
            self.events.append(Event(now, "link", "cut", "The descent is over, and the motors are off."))
            self.cut()
            return self._fed
        return descent.step(dt, attitude_xyzw, self._fed.stamp)
