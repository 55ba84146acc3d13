"""What a tuning flight showed, and so whether its gains are kept.

The controller in flight, the console, the report and every export all ask `compare_laps`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.improvement import Improvement, improvement
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.tuning_conditions import same_conditions
from ocp_ros.quadrotor.records import RECORD, Activity
from ocp_ros.quadrotor.signals import Mode

TUNING_PHASES = (Phase.BEFORE, Phase.TUNING, Phase.AFTER)
SETTLED = (Activity.CONVERGED, Activity.SLOW_RATE_LOOP)  # In either, the gains have stopped moving.
SETTLING = 4.0  # s on the path before any lap counts: the estimators settle, so only the gains differ.
LEAST_LAPS = 2  # On each side of a comparison: one short lap says nothing of its scatter.
LONG_LAP = 16.0  # s: one such lap a side is enough, since its parts show the scatter.
# A gain that moved by less than this factor cannot have changed the error by as much as laps scatter.
UNMOVED = 1.05
_WHOLE_LAP = 0.9  # Of a lap: it still counts if the rest was lost on the link.
_USABLE_ERROR = 0.10  # m RMS: twice what a Crazyflie's stock controllers give on the tuning figure-8.
_USABLE_SHARE = 0.1  # Of a path's RMS radius, where that is more.
_UNLOWERED_SPAN = 4.0  # s before the guard first acted, which stand for the starting gains,
_UNLOWERED_LEAST = 0.5  # if they flew for at least this long.
# The phases that lead up to a tuning's laps. Any other belongs to whatever was flown before it.
_LEAD_IN = (Phase.TAKE_OFF, Phase.HOVER, Phase.ENTRY, Phase.EXIT)
_SOMETHING_ELSE = (Phase.TAKE_OFF, Phase.TRAJECTORY, Phase.STREAM)  # These end a tuning that was broken off.


class Outcome(str, Enum):
    """How a tuning ended. Only `BETTER` keeps its gains."""

    BETTER = "better"
    UNCHANGED = "unchanged"  # No gain moved.
    UNDECIDED = "undecided"  # The laps scatter by more than they differ.
    WORSE = "worse"
    OSCILLATED = "oscillated"  # While they were measured, or at any time up to the touchdown.
    INACCURATE = "inaccurate"  # Whatever the starting gains gave, this error is too large to fly on.


@dataclass(frozen=True)
class TuningResult:
    """RMS position errors, in m, on the starting gains and on the tuned ones, by the best estimate."""

    before: float
    after: float
    improvement: Improvement
    gains: dict[str, float]  # The tuned ones.
    starting_gains: dict[str, float]  # Those of the laps before.
    calm: bool  # Whether the tuned gains flew with no oscillation and no rollback.
    lowered: bool  # Whether the guard changed the starting gains. `before` is then the best that was seen.
    alike: bool  # Whether all laps had the same wind and load. If not, `before` is the best lap's.
    usable_error: float  # m: the most that a result may have.

    @property
    def outcome(self) -> Outcome:
        if not self.calm:
            return Outcome.OSCILLATED
        if self.after > self.usable_error:
            return Outcome.INACCURATE
        if not gains_moved(self.starting_gains, self.gains):
            return Outcome.UNCHANGED
        if self.improvement.better:
            return Outcome.BETTER
        return Outcome.WORSE if self.improvement.worse else Outcome.UNDECIDED

    @property
    def better(self) -> bool:
        return self.outcome is Outcome.BETTER

    @property
    def reason(self) -> str:
        """Say in a sentence why the gains are kept or not."""
        change = self.improvement
        if self.outcome is Outcome.BETTER:
            return f"The tuned gains track {change.ratio:.1f} times better ({change.interval_text})."
        if self.outcome is Outcome.WORSE:
            change = change.inverse()
            return f"The tuned gains track {change.ratio:.1f} times worse ({change.interval_text})."
        if self.outcome is Outcome.UNDECIDED:
            ratio = f"before over after is {change.ratio:.2f}, {change.interval_text}"
            return f"These laps cannot tell whether the tuned gains are better: {ratio}."
        if self.outcome is Outcome.UNCHANGED:
            return "The gains did not change, so any difference between the laps is not theirs."
        if self.outcome is Outcome.INACCURATE:
            limit = f"{100 * self.usable_error:.0f} cm"
            return f"The tuned gains leave an error of {100 * self.after:.0f} cm, and {limit} is the limit."
        return "The tuned gains oscillated before the vehicle had landed."

    def __str__(self) -> str:
        """Return the event that announces it. `flights.announced_result` reads that back."""
        errors = f"Before: {1000 * self.before:.2f} mm. After: {1000 * self.after:.2f} mm."
        fate = "They are kept, if the landing is calm." if self.better else "The starting gains stay."
        return f"{errors} {self.reason} {fate}"


def compare_laps(steps: Array) -> TuningResult | None:
    """Return the result of the last tuning in a table of records, or None if it was not flown to its end."""
    steps = steps[last_tuning(steps)]
    before_rows = _rows_of(steps, Phase.BEFORE)
    after_rows = _rows_of(steps, Phase.AFTER)
    before = _laps(steps[before_rows])
    after = _laps(steps[after_rows])
    if not (before and after):
        return None
    lap_seconds = float(np.ptp(after[0][:, RECORD.time]))
    if min(len(before), len(after)) < LEAST_LAPS and lap_seconds < _WHOLE_LAP * LONG_LAP:
        return None
    errors_before = [distance_from_target(lap) for lap in before]
    errors_after = [distance_from_target(lap) for lap in after]
    alike = all(same_conditions(before[0], lap) for lap in [*before[1:], *after])
    if not alike:  # A gust front, or a load that fell off, must not count against the starting gains.
        errors_before = sorted(errors_before, key=_rms)[:LEAST_LAPS]
    error_before = _rms(np.concatenate(errors_before))
    change = improvement(errors_before, errors_after, lap_seconds)

    rollbacks = steps[: before_rows.stop, RECORD.rollbacks]
    lowered = bool(rollbacks[-1] != rollbacks[0])
    fair_before = error_before if alike and not lowered else min(map(_rms, errors_before))
    if lowered:  # Lowered gains track worse than the user's own did, and so does a lap in which they swung.
        unlowered = steps[: np.argmax(rollbacks != rollbacks[0])]
        fair_before = min(fair_before, _error_before_the_guard(unlowered))

    return TuningResult(
        before=fair_before,
        after=_rms(np.concatenate(errors_after)),
        improvement=change.scaled(fair_before / error_before),
        gains=by_name(after[-1][-1, RECORD.log_gains]),
        starting_gains=by_name(before[-1][-1, RECORD.log_gains]),
        calm=is_calm(steps[after_rows.start :]),
        lowered=lowered,
        alike=alike,
        usable_error=usable_error(after[-1]),
    )


def last_tuning(steps: Array) -> slice:
    """Return the rows of the last tuning, from its lead-in to its touchdown. They are none if none began."""
    phase = steps[:, RECORD.phase]
    measured = np.flatnonzero(phase == Phase.BEFORE)
    if not len(measured):
        return slice(0, 0)
    last = measured[-1]
    first = measured[np.diff(measured, prepend=-2) > 1][-1]  # An earlier tuning may have been broken off.
    others = np.flatnonzero(~np.isin(phase[:first], _LEAD_IN))
    start = others[-1] + 1 if len(others) else 0
    stop = _first_row_of(phase, last, _SOMETHING_ELSE)
    if (
        phase[last:stop] == Phase.AFTER
    ).any():  # Its result stands whatever is flown next, such as the way home.
        stop = _first_row_of(phase, last, (Phase.TAKE_OFF,))
    return slice(int(start), stop)


def _first_row_of(phase: Array, start: int, phases: tuple[Phase, ...]) -> int:
    """Return the first row from `start` on that is in one of `phases`, or else the number of rows."""
    rows = np.flatnonzero(np.isin(phase[start:], phases))
    return int(start + rows[0]) if len(rows) else len(phase)


def asked_position(steps: Array) -> Array:
    """Return where the user asked the vehicle to be. The target differs where a corner was rounded."""
    target = steps[:, RECORD.target_position]
    asked = steps[:, RECORD.asked_position]
    recorded = np.isfinite(asked).all(axis=1, keepdims=True) & asked.any(axis=1, keepdims=True)
    return np.where(recorded, asked, target)


def distance_from_target(steps: Array) -> Array:
    """Return each step's error by the best estimate of the position, in m."""
    return np.linalg.norm(steps[:, RECORD.position] - asked_position(steps), axis=1)


