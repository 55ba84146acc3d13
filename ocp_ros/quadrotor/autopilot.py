"""The controller and the tuner in lock step, for anyone's simulator."""

from __future__ import annotations

from ocp_ros.kernels.copying import Copyable
from ocp_ros.quadrotor.controller import Controller
from ocp_ros.quadrotor.path_follower import PathFollower
from ocp_ros.quadrotor.signals import Command, Event, Forecast, Pose, Reference, State
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.quadrotor.tuning.tuner import Tuner
from ocp_ros.settings import Config, load_config


class Autopilot(Copyable):
    """Flies a vehicle that is already airborne, and tunes itself. Steps may be missing or uneven."""

    def __init__(self, config: Config | str = "cf21_upgrade") -> None:
        config = config if isinstance(config, Config) else load_config(config)
        self.controller = Controller(config)
        self.tuner = Tuner(config)
        self._follower = PathFollower(self.controller)

    def observe(self, pose: Pose) -> None:
        """Take a pose from motion capture. While poses come, the state is estimated from them."""
        self.controller.observe(pose)

    def step(self, state: State, reference: Reference | Path) -> Command:
        """Return the command for `state`, given the reference for the same time, or a whole path."""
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
        """What the guard and the tuner have done, and why, oldest first."""
        return sorted([*self.controller.events, *self.tuner.events], key=lambda event: event.time)
