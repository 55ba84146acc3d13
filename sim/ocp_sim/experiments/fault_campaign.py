"""Randomised flights with one fault each: how far the vehicle got, how hard it landed, and what it said."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import Config, InputError
from ocp_sim.experiments.cases import Case
from ocp_sim.experiments.faults import InjectedFault, draw_fault
from ocp_sim.experiments.pool import run_all
from ocp_sim.lockstep import Simulation

# What is promised.
MOST_PAST_SIDE = 1.0  # m
MOST_PAST_TOP = 0.3  # m
MOST_TOUCHDOWN_SPEED = 2.0  # m/s,
LEAST_SOFT_SHARE = 0.95  # in this share of the flights.
MOST_FALSE_ALARM_SHARE = 0.002

BREACHES = ("past_side", "past_top", "hard_landing", "unexplained")
# A load that falls off during the fault, or less than this many s before it, would be a second fault.
_WEIGHING_TIME = 3.0
_OVERHEAD = 9.0  # s of take-off, entry, exit and landing around the time on the trajectory.


@dataclass(frozen=True)
class Ending:
    """How one flight ended, by the true motion."""

    past_side_m: float  # Beyond the fence, at worst. Negative inside it.
    past_top_m: float
    touchdown_m_s: float
    crashed: bool
    failure: str | None  # What the flight itself said.
    completed: bool  # Whether it flew all of its time on the trajectory.
    alarm: bool  # Whether it blamed its sensing.

    @property
    def breaches(self) -> list[str]:
        """Which of BREACHES it has."""
        hard = self.crashed or self.touchdown_m_s >= MOST_TOUCHDOWN_SPEED
        found = {
            "past_side": self.past_side_m > MOST_PAST_SIDE,
            "past_top": self.past_top_m > MOST_PAST_TOP,
            "hard_landing": hard,
            "unexplained": self.failure is None and (hard or not self.completed),
        }
        return [breach for breach, present in found.items() if present]


@dataclass(frozen=True)
class FaultyFlight:
    """A case, the fault that was injected into it, if any, and how it ended."""

    case: Case
    fault: InjectedFault | None
    ending: Ending


def run_fault_campaign(
    config: Config, cases: Iterable[Case], kinds: list[str], jobs: int = 0, cluster: str | None = None
) -> Iterator[FaultyFlight]:
    """Yield each case, flown with one fault of these `kinds`. With no kinds it is flown with no fault."""
    return run_all(fly_case, ((config, case, kinds) for case in cases), jobs, cluster)


def fly_case(config: Config, case: Case, kinds: list[str]) -> FaultyFlight:
    """Fly one case with the fault that its seed draws."""
    config = config.replace(case.overrides)
    flight_time = config["flight.duration"] + _OVERHEAD
    fault = draw_fault(case.seed, flight_time, config["plant.sensing"] == "mocap", kinds) if kinds else None
    if fault and config["plant.payload_drop"] > fault.start - _WEIGHING_TIME:
        config = config.replace({"plant.payload_drop": 0.0})
    return FaultyFlight(case, fault, fly_with(config, fault, case.seed))


def fly_with(config: Config, fault: InjectedFault | None, seed: int = 0) -> Ending:
    """Fly `config` with a fault."""
    try:
        simulation = Simulation(config, seed, fault.corruption() if fault else None)
    except InputError as error:
        return Ending(-math.inf, -math.inf, 0.0, False, f"Refused: {error}", completed=False, alarm=False)
    return ending_of(simulation, simulation.run())


def ending_of(simulation: Simulation, log: FlightLog) -> Ending:
    """Return how a simulation's flight ended."""
    config = simulation.config
    width, depth, height = config["safety.space"]
    assert log.truth is not None  # A simulation always knows it.
    position = log.truth[:, 1:] - (*config["plant.start"][:2], 0.0)
    speed = np.linalg.norm(np.diff(position, axis=0), axis=1) / simulation.plant.period
    # The step that meets the floor is cut short, so the speed is that of the step before.
    meets_floor = (position[2:, 2] <= 0) & (position[1:-1, 2] > 0)
    return Ending(
        past_side_m=float((np.abs(position[:, :2]) - (width / 2, depth / 2)).max()),
        past_top_m=float(position[:, 2].max() - height),
        touchdown_m_s=float(speed[:-1][meets_floor].max(initial=0.0)),
        crashed=simulation.plant.fell,
        failure=simulation.flight.failure,
        completed=simulation.flight.failure is None and Phase.LANDING in log.steps[:, RECORD.phase],
        alarm=simulation.flight.sensing_failed,
    )


def tally_endings(flights: Sequence[FaultyFlight]) -> dict[str, Any]:
    """Return the counts and the worst figures of some flights."""
    endings = [flight.ending for flight in flights]
    breaches = [breach for ending in endings for breach in ending.breaches]
    speeds = [ending.touchdown_m_s for ending in endings] or [math.nan]
    return {
        "flights": len(endings),
        "ended_early": sum(not ending.completed for ending in endings),
        "sensing_alarms": sum(ending.alarm for ending in endings),
        **{breach: breaches.count(breach) for breach in BREACHES},
        "worst_past_side_m": max((ending.past_side_m for ending in endings), default=math.nan),
        "worst_past_top_m": max((ending.past_top_m for ending in endings), default=math.nan),
        "mean_touchdown_m_s": float(np.mean(speeds)),
        "p95_touchdown_m_s": float(np.percentile(speeds, 95)),
    }


def keeps_promises(tally: dict[str, Any], with_faults: bool) -> bool:
    """Return whether a campaign's tally is within what is promised."""
    flights = tally["flights"]
    false_alarms = 0 if with_faults else tally["sensing_alarms"]
    return (
        not (tally["past_side"] or tally["past_top"] or tally["unexplained"])
        and flights - tally["hard_landing"] >= LEAST_SOFT_SHARE * flights
        and false_alarms <= MOST_FALSE_ALARM_SHARE * flights
    )
