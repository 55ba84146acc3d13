"""Whether an ordinary flight's last laps tracked better than its first, comparing like with like."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ocp_ros.flights.laps import PathFlown, complete_laps, rms
from ocp_ros.flights.log import FlightLog, once_per_flight
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.improvement import Improvement, improvement
from ocp_ros.quadrotor.mission.tuning_conditions import same_conditions
from ocp_ros.quadrotor.mission.tuning_result import gains_moved
from ocp_ros.quadrotor.records import RECORD

_MOST_LAST_LAPS = 3  # Enough to show their scatter; earlier ones may be from before the gains settled.
_NOTICEABLE = 0.002  # m: a smaller rise of the error is below what positioning resolves.


@dataclass(frozen=True)
class Trend:
    """The first lap against the last ones that were flown on the same path and in the same conditions."""

    first: float  # m, RMS.
    last: float
    last_laps: list[int]  # Their numbers.
    improvement: Improvement
    gains_moved: bool
    lowered: bool  # Whether the guard had acted by the end of the first lap, which then flatters the rest.
    alike: bool  # False if no later lap had the first one's wind and load, so that nothing may be claimed.
    left_out: bool  # Whether some laps were on another path or in other conditions.

    @property
    def better(self) -> bool:
        return self.alike and not self.lowered and self.improvement.better

    @property
    def worse(self) -> bool:
        return self.alike and self.improvement.worse and self.last > self.first + _NOTICEABLE


@once_per_flight
def trend(log: FlightLog) -> Trend | None:
    """Return the flight's trend, or None if it flew no path twice."""
    laps = complete_laps(log)
    paths = [PathFlown.of(log, lap) for lap in laps]
    on_path = [number for number, path in enumerate(paths[1:], 2) if paths[0].is_like(path)]
    if not on_path:
        return None
    first = laps[0]
    records = [log.steps[lap.rows] for lap in laps]
    alike = [number for number in on_path if same_conditions(records[0], records[number - 1])]
    later = alike or on_path
    count = min(max((len(later) + 1) // 3, 1), _MOST_LAST_LAPS)  # The last third of the laps.
    last_laps = [laps[number - 1] for number in later[-count:]]
    last_errors = [log.error[lap.rows] for lap in last_laps]
    rollbacks = log.steps[:, RECORD.rollbacks]
    return Trend(
        first=first.rms_error,
        last=rms(np.concatenate(last_errors)),
        last_laps=later[-count:],
        improvement=improvement([log.error[first.rows]], last_errors, paths[0].lap_s),
        gains_moved=gains_moved(by_name(log.steps[first.rows.start, RECORD.log_gains]), last_laps[-1].gains),
        lowered=bool(rollbacks[first.rows.stop - 1] > rollbacks[0]),
        alike=bool(alike),
        left_out=len(later) < len(laps) - 1,
    )
