"""A whole fleet in one process: every vehicle's lock step, their downwash, and the coordinator."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ocp_ros.fleet.coordinator import Coordinator
from ocp_ros.fleet.monitor import SeparationRecord
from ocp_ros.fleet.roster import Roster
from ocp_ros.fleet.tasks import Task
from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.mission.commander import Ticket
from ocp_ros.settings import Config, InputError
from ocp_sim.fleet.downwash import Downwash
from ocp_sim.lockstep import MAX_STEPS, Corruption, Simulation

PERIOD = 0.05  # s between the coordinator's steps, as on the nodes.
_SLICES = 5  # Of that period while one vehicle is near another's wake, which it can cross in 0.1 s.
_SEEDS_APART = 1000  # More than a fleet has vehicles, so that no two seeds share a vehicle's noise.


class FleetSimulation:
    """Each vehicle starts on the floor under its home. `corrupt` is as for one, by the vehicle's name.

    `vehicles` has each one's `Simulation`. A seed gives one result.
    """

    def __init__(
        self, roster: Roster, seed: int = 0, corrupt: Mapping[str, Corruption] | None = None
    ) -> None:
        self.roster = roster
        self.vehicles = {
            name: Simulation(
                standing_at(roster.configs[name], roster.homes[name]),
                seed * _SEEDS_APART + index,
                (corrupt or {}).get(name),
                automatic=False,
                fence_base=(*roster.fence_base[:2], 0.0),
            )
            for index, name in enumerate(roster.names)
        }
        self.coordinator = Coordinator(roster, {name: each.flight for name, each in self.vehicles.items()})
        self.separation = SeparationRecord()  # The true one.
        self.on_step: Callable[[float], None] = lambda time: None  # Is told the time after each period.
        self._downwash = Downwash(each.plant for each in self.vehicles.values())
        self._periods = 0
        self._steps_a_second = sum(config["nominal.rate"] for config in roster.configs.values())

    @property
    def time(self) -> float:
        """Seconds since the start."""
        return self._periods * PERIOD

    @property
    def positions(self) -> dict[str, np.ndarray]:
        """Where each vehicle truly is."""
        return {name: each.plant.position.copy() for name, each in self.vehicles.items()}

    def start(self, task: Task) -> Ticket:
        """Start a task. Waiting on the ticket flies it."""
        progress = self.coordinator.start(task)
        return Ticket(lambda: progress, self.advance)

    def advance(self, seconds: float) -> None:
        """Fly on for this long, in whole periods and for at least one."""
        for _ in range(max(round(seconds / PERIOD), 1)):
            self.check_length(self.time)
            slices = _SLICES if self._downwash.apply() else 1
            for count in range(1, slices + 1):
                until = self.time + PERIOD * count / slices
                for vehicle in self.vehicles.values():
                    vehicle.advance(until - vehicle.plant.time)
                places = np.array([each.plant.position for each in self.vehicles.values()])
                self.separation.add(until, self.roster.names, places)
                if count < slices:
                    self._downwash.apply()
            self._periods += 1
            self.coordinator.step(self.time)
            self.on_step(self.time)

    def check_length(self, seconds: float) -> None:
        """Raise InputError if the logs of so long a flight would not fit in memory."""
        longest = MAX_STEPS / self._steps_a_second
        if seconds > longest:
            raise InputError(
                f"a simulation of these {len(self.vehicles)} vehicles is limited to {longest:.0f} s"
            )

    def finish(self) -> None:
        """Land whatever is still flying, and fly until every vehicle is on the floor."""
        self.coordinator.land()
        while not self.coordinator.finished:
            self.advance(PERIOD)

    def logs(self) -> dict[str, FlightLog]:
        """Return each vehicle's flight, which ends the simulation."""
        left_out = self.coordinator.outcome()["left_out"]
        return {name: vehicle.log(left_out.get(name)) for name, vehicle in self.vehicles.items()}

    def outcome(self) -> dict[str, Any]:
        """Return the coordinator's outcome, with the true separation in place of the estimated one."""
        return self.coordinator.outcome() | {"separation": self.separation.as_data() | {"true": True}}


def standing_at(config: Config, home: np.ndarray) -> Config:
    """Return the settings of a simulated vehicle that starts on the floor under `home`."""
    return config.replace({"plant.start": (home[0], home[1], 0.0)})
