"""Random fleet flights in gusts, on radios that stall, in each of which one vehicle fails."""

from __future__ import annotations

import gc
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ocp_ros.fleet import tasks
from ocp_ros.fleet.roster import Roster
from ocp_ros.fleet.shapes import SHAPES
from ocp_ros.quadrotor.mission.goals import Outcome, Progress
from ocp_ros.quadrotor.signals import Pose, State
from ocp_ros.settings import Config
from ocp_sim.fleet.lockstep import PERIOD, FleetSimulation

TOO_NEAR = 0.25  # m between two centres: a Crazyflie is 0.13 m across its propellers.
MISSIONS = ("trajectory", "formation", "swap", "tune")
_MISSION_SHARES = (0.35, 0.35, 0.15, 0.15)  # Of the flights, for each mission.
_ROOM = (5.0, 5.0, 2.5)  # m: a small lab.
_VEHICLES = (3, 6)  # The fewest and the most.
_SPACING = (0.55, 0.9)  # m between the rows and columns in which they stand,
_MISPLACED = 0.04  # each off by up to this along x and y.
_GUST = (0.2, 0.8)  # m/s RMS: from air conditioning to an open door.
_STALL_RATE = 0.9  # 1/s: NanoBench's radio.
_HEAVIEST_PAYLOAD = 0.010  # kg
_FAULT_TIME = (1.5, 16.0)  # s from the start: in the climb, on the way to the stations, or on the path.
_CHANGE_TIME = 10.0  # s: a formation is told to change its shape.
_LONGEST_MISSION = 28.0  # s. Whatever is still flying then is told to land.
_LONGEST_FLIGHT = 120.0  # s: a fleet that has not landed by then is stuck.
_WEAK_MOTORS = 0.45  # Of their thrust: too little to hover.


@dataclass(frozen=True)
class Case:
    """Everything that a seed decides."""

    seed: int
    mission: str
    homes: dict[str, tuple[float, float, float]]
    shared: dict[str, Any]  # Settings.
    payloads: dict[str, float]  # kg
    shapes: tuple[str, str]
    victim: str
    fault: str
    fault_time: float


@dataclass(frozen=True)
class Flown:
    """How a case went."""

    case: Case
    min_separation_m: float
    nearest_pair: list[str]
    others_lost: list[str]  # Healthy vehicles that crashed or ended early, with the reason.
    failure: str | None  # Why the task was refused or given up, or that the fleet never landed.
    brakes: int  # Vehicles braked for one another before anything had failed.


class _Victim:
    """The faults that a vehicle can have. Each is a method that starts it."""

    def __init__(self) -> None:
        self._change: Callable[[State | Pose], State | Pose | None] = lambda sample: sample

    def corrupt(self, sample: State | Pose) -> State | Pose | None:
        return self._change(sample)

    def cut(self, fleet: FleetSimulation, name: str) -> None:
        """Its motors stop."""
        fleet.vehicles[name].flight.stop()

    def motors(self, fleet: FleetSimulation, name: str) -> None:
        """It loses over half of its thrust, and nothing is told."""
        _configure(fleet, name, {"plant.thrust_scale": _WEAK_MOTORS})

    def battery(self, fleet: FleetSimulation, name: str) -> None:
        """Its battery is low, so it lands where it is."""
        flight = fleet.vehicles[name].flight
        flight.configure(flight.config.replace({"safety.min_battery": 5.0}))

    def link(self, fleet: FleetSimulation, name: str) -> None:
        """Its radio dies, and its firmware holds the last command."""
        _configure(fleet, name, {"plant.loss": 1.0})

    def positioning(self, fleet: FleetSimulation, name: str) -> None:
        """Motion capture or the Lighthouse stops seeing it."""
        _configure(fleet, name, {"plant.occlusion_rate": 5.0, "plant.occlusion": 1e3})

    def frozen(self, fleet: FleetSimulation, name: str) -> None:
        """Its position and velocity freeze, with fresh stamps."""
        truth = fleet.vehicles[name].plant.truth

        def freeze(sample: State | Pose) -> State | Pose:
            if isinstance(sample, Pose):
                return replace(sample, position=truth.position)
            return replace(sample, position=truth.position, velocity=truth.velocity)

        self._change = freeze

    def node(self, fleet: FleetSimulation, name: str) -> None:
        """Its node dies: the fleet can no longer steer it, and it descends blind."""
        fleet.vehicles[name].flight.report_vehicle(fault="Its node has died.")
        fleet.coordinator.drop(name, "Its node has died.")


FAULTS = ("cut", "motors", "battery", "link", "positioning", "frozen", "node")


