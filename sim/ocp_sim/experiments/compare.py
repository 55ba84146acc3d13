"""Every tuner on one scenario, with the rivals: MPC, and the firmware's own controllers."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from ocp_ros.flights.log import FlightLog
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission.thrust import expected_thrust_to_weight
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import Config
from ocp_ros.settings.catalog.onboard import CONTROLLERS
from ocp_sim.experiments.entrants import (
    HELD_FIXED,
    NO_ESTIMATOR,
    PUBLISHED,
    TITLES,
    UNSCALED,
    Overrides,
    stock,
    sweep,
)
from ocp_sim.experiments.pool import run_all
from ocp_sim.experiments.trial import Trial, reduce
from ocp_sim.lockstep import Simulation, fly
from ocp_sim.rivals.lockstep import fly_mpc
from ocp_sim.rivals.mpc import MpcTuning

RIVALS = ("mpc", *CONTROLLERS)

# For each kind of sensing, the MPC's best over `detuned`, `payload` and `fan` on seed 0. With a
# Lighthouse, 15 rad/s is 3% better but loses the odd flight.
# Sensing that is not listed is as good as motion capture.
_MPC_TUNING = {
    "mocap": MpcTuning(tilt_bandwidth=17.0, thrust_bandwidth=27.0, force_drift=0.6),
    "lighthouse": MpcTuning(tilt_bandwidth=13.0, thrust_bandwidth=22.0, force_drift=0.6),
    "flow": MpcTuning(tilt_bandwidth=7.0, thrust_bandwidth=14.0, force_drift=0.3),
}
_MPC_SWEEP = (
    *_MPC_TUNING.values(),
    MpcTuning(tilt_bandwidth=10.0, thrust_bandwidth=18.0, force_drift=0.3),
    MpcTuning(tilt_bandwidth=19.0, thrust_bandwidth=30.0, force_drift=1.2),
)
_FILTER_FACTS = ("filter_drag", "filter_noise")  # What a flight with a deck did to the vehicle's own filter.
_LEAST_ERROR = 1e-12  # m: keeps a ratio of errors finite.


class Effort(NamedTuple):
    """How hard a controller worked on the trajectory. The path itself needs some of both."""

    rates: float  # rad/s: the RMS of the commanded roll and pitch rates together.
    thrust: float  # m/s²: the standard deviation of the commanded thrust, over the nominal mass.


class Flown(NamedTuple):
    """What is kept of one flight."""

    trial: Trial
    effort: Effort
    tuned_filter: Overrides  # Starts another flight with the vehicle's filter as this one left it.


@dataclass
class Entry:
    """One way to fly, and its flight on each seed."""

    title: str
    overrides: Overrides
    mpc: MpcTuning | None = None  # Given where the MPC flies in place of the cascade.
    flights: list[Flown] = field(default_factory=list)

    @property
    def trials(self) -> list[Trial]:
        return [flight.trial for flight in self.flights]

    @property
    def failures(self) -> int:
        """How many of its flights crashed or were ended by a failsafe."""
        return sum(trial.failed for trial in self.trials)

    @property
    def rms_error(self) -> float:
        """The mean over seeds of the RMS position error, in m."""
        return float(np.mean([trial.rms_error for trial in self.trials]))

    @property
    def settings(self) -> dict[str, Any]:
        """What sets it apart from the scenario."""
        return asdict(self.mpc) if self.mpc else self.overrides


class Contest:
    """The entries, by name, once `run` has flown them.

    `start` holds the scenario's gains and `expert` the same gains unscaled, both with no estimator.
    `estimator`, `tuner` and `guarded` are the ablation. `expert_estimator` is `expert` with the estimator on.
    The `RIVALS` are other controllers. A name that ends in `_best` is the best of a sweep.
    `only` names the entries to fly, which must include `guarded`, `mgaps` and `mpc`.
    """

    def __init__(
        self, config: Config, seeds: Sequence[int], swept: bool = True, only: Collection[str] | None = None
    ) -> None:
        Simulation(config)  # Refuses what cannot fly, and compiles once for every worker.
        self.config = config
        self.seeds = seeds
        self.entries = {
            name: entry for name, entry in _entries(config).items() if only is None or name in only
        }
        self._sweeps = _sweeps(config, self.entries) if swept else {}
        self._to_fly = list(chain(self.entries.values(), *self._sweeps.values()))
        self.flights = len(self._to_fly) * len(seeds)

    def run(self, jobs: int = 0, flown: Callable[[], None] = lambda: None) -> None:
        """Fly them all, and call `flown` after each flight.

        A sweep's best has the fewest failures, then the lowest error, on these seeds.
        """
        cascades = [entry for entry in self._to_fly if not entry.mpc]
        self._fly_round(cascades, [{}] * len(self.seeds), jobs, flown)
        # The MPC does not tune the vehicle's filter, so it is handed the one that our flight ended with.
        filters = [flight.tuned_filter for flight in self.entries["guarded"].flights]
        self._fly_round([entry for entry in self._to_fly if entry.mpc], filters, jobs, flown)
        for method, tried in self._sweeps.items():
            best = min([self.entries[method], *tried], key=lambda entry: (entry.failures, entry.rms_error))
            self.entries[f"{method}_best"] = replace(best, title=tried[0].title)

    def _fly_round(
        self, entries: list[Entry], by_seed: list[Overrides], jobs: int, flown: Callable[[], None]
    ) -> None:
        """Fly each entry on each seed, with that seed's further settings."""
        flights = list(product(entries, zip(self.seeds, by_seed, strict=True)))
        calls = (
            (self.config.replace(entry.overrides | more), seed, entry.mpc) for entry, (seed, more) in flights
        )
        for (entry, _), flight in zip(flights, run_all(_fly, calls, jobs), strict=True):
            entry.flights.append(flight)
            flown()

    def summary(self) -> dict[str, dict[str, Any]]:
        """Return each entry's results, by name."""
        return {name: self._results(name, entry) for name, entry in self.entries.items()}

    def _results(self, name: str, entry: Entry) -> dict[str, Any]:
        errors = [trial.rms_error for trial in entry.trials]
        effort = Effort(*np.mean([flight.effort for flight in entry.flights], axis=0).tolist())
        results = {
            "title": entry.title,
            "rms_error_m": entry.rms_error,
            "rms_error_sd_m": float(np.std(errors, ddof=1)) if len(errors) > 1 else math.nan,
            "seed_rms_error_m": errors,
            "lap_rms_error_m": lap_errors(entry).mean(axis=0).tolist(),
            "lap_time_s": float(np.mean([trial.lap_time for trial in entry.trials])),
            "rate_effort": effort.rates,
            "thrust_effort": effort.thrust,
            "failures": entry.failures,
            "times_better_than_mgaps": self.entries["mgaps"].rms_error / max(entry.rms_error, _LEAST_ERROR),
            "settings": entry.settings,
        }
        method = name.removesuffix("_best")
        if method != name:
            results["sweep"] = [
                {"settings": tried.settings, "rms_error_m": tried.rms_error, "failures": tried.failures}
                for tried in self._sweeps[method]
            ]
        if "expert" in self.entries and not name.startswith("expert") and method not in RIVALS:
            results["time_to_expert_s"] = self._time_to_expert(entry)
        return results

    def _time_to_expert(self, entry: Entry) -> float:
        estimating = self.config.replace(entry.overrides)["estimator.method"] != "none"
        expert = self.entries["expert_estimator" if estimating else "expert"]
        pairs = zip(entry.trials, expert.trials, strict=True)
        return float(np.mean([trial.time_to_reach(goal.rms_error) for trial, goal in pairs]))


