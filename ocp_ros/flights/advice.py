"""What to do next, where a flight's data supports it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ocp_ros.flights import condition
from ocp_ros.flights.acceptance import decide, is_tuning_flight
from ocp_ros.flights.estimates import length_text
from ocp_ros.flights.findings import PAST_THE_LIMIT, over_radio
from ocp_ros.flights.laps import complete_laps, rms
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import saturated_fraction
from ocp_ros.flights.tuner_states import share_of, tuner_states
from ocp_ros.flights.verdict import unusable_error
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission.tuning_result import SETTLED, Outcome
from ocp_ros.quadrotor.records import RECORD, UPDATE, Activity
from ocp_ros.settings.catalog.controller import CASCADE_GAINS
from ocp_ros.settings.catalog.tuner import UNGUARDED

_OFTEN = 0.05  # Of the time: saturation, lost states or a starved tuner begin to show in the error here.
_MISSED = 0.01  # Of the states, left without a command: a hundred times an idle machine's share.
_UNANNOUNCED = 0.2  # Of the profile's mass: more than a healthy vehicle's thrust differs from its profile's.
_LONG_DELAY = 0.035  # s: half as much again as one radio with one vehicle gives.
_MISPLACED = 0.005  # m: a position estimate that is nearer than this is as good as motion capture gets.
_MOST_OF_IT = 0.7  # Of an RMS error, which is half of its square.
_STILL_FALLING = 0.8  # The last lap's error over the best before it: a larger fall than laps scatter by.
_UNSTABLE_START = 3.0  # Times the limit on the peak sensitivity: such a loop rings at the first gust.
_AT_ITS_BOUND = 1.01  # A gain within this factor of its bound is there, but for the rounding.
_TOO_GENTLE = 0.4  # Of the flight: most of its time on the trajectory.


def advise(log: FlightLog) -> list[str]:
    """Return sentences of the form "what was seen: what to do", the most urgent first."""
    if len(log.steps) < 2:
        return []
    changes = [event.message for event in log.events if event.kind in ("slowed", "lowered")]
    return [
        *_stability(log),
        *_accuracy(log),
        *_thrust(log),
        *changes,
        *_link(log),
        *_recording(log),
        *_learning(log),
    ]


def _stability(log: FlightLog) -> Iterator[str]:
    rang = (log.steps[:, RECORD.oscillation] >= 1).any()
    rollbacks = sum(event.kind == "rollback" for event in log.events)
    method = log.setting("tuner.method")
    tuning = decide(log).tuning
    if (log.crashed or log.failure or rang) and _began_unstable(log):
        yield "The starting gains are too high for this vehicle's delay and lag: lower controller.gain_scale."
    elif method in UNGUARDED and (rang or (log.crashed and _past_limit(log, log.updates, PAST_THE_LIMIT))):
        yield f"The vehicle lost its margin under {method}, which has no guard: use tuner.method=guarded."
    elif rollbacks > 1 or (tuning and tuning.outcome is Outcome.OSCILLATED):
        what = f"rolled the gains back {rollbacks} times" if rollbacks > 1 else "rejected the tuned gains"
        yield (
            f"The guard {what}: lower tuner.max_sensitivity, "
            "and check for a loose payload or a noisy state estimate."
        )
    elif rang and method == "fixed":
        yield "The vehicle oscillated on fixed gains: lower controller.gain_scale, or let the tuner run."


def _began_unstable(log: FlightLog) -> bool:
    return _past_limit(log, log.updates[:1], _UNSTABLE_START)


def _past_limit(log: FlightLog, updates: Array, times: float) -> bool:
    return bool((updates[:, UPDATE.peak_sensitivity] > times * log.setting("tuner.max_sensitivity")).any())


def _accuracy(log: FlightLog) -> Iterator[str]:
    """Say which part of an error that is too large to fly on is the largest, since each has its own cause."""
    if log.crashed or not (error := unusable_error(log)):
        return
    laps = complete_laps(log)
    rows = laps[-1].rows if laps else log.tracking
    offset = (log.position - log.target)[rows].mean(axis=0)
    if rms(log.estimate_error[rows]) > _MOST_OF_IT * error:
        cause = "mostly because its position estimate was: check the positioning"
    elif abs(offset[2]) > _MOST_OF_IT * error:
        side = "below" if offset[2] < 0 else "above"
        cause = f"mostly steadily {side} it: check the profile's mass and --payload, and the motors"
    elif np.linalg.norm(offset[:2]) > _MOST_OF_IT * error:
        cause = "mostly steadily to one side: centre the load, and look for wind or a weak motor"
    elif log.setting("tuner.method") == "fixed":
        cause = "and the tuner was off: let it run, or fly a slower or smaller path"
    else:
        cause = "and could not keep up with it: fly a slower or smaller path, and check the positioning"
    yield f"The vehicle ended {length_text(error)} off its path, {cause}."


def _thrust(log: FlightLog) -> Iterator[str]:
    saturated = saturated_fraction(log)
    if saturated > _OFTEN and not _began_unstable(log):
        yield f"Thrust saturated {saturated:.0%} of the time: slow the trajectory or lighten the load."
    mass = None if log.crashed else condition.weighed_mass(log)
    nominal = log.setting("nominal.mass")
    if mass and mass - condition.announced_mass(log) > _UNANNOUNCED * nominal:
        yield (
            f"The vehicle flew as if it carried {1e3 * (mass - nominal):.0f} g: announce its load with "
            "--payload, so that take-off and trajectory allow for it. If it has none, check its motors."
        )


def _link(log: FlightLog) -> Iterator[str]:
    gaps = log.intervals[log.tracking & np.isfinite(log.intervals)]
    lost = 1 - len(gaps) / (gaps.sum() * log.setting("nominal.rate")) if gaps.sum() > 1 else 0.0
    if lost > _OFTEN:
        yield (
            f"{lost:.0%} of the states never arrived, with gaps of up to {1e3 * gaps.max():.0f} ms: "
            "move the radio closer, change its channel, or free the processor."
        )
    missed = log.facts.get("missed_fraction") or 0
    if missed > _MISSED:
        yield f"{missed:.1%} of the states got no command in time: close other programs, or lower the rate."
    update = condition.final_update(log)
    if over_radio(log) and update is not None and update[UPDATE.delay] > _LONG_DELAY:
        yield (
            f"The loop's delay is {1e3 * update[UPDATE.delay]:.0f} ms, which caps the gains: "
            "give the vehicle a radio of its own, on a quiet channel."
        )
    misplaced = rms(log.estimate_error[log.tracking])
    if misplaced > max(_MOST_OF_IT * rms(log.error[log.tracking]), _MISPLACED):
        yield (
            f"The position estimate is itself {length_text(misplaced)} off, which is most of the error: "
            "better positioning will help more than other gains."
        )


def _recording(log: FlightLog) -> Iterator[str]:
    if log.unrecorded_fraction > _MISSED:
        yield (
            f"The recording lacks {log.unrecorded_fraction:.0%} of the steps, so laps may be missing. "
            "The flight did not depend on it: close other programs, and check the disk."
        )


def _learning(log: FlightLog) -> Iterator[str]:
    if log.setting("tuner.method") == "fixed" or log.crashed or not log.tracking.any():
        return
    states = tuner_states(log)
    errors = [lap.rms_error for lap in complete_laps(log)]
    falling = len(errors) > 2 and errors[-1] < _STILL_FALLING * min(errors[:-1])
    decision = decide(log)
    if not states:
        yield "The tuner never answered, so no gain was learned: check that its node is running."
    elif (starved := share_of(states, Activity.STARVED)) > _OFTEN:
        yield (
            f"The tuner could not keep up for {starved:.0%} of the flight, though the states came on time: "
            "close other programs, or run the tuner on another machine."
        )
    elif share_of(states, Activity.SLOW_RATE_LOOP):
        yield (
            "The vehicle's own rate loop is slow, which limits what any gains can do: "
            "raise its roll and pitch rate gains on the vehicle, and tune again."
        )
    elif (tilted := share_of(states, Activity.TILT_LIMITED)) > _OFTEN:
        yield f"The tilt was at its limit for {tilted:.0%} of the flight, which stops the tuner: fly slower."
    elif share_of(states, Activity.UNEXCITED) > _TOO_GENTLE:
        yield "The flight was too gentle to learn from: fly a figure-8, or a faster one."
    elif decision.tuning and decision.tuning.outcome is Outcome.UNDECIDED:
        yield "The starting gains may be as good as any. If the air was not still, tune again when it is."
    elif falling and not is_tuning_flight(log) and not share_of(states, *SETTLED):
        yield "The error was still falling in the last lap: fly for longer, or again from the saved gains."
    for setting in CASCADE_GAINS:  # An inner gain's lower bound is only its neutral value.
        name = setting.name.removeprefix("gains.")
        if name in log.setting("nominal.tunable") and decision.gains[name] < _AT_ITS_BOUND * setting.low:
            yield f"{name} ended at its lower bound: look for vibration or noise in the state estimate."
