"""Every tuner on one scenario, with the rivals: MPC, and the firmware's own controllers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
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

# The MPC's best over `detuned`, `payload` and `fan` with motion capture, and others on each side of it.
_MPC_TUNING = MpcTuning(tilt_bandwidth=15.5, thrust_bandwidth=26.0, force_drift=0.3)
_MPC_SWEEP = (
    MpcTuning(tilt_bandwidth=8.0, thrust_bandwidth=14.0, force_drift=0.3),
    MpcTuning(tilt_bandwidth=12.0, thrust_bandwidth=20.0, force_drift=0.3),
    MpcTuning(tilt_bandwidth=15.5, thrust_bandwidth=26.0, force_drift=1.0),
    MpcTuning(tilt_bandwidth=18.0, thrust_bandwidth=30.0, force_drift=0.3),
)
_LEAST_ERROR = 1e-12  # m: keeps a ratio of errors finite.


class Effort(NamedTuple):
    """How hard a controller worked on the trajectory. The path itself needs some of both."""

    rates: float  # rad/s: the RMS of the commanded roll and pitch rates together.
    thrust: float  # m/s²: the standard deviation of the commanded thrust, over the nominal mass.


@dataclass
class Entry:
    """One way to fly, and its trial and effort for each seed."""

    title: str
    overrides: Overrides
    mpc: MpcTuning | None = None  # Given where the MPC flies in place of the cascade.
    trials: list[Trial] = field(default_factory=list)
    efforts: list[Effort] = field(default_factory=list)

    @property
    def failures(self) -> int:
        """How many of the flights crashed, or were ended by a failsafe."""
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
    """

    def __init__(self, config: Config, seeds: Sequence[int], swept: bool = True) -> None:
        Simulation(config)  # Refuses what cannot fly, and compiles once for every worker.
        self.config = config
        self.seeds = seeds
        self.scaled = config["controller.gain_scale"] != 1
        self.entries = _entries(config, self.scaled)
        self._sweeps = _sweeps(config, self.entries["mpc"]) if swept else {}
        self._to_fly = list(self.entries.values())
        for tried in self._sweeps.values():
            self._to_fly += tried
        self.flights = len(self._to_fly) * len(seeds)

    def run(self, jobs: int = 0, progress: Callable[[float], None] | None = None) -> None:
        """Fly them all. A sweep's best has the fewest failures, then the lowest error, on these seeds."""
        flights = [(entry, seed) for entry in self._to_fly for seed in self.seeds]
        calls = ((self.config.replace(entry.overrides), seed, entry.mpc) for entry, seed in flights)
        for done, (trial, effort) in enumerate(run_all(_fly, calls, jobs)):
            entry, _ = flights[done]
            entry.trials.append(trial)
            entry.efforts.append(effort)
            if progress:
                progress(done + 1)
        for method, tried in self._sweeps.items():
            best = min([self.entries[method], *tried], key=lambda entry: (entry.failures, entry.rms_error))
            self.entries[f"{method}_best"] = replace(best, title=tried[0].title)

    def summary(self) -> dict[str, dict[str, Any]]:
        """Return each entry's results, by name."""
        return {name: self._results(name, entry) for name, entry in self.entries.items()}

    def _results(self, name: str, entry: Entry) -> dict[str, Any]:
        errors = [trial.rms_error for trial in entry.trials]
        effort = Effort(*np.mean(entry.efforts, axis=0).tolist())
        results = {
            "title": entry.title,
            "rms_error_m": entry.rms_error,
            "rms_error_sd_m": float(np.std(errors, ddof=1)) if len(errors) > 1 else math.nan,
            "seed_rms_error_m": errors,
            "lap_rms_error_m": lap_errors(entry).mean(axis=0).tolist(),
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
        if self.scaled and not name.startswith("expert") and method not in RIVALS:
            results["time_to_expert_s"] = self._time_to_expert(entry)
        return results

    def _time_to_expert(self, entry: Entry) -> float:
        estimating = self.config.replace(entry.overrides)["estimator.method"] != "none"
        expert = self.entries["expert_estimator" if estimating else "expert"]
        pairs = zip(entry.trials, expert.trials, strict=True)
        return float(np.mean([trial.time_to_reach(goal.rms_error) for trial, goal in pairs]))


Comparison = Contest


def lap_errors(entry: Entry) -> Array:
    """Return the RMS errors as seeds × laps, for the laps that every seed completed."""
    laps = min(len(trial.lap_errors) for trial in entry.trials)
    return np.array([trial.lap_errors[:laps] for trial in entry.trials])


def _entries(config: Config, scaled: bool) -> dict[str, Entry]:
    guarded = {"tuner.method": "guarded"}
    entries = {}
    if scaled:
        entries["expert"] = Entry("Expert", HELD_FIXED | NO_ESTIMATOR | UNSCALED)
        entries["expert_estimator"] = Entry("Expert with estimator", HELD_FIXED | UNSCALED)
    entries["start"] = Entry("Starting gains", HELD_FIXED | NO_ESTIMATOR)
    for method, overrides in PUBLISHED.items():
        entries[method] = Entry(TITLES[method], overrides)
    entries["estimator"] = Entry("Estimator alone", HELD_FIXED)
    entries["tuner"] = Entry("Tuner alone", guarded | NO_ESTIMATOR)
    entries["guarded"] = Entry("Guarded (both)", guarded)
    entries["mpc"] = Entry("Nonlinear MPC", HELD_FIXED | UNSCALED, _MPC_TUNING)
    if config["nominal.rate_loop"] == "firmware":
        for controller in CONTROLLERS:
            entries[controller] = Entry(f"Stock {controller.title()}", stock(config, controller))
    return entries


def _sweeps(config: Config, mpc: Entry) -> dict[str, list[Entry]]:
    thrust_to_weight = expected_thrust_to_weight(config)
    lap, _ = Trajectory.from_config(config, thrust_to_weight).fitted(thrust_to_weight)
    sweeps = {
        method: [Entry(f"{TITLES[method]}, swept", overrides) for overrides in sweep(method, lap.duration)]
        for method in PUBLISHED
    }
    sweeps["mpc"] = [Entry(f"{mpc.title}, swept", mpc.overrides, tuning) for tuning in _MPC_SWEEP]
    return sweeps


def _fly(config: Config, seed: int, mpc: MpcTuning | None) -> tuple[Trial, Effort]:
    """Fly `config` with this seed for the plant and for the tuner."""
    config = config.replace({"tuner.seed": seed})
    log = fly_mpc(config, seed, mpc) if mpc else fly(config, seed)
    return reduce(log), _effort(log)


def _effort(log: FlightLog) -> Effort:
    steps = log.steps[log.tracking]
    if not len(steps):
        return Effort(math.nan, math.nan)
    rates = steps[:, RECORD.rate_command][:, :2]
    return Effort(math.sqrt(np.mean(np.sum(rates**2, axis=1))), float(steps[:, RECORD.thrust].std()))