def lap_times(contests: Iterable[Contest]) -> str:
    """Return "laps of 4.0 s", or their range: each flight slows a path that is beyond the thrust it finds."""
    entries = chain.from_iterable(contest.entries.values() for contest in contests)
    trials = chain.from_iterable(entry.trials for entry in entries)
    times = sorted({round(trial.lap_time, 1) for trial in trials if math.isfinite(trial.lap_time)})
    if not times:
        return "no lap flown"
    return f"laps of {times[0]:.1f} s" if len(times) == 1 else f"laps of {times[0]:.1f} to {times[-1]:.1f} s"


def lap_errors(entry: Entry) -> Array:
    """Return the RMS errors as seeds × laps, for the laps that every seed completed."""
    laps = min(len(trial.lap_errors) for trial in entry.trials)
    return np.array([trial.lap_errors[:laps] for trial in entry.trials])


def _entries(config: Config) -> dict[str, Entry]:
    guarded = {"tuner.method": "guarded"}
    weighed = {"nominal.payload": config["plant.payload"]}
    entries = {}
    if config["controller.gain_scale"] != 1:
        entries["expert"] = Entry("Expert", HELD_FIXED | NO_ESTIMATOR | UNSCALED)
        entries["expert_estimator"] = Entry("Expert with estimator", HELD_FIXED | UNSCALED)
    entries["start"] = Entry("Starting gains", HELD_FIXED | NO_ESTIMATOR)
    for method, overrides in PUBLISHED.items():
        entries[method] = Entry(TITLES[method], overrides)
    if config["nominal.payload"] != config["plant.payload"]:
        entries["mgaps_weighed"] = Entry(f"{TITLES['mgaps']}, told the mass", PUBLISHED["mgaps"] | weighed)
    entries["estimator"] = Entry("Estimator, fixed gains", HELD_FIXED)
    entries["tuner"] = Entry("Tuner alone", guarded | NO_ESTIMATOR)
    entries["guarded"] = Entry("Guarded (default)", guarded)
    tuning = _MPC_TUNING.get(config["plant.sensing"], _MPC_TUNING["mocap"])
    entries["mpc"] = Entry("Nonlinear MPC", HELD_FIXED | UNSCALED | weighed, tuning)
    if config["nominal.rate_loop"] == "firmware":
        for controller in CONTROLLERS:
            entries[controller] = Entry(f"Stock {controller.title()}", stock(config, controller) | weighed)
    return entries


