"""A flight in one sentence, which claims no more than its laps showed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ocp_ros.flights.acceptance import Decision, decide, is_tuning_flight
from ocp_ros.flights.estimates import length_text
from ocp_ros.flights.laps import complete_laps, rms
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.trend import Trend, trend
from ocp_ros.quadrotor.improvement import Improvement
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.tuning_result import SETTLING, Outcome, TuningResult, last_tuning, usable_error
from ocp_ros.quadrotor.records import RECORD

Tone = Literal["good", "neutral", "bad"]

_NOTICEABLE = 1.2  # A smaller ratio of two errors is within what laps scatter.


@dataclass(frozen=True)
class Verdict:
    """A headline, and the figures behind it."""

    tone: Tone
    headline: str
    detail: str


def verdict(log: FlightLog) -> Verdict:
    """Compare a tuning flight's laps after with those before, and any other's last laps with its first."""
    overall = f"RMS error on the trajectory: {length_text(rms(log.error[log.tracking]))}."
    if log.crashed or log.failure:
        reason = f"{log.failure[0].upper()}{log.failure[1:].rstrip('.')}. " if log.failure else ""
        headline = "The vehicle crashed" if log.crashed else "The flight ended early"
        return Verdict("bad", headline, f"{reason}{overall if log.tracking.any() else ''}".strip())
    if log.hovering.any() and not log.tracking.any():
        headline = f"It hovered to {length_text(rms(log.error[log.hovering]))} RMS"
        return Verdict(
            "neutral", headline, "A hover has no laps to compare, so nothing is claimed of the gains."
        )
    if not log.tracking.any():
        return Verdict("neutral", "No trajectory was flown", "Errors are measured after the entry ramp.")
    decision = decide(log)
    if decision.tuning:
        return _of_tuning(log, decision, decision.tuning)
    if is_tuning_flight(log):
        return Verdict(
            "neutral", "The tuning was not finished", f"{decision.reason} The starting gains stay."
        )
    if error := unusable_error(log):
        return Verdict("bad", f"The vehicle ended {length_text(error)} off its path", overall)
    if (change := trend(log)) is None:
        return Verdict("neutral", "Too short to compare laps", overall)
    result = _of_trend(log, change)
    fate = "" if decision.accepted else f" The gains are not accepted. {decision.reason}"
    return Verdict(result.tone, result.headline, f"{result.detail} {overall}{fate}")


def unusable_error(log: FlightLog) -> float | None:
    """Return the RMS error of the last lap, or of all if none is whole, if it is too large to fly on."""
    if not log.tracking.any():
        return None
    laps = complete_laps(log)
    rows = laps[-1].rows if laps else log.tracking
    error = rms(log.error[rows])
    return error if error > usable_error(log.steps[rows]) else None


def _of_tuning(log: FlightLog, decision: Decision, result: TuningResult) -> Verdict:
    before = f"{length_text(result.before)} on the starting gains"
    if result.lowered:
        before = (
            f"{length_text(result.before)} at best before tuning (the guard had to lower the starting gains)"
        )
    elif not result.alike:
        before = (
            f"{length_text(result.before)} in the starting gains' best lap (the wind or the load changed)"
        )
    sentences = [f"{before}, {length_text(result.after)} on the tuned ones.", decision.reason]
    sentences.append("They are saved." if decision.accepted else "The starting gains stay.")
    if log.setting("estimator.method") != "none":
        sentences.append("The estimator ran on both sides, so its share is not in this.")
        settling = _error_while_settling(log)
        if settling > _NOTICEABLE * result.before and not result.lowered:
            sentences.append(f"While it settled, the starting gains gave {length_text(settling)}.")
    headlines: dict[Outcome, tuple[Tone, str]] = {
        Outcome.BETTER: ("good", f"The tuned gains track {result.improvement.ratio:.1f}× better"),
        Outcome.WORSE: ("bad", f"The tuned gains track {1 / result.improvement.ratio:.1f}× worse"),
        Outcome.UNDECIDED: ("neutral", "These laps cannot tell which gains are better"),
        Outcome.UNCHANGED: ("neutral", "The gains did not change"),
        Outcome.OSCILLATED: ("bad", "The tuned gains oscillated"),
        Outcome.INACCURATE: ("bad", f"The tuned gains leave an error of {length_text(result.after)}"),
    }
    return Verdict(*headlines[result.outcome], " ".join(sentences))


def _error_while_settling(log: FlightLog) -> float:
    """Return the RMS error, by the estimate, of the seconds on the path before a tuning's first lap."""
    rows = last_tuning(log.steps)
    first = rows.start + int(np.argmax(log.steps[rows, RECORD.phase] == Phase.BEFORE))
    start = np.searchsorted(log.elapsed, log.elapsed[first] - SETTLING)
    return rms(log.estimated_error[start:first])


def _of_trend(log: FlightLog, change: Trend) -> Verdict:
    *others, last = change.last_laps
    laps = f"laps {', '.join(map(str, others))} and {last}" if others else f"lap {last}"
    errors = f"{length_text(change.first)} in lap 1, {length_text(change.last)} in {laps}."
    if change.left_out and change.alike:
        errors += " Laps on another path, in other wind or with another load are left out."
    estimating = log.setting("estimator.method") != "none"
    if not change.gains_moved:
        return _of_unchanged_gains(change, errors, estimating)
    if change.lowered and not change.worse:
        detail = f"{errors} Lap 1 did not fly on the starting gains, so it is no measure of them."
        return Verdict("neutral", "The guard lowered the starting gains", detail)
    if not change.alike:
        detail = f"{errors} No later lap had the first one's wind and load, so the two are not compared."
        return Verdict("neutral", "The conditions changed in flight", detail)
    if change.better:
        cause = "The estimator was off, so this is the work of the gains."
        if estimating:
            cause = "The gains and the estimator adapted together. A tuning flight measures the gains alone."
        detail = f"{errors} {_ratio_text(change.improvement)} {cause}"
        return Verdict("good", f"Tracking got {change.improvement.ratio:.1f}× better", detail)
    if change.worse:
        worse = change.improvement.inverse()
        return Verdict("bad", f"Tracking got {worse.ratio:.1f}× worse", f"{errors} {_ratio_text(worse)}")
    detail = f"{errors} {_ratio_text(change.improvement)}"
    return Verdict("neutral", "These laps show no clear change", detail)


def _of_unchanged_gains(change: Trend, errors: str, estimating: bool) -> Verdict:
    if not change.alike:
        cause = "The wind or the load changed between them."
    elif change.improvement.better and estimating:
        cause = f"That fall, by {change.improvement.ratio:.1f} times, came as the estimator settled."
    elif change.improvement.better or change.worse:
        cause = "The difference comes from the air, the battery or the sensing."
    else:
        cause = "They differ by no more than laps scatter."
    tone: Tone = "bad" if change.worse else "neutral"
    return Verdict(tone, "The gains did not change", f"{errors} {cause}")


def _ratio_text(change: Improvement) -> str:
    return f"Their ratio is {change.ratio:.1f} ({change.interval_text})."
