"""The controller of a vehicle that closes its own loops: it sends setpoints, gains and the mass."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.control.controller import Controller
from ocp_ros.quadrotor.control.step import ANSWER, SETUP
from ocp_ros.quadrotor.laws import law_for
from ocp_ros.quadrotor.laws.law import CONSTANTS
from ocp_ros.quadrotor.mission.motion import heading_of
from ocp_ros.quadrotor.onboard.attitude_integral import AttitudeIntegral, TrimTorque
from ocp_ros.quadrotor.onboard.mean_mass import MeanMass
from ocp_ros.quadrotor.onboard.own_gains_guard import OwnGainsGuard
from ocp_ros.quadrotor.onboard.standing_error import StandingError
from ocp_ros.quadrotor.records import RECORD, SETPOINT
from ocp_ros.quadrotor.signals import GRAVITY, Command, Mode, Reference, State
from ocp_ros.settings import Config

WRITE_PERIOD = 0.25  # s between changes of the parameters: a radio takes about that long over a whole set.
_GAIN_WORTH_WRITING = 0.015  # A smaller relative change is not worth a packet.
_MASS_WORTH_WRITING = 0.004  # Likewise: 0.2 g of 50.
_NEW_TAKE_OFF = 1.0  # s since the last thrust for leaving the floor: longer than any gap that it survives.
# The sine of a tilt error, 30°. Ordinary flight stays under 0.3, and beyond this the torque is saturated.
_JOLT = 0.5
_GAP = 0.05  # s between two states: in so long, the vehicle's thrust has left the one that was reckoned.
_AFTER_GAP = 0.4  # s for the force estimator to get over that.


class SetpointController(Controller):
    """Its commands carry a `SETPOINT`. Their thrust is what the vehicle is reckoned to command itself."""

    def __init__(self, config: Config, start: Array | None = None) -> None:
        self._last_write = -math.inf
        self._last_lift = -math.inf
        self._last_gap = -math.inf
        self._trim = TrimTorque()
        self._standing_error = StandingError(-math.inf)
        self._law = law_for(config)
        self._constants = self._law.constants(config)
        start = self._law.starting_log_gains(config) if start is None else start
        first_integral = self._law.attitude_integral(np.exp(start), self._constants)
        self._integral = AttitudeIntegral(config["onboard.attitude_integral"], first_integral, WRITE_PERIOD)
        super().__init__(config, self._law, start)
        self._guard: OwnGainsGuard = OwnGainsGuard(start, self._law.limits)
        self._setup[SETUP.attitude_integral] = self._integral.value

    def reset(self, thrust_scale: float | None = None) -> None:
        super().reset(thrust_scale)
        self._mass = MeanMass(1 / self.record[RECORD.thrust_scale])
        self._setup[SETUP.mass_ratio] = self._mass.mean

    def step(self, state: State, reference: Reference, mode: Mode = Mode.LEARNING) -> Command:
        if state.time - self.record.item(RECORD.time) > _GAP:
            self._last_gap = state.time
        if abs(state.time - self._last_write) >= WRITE_PERIOD:
            self._last_write = state.time
            self._move_gains()
            thrust_is_known = (
                abs(state.time - self._last_gap) > _AFTER_GAP and not self.record[RECORD.saturated]
            )
            if mode != Mode.GROUNDED and thrust_is_known:
                self._weigh()
        last_command = self._command
        command = super().step(state, reference, mode)
        if command is not last_command:
            command.onboard = self._kernel["setpoint"].copy()
            command.body_rates = self._kernel["setpoint_rates"].copy()
            if mode != Mode.GROUNDED and math.hypot(*self._kernel["tilt_error"]) > _JOLT:
                self._answer_jolt(state.time)
            if self._trim.measuring:
                self._trim.observe(self.record, self._kernel["tilt_error"])
                self._setup[SETUP.constants][CONSTANTS.trim_torque] = self._trim.size
        return command

    def lift(self, command: Command, thrust: float) -> Command:
        """Ask for the thrust as an acceleration: in attitude mode, Mellinger's integral would wind up.

        The heading is the one that the vehicle believes it has. The floor keeps it from turning to any
        other, and Lee would sum that error until its torque left too little thrust to lift a payload.
        """
        if abs(command.stamp - self._last_lift) > _NEW_TAKE_OFF:
            self._trim.start(command.stamp)
            self._standing_error = StandingError(command.stamp)
        self._last_lift = command.stamp
        setpoint = command.onboard.copy()
        setpoint[SETPOINT.acceleration][2] += (thrust - command.thrust) / setpoint[SETPOINT.mass_ratio]
        self._standing_error.allow_for(setpoint, self.record)
        heading = heading_of(self.record[RECORD.reported_quaternion_xyzw])
        return replace(command, thrust=thrust, heading=heading, onboard=setpoint)

    def fall_back(self, out_of_control: bool) -> None:
        """Go back to the vehicle's own gains, as far as the guard allows. The mass stays."""
        self.set_gains(self.safe_start)

    @property
    def hover_thrust(self) -> float:
        record = RECORD.split(self.record)
        return float((GRAVITY - record.bias[2]) / record.thrust_scale)

    def _slew_to(self, log_gains: Array, speed_up: float = 1.0) -> None:
        """The gains move once in each `WRITE_PERIOD`, and not at every step."""
        super()._slew_to(log_gains, speed_up)
        self._largest_change = self._setup[SETUP.slew] * WRITE_PERIOD
        self._setup[SETUP.slew] = 0.0

    def _roll_back(self, time: float) -> None:
        super()._roll_back(time)
        self._last_write = -math.inf  # A rollback does not wait for its turn.

    def _answer_jolt(self, time: float) -> None:
        """Stiff gains can turn the vehicle over in two swings, before the monitor has counted enough."""
        in_force_and_goal = (self.record[RECORD.log_gains], self._setup[SETUP.goal_log_gains])
        if self._method == "guarded" and all(map(self._guard.stiffened, in_force_and_goal)):
            self._answer[ANSWER.tilt_oscillation] = 1.0
            self._roll_back(time)

    def _move_gains(self) -> None:
        in_force = self.record[RECORD.log_gains]
        goal = self._setup[SETUP.goal_log_gains]
        # The starting gains are reached exactly, since only they fly with the vehicle's own integral.
        to_write = (np.abs(goal - in_force) > _GAIN_WORTH_WRITING) | np.isclose(goal, self._start)
        moved = np.clip(goal, in_force - self._largest_change, in_force + self._largest_change)
        moved = np.where(to_write, moved, in_force)
        integral_goal = self._law.attitude_integral(np.exp(moved), self._constants)
        self._integral.move(integral_goal, self._trim.size, np.exp(in_force), np.exp(moved))
        self._setup[SETUP.attitude_integral] = self._integral.value
        in_force[:] = moved

    def _weigh(self) -> None:
        self._mass.add(self.hover_thrust / GRAVITY)
        if abs(self._mass.mean / self._setup[SETUP.mass_ratio] - 1) > _MASS_WORTH_WRITING:
            self._setup[SETUP.mass_ratio] = self._mass.mean