def _sweeps(config: Config, entries: dict[str, Entry]) -> dict[str, list[Entry]]:
    thrust_to_weight = expected_thrust_to_weight(config)
    lap, _ = Trajectory.from_config(config, thrust_to_weight).fitted(thrust_to_weight)
    sweeps = {
        method: [Entry(f"{TITLES[method]}, swept", overrides) for overrides in sweep(method, lap.duration)]
        for method in PUBLISHED
        if method in entries
    }
    mpc = entries["mpc"]
    others = [tuning for tuning in _MPC_SWEEP if tuning != mpc.mpc]
    sweeps["mpc"] = [Entry(f"{mpc.title}, swept", mpc.overrides, tuning) for tuning in others]
    return sweeps


def _fly(config: Config, seed: int, mpc: MpcTuning | None) -> Flown:
    """Fly `config` with this seed for the plant and for the tuner."""
    config = config.replace({"tuner.seed": seed})
    log = fly_mpc(config, seed, mpc) if mpc else fly(config, seed)
    tuned_filter = {f"onboard.{name}": log.facts[name] for name in _FILTER_FACTS if name in log.facts}
    return Flown(reduce(log), _effort(log), tuned_filter)


def _effort(log: FlightLog) -> Effort:
    steps = log.steps[log.tracking]
    if not len(steps):
        return Effort(math.nan, math.nan)
    rates = steps[:, RECORD.rate_command][:, :2]
    return Effort(math.sqrt(np.mean(np.sum(rates**2, axis=1))), float(steps[:, RECORD.thrust].std()))
