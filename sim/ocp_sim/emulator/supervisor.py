"""The firmware's supervisor, which decides 25 times a second whether the motors may run."""

from __future__ import annotations

import math
from enum import Enum, auto

from ocp_sim.emulator.model import Model

PERIOD = 40  # ms, as are the rest.
LEVEL_OUT_AFTER, SHUT_DOWN_AFTER = 500, 2000
WATCHDOG_TIMEOUT = 1000
FLYING_FOR = 2000
DISARM_UNFLOWN, DISARM_LANDED = 30_000, 3000
SPIN_UP = 500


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
        self.watchdog_fed: float = math.inf  # Once fed, it must be fed for ever.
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
        if upward_g >= 0.5:
            self._upright = now
        self.tumbled = now - self._upright > (100 if upward_g < -0.2 else 1000)
        stop = self.stop_requested or now >= self.watchdog_fed + WATCHDOG_TIMEOUT
        flying = now - self._last_thrust < FLYING_FOR
        for condition, stage in self._exits(now - self._entered, setpoint_age, stop, flying):
            if condition:
                self._enter(stage, now)
                return

    def _exits(self, age: int, setpoint_age: int, stop: bool, flying: bool) -> list[tuple[bool, Stage]]:
        """Return the ways out of the present stage, first things first."""
        protocol, tumbled, disarmed = self._model.protocol, self.tumbled, not self.armed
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
        self.stage, self._entered = stage, now
        self.crashed |= stage is Stage.CRASHED
        if not self.can_fly and stage is not Stage.ARMING:
            self.armed = stage is Stage.CHECKED and not self._model.brushless
