"""A whole flight in one process: plant, controller and tuner take turns, so a seed gives one result."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ocp_ros.flights.log import FlightLog
from ocp_ros.kernels.compiler import compiling_in_parallel
from ocp_ros.quadrotor.estimation.pose_gate import PoseGate
from ocp_ros.quadrotor.factory import make_controller
from ocp_ros.quadrotor.mission import Flight, Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Command, Event, Pose, State
from ocp_ros.quadrotor.tuning.tuner import Tuner
from ocp_ros.settings import Config, InputError
from ocp_sim import forecaster
from ocp_sim.plant.onboard import FilterLink, PositioningWatch, as_connected, make_plant

MAX_STEPS = 2_500_000  # The log is kept in memory, at nearly 1 kB a step.
_LONGEST_WAIT = 30.0  # s for the take-off: far more than any preflight that will pass.
_LONGEST_OVERRUN = 1800.0  # s beyond the time on the trajectory: longer than any tuning flight.

Corruption = Callable[[State | Pose], State | Pose | None]


def fly(config: Config, seed: int = 0, progress: Callable[[float], None] | None = None) -> FlightLog:
    """Take off, fly `flight.duration` on the trajectory, and land. `progress` is told the simulated time."""
    return Simulation(config, seed).run(progress)


class Simulation:
    """A flight that can be advanced a stretch at a time, and acted on in between.

    `corrupt` gets every state and pose on its way from the vehicle, and returns it, another one, or None.
    Unless it is `automatic`, the vehicle waits to be told what to do through `flight`.
    `fence_base` is the middle of the fence's floor, where that is not the take-off point.
    """

    @compiling_in_parallel()
    def __init__(
        self,
        config: Config,
        seed: int = 0,
        corrupt: Corruption | None = None,
        automatic: bool = True,
        fence_base: Sequence[float] | None = None,
    ) -> None:
        if automatic:
            _check_length(config)
        self.config = as_connected(config)
        self.seed = seed
        believed = self.config.without("plant").replace({"flight.auto_take_off": automatic})
        self.flight = Flight(believed, make_controller(believed), fence_base)
        self.tuner = Tuner(believed)
        self.plant = make_plant(self.config, seed)
        self._corrupt = corrupt
        self._gate = PoseGate()
        self._filter = FilterLink(self.config, self.plant)
        self._positioning = PositioningWatch(self.plant)
        self._command: Command | None = None

        self._events: list[Event] = []
        self._battery: list[tuple[float, float]] = []
        self._steps = bytearray()
        self._updates = bytearray()
        self._positions = bytearray()

    def advance(self, seconds: float) -> None:
        """Fly on for this long, to the nearest control period."""
        vehicle = self.plant.vehicle
        stretch = round(forecaster.PERIOD / vehicle.period)
        end = vehicle.steps + round(seconds / vehicle.period)
        while vehicle.steps < end:
            into_stretch = vehicle.steps % stretch
            if into_stretch == 0:
                self._exchange_slow_signals()
            self._fly(min(stretch - into_stretch, end - vehicle.steps))
            for events in (self.flight.events, self.tuner.events, self._filter.events):
                self._events += events
                events.clear()

    def _exchange_slow_signals(self) -> None:
        """Pass on what travels ten times a second: the battery, the forecast and the filter's parameters."""
        self.flight.report_vehicle(self.plant.battery_v, fault=self._positioning.fault())
        self._battery.append((self.plant.time, self.plant.battery_v))
        forecast = forecaster.forecast(self.plant)
        if forecast:
            self.flight.controller.expect(forecast)
        self._filter.receive(self.tuner.update)
        self._filter.step(self.flight.record)

    def _fly(self, steps: int) -> None:
        """Fly this many control periods."""
        plant = self.plant
        flight = self.flight
        record = flight.record
        record_bytes = record.data
        position_bytes = plant.position.data
        first = plant.vehicle.steps + 1
        for count in range(first, first + steps):
            samples = plant.step(self._command)
            now = count * plant.period
            self._positions.extend(position_bytes)
            answered = False
            for sample in map(self._corrupt, samples) if self._corrupt else samples:
                if isinstance(sample, Pose):
                    self._take_pose(sample)
                elif sample is not None:
                    answered = True
                    self._command = flight.step(sample, now - sample.time)
                    self._steps.extend(record_bytes)
                    update = self.tuner.step(record)
                    if update is not None:
                        flight.receive(update)
                        self._updates.extend(update.data)
            if not answered:
                self._command = flight.tick(now)

    def _take_pose(self, pose: Pose) -> None:
        """Give the controller every pose, and the vehicle's own filter those that can be believed."""
        self.flight.observe(pose)
        believed = self._gate.check(pose)
        if believed:
            self.plant.forward(believed)

    def run(self, progress: Callable[[float], None] | None = None) -> FlightLog:
        """Fly until the vehicle is on the floor for good."""
        plant = self.plant
        while not (plant.crashed or (self.flight.finished and plant.grounded)):
            if self.flight.phase is Phase.IDLE and plant.time > _LONGEST_WAIT:
                return self.log(f"The vehicle had not taken off after {_LONGEST_WAIT:g} s.")
            if plant.time > self.config["flight.duration"] + _LONGEST_OVERRUN:
                return self.log(f"The vehicle had not landed after {plant.time:.0f} s.")
            self.advance(forecaster.PERIOD)
            if progress:
                progress(plant.time)
        return self.log()

    def log(self, failure: str | None = None) -> FlightLog:
        """Return the flight, which ends it. Touching the floor on the trajectory counts as a crash."""
        positions = np.frombuffer(self._positions).reshape(-1, 3)
        truth = np.column_stack([self.plant.period * np.arange(1, len(positions) + 1), positions])
        steps = np.frombuffer(self._steps).reshape(-1, RECORD.size)
        answered = np.diff(steps[:, RECORD.sequence], prepend=-1) != 0  # A refused state writes no record.
        log = FlightLog(
            dict(self.config),
            steps if answered.all() else steps[answered],
            np.frombuffer(self._updates),
            sorted(self._events, key=lambda event: event.time),
            truth,
            facts={"seed": self.seed, **self._filter.facts()},
            battery=np.array(self._battery),
        )
        log.crashed = self.plant.fell or bool((log.position[log.tracking, 2] <= 0).any())
        crash = "The vehicle hit the floor." if log.crashed else None
        log.failure = self.flight.failure or failure or crash
        return log


def _check_length(config: Config) -> None:
    duration = config["flight.duration"]
    rate = config["nominal.rate"]
    if not (duration or config["flight.auto_tune"]):
        raise InputError("a flight in lock step needs a duration above 0, since nobody can tell it to land")
    if duration * rate > MAX_STEPS:
        raise InputError(
            f"the duration is {duration:g} s; at {rate:g} Hz the limit is {MAX_STEPS / rate:g} s"
        )
