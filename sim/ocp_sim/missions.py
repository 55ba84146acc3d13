"""Mission scripts on a simulated vehicle in lock step, or on a running graph."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.mission import Commander, Goal, Outcome, Progress
from ocp_ros.quadrotor.signals import Vector
from ocp_ros.settings import Config, InputError
from ocp_sim.lockstep import MAX_STEPS, Simulation
from ocp_sim.scenarios import load_scenario

_STANDING_TIME = 0.5  # s before the script begins, so that the preflight checks have states to look at.


class SimulatedVehicle(Commander):
    """Time passes only in `sleep` and in a ticket's `wait`, so a script and a seed give one flight."""

    def __init__(self, config: Config | None = None, seed: int = 0) -> None:
        config = (config or load_scenario()).replace({"flight.duration": 0.0})
        self.simulation = Simulation(config, seed, automatic=False)
        self._running: list[Progress] = []
        self._time = 0.0  # s that the script has slept, which the simulation follows to the nearest period.
        self.sleep(_STANDING_TIME)

    def sleep(self, seconds: float) -> None:
        plant = self.simulation.plant
        time_left = MAX_STEPS * plant.period - self._time
        if not 0 <= seconds <= time_left:
            raise InputError(
                f"cannot sleep for {seconds:g} s: a simulation has {math.floor(time_left)} s left"
            )
        self._time += seconds
        self.simulation.flight.wait_for_trajectory()
        self.simulation.advance(self._time - plant.time)
        if plant.crashed:
            for progress in self._running:
                progress.end(Outcome.FAILED, "The vehicle hit the floor.")

    def cancel(self) -> None:
        self.simulation.flight.cancel()

    @property
    def position(self) -> Vector:
        return tuple(self.simulation.flight.position)

    def log(self) -> FlightLog:
        """Return the flight, which ends it."""
        return self.simulation.log()

    def _send(self, goal: Goal) -> Callable[[], Progress]:
        progress = self.simulation.flight.start(goal)
        self._running = [each for each in (*self._running, progress) if not each.done]
        return lambda: progress


@contextmanager
def connect(namespace: str | None = None) -> Iterator[Commander]:
    """Give the vehicle that flies in a ROS `namespace`, or else a simulated one.

    The vehicle lands when the block is left, also by an exception or Ctrl-C.
    """
    with ExitStack() as stack:
        vehicle: Commander
        if namespace is None:
            vehicle = SimulatedVehicle()
        else:
            from ocp_ros.nodes.client import Client  # It needs ROS, which a simulation does not.

            vehicle = stack.enter_context(Client(namespace)).commander
        try:
            yield vehicle
        finally:
            vehicle.land().wait()
