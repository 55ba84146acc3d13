"""How often `ocp tune` is wrong: it claims what the gains did not give, or keeps gains that are worse.

The flights are the campaign's random cases, from the seed in $FIRST_SEED on. $FLIGHTS sets their number.
"""

from __future__ import annotations

import itertools
import os
from collections import Counter
from typing import Any

import numpy as np

from ocp_ros.flights.acceptance import decide
from ocp_ros.flights.laps import rms
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.onboard import learned_settings
from ocp_ros.flights.verdict import verdict
from ocp_ros.quadrotor.mission.tuning import PERIOD
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import Config, InputError
from ocp_ros.settings.catalog.controller import GAIN_NAMES
from ocp_sim.experiments.cases import draw_case
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario

_TUNING = {"flight.auto_tune": True, "trajectory.name": "hover"}
_AGAIN = {
    "tuner.method": "fixed",
    "trajectory.name": "figure8",
    "trajectory.period": PERIOD,
    "flight.duration": 16,
}
_FIGURE_8_LENGTH = 1.5  # m along x, at its full size.
_LEAST_SIZE = 0.05  # The least that `trajectory.size` takes.
_OTHER_AIR = 1_000_000  # Added to a case's seed, so that it is flown again in other gusts and noise.
# One gap of the radio, or a Flow deck's drift, can decide a single flight. So gains that lose theirs are
# flown against the starting ones so many more times, each in new air.
_FURTHER_FLIGHTS = 4
_CLEARLY_WORSE = 1.05  # Times the starting gains' true error: what a Flow deck's drift scatters by.


def run() -> dict[str, Any]:
    flights = int(os.environ.get("FLIGHTS", 200))
    first_seed = int(os.environ.get("FIRST_SEED", 80_000))
    return {"gains_pinned": with_pinned_gains(flights, first_seed), "kept": flown_again(flights, first_seed)}


def with_pinned_gains(flights: int, first_seed: int) -> dict[str, Any]:
    """Count the claims of tuning flights whose gains cannot move.

    `by_the_interval_alone` is how many there would be if nobody looked at whether the gains had moved.
    """
    counts = Counter({"compared": 0, "claimed": 0, "by_the_interval_alone": 0, "by_a_2_percent_threshold": 0})
    for seed in itertools.count(first_seed):
        try:
            log = fly(_case(seed).replace(_TUNING | {"tuner.pinned": GAIN_NAMES}), seed)
        except InputError:
            continue
        decision = decide(log)
        if result := decision.tuning:
            counts["compared"] += 1
            counts["claimed"] += decision.accepted or verdict(log).tone == "good"
            counts["by_the_interval_alone"] += result.improvement.better
            counts["by_a_2_percent_threshold"] += result.after < 0.98 * result.before
        if counts["compared"] == flights:
            break
    return dict(counts)


def flown_again(flights: int, first_seed: int) -> dict[str, Any]:
    """Tune until so many results are kept, and fly each and its starting gains again, fixed, on that path."""
    outcomes: Counter[str] = Counter()
    ratios: dict[int, float] = {}
    further: dict[str, float] = {}
    for seed in itertools.count(first_seed):
        case = _case(seed)
        try:
            log = fly(case.replace(_TUNING), seed)
        except InputError:
            outcomes["refused"] += 1
            continue
        decision = decide(log)
        outcomes["failed" if log.failure or not decision.tuning else decision.tuning.outcome.value] += 1
        if decision.accepted:
            tuned = {f"gains.{name}": gain for name, gain in decision.gains.items()}
            tuned |= {"controller.gain_scale": 1.0, **learned_settings(log)}
            again = case.replace(_AGAIN | {"trajectory.size": _size_flown(log)})
            ratios[seed] = _error_ratio(again, tuned, [seed + _OTHER_AIR])
            if ratios[seed] > 1:
                seeds = [seed + (2 + flight) * _OTHER_AIR for flight in range(_FURTHER_FLIGHTS)]
                further[f"{seed} ({case['plant.sensing']})"] = _error_ratio(again, tuned, seeds)
        if len(ratios) == flights:
            break
    values = np.array(list(ratios.values()))
    return {
        "outcomes": dict(outcomes),
        "worse_in_one_flight": len(further),
        "worse_in_further_flights": sum(ratio > 1 for ratio in further.values()),
        "worse_there_by_5_percent": sum(ratio > _CLEARLY_WORSE for ratio in further.values()),
        "median_error_ratio": float(np.median(values)),
        "worst_error_ratio": float(values.max()),
        "ratios_in_further_flights": further,
    }


def _case(seed: int) -> Config:
    config = load_scenario()
    return config.replace(draw_case(config, seed, {"trajectory.name": "figure8"}).overrides)


def _size_flown(log: FlightLog) -> float:
    """Return the `trajectory.size` of a tuning flight's figure-8, which was fitted to the vehicle."""
    length = np.ptp(log.steps[log.tracking, RECORD.target_position][:, 0])
    return max(float(length / _FIGURE_8_LENGTH), _LEAST_SIZE)


def _error_ratio(config: Config, tuned: dict[str, Any], seeds: list[int]) -> float:
    """Return the mean true error on the `tuned` settings over that on the starting ones."""
    after = sum(_true_error(config.replace(tuned), seed) for seed in seeds)
    before = sum(_true_error(config, seed) for seed in seeds)
    return after / before


def _true_error(config: Config, seed: int) -> float:
    """Return the true RMS error on fixed gains, in m. A flight that fails counts as the largest allowed."""
    log = fly(config, seed)
    return config["safety.max_error"] if log.crashed or log.failure else rms(log.error[log.tracking])
