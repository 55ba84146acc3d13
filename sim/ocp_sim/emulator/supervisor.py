"""The firmware's supervisor, which decides 25 times a second whether the motors may run."""

from __future__ import annotations

import math
from enum import Enum, auto

from ocp_sim.emulator.model import Model

# The firmware's own times, all in ms.
PERIOD = 40
LEVEL_OUT_AFTER = 500  # With no setpoint.
SHUT_DOWN_AFTER = 2000  # With no setpoint.
WATCHDOG_TIMEOUT = 1000  # Since the last keep-alive, once there has been one.
FLYING_FOR = 2000  # After the last thrust.
DISARM_UNFLOWN = 30_000  # After arming.
DISARM_LANDED = 3000  # After landing.
SPIN_UP = 500  # Of brushless motors, after arming.
TUMBLED_TILTED = 1000  # Tilted past 60°, until that counts as a tumble.
TUMBLED_INVERTED = 100  # The same, upside down.

_UPRIGHT_G = 0.5  # The accelerometer's z at 60° of tilt.
_INVERTED_G = -0.2  # Far enough below zero that free fall is not taken for being upside down.


class Stage(Enum):
    """The supervisor's states."""

    UNCHECKED = auto()
    CHECKED = auto()
    ARMING = auto()
    READY = auto()
    FLYING = auto()
    LEVEL_OUT = auto()
    LANDED = auto()
    RESET = auto()
    FREE_FALL = auto()
    LOCKED = auto()
    CRASHED = auto()


_CAN_FLY = (Stage.READY, Stage.FLYING, Stage.LEVEL_OUT, Stage.LANDED)


class Supervisor:
    """Arming, the setpoint time-outs, the emergency stop with its watchdog, and tumble detection."""

    def __init__(self, model: Model, now: int) -> None:
        self.stage = Stage.UNCHECKED
        self.armed = False
        self.crashed = False
        self.tumbled = False
        self.stop_requested = False
        self.watchdog_fed: float = math.inf  # The last keep-alive. After the first, they must never stop.
        self._model = model
        self._entered = now
        self._last_thrust: float = -math.inf
        self._upright = now

    @property
    def can_fly(self) -> bool:
        """Whether setpoints reach the controller."""
        return self.stage in _CAN_FLY

    @property
    def flying(self) -> bool:
        """Whether the motors have run in the last 2 s."""
        return self.stage in (Stage.FLYING, Stage.LEVEL_OUT)

    @property
    def info(self) -> int:
        """The log variable `supervisor.info`."""
        bits = (
            self.stage is Stage.CHECKED,
            self.armed,
            not self._model.brushless,
            self.can_fly,
            self.flying,
            self.tumbled,
            self.stage is Stage.LOCKED,
            self.crashed,
        )
        return sum(bit << place for place, bit in enumerate(bits))

    def arm(self, wanted: bool) -> bool:
        """Arm or disarm, and say whether that was allowed."""
        allowed = not wanted or self.armed or self.stage is Stage.CHECKED
        if allowed:
            self.armed = wanted
        return allowed

    def recover(self) -> bool:
        """Clear a crash, which needs the vehicle upright."""
        self.crashed &= self.tumbled
        return not self.crashed

    def update(self, now: int, setpoint_age: int, thrusting: bool, upward_g: float) -> None:
        """Take at most one transition. `upward_g` is the accelerometer's body z."""
        if thrusting:
            self._last_thrust = now
        if upward_g >= _UPRIGHT_G:
            self._upright = now
        self.tumbled = now - self._upright > (TUMBLED_INVERTED if upward_g < _INVERTED_G else TUMBLED_TILTED)
        stop = self.stop_requested or now >= self.watchdog_fed + WATCHDOG_TIMEOUT
        flying = now - self._last_thrust < FLYING_FOR
        for condition, stage in self._exits(now - self._entered, setpoint_age, stop, flying):
            if condition:
                self._enter(stage, now)
                return

    def _exits(self, age: int, setpoint_age: int, stop: bool, flying: bool) -> list[tuple[bool, Stage]]:
        """Return the ways out of the present stage, first things first."""
        protocol = self._model.protocol
        tumbled = self.tumbled
        disarmed = not self.armed
        shut_down = stop or setpoint_age > SHUT_DOWN_AFTER
        match self.stage:
            case Stage.UNCHECKED:
                return [(stop, Stage.FREE_FALL), (not tumbled, Stage.CHECKED)]
            case Stage.CHECKED:
                return [(stop, Stage.FREE_FALL), (tumbled, Stage.UNCHECKED), (self.armed, Stage.ARMING)]
            case Stage.ARMING:
                spun_up = age >= SPIN_UP or not self._model.brushless or protocol < 12
                return [
                    (stop, Stage.FREE_FALL),
                    (tumbled or disarmed, Stage.UNCHECKED),
                    (spun_up, Stage.READY),
                ]
            case Stage.READY:
                unfit = tumbled or disarmed or (protocol >= 9 and age > DISARM_UNFLOWN)
                return [(stop, Stage.FREE_FALL), (unfit, Stage.UNCHECKED), (flying, Stage.FLYING)]
            case Stage.FLYING:
                return [
                    (shut_down or (protocol < 9 and disarmed) or (protocol < 8 and tumbled), Stage.FREE_FALL),
                    (tumbled, Stage.CRASHED),
                    (disarmed, Stage.RESET),
                    (setpoint_age > LEVEL_OUT_AFTER, Stage.LEVEL_OUT),
                    (not flying, Stage.LANDED),
                ]
            case Stage.LEVEL_OUT:
                return [
                    (shut_down or tumbled, Stage.FREE_FALL),
                    (setpoint_age <= LEVEL_OUT_AFTER, Stage.FLYING),
                ]
            case Stage.LANDED:  # It does not look at the emergency stop, which acts in the next stage.
                over = protocol < 8 or age > DISARM_LANDED or (protocol >= 9 and disarmed)
                return [(over, Stage.RESET), (flying, Stage.FLYING)]
            case Stage.RESET:
                return [(True, Stage.UNCHECKED)]
            case Stage.FREE_FALL:
                return [(True, Stage.LOCKED)]
            case Stage.CRASHED:
                return [(not (self.crashed or tumbled), Stage.UNCHECKED), (stop, Stage.LOCKED)]
        return []

    def _enter(self, stage: Stage, now: int) -> None:
        self.stage = stage
        self._entered = now
        self.crashed |= stage is Stage.CRASHED
        if not self.can_fly and stage is not Stage.ARMING:
            self.armed = stage is Stage.CHECKED and not self._model.brushless
