"""The simulator's plant as a `Backend`, for the sim node."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ocp_ros.quadrotor.estimation.pose_gate import PoseGate
from ocp_ros.quadrotor.mission import Check
from ocp_ros.quadrotor.signals import Command, Pose
from ocp_ros.settings import Config
from ocp_ros.vehicles.backend import Backend, Cancelled, Deliver, VehicleStatus
from ocp_sim.plant.onboard import PositioningWatch, make_plant

_LEVEL = (0.0, 0.0)  # rad of roll and pitch.


class SimulatedBackend(Backend):
    """Flies one period at each `step`. Measurements are stamped from `origin`, the plant's time zero."""

    is_real = False

    def __init__(self, config: Config, seed: int, origin: float) -> None:
        self.plant = make_plant(config, seed)
        self.origin = origin
        self._figures = {"seed": seed, "sensing": config["plant.sensing"]}
        self._pose_gate = PoseGate()
        self._positioning = PositioningWatch(self.plant)
        self._command = Command(0.0)
        self._deliver: Deliver = lambda measurement: None

    def now(self) -> float:
        """Return the simulated time, on the measurements' clock."""
        return self.origin + self.plant.time

    def step(self) -> None:
        """Fly the latest command for one period, and deliver what reaches the ground station."""
        for measurement in self.plant.step(self._command):
            if isinstance(measurement, Pose):
                if believed := self._pose_gate.check(measurement):
                    self.plant.forward(believed)
                measurement = replace(measurement)  # The plant keeps the one that it was forwarded.
            measurement.time += self.origin
            self._deliver(measurement)

    def reset(self) -> None:
        """Stand the vehicle at its start again."""
        self.plant.reset()
        self._pose_gate = PoseGate()

    def start(self, deliver: Deliver) -> None:
        self._deliver = deliver

    def check(self, config: Config, cancelled: Cancelled) -> list[Check]:
        obstacle = self.status().obstacle
        return [Check("vehicle", not obstacle, obstacle or "simulated")]

    def arm(self, cancelled: Cancelled) -> None:
        """The simulated motors need no arming."""

    def send(self, command: Command) -> None:
        self._command = command

    def level(self, command: Command, for_good: bool) -> None:
        self._command = replace(command, tilt=_LEVEL if command.tilt is None else command.tilt)

    def stop(self) -> None:
        self._command = Command(0.0, heading=self._command.heading)

    def status(self) -> VehicleStatus:
        plant = self.plant
        if plant.crashed:
            obstacle = "the vehicle has crashed: call the reset service"
            return VehicleStatus(obstacle, stopped="The vehicle has crashed.", crashed=True)
        return VehicleStatus(
            fault=self._positioning.fault(), airborne=not plant.grounded, battery_v=plant.battery_v
        )

    def figures(self) -> dict[str, Any]:
        return self._figures
