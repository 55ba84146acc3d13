"""A flight's laps, their errors, and which of them may be compared."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ocp_ros.flights.log import FlightLog, once_per_flight
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.records import RECORD

LONGEST_GAP = 0.25  # s: a lap still counts if so much of its start or end was lost.
LONGEST_LAP = 120.0  # s: the most that a `LapStream` holds, so that the recorder's memory stays flat.
_LARGEST_JITTER = 0.05  # Of a lap: 50 ms of the shortest one. A larger step back is a new start.
_LEAST_SEEN = 0.5  # Of a lap, however short it is: with less, its error is not the lap's.
_SAME_LENGTH = 0.005  # m: sizes that are nearer than this are alike, however small they are.
_HOVER = 0.01  # m: a path that is smaller along every axis is a hover.
_SAME_PATH = 0.05  # Paths whose sizes, speeds or lap times differ by a larger share are not compared.


@dataclass(frozen=True)
class Lap:
    """One complete lap: its rows of `FlightLog.steps`, its RMS position error in m, and its gains halfway."""

    rows: slice
    rms_error: float
    gains: dict[str, float]
    calm: bool  # Whether it was flown with no oscillation and no rollback.


@dataclass(frozen=True)
class PathFlown:
    """The path as it was flown, after any shrinking or slowing."""

    size_m: tuple[float, ...]  # Along x, y and z.
    lap_s: float
    rms_speed_m_s: float

    @classmethod
    def of(cls, log: FlightLog, lap: Lap) -> PathFlown:
        steps = log.steps[lap.rows]
        size = np.ptp(steps[:, RECORD.target_position], axis=0)
        seconds = np.ptp(log.elapsed[lap.rows]) / np.ptp(steps[:, RECORD.lap])
        speed = rms(np.linalg.norm(steps[:, RECORD.target_velocity], axis=1))
        return cls(tuple(size.round(3).tolist()), round(float(seconds), 2), round(speed, 3))

    def is_like(self, other: PathFlown) -> bool:
        """Say whether errors on the two can be compared."""
        ours = (*self.size_m, self.lap_s, self.rms_speed_m_s)
        theirs = (*other.size_m, other.lap_s, other.rms_speed_m_s)
        return bool(np.allclose(ours, theirs, rtol=_SAME_PATH, atol=_SAME_LENGTH))

    def __str__(self) -> str:
        if max(self.size_m) < _HOVER:
            return "hover"
        return f"{' × '.join(f'{length:.2f}' for length in self.size_m)} m in {self.lap_s:.3g} s"


def rms(values: Array) -> float:
    """Return the root mean square of the finite values, or NaN if there is none."""
    values = values[np.isfinite(values)]
    return float(np.sqrt(np.mean(values**2))) if len(values) else math.nan


@once_per_flight
def complete_laps(log: FlightLog) -> list[Lap]:
    """Return the laps that were flown from start to end, over all of the flight's trajectories.

    Everything that shows laps to a user numbers them by their place in this list, from 1.
    """
    count = _lap_count(log)
    number = np.where(log.tracking, np.floor(count), -1)
    restarted = (np.diff(count) < 0) & log.tracking[1:]
    starts = (np.flatnonzero((np.diff(number) != 0) | restarted) + 1).tolist()
    laps = []
    for start, stop in zip([0, *starts], [*starts, len(count)], strict=True):
        if _is_whole(count, log.elapsed, start, stop):
            steps = log.steps[start:stop]
            calm = not (steps[:, RECORD.oscillation] >= 1).any() and not np.ptp(steps[:, RECORD.rollbacks])
            gains = by_name(steps[len(steps) // 2, RECORD.log_gains])
            laps.append(Lap(slice(start, stop), rms(log.error[start:stop]), gains, calm))
    return laps


def _lap_count(log: FlightLog) -> Array:
    """Return each step's count of laps, which then falls only where a trajectory ends or begins anew.

    As recorded, it also steps back a little when a stalled radio delivers its backlog.
    """
    count = np.nan_to_num(log.steps[:, RECORD.lap], nan=-1.0)
    restarts = np.flatnonzero((np.diff(count) < -_LARGEST_JITTER) | (np.diff(log.tracking) != 0)) + 1
    return np.concatenate([np.maximum.accumulate(part) for part in np.split(count, restarts)])


def _is_whole(count: Array, time: Array, start: int, stop: int) -> bool:
    """Say whether rows with one lap number reach from the lap's start to its end."""
    last = stop - 1
    if last <= start or count[start] < 0 or count[last] - count[start] < _LEAST_SEEN:
        return False
    seconds = time[last] - time[start]
    period = seconds / (count[last] - count[start])
    slack = 1.5 * seconds / (last - start)  # A step, and half of one for jitter.
    # A lap's edges fall between steps, so allow for the gap to the step beyond each of them.
    gap_before = min(time[start] - time[max(start - 1, 0)], LONGEST_GAP)
    gap_after = min(time[min(stop, len(count) - 1)] - time[last], LONGEST_GAP)
    missed_at_start = count[start] % 1 * period
    missed_at_end = (1 - count[last] % 1) * period
    return bool(missed_at_start <= gap_before + slack and missed_at_end <= gap_after + slack)


def path_flown(log: FlightLog) -> PathFlown | None:
    """Return the path of the flight's last complete lap. After a tuning, that is not the way home."""
    laps = complete_laps(log)
    measured = [lap for lap in laps if log.steps[lap.rows.start, RECORD.phase] == Phase.AFTER]
    return PathFlown.of(log, (measured or laps)[-1]) if laps else None


class LapStream:
    """Cuts steps, as they arrive, into stretches that each end with a lap. It holds only the present one."""

    def __init__(self) -> None:
        self._batches: list[Array] = []

    def add(self, steps: Array) -> FlightLog | None:
        """Take rows of `RECORD`, and return the stretch that they finish, if any."""
        self._batches.append(steps)
        oldest = self._batches[0][-1]
        newest = steps[-1]
        if max(oldest[RECORD.lap], steps[:, RECORD.lap].max()) < 0:
            self._batches = [steps]
            return None
        same_lap = np.floor(newest[RECORD.lap]) == np.floor(oldest[RECORD.lap])
        if same_lap and abs(newest[RECORD.time] - oldest[RECORD.time]) <= LONGEST_LAP:
            return None
        stretch = np.concatenate(self._batches)
        self._batches = [steps]
        return FlightLog({}, stretch)