def usable_error(steps: Array) -> float:
    """Return the largest RMS error, in m, at which gains count as flying this path at all."""
    radius = math.sqrt(steps[:, RECORD.target_position].var(axis=0).sum())
    return max(_USABLE_ERROR, _USABLE_SHARE * radius)


def gains_moved(first: dict[str, float], second: dict[str, float], factor: float = UNMOVED) -> bool:
    """Say whether any gain differs by more than `factor`."""
    return any(abs(math.log(second[name] / first[name])) > math.log(factor) for name in first)


def _rows_of(steps: Array, phase: Phase) -> slice:
    """Return the rows of a phase that came once. A slice copies nothing, and this runs in the loop."""
    rows = np.flatnonzero(steps[:, RECORD.phase] == phase)
    return slice(int(rows[0]), int(rows[-1]) + 1) if len(rows) else slice(0, 0)


def _laps(steps: Array) -> list[Array]:
    """Split the records of one phase into its whole laps."""
    if not len(steps):
        return []
    starts = np.flatnonzero(np.diff(np.floor(steps[:, RECORD.lap]))) + 1
    return [lap for lap in np.split(steps, starts) if np.ptp(lap[:, RECORD.lap]) > _WHOLE_LAP]


def _error_before_the_guard(steps: Array) -> float:
    """Return the RMS error of the last seconds in the air, or infinity if there were too few."""
    airborne = steps[steps[:, RECORD.mode] != Mode.GROUNDED]
    time = airborne[:, RECORD.time]
    if not len(time) or time[-1] - time[0] < _UNLOWERED_LEAST:
        return math.inf
    return _rms(distance_from_target(airborne[time > time[-1] - _UNLOWERED_SPAN]))


def is_calm(steps: Array) -> bool:
    """Say whether these steps were flown with no oscillation and no rollback."""
    airborne = steps[:, RECORD.mode] != Mode.GROUNDED
    oscillated = (steps[airborne, RECORD.oscillation] >= 1).any()
    return not oscillated and bool(np.ptp(steps[:, RECORD.rollbacks]) == 0)


def _rms(values: Array) -> float:
    return math.sqrt(np.mean(values**2))
