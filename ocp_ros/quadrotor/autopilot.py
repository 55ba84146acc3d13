"""The controller and the tuner in lock step, for anyone's simulator."""

from __future__ import annotations

import math

from ocp_ros.kernels.copying import Copyable
from ocp_ros.quadrotor.clock_check import POSE_SLACK, ClockCheck
from ocp_ros.quadrotor.control.controller import Controller
from ocp_ros.quadrotor.estimation.timing import LONGEST_STEP
from ocp_ros.quadrotor.path_follower import PathFollower
from ocp_ros.quadrotor.signals import Command, Event, Forecast, Pose, Reference, State, check_shapes
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.quadrotor.tuning.tuner import Tuner
from ocp_ros.settings import Config, InputError, load_config


class Autopilot(Copyable):
    """Flies a vehicle that is already airborne, and tunes itself. Steps may be missing or uneven."""

    def __init__(self, config: Config | str = "cf21_upgrade") -> None:
        config = config if isinstance(config, Config) else load_config(config)
        self.controller = Controller(config)
        self.tuner = Tuner(config)
        self._clocks = ClockCheck()
        self._follower = PathFollower(self.controller, self._clocks)
        self._time = math.nan  # Of the last state.

    def observe(self, pose: Pose) -> None:
        """Take a pose from motion capture. While poses come, the state is estimated from them."""
        if not abs(pose.time - self._time) < POSE_SLACK:
            self._clocks.odd_pose(pose.time, self._time)
        self.controller.observe(pose)

    def step(self, state: State, reference: Reference | Path) -> Command:
        """Return the command for `state`, given the reference for the same time, or a whole path."""
        if not 0 < state.time - self._time < LONGEST_STEP:  # The first step too.
            self._check(state, reference)
        self._time = state.time
        if isinstance(reference, Path):
            reference = self._follower.reference(state, reference)
        controller = self.controller
        command = controller.step(state, reference)
        update = self.tuner.step(controller.record)
        if update is not None:
            controller.receive(update)
        return command

    def expect(self, forecast: Forecast) -> None:
        """Take a forecast of the disturbance. It is used as far as it proves itself."""
        self.controller.expect(forecast)

    @property
    def gains(self) -> dict[str, float]:
        """The gains in force, by name."""
        return self.controller.gains

    @property
    def events(self) -> list[Event]:
        """What the guard and the tuner have done and why, and any input that was not usable, oldest first."""
        events = [*self.controller.events, *self.tuner.events, *self._clocks.events]
        return sorted(events, key=lambda event: event.time)

    def _check(self, state: State, reference: Reference | Path) -> None:
        """Make the checks that are too slow for every step."""
        if isinstance(reference, Reference):
            check_shapes(reference)
        elif not isinstance(reference, Path):
            raise InputError(f"the reference must be a Reference or a Path, not {type(reference).__name__}")
        check_shapes(state)
        self._clocks.odd_interval(self._time, state.time)
