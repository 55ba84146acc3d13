"""A whole flight in one process: plant, controller and tuner take turns, so a seed gives one result."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.estimation.pose_gate import PoseGate
from ocp_ros.quadrotor.factory import make_controller
from ocp_ros.quadrotor.mission import Flight, Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Command, Event, Pose, State
from ocp_ros.quadrotor.tuning.tuner import Tuner
from ocp_ros.settings import Config, InputError
from ocp_sim import forecaster
from ocp_sim.plant.onboard import make_plant

MAX_STEPS = 2_500_000  # The log is kept in memory, at nearly 1 kB a step.
_LONGEST_WAIT = 30.0  # s, for the take-off.
_LONGEST_OVERRUN = 1800.0  # s, beyond the time on the trajectory.

Corruption = Callable[[State | Pose], State | Pose | None]


def fly(config: Config, seed: int = 0, progress: Callable[[float], None] | None = None) -> FlightLog:
    """Take off, fly `flight.duration` on the trajectory, and land. `progress` is told the simulated time."""
    return Simulation(config, seed).run(progress)


class Simulation:
    """A flight that can be advanced a stretch at a time, and acted on in between.

    `corrupt` gets every state and pose on its way from the vehicle, and returns it, another one, or None.
    Unless it is `automatic`, the vehicle waits to be told what to do through `flight`.
    """

    def __init__(
        self, config: Config, seed: int = 0, corrupt: Corruption | None = None, automatic: bool = True
    ) -> None:
        self._corrupt = corrupt
        if automatic:
            _check_length(config)
        self.config, self.seed = config, seed
        believed = config.without("plant").replace({"flight.auto_take_off": automatic})
        self.flight = Flight(believed, make_controller(believed))
        self.tuner = Tuner(believed)
        self.plant = make_plant(config, seed)
        self._gate = PoseGate()
        self._battery: list[tuple[float, float]] = []
        self._command: Command | None = None
        self._events: list[Event] = []
        self._steps, self._updates, self._positions = bytearray(), bytearray(), bytearray()

    def advance(self, seconds: float) -> None:
        """Fly on for this long. The battery's voltage and the forecast come ten times a second."""
        plant, flight = self.plant, self.flight
        stretch = round(forecaster.PERIOD / plant.period)
        end = plant.vehicle.steps + round(seconds / plant.period)
        while plant.vehicle.steps < end:
            into_stretch = plant.vehicle.steps % stretch
            if into_stretch == 0:
                self._report_slow_signals()
            self._fly(min(stretch - into_stretch, end - plant.vehicle.steps))
            for events in (flight.events, self.tuner.events):
                self._events += events
                events.clear()

    def _report_slow_signals(self) -> None:
        self.flight.report_vehicle(self.plant.battery_v)
        self._battery.append((self.plant.time, self.plant.battery_v))
        if forecast := forecaster.forecast(self.plant):
            self.flight.controller.expect(forecast)

    def _fly(self, steps: int) -> None:
        """The inner loop, in which every name is local because it runs millions of times."""
        plant, flight, command = self.plant, self.flight, self._command
        fly_period, control, tune, record = plant.step, flight.step, self.tuner.step, flight.record
        keep_step, keep_position = self._steps.extend, self._positions.extend
        position, record_bytes = plant.position.data, record.data
        period, first = plant.period, plant.vehicle.steps + 1
        for count in range(first, first + steps):
            samples = fly_period(command)
            now = count * period
            keep_position(position)
            answered = False
            for sample in map(self._corrupt, samples) if self._corrupt else samples:
                if sample is None:
                    continue
                if isinstance(sample, Pose):
                    flight.observe(sample)
                    if believed := self._gate.check(sample):
                        plant.forward(believed)
                    continue
                answered = True
                command = control(sample, now - sample.time)
                keep_step(record_bytes)
                if (update := tune(record)) is not None:
                    flight.receive(update)
                    self._updates.extend(update.data)
            if not answered:
                command = flight.tick(now)
        self._command = command

    def run(self, progress: Callable[[float], None] | None = None) -> FlightLog:
        """Fly until the vehicle is on the floor for good."""
        plant, flight = self.plant, self.flight
        while not (plant.crashed or (flight.finished and plant.grounded)):
            if flight.phase is Phase.IDLE and plant.time > _LONGEST_WAIT:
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
            facts={"seed": self.seed},
            battery=np.array(self._battery),
        )
        log.crashed = self.plant.fell or bool((log.position[log.tracking, 2] <= 0).any())
        log.failure = (
            self.flight.failure or failure or ("The vehicle hit the floor." if log.crashed else None)
        )
        return log


def _check_length(config: Config) -> None:
    duration, rate = config["flight.duration"], config["nominal.rate"]
    if not (duration or config["flight.auto_tune"]):
        raise InputError("a flight in lock step needs a duration above 0, since nobody can tell it to land")
    if duration * rate > MAX_STEPS:
        raise InputError(
            f"the duration is {duration:g} s; at {rate:g} Hz the limit is {MAX_STEPS / rate:g} s"
        )
