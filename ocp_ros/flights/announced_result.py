"""A tuning's result as the controller announced it, for a recording that has lost some of the laps.

The controller compares the laps on every one of its steps, so a starved recorder does not change the verdict.
"""

from __future__ import annotations

import re

from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.improvement import Improvement
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.tuning_result import TuningResult, is_calm, last_tuning, usable_error
from ocp_ros.quadrotor.records import RECORD

# Parts of `TuningResult`'s text.
_ERRORS = re.compile(r"Before: ([\d.]+) mm\. After: ([\d.]+) mm\.")
_INTERVAL = re.compile(r"interval ([\d.]+) to ([\d.]+\d)")
_JUST_ABOVE_ONE = 1.001  # The lower end of an interval that was kept, but is printed as 1.00.


def announced_result(log: FlightLog) -> TuningResult | None:
    """Return it, or None without the announcement, or without a step of each side to give the gains."""
    steps = log.steps[last_tuning(log.steps)]
    is_after = steps[:, RECORD.phase] == Phase.AFTER
    steps_before = steps[steps[:, RECORD.phase] == Phase.BEFORE]
    steps_after = steps[is_after]
    text = next((event.message for event in reversed(log.events) if event.kind == "tuned"), "")
    errors = _ERRORS.match(text)
    if not (errors and len(steps_before) and len(steps_after)):
        return None
    before, after = (float(millimetres) / 1000 for millimetres in errors.groups())
    return TuningResult(
        before=before,
        after=after,
        improvement=_improvement(text, before / after),
        gains=by_name(steps_after[-1, RECORD.wanted_log_gains]),
        starting_gains=by_name(steps_before[-1, RECORD.log_gains]),
        calm="oscillated" not in text and is_calm(steps[is_after.argmax() :]),
        lowered=bool(steps_before[-1, RECORD.rollbacks] != steps[0, RECORD.rollbacks]),
        alike=True,
        usable_error=usable_error(steps_after),
    )


def _improvement(text: str, ratio: float) -> Improvement:
    """A result that was dropped for another reason states no interval, and gets one that decides nothing."""
    if not (interval := _INTERVAL.search(text)):
        return Improvement(ratio, min(ratio, 1.0), max(ratio, 1.0))
    low, high = map(float, interval.groups())
    if "times worse" in text:
        return Improvement(1 / ratio, max(low, _JUST_ABOVE_ONE), high).inverse()
    if "times better" in text:
        return Improvement(ratio, max(low, _JUST_ABOVE_ONE), high)
    return Improvement(ratio, low, high)
