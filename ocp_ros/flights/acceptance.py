"""Which gains a flight leaves, and whether it showed them fit to fly again and to export."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ocp_ros.flights.announced_result import announced_result
from ocp_ros.flights.estimates import length_text
from ocp_ros.flights.laps import Lap, complete_laps, rms
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.trend import trend
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.tuning_result import (
    TuningResult,
    compare_laps,
    gains_moved,
    last_tuning,
    usable_error,
)
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Mode

_ALIKE = 1.25  # Gains within this factor of some that oscillated have no more margin than those had.
_ENDING = 1.0  # s of the trajectory that, with the landing, count as the flight's ending.


@dataclass(frozen=True)
class Decision:
    """The gains to fly next. They are the flight's result if `accepted`, and otherwise a safe fallback."""

    gains: dict[str, float]  # Empty if the controller never ran.
    accepted: bool
    reason: str  # A sentence.
    tuned: bool = False  # Whether they are accepted and differ from those that the flight began with.
    rms_error: float | None = None  # m, by the estimate: what accepted gains were measured to give.
    tuning: TuningResult | None = None  # Of a tuning flight that was flown to its end.


def decide(log: FlightLog) -> Decision:
    """Judge a flight. Gains that the guard rejected at any time up to the touchdown are never returned."""
    if not len(log.steps):
        return Decision({}, False, "The controller never ran.")
    return _decide_tuning(log) if is_tuning_flight(log) else _decide_ordinary(log)


def is_tuning_flight(log: FlightLog) -> bool:
    """Say whether the last take-off in the log went on to a tuning's laps."""
    rows = last_tuning(log.steps)
    return rows.stop == len(log.steps) > 0


def unreported_fault(log: FlightLog) -> str | None:
    """Return what went wrong in a flight that calls itself a success, from its events and its true path."""
    if log.crashed or log.failure:
        return None
    for event in log.events:
        if event.kind in ("failsafe", "cut"):
            return event.message
    landing = log.steps[:, RECORD.phase] == Phase.LANDING  # Its target goes on below the floor.
    errors = log.error[(log.steps[:, RECORD.mode] != Mode.GROUNDED) & ~landing]
    if log.truth is not None and errors.max(initial=0) > log.setting("safety.max_error"):
        return f"The vehicle was truly {length_text(errors.max())} from its target, and no failsafe saw it."
    return None


def best_calm_lap(log: FlightLog) -> Lap | None:
    """Return the calm lap with the lowest error, leaving out any whose gains oscillated later."""
    oscillating = np.flatnonzero(_oscillating(log.steps))
    onsets = oscillating[np.diff(oscillating, prepend=-2) > 1]

    def rejected(lap: Lap) -> bool:
        later = log.steps[onsets[onsets >= lap.rows.stop], RECORD.log_gains]
        return any(not gains_moved(lap.gains, by_name(log_gains), _ALIKE) for log_gains in later)

    laps = sorted((lap for lap in complete_laps(log) if lap.calm), key=lambda lap: lap.rms_error)
    return next((lap for lap in laps if not rejected(lap)), None)


def _decide_tuning(log: FlightLog) -> Decision:
    steps = log.steps[last_tuning(log.steps)]
    result = (log.unrecorded_fraction > 0 and announced_result(log)) or compare_laps(log.steps)
    # Not the flight's first gains: in a hover before the tuning, the tuner or the user may have moved them.
    fallback = _starting_gains(steps[np.argmax(steps[:, RECORD.phase] == Phase.BEFORE) :])
    if log.crashed:
        return Decision(fallback, False, "The vehicle crashed.", tuning=result)
    if result is None:
        return Decision(fallback, False, "The flight ended before the tuned gains were measured.")
    if not result.better:
        return Decision(fallback, False, result.reason, tuning=result)
    if log.failure:
        return Decision(fallback, False, f"The flight did not end well: {log.failure}", tuning=result)
    return Decision(result.gains, True, result.reason, tuned=True, rms_error=result.after, tuning=result)


def _decide_ordinary(log: FlightLog) -> Decision:
    airborne = np.flatnonzero(log.steps[:, RECORD.mode] != Mode.GROUNDED)
    last = airborne[-1] if len(airborne) else len(log.steps) - 1
    end = log.elapsed[log.tracking][-1] if log.tracking.any() else log.elapsed[last]
    ending = log.steps[np.searchsorted(log.elapsed, end - _ENDING) : last + 1]
    if log.crashed or log.failure:
        return _fall_back(log, f"The flight ended early: {log.failure or 'the vehicle crashed.'}")
    if _oscillating(ending).any():
        return _fall_back(log, "The last gains oscillated before the vehicle had landed.")
    # The gains in force may be the starting ones, flown for a comparison.
    gains = by_name(log.steps[last, RECORD.wanted_log_gains])
    laps = complete_laps(log)
    if not laps:
        return Decision(gains, False, "No whole lap was flown, so the gains were not measured.")
    rows = laps[-1].rows
    error = rms(log.estimated_error[rows])
    if error > usable_error(log.steps[rows]):
        return _fall_back(log, f"The last lap's error of {length_text(error)} is too large to fly on.")
    if not laps[-1].calm:
        return Decision(gains, False, "The guard acted in the last lap, and no whole lap was flown since.")
    change = trend(log)
    if change and change.worse and change.gains_moved:
        return _fall_back(log, "Tracking got worse while the gains moved.")
    tuned = gains_moved(by_name(log.steps[0, RECORD.log_gains]), gains)
    reason = f"The last lap was calm, with an error of {length_text(error)} by the estimate."
    return Decision(gains, True, reason, tuned=tuned, rms_error=error)


def _fall_back(log: FlightLog, reason: str) -> Decision:
    lap = best_calm_lap(log)
    return Decision(lap.gains if lap else _starting_gains(log.steps), False, reason)


def _starting_gains(steps: Array) -> dict[str, float]:
    """Return the first gains or, if those oscillated, the ones that the guard put in their place."""
    gains = by_name(steps[0, RECORD.wanted_log_gains])
    for row in np.flatnonzero(np.diff(steps[:, RECORD.rollbacks]) > 0):
        if not gains_moved(gains, by_name(steps[row, RECORD.log_gains]), _ALIKE):
            gains = by_name(steps[row + 1, RECORD.wanted_log_gains])
    return gains


def _oscillating(steps: Array) -> Array:
    """Return for each step whether the guard's monitor was over its limit in the air, or the guard acted."""
    over_limit = (steps[:, RECORD.oscillation] >= 1) & (steps[:, RECORD.mode] != Mode.GROUNDED)
    rollbacks = steps[:, RECORD.rollbacks]
    return over_limit | (np.diff(rollbacks, prepend=rollbacks[:1]) > 0)
