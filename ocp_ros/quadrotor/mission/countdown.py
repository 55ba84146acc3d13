"""When a blind descent may stop the motors: at a sign of the floor, or when its time is up."""

from __future__ import annotations

import math

from ocp_ros.quadrotor.estimation.integrity.layouts import EVIDENCE, RECKONED, TRUST, Aid
from ocp_ros.quadrotor.estimation.integrity.navigator import Navigator
from ocp_ros.quadrotor.mission.touchdown import CONTACT
from ocp_ros.quadrotor.signals import GRAVITY

SPEED = 0.7  # m/s of descent: a third of what breaks a Crazyflie, and quick enough that little drifts.
_SLOWEST = 0.3  # m/s: a descent that is slower on average, with a few seconds to brake, is not working.
_BRAKING_TIME = 4.0  # s
_FADE_HEIGHT = 0.15  # m: from here, where ground effect sets in,
_NOT_RISING = 0.1  # and once it rises at less than this, in m/s,
_FADE_TIME = 1.8  # it goes on for so many s in case it is really higher.
_JOLT = 10.0  # m/s²: a touchdown at 0.3 m/s gives as much, and no motor can.
_JOLT_HEIGHT = 0.9  # m: more than the reckoning is off by. Higher up, a jolt is something else.
_SETTLING_TIME = 0.1  # s from any other sign of the floor to the cut.
_FLOOR_PUSH = 0.3 * GRAVITY  # m/s² upwards: a push this much stronger than in the air is the floor's,
_FLOOR_PUSH_TIME = 0.2  # if it lasts for more s than a late accelerometer trails the thrust.


class Countdown:
    """The time that a descent has left. Signs of the floor cut it short.

    Those signs come from the reckoning. Once that has been worked out anew on other sources, they are void:
    a source that has just been found wrong must not stop the motors in mid-air.
    """

    def __init__(self, navigator: Navigator, floor: float) -> None:
        self._navigator = navigator
        self._floor = floor
        height = self.height if self.height > 0 else 0.0  # Also if it is not a number.
        self._allowed = _BRAKING_TIME + height / _SLOWEST + _FADE_TIME  # s, with no sign of the floor.
        self._forget_signs()

    def _forget_signs(self) -> None:
        self._replays = self._navigator.replays
        self.time_left = self._allowed  # s
        self._sinking_push = math.nan  # The vertical push when it last sank freely.
        self._held_up_for = 0.0

    @property
    def height(self) -> float:
        """The reckoned height above the floor, in m."""
        return float(self._navigator.reckoned[RECKONED.position][2] - self._floor)

    @property
    def fading_for(self) -> float:
        """The time since the vehicle should have reached the floor, in s."""
        return max(_FADE_TIME - self.time_left, 0.0)

    def step(self, dt: float) -> None:
        """Let time pass, and look for the floor."""
        navigator = self._navigator
        if navigator.replays != self._replays:
            self._forget_signs()
        self._allowed -= dt
        self.time_left -= dt
        height = self.height
        climb = navigator.reckoned[RECKONED.velocity][2]
        push = navigator.reckoned[RECKONED.push][2]

        if height < _FADE_HEIGHT and climb < _NOT_RISING:
            self.time_left = min(self.time_left, _FADE_TIME)
        has_sunk = not math.isnan(self._sinking_push)
        if has_sunk and height < _JOLT_HEIGHT and navigator.evidence[EVIDENCE.jolt] > _JOLT:
            self.time_left = 0.0
        if climb < -SPEED / 2:
            self._sinking_push = push
        stopped = abs(climb) < SPEED / 2
        held_up = stopped and push - self._sinking_push > _FLOOR_PUSH
        self._held_up_for = self._held_up_for + dt if held_up else 0.0
        measured = not navigator.coasted and navigator.trust[TRUST.aid] != Aid.NONE
        if self._held_up_for > _FLOOR_PUSH_TIME or (measured and stopped and abs(height) < CONTACT):
            self.time_left = min(self.time_left, _SETTLING_TIME)