def draw_case(seed: int) -> Case:
    """Return the case of a seed."""
    chance = np.random.default_rng(seed)
    count = int(chance.integers(_VEHICLES[0], _VEHICLES[1], endpoint=True))
    names = [f"cf{number + 1}" for number in range(count)]
    places = chance.uniform(*_SPACING) * SHAPES["grid"](count) + chance.uniform(
        -_MISPLACED, _MISPLACED, (count, 2)
    )
    shared = {
        "safety.space": _ROOM,
        "flight.duration": 8.0,
        "trajectory.name": str(chance.choice(["figure8", "circle", "line"])),
        "plant.sensing": str(chance.choice(["mocap", "mocap", "lighthouse"])),
        "plant.gust": chance.uniform(*_GUST),
        "plant.stall_rate": _STALL_RATE,
    }
    first_shape, second_shape = chance.choice(list(SHAPES), 2, replace=False).tolist()
    return Case(
        seed=seed,
        mission=str(chance.choice(MISSIONS, p=_MISSION_SHARES)),
        homes={name: (x, y, 0.0) for name, (x, y) in zip(names, places.tolist(), strict=True)},
        shared=shared,
        payloads={name: chance.uniform(0, _HEAVIEST_PAYLOAD) for name in names},
        shapes=(first_shape, second_shape),
        victim=str(chance.choice(names)),
        fault=str(chance.choice(FAULTS)),
        fault_time=chance.uniform(*_FAULT_TIME),
    )


def fly_case(config: Config, case: Case, overrides: Mapping[str, Any]) -> Flown:
    """Fly a case on the vehicle of `config`, and judge it."""
    gc.collect()  # The flight before holds 10 MB of logs in cycles, and `ocp` collects seldom.
    fleet, failure = simulate_case(config, case, overrides)
    others_lost = [
        f"{name}: {vehicle.flight.failure or 'It hit the floor.'}"
        for name, vehicle in fleet.vehicles.items()
        if name != case.victim and (vehicle.flight.failure or vehicle.plant.fell)
    ]
    outcome = fleet.outcome()
    brakes = sum(
        event["kind"] == "separation" and event["time"] < case.fault_time - PERIOD
        for event in outcome["events"]
    )
    pair = outcome["separation"]["nearest_pair"]
    return Flown(case, fleet.separation.least, pair, others_lost, failure or outcome["failure"], brakes)


def simulate_case(
    config: Config, case: Case, overrides: Mapping[str, Any]
) -> tuple[FleetSimulation, str | None]:
    """Return the fleet after its flight, and what kept the mission from being flown, if anything did."""
    shared = config.replace({**case.shared, **overrides})
    configs = {name: shared.replace({"plant.payload": payload}) for name, payload in case.payloads.items()}
    victim = _Victim()
    fleet = FleetSimulation(Roster(case.homes, configs), case.seed, {case.victim: victim.corrupt})

    def fail_in_time(time: float) -> None:
        if case.fault_time <= time < case.fault_time + PERIOD:
            getattr(victim, case.fault)(fleet, case.victim)

    fleet.on_step = fail_in_time
    for progress, until in _mission(fleet, case):
        if progress.outcome is Outcome.REFUSED:
            return fleet, progress.message
        while not progress.done and fleet.time < until:
            fleet.advance(PERIOD)
    fleet.coordinator.land()
    while not fleet.coordinator.finished:
        if fleet.time > _LONGEST_FLIGHT:
            return fleet, f"The fleet had not landed after {_LONGEST_FLIGHT:g} s."
        fleet.advance(PERIOD)
    return fleet, None


def _mission(fleet: FleetSimulation, case: Case) -> Iterator[tuple[Progress, float]]:
    """Start each task in turn, and yield it with the time at which the next is due at the latest."""
    start = fleet.coordinator.start
    if case.mission == "formation":
        formation = start(tasks.Formation(case.shapes[0], case.shared["trajectory.name"], spacing=0.6))
        yield formation, _CHANGE_TIME
        yield start(tasks.ChangeShape(case.shapes[1], spacing=0.6)), 0.0
        yield formation, _LONGEST_MISSION
    elif case.mission == "swap":
        yield start(tasks.TakeOff()), math.inf
        flying = [member for member in fleet.coordinator.members.values() if member.flying]
        opposite = {member.name: other.place for member, other in zip(flying, reversed(flying), strict=True)}
        yield start(tasks.GoTo(positions=opposite)), _LONGEST_MISSION
    else:
        yield start(tasks.Tune() if case.mission == "tune" else tasks.FlyTrajectory()), _LONGEST_MISSION


def _configure(fleet: FleetSimulation, name: str, changes: Mapping[str, Any]) -> None:
    vehicle = fleet.vehicles[name]
    vehicle.plant.configure(vehicle.config.replace(changes))
