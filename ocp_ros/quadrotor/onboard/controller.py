"""The controller of a vehicle that closes its own loops: it sends setpoints, gains and the mass."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.control.step import SETUP
from ocp_ros.quadrotor.controller import Controller
from ocp_ros.quadrotor.onboard.law import LAWS
from ocp_ros.quadrotor.records import RECORD, SETPOINT
from ocp_ros.quadrotor.signals import GRAVITY, Command, Mode, Reference, State
from ocp_ros.settings import Config

WRITE_PERIOD = 0.25  # s between changes of the parameters.
_WORTH_WRITING = 0.015, 0.004  # Relative change of a gain, and of the mass.
# The firmware multiplies what it has summed by the new integral gain, so that must rise slowly.
_TRIM_RISE, _TRIM_FALL = 1.15, 1.44  # In each period.
# The mass is a long mean, so that it adds no feedback that the exported parameters would lack.
_MOST_WEIGHINGS = 24
_NEW_LOAD = 0.08  # Relative change of the mass at which the mean starts again.


def make_controller(config: Config) -> Controller:
    """Return the controller that `onboard.controller` asks for."""
    return Controller(config) if config["onboard.controller"] == "none" else OnboardController(config)


class OnboardController(Controller):
    """Its commands carry a `SETPOINT`. Their thrust is what the vehicle is reckoned to command itself."""

    def __init__(self, config: Config) -> None:
        self._written = -math.inf
        self._law = LAWS[config["onboard.controller"]]
        super().__init__(config, self._law)
        self._setup[SETUP.attitude_integral] = self._attitude_integral()

    def reset(self, thrust_scale: float | None = None) -> None:
        super().reset(thrust_scale)
        self._mass = self._recent_mass = self._setup[SETUP.mass_ratio] = 1 / self.record[RECORD.thrust_scale]
        self._weighings = 1.0

    def step(self, state: State, reference: Reference, mode: Mode = Mode.LEARNING) -> Command:
        if abs(state.time - self._written) >= WRITE_PERIOD:
            self._written = state.time
            self._move_gains()
            if mode != Mode.GROUNDED and not self.record[RECORD.saturated]:
                self._weigh()
        before = self._command
        if (command := super().step(state, reference, mode)) is not before:
            command.onboard = self._kernel["setpoint"].copy()
            command.body_rates = self._kernel["setpoint_rates"].copy()
        return command

    def lift(self, command: Command, thrust: float) -> Command:
        """Ask for the thrust as an acceleration: in attitude mode, Mellinger's integral would wind up."""
        setpoint = command.onboard.copy()
        setpoint[SETPOINT.acceleration][2] += (thrust - command.thrust) / setpoint[SETPOINT.mass_ratio]
        return replace(command, thrust=thrust, onboard=setpoint)

    def fall_back(self, out_of_control: bool) -> None:
        """Go back to the vehicle's own gains, as far as the guard allows. The mass stays."""
        self.set_gains(self.safe_start)

    @property
    def hover_thrust(self) -> float:
        now = RECORD.split(self.record)
        return float((GRAVITY - now.bias[2]) / now.thrust_scale)

    def _aim(self, log_gains: Array, haste: float = 1.0) -> None:
        super()._aim(log_gains, haste)
        self._stride, self._setup[SETUP.slew] = self._setup[SETUP.slew] * WRITE_PERIOD, 0.0

    def _watch(self, time: float, mode: Mode) -> None:
        super()._watch(time, mode)
        if self._retreated == time:  # A rollback does not wait for its turn.
            self._written = -math.inf

    def _move_gains(self) -> None:
        now, goal = self.record[RECORD.log_gains], self._setup[SETUP.goal_log_gains]
        worth = (np.abs(goal - now) > _WORTH_WRITING[0]) | np.isclose(goal, self._start)
        now[worth] = np.clip(goal, now - self._stride, now + self._stride)[worth]
        trim = self._setup[SETUP.attitude_integral]
        trim[:] = np.clip(self._attitude_integral(), trim / _TRIM_FALL, trim * _TRIM_RISE)

    def _attitude_integral(self) -> tuple[float, float]:
        return self._law.attitude_integral(
            np.exp(self.record[RECORD.log_gains]), self._setup[SETUP.constants]
        )

    def _weigh(self) -> None:
        mass = self.hover_thrust / GRAVITY
        self._recent_mass += 0.5 * (mass - self._recent_mass)
        changed = abs(self._recent_mass / self._mass - 1) > _NEW_LOAD
        self._weighings = 2 if changed else min(self._weighings + 0.5, _MOST_WEIGHINGS)
        self._mass += (mass - self._mass) / self._weighings
        if abs(self._mass / self._setup[SETUP.mass_ratio] - 1) > _WORTH_WRITING[1]:
            self._setup[SETUP.mass_ratio] = self._mass
