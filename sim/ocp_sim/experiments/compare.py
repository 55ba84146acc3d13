"""Every tuner on one scenario: the thesis's baselines, as published and swept, and the ablation."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ocp_ros.quadrotor.mission.thrust import expected_thrust_to_weight
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import Config
from ocp_sim.experiments.entrants import (
    HELD_FIXED,
    NO_ESTIMATOR,
    PUBLISHED,
    TITLES,
    UNSCALED,
    Overrides,
    sweep,
)
from ocp_sim.experiments.pool import run_all
from ocp_sim.experiments.trial import Trial, fly_trial
from ocp_sim.lockstep import Simulation


@dataclass
class Entry:
    """One way to fly, and its trial for each seed."""

    title: str
    overrides: Overrides
    trials: list[Trial] = field(default_factory=list)

    @property
    def failures(self) -> int:
        """How many of the flights crashed, or were ended by a failsafe."""
        return sum(trial.failed for trial in self.trials)

    @property
    def rms_error(self) -> float:
        """The mean over seeds of the RMS position error, in m."""
        return float(np.mean([trial.rms_error for trial in self.trials]))


class Comparison:
    """The entries, by name, once `run` has flown them.

    `start` holds the scenario's gains and `expert` the same gains unscaled, both with no estimator.
    `estimator`, `tuner` and `guarded` are the ablation. `expert_estimator` is `expert` with the estimator on.
    """

    def __init__(self, config: Config, seeds: Sequence[int], swept: bool = True) -> None:
        Simulation(config)  # Refuses what cannot fly, and compiles once for every worker.
        lap_time = _lap_time(config)
        self.config, self.seeds = config, seeds
        self.scaled = config["controller.gain_scale"] != 1
        guarded = {"tuner.method": "guarded"}
        self.entries = {
            "expert": Entry("Expert", HELD_FIXED | NO_ESTIMATOR | UNSCALED),
            "expert_estimator": Entry("Expert with estimator", HELD_FIXED | UNSCALED),
            "start": Entry("Starting gains", HELD_FIXED | NO_ESTIMATOR),
            **{method: Entry(TITLES[method], overrides) for method, overrides in PUBLISHED.items()},
            "estimator": Entry("Estimator alone", HELD_FIXED),
            "tuner": Entry("Tuner alone", guarded | NO_ESTIMATOR),
            "guarded": Entry("Guarded (both)", guarded),
        }
        if not self.scaled:
            del self.entries["expert"], self.entries["expert_estimator"]
        self._sweeps = {
            method: [Entry(f"{TITLES[method]}, swept", overrides) for overrides in sweep(method, lap_time)]
            for method in PUBLISHED
            if swept
        }
        self._to_fly = [
            *self.entries.values(),
            *(entry for tried in self._sweeps.values() for entry in tried),
        ]
        self.flights = len(self._to_fly) * len(seeds)

    def run(self, jobs: int = 0, progress: Callable[[float], None] | None = None) -> None:
        """Fly them all. A sweep's best has the fewest failures, then the lowest error, on these seeds."""
        flights = [(entry, seed) for entry in self._to_fly for seed in self.seeds]
        calls = ((self.config.replace(entry.overrides), seed) for entry, seed in flights)
        for done, ((entry, _), trial) in enumerate(
            zip(flights, run_all(fly_trial, calls, jobs), strict=True)
        ):
            entry.trials.append(trial)
            if progress:
                progress(done + 1)
        for method, tried in self._sweeps.items():
            best = min([self.entries[method], *tried], key=lambda entry: (entry.failures, entry.rms_error))
            self.entries[f"{method}_best"] = Entry(tried[0].title, best.overrides, best.trials)

    def summary(self) -> dict[str, dict[str, Any]]:
        """Return each entry's results, by name."""
        return {name: self._results(name, entry) for name, entry in self.entries.items()}

    def _results(self, name: str, entry: Entry) -> dict[str, Any]:
        errors = [trial.rms_error for trial in entry.trials]
        results = {
            "title": entry.title,
            "rms_error_m": entry.rms_error,
            "rms_error_sd_m": float(np.std(errors, ddof=1)) if len(errors) > 1 else math.nan,
            "seed_rms_error_m": errors,
            "lap_rms_error_m": lap_errors(entry).mean(axis=0).tolist(),
            "failures": entry.failures,
            "times_better_than_mgaps": self.entries["mgaps"].rms_error / max(entry.rms_error, 1e-12),
            "settings": entry.overrides,
        }
        if name.endswith("_best"):
            results["sweep"] = [
                {"settings": tried.overrides, "rms_error_m": tried.rms_error, "failures": tried.failures}
                for tried in self._sweeps[name.removesuffix("_best")]
            ]
        if self.scaled and not name.startswith("expert"):
            estimating = self.config.replace(entry.overrides)["estimator.method"] != "none"
            goals = self.entries["expert_estimator" if estimating else "expert"].trials
            times = [t.time_to_reach(goal.rms_error) for t, goal in zip(entry.trials, goals, strict=True)]
            results["time_to_expert_s"] = float(np.mean(times))
        return results


def _lap_time(config: Config) -> float:
    ratio = expected_thrust_to_weight(config)
    return Trajectory.from_config(config, ratio).fitted(ratio)[0].duration


def lap_errors(entry: Entry) -> Any:
    """Return the RMS errors as seeds × laps, for the laps that every seed completed."""
    laps = min(len(trial.lap_errors) for trial in entry.trials)
    return np.array([trial.lap_errors[:laps] for trial in entry.trials])
