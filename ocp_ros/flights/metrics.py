"""How well a flight tracked, and which of its gains are worth keeping."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ocp_ros.flights.log import FlightLog
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission import Phase, compare_laps
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Mode
from ocp_ros.settings.catalog.controller import GAIN_NAMES

LONGEST_GAP = 0.25  # s: a lap still counts if so much of its start or end was lost.
LONGEST_LAP = 120.0  # s: the most that a `LapStream` holds.


@dataclass(frozen=True)
class Lap:
    """One complete lap: its rows of `FlightLog.steps`, its RMS position error in m, and its gains halfway."""

    rows: slice
    rms_error: float
    gains: dict[str, float]


def rms(values: Array) -> float:
    """Return the root mean square of the finite values, or NaN if there is none."""
    values = values[np.isfinite(values)]
    return float(np.sqrt(np.mean(values**2))) if len(values) else math.nan


def complete_laps(log: FlightLog) -> list[Lap]:
    """Return the laps that were flown from start to end, over all of the flight's trajectories."""
    lap, time = log.steps[:, RECORD.lap], log.elapsed
    number = np.where(log.tracking, np.floor(lap), -1)
    starts = np.flatnonzero((np.diff(number) != 0) | ((np.diff(lap) < 0) & log.tracking[1:])) + 1
    laps = []
    for start, stop in zip([0, *starts], [*starts, len(lap)], strict=True):
        last = stop - 1
        if last <= start or number[start] < 0 or lap[last] <= lap[start]:
            continue
        seconds = time[last] - time[start]
        period, step = seconds / (lap[last] - lap[start]), seconds / (last - start)
        # A lap's edges fall between steps, so allow for the gap to the step beyond each of them.
        before = time[start] - time[max(start - 1, 0)]
        after = time[min(stop, len(lap) - 1)] - time[last]
        missing = (lap[start] - number[start]) * period, (number[start] + 1 - lap[last]) * period
        if all(
            m <= min(gap, LONGEST_GAP) + 1.5 * step for m, gap in zip(missing, (before, after), strict=True)
        ):
            gains = named_gains(log.steps[(start + stop) // 2, RECORD.log_gains])
            laps.append(Lap(slice(int(start), int(stop)), rms(log.error[start:stop]), gains))
    return laps


class LapStream:
    """Cuts steps, as they arrive, into stretches that each end with a lap. It holds only the present one."""

    def __init__(self) -> None:
        self._batches: list[Array] = []

    def add(self, steps: Array) -> FlightLog | None:
        """Take rows of `RECORD`, and return the stretch that they finish, if any."""
        self._batches.append(steps)
        oldest, newest = self._batches[0][-1], steps[-1]
        laps = steps[:, RECORD.lap]
        if max(oldest[RECORD.lap], laps.max()) < 0:
            self._batches = [steps]
        elif (
            np.floor(newest[RECORD.lap]) != np.floor(oldest[RECORD.lap])
            or abs(newest[RECORD.time] - oldest[RECORD.time]) > LONGEST_LAP
        ):
            stretch, self._batches = np.concatenate(self._batches), [steps]
            return FlightLog({}, stretch)
        return None


def best_calm_lap(log: FlightLog) -> Lap | None:
    """Return the complete lap with the lowest error, among those with no oscillation."""
    calm = [lap for lap in complete_laps(log) if not (log.steps[lap.rows, RECORD.oscillation] >= 1).any()]
    return min(calm, key=lambda lap: lap.rms_error, default=None)


def named_gains(log_gains: Array) -> dict[str, float]:
    """Return gains by name, from their logarithms, to twelve digits so that 4 reads as 4."""
    return {name: float(f"{gain:.12g}") for name, gain in zip(GAIN_NAMES, np.exp(log_gains), strict=True)}


def best_gains(log: FlightLog) -> dict[str, float]:
    """Return the gains to fly next, or nothing if the controller never ran.

    They are the last tuned ones in the air, unless the flight crashed, failed or ended in oscillation.
    In that case they are those from the middle of its best calm lap, or else its starting gains.
    A tuning flight that was flown to its end keeps its result only if that was better.
    """
    if not len(log.steps):
        return {}
    if (tuning := compare_laps(log.steps)) and log.steps[log.tracking, RECORD.phase][-1] == Phase.AFTER:
        return tuning.gains if tuning.better else named_gains(log.steps[0, RECORD.log_gains])
    airborne = np.flatnonzero(log.steps[:, RECORD.mode] != Mode.GROUNDED)
    last = airborne[-1] if len(airborne) else len(log.steps) - 1
    end = log.elapsed[log.tracking][-1] if log.tracking.any() else log.elapsed[last]
    ending = log.steps[np.searchsorted(log.elapsed, end - 1) : last + 1]
    if log.crashed or log.failure or (ending[:, RECORD.oscillation] >= 1).any():
        best = best_calm_lap(log)
        return best.gains if best else named_gains(log.steps[0, RECORD.log_gains])
    # The gains in force may be the starting ones, flown for a comparison.
    return named_gains(log.steps[last, RECORD.wanted_log_gains])


def saturated_fraction(log: FlightLog) -> float:
    """Return the share of steps with the thrust at a limit: on the trajectory, or else in the air."""
    flown = log.tracking if log.tracking.any() else log.steps[:, RECORD.mode] != Mode.GROUNDED
    return float(log.steps[flown, RECORD.saturated].mean()) if flown.any() else 0.0


def summarise(log: FlightLog) -> dict[str, Any]:
    """Return a flight's result. Errors cover the time on the trajectory, and are NaN if there was none."""
    error, tracked = log.error[log.tracking], log.tracking
    summary = {
        "crashed": bool(log.crashed),
        "failure": log.failure,
        "rms_error_m": rms(error),
        "max_error_m": float(error.max()) if len(error) else math.nan,
        "lap_rms_error_m": [lap.rms_error for lap in complete_laps(log)],
        "tracked_s": float(np.diff(log.elapsed)[tracked[:-1]].sum()),
        "saturated_fraction": saturated_fraction(log),
        "gains": best_gains(log),
    }
    return summary | _timing(log) | log.facts


def _timing(log: FlightLog) -> dict[str, float]:
    """Return the loop's rate and latency, for a flight in real time."""
    latency = log.steps[:, RECORD.latency]
    if not (latency > 0).any() or log.elapsed[-1] <= 0:
        return {}
    return {
        "rate_hz": float((len(latency) - 1) / log.elapsed[-1]),
        "latency_p99_ms": 1e3 * float(np.percentile(latency[latency > 0], 99)),
    }
