"""Whether a flight ended in a crash, as far as a ground station can tell."""

from __future__ import annotations

import math

from ocp_ros.quadrotor.signals import GRAVITY, State

_CRASH_SPEED = 2.0  # m/s: a Crazyflie that meets the floor faster than this breaks something.
_CRASH_HEIGHT = 0.3  # m: a fall from here is that fast, with a margin for the estimate's error.
_FREE_FALL = 0.5 * GRAVITY  # m/s²: with the motors off the accelerometer reads only drag, which is less.
_WATCH_TIME = 0.5  # s after the motors stop: twice what a fall needs to reach the crash speed.
_LONGEST_GAP = 0.2  # s without a state, in which a fall could have passed unseen.
_RECOVERY_TIME = 1.5  # s: a vehicle that flies on for so long after a drop or a knock has not crashed.


class CrashDetector:
    """Judges by the accelerometer, since a wrong position is the commonest cause of a crash.

    Without one it goes by the height that is lost after the motors stop. If no state shows that time,
    a vehicle that was last seen aloft counts as crashed: if it heard nothing either, it fell.
    """

    def __init__(self, most_thrust: float) -> None:
        self._impact = 1.5 * most_thrust  # m/s²: the motors alone cannot push this hard.
        self._state: State | None = None
        self._observed = -math.inf
        self.forget()

    def forget(self) -> None:
        """Begin anew, before another flight."""
        self.crashed = False
        self.watching = False  # Whether the motors have stopped so lately that the vehicle may be falling.
        self._flying = False
        self._stopped = -math.inf
        self._floor = 0.0
        self._stop_height = 0.0
        self._fall_speed = 0.0  # m/s gained in the free fall that is going on.
        self._impact_speed = 0.0  # m/s lost in the impact that is going on.
        self._violent = -math.inf  # When either last passed the crash speed.

    def motors_started(self) -> None:
        self._flying = True
        self._floor = self._height

    def motors_stopped(self, now: float) -> None:
        if self._flying:
            self._flying = False
            self.watching = True
            self._stopped = now
            self._stop_height = self._height
            self.tick(now)

    def observe(self, state: State, now: float) -> None:
        """Take a state as it arrives."""
        previous = self._state
        self._state = state
        self._observed = now
        if previous is None or not (self._flying or self.watching):
            return
        if state.specific_force is not None:
            elapsed = min(max(state.time - previous.time, 0.0), _LONGEST_GAP / 4)
            self._integrate(math.hypot(*state.specific_force), elapsed, now)
        elif self.watching and self._stop_height - self._height > _CRASH_HEIGHT:
            self._violent = now

    def tick(self, now: float) -> None:
        """Give the verdict on a flight that has ended, as soon as there is one."""
        if not self.watching:
            return
        if self._violent > self._stopped - _RECOVERY_TIME:
            self.crashed = True
        elif now - self._observed > _LONGEST_GAP:
            self.crashed = self._stop_height - self._floor > _CRASH_HEIGHT
        elif now - self._stopped < _WATCH_TIME:
            return
        self.watching = False

    @property
    def _height(self) -> float:
        return self._state.position[2] if self._state else 0.0

    def _integrate(self, specific_force: float, elapsed: float, now: float) -> None:
        change = (specific_force - GRAVITY) * elapsed
        self._fall_speed = self._fall_speed - change if specific_force < _FREE_FALL else 0.0
        self._impact_speed = self._impact_speed + change if specific_force > self._impact else 0.0
        if max(self._fall_speed, self._impact_speed) > _CRASH_SPEED:
            self._violent = now
