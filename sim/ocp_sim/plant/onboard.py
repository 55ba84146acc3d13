"""What a ground station does for the laws and the filter that run on board, on a simulated vehicle."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor import records
from ocp_ros.quadrotor.onboard.filter_tuner import FilterTuner
from ocp_ros.quadrotor.signals import Command, Pose, State
from ocp_ros.settings import Config
from ocp_ros.vehicles.crazyflie.lost_positioning import lost_variance
from ocp_ros.vehicles.crazyflie.onboard.builds import Build, adapt_to_build
from ocp_ros.vehicles.crazyflie.onboard.setpoints import TUNING, first_parameters, parameters_for, tilt_for
from ocp_ros.vehicles.crazyflie.onboard.writes import next_leg
from ocp_sim.plant.builds import firmware_build
from ocp_sim.plant.firmware import THRUST_LIMIT
from ocp_sim.plant.geometric import LAWS, SETPOINT
from ocp_sim.plant.plant import STOP_AFTER, Plant
from ocp_sim.plant.sensing import ESTIMATE

_RELEASE = (2026, 8)  # Of the firmware that is simulated.
_PROTOCOL = 12  # That release's.
_LOST_AFTER = 0.25  # s in which the Crazyflie node takes three samples of the filter's variances.
_MOTION = ("position", "velocity", "acceleration")
_OFF = (0.0,) * SETPOINT.size


def as_connected(config: Config) -> Config:
    """Return the settings as they are once a ground station has read which build the firmware is."""
    return adapt_to_build(config, Build(_RELEASE, _PROTOCOL, firmware_build(config).mass))


def make_plant(config: Config, seed: int = 0) -> Plant:
    """Return the plant that `onboard.controller` asks for."""
    return Plant(config, seed) if config["onboard.controller"] == "none" else OnboardPlant(config, seed)


class OnboardPlant(Plant):
    """Parameters are written as the Crazyflie node writes them: one at a time, each taking a period."""

    def __init__(self, config: Config, seed: int = 0) -> None:
        super().__init__(config, seed, LAWS[config["onboard.controller"]])
        self.parameters = first_parameters(config)
        self._config = config
        self._wanted = dict(self.parameters)
        self._tuning: list[float] = []
        self._leg: list[tuple[str, float]] = []
        for name, value in self.parameters.items():
            self._write(name, value)

    def step(self, command: Command | None) -> list[State | Pose]:
        if command and command.onboard is not None:
            tuning = command.onboard[TUNING].tolist()
            if tuning != self._tuning and math.isfinite(sum(tuning)):
                self._tuning = tuning
                self._wanted = parameters_for(command.onboard, self._config)
        if not self._leg and self.parameters != self._wanted:
            self._leg = next_leg(self.parameters, self._wanted)
        if self._leg and self._link.carries(self.vehicle.steps):
            self._write(*self._leg.pop(0))
        return super().step(command)

    def _write(self, name: str, value: float) -> None:
        self.parameters[name] = value
        short_name = name.partition(".")[2]
        self.vehicle.parameters[getattr(self.vehicle.firmware.parameters, short_name)] = value

    def _setpoint(self, command: Command) -> Sequence[float]:
        if command.thrust <= 0:
            return _OFF
        if command.onboard is not None:
            sent = {name: command.onboard[getattr(records.SETPOINT, name)] for name in _MOTION}
            return SETPOINT.pack(
                full_state=1, heading=command.heading, body_rates=command.body_rates, **sent
            ).tolist()
        share = min(command.thrust * self._config["nominal.mass"] / self._config["nominal.max_thrust"], 1)
        tilt = tilt_for(command, self.vehicle.estimate[ESTIMATE.quaternion_xyzw])
        return SETPOINT.pack(thrust=THRUST_LIMIT * share, tilt=tilt, heading=command.heading).tolist()

    def _tilting(self, tilt: Sequence[float]) -> Sequence[float]:
        return self._held  # It holds the tilt already, and the law closes the angle loops.

    def _unattended(self, silence: float) -> Sequence[float]:
        held = vars(SETPOINT.split(self._held)) | {"tilt": 0, "free_heading": 1, "levelled": 1}
        return _OFF if silence > STOP_AFTER else SETPOINT.pack(**held).tolist()


class PositioningWatch:
    """Finds lost positioning as the Crazyflie node does, from the variance that the filter logs at 10 Hz."""

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        # A Flow deck measures velocity, so its horizontal variance grows without end.
        self._axes = slice(2, 3) if plant.vehicle.config["plant.sensing"] == "flow" else slice(0, 3)
        self._limit = lost_variance(plant.vehicle.config["plant.sensing"])
        self._sure_at = plant.time

    def fault(self) -> str:
        """Return why the flight must descend, or nothing. Call this at least ten times a second."""
        estimator = self._plant.vehicle.estimator
        if estimator is None or estimator.position_variances[self._axes].max() <= self._limit:
            self._sure_at = self._plant.time
        return (
            "The vehicle has lost its positioning." if self._plant.time - self._sure_at > _LOST_AFTER else ""
        )


class FilterLink:
    """Call `step` about ten times a second. A write that the radio has lost is then sent again."""

    def __init__(self, config: Config, plant: Plant) -> None:
        self._plant = plant
        self._tuner = FilterTuner(config, config["plant.sensing"], plant.filter_parameters)
        self.events = self._tuner.events

    def step(self, record: Array) -> None:
        """Take the controller's latest record."""
        self._tuner.step(record)
        for name, value in self._tuner.writes(self._plant.filter_parameters).items():
            self._plant.write_filter(name, value)

    def receive(self, update: Array) -> None:
        """Take the tuner's latest update."""
        self._tuner.receive(update)

    def facts(self) -> dict[str, float]:
        """Return the values that the vehicle holds, where they are not its own."""
        return self._tuner.facts(self._plant.filter_parameters)
