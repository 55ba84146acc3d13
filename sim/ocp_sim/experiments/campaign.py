"""Randomised flights, each judged against the same case flown with its starting gains held fixed."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ocp_ros.flights.acceptance import decide
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import summarise
from ocp_ros.flights.onboard import learned_settings
from ocp_ros.quadrotor.mission import Phase
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import Config, InputError
from ocp_sim.experiments.cases import Case
from ocp_sim.experiments.entrants import HELD_FIXED, UNSCALED, Overrides
from ocp_sim.experiments.oscillation import LASTING, lasting_oscillation
from ocp_sim.experiments.pool import run_all
from ocp_sim.lockstep import Simulation

BASELINE = "held_fixed"
FAULTS = ("crashed", "aborted", "oscillating", "worse", "over_3_cm")
_TUNE = "flight.auto_tune"
# A flight is worse than its twin beyond what two seeds of one flight differ by.
_WORSE_FACTOR = 1.1
_WORSE_MARGIN = 0.002  # m
_PROMISED_ERROR = 0.03  # m RMS, for a case that is in the envelope.


@dataclass(frozen=True)
class Outcome:
    """How one flight went."""

    rms_error_m: float
    crashed: bool = False
    failure: str | None = None
    oscillation_m_s2: float = 0.0
    rollbacks: int = 0
    false_alarm: bool = False  # Whether it blamed its sensing, in which no fault was injected.
    overrides: Overrides = field(default_factory=dict)  # What it flew with, over the case's settings.

    @property
    def survived(self) -> bool:
        """Whether it flew to the end and landed."""
        return not (self.crashed or self.failure)


@dataclass(frozen=True)
class Flown:
    """A case, and the outcome of each way to fly it, by name."""

    case: Case
    outcomes: Mapping[str, Outcome]

    def faults(self, name: str) -> list[str]:
        """Return which of FAULTS this flight has. If its fixed twin failed, only a crash in tuning counts."""
        outcome = self.outcomes[name]
        fixed = self.outcomes[BASELINE]
        if not (fixed.survived or (outcome.crashed and outcome.overrides.get(_TUNE))):
            return []
        if not outcome.survived:
            return ["crashed" if outcome.crashed else "aborted"]
        found = {
            "oscillating": outcome.oscillation_m_s2 > LASTING,
            "worse": outcome.rms_error_m > _WORSE_FACTOR * fixed.rms_error_m + _WORSE_MARGIN,
            "over_3_cm": self.case.in_envelope and outcome.rms_error_m >= _PROMISED_ERROR,
        }
        return [fault for fault, present in found.items() if present]


def run_campaign(
    config: Config,
    cases: Iterable[Case],
    entrants: Mapping[str, Overrides],
    jobs: int = 0,
    cluster: str | None = None,
) -> Iterator[Flown]:
    """Yield each case, in order, once every entrant has flown it. One of them must be BASELINE."""
    calls = ((config, case, entrants) for case in cases)
    return run_all(_fly_case, calls, jobs, cluster)


def _fly_case(config: Config, case: Case, entrants: Mapping[str, Overrides]) -> Flown:
    config = config.replace(case.overrides)
    return Flown(case, {name: _fly(config, own, case.seed) for name, own in entrants.items()})


def _fly(config: Config, own: Overrides, seed: int) -> Outcome:
    """A tuning flight is judged by the gains that it leaves, held fixed on the case's trajectory."""
    try:
        if config[_TUNE]:
            own = own | {_TUNE: config.replace(own)["tuner.method"] != "fixed"}
        simulation = Simulation(config.replace(own), seed)
        log = simulation.run()
        if own.get(_TUNE) and (kept := _kept(log)) is not None:
            own = own | HELD_FIXED | {_TUNE: False} | kept
            simulation = Simulation(config.replace(own), seed)
            log = simulation.run()
    except InputError as error:
        return Outcome(math.nan, failure=f"Refused: {error}", overrides=own)
    return Outcome(
        rms_error_m=summarise(log)["rms_error_m"],
        crashed=log.crashed,
        failure=log.failure,
        oscillation_m_s2=lasting_oscillation(log),
        rollbacks=sum(event.kind == "rollback" for event in log.events),
        false_alarm=simulation.flight.sensing_failed,
        overrides=own,
    )


def _kept(log: FlightLog) -> Overrides | None:
    """Return the settings that a tuning leaves, or None if it failed in its laps or crashed."""
    if log.crashed or (log.failure and (log.steps[:, RECORD.phase] == Phase.BEFORE).any()):
        return None
    decision = decide(log)
    if not decision.accepted:
        return {}
    gains = {f"gains.{name}": float(f"{gain:.4g}") for name, gain in decision.gains.items()}
    return UNSCALED | gains | learned_settings(log)


def tally(flown: Sequence[Flown], name: str) -> dict[str, Any]:
    """Return an entrant's counts and errors, over the cases that the gains held fixed survive.

    The mean leaves out the flights that failed. The median and the 95th percentile rank them last.
    """
    fair = [each for each in flown if each.outcomes[BASELINE].survived]
    faults = [fault for each in flown for fault in each.faults(name)]
    errors = np.array([_error(each.outcomes[name]) for each in fair])
    fixed = np.array([_error(each.outcomes[BASELINE]) for each in fair])
    finished = errors[np.isfinite(errors)]
    return {fault: faults.count(fault) for fault in FAULTS} | {
        "crashed_in_any_case": sum(each.outcomes[name].crashed for each in flown),
        "false_alarms_in_any_case": sum(each.outcomes[name].false_alarm for each in flown),
        "median_error_m": _median(errors),
        "mean_error_m": float(finished.mean()) if len(finished) else math.nan,
        "p95_error_m": float(np.percentile(errors, 95, method="higher")) if len(errors) else math.nan,
        "median_ratio": _median(errors) / _median(fixed),
        "median_ratio_per_case": _median(errors / fixed),
    }


def _error(outcome: Outcome) -> float:
    """A flight that failed ranks below every one that did not."""
    return outcome.rms_error_m if outcome.survived else math.inf


def _median(values: Any) -> float:
    return float(np.median(values)) if len(values) else math.nan
