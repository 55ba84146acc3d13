"""What a flight measured, as the cards at the top of its report."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ocp_ros.flights import condition
from ocp_ros.flights.acceptance import decide
from ocp_ros.flights.estimates import (
    UNSTABLE,
    length_text,
    missing,
    sensitivity_text,
    side_force,
    wind_text,
)
from ocp_ros.flights.laps import rms
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.provenance import sensing_text
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.records import LOOPS, RECORD, UPDATE

_CHANGED = 1.1  # A gain that moved by less than this factor is not worth naming.
_STRONGEST = 98  # The percentile of the side force that counts as its strongest: one spike does not.
PAST_THE_LIMIT = 1.1  # Times the limit on the peak sensitivity: more than the tuner's steps overshoot it.
_AT_THE_LIMIT = 0.95  # Times that limit: the tuner has no room for another step.
_SAME_MASS = 0.05  # Of the announced mass: about what the estimate is good to.


class Finding(NamedTuple):
    """One thing that the flight measured, and what it means."""

    subject: str
    value: str
    meaning: str


def findings(log: FlightLog) -> list[Finding]:
    """Return what was learned: gains, mass, wind, delay, margins, and how good the sensing was."""
    return [*_gains(log), *_forces(log), *_loop(log), *_sensing(log)]


def over_radio(log: FlightLog) -> bool:
    """Say whether our cascade flew. A firmware's controller has no radio in its loop, and no feed-forward."""
    return bool(log.setting("onboard.controller") == "none")


def _gains(log: FlightLog) -> Iterator[Finding]:
    if not len(log.steps):
        return
    start = by_name(log.steps[0, RECORD.log_gains])
    saved = decide(log).gains
    ratios = {name: saved[name] / start[name] for name in log.acting_gains}
    if not ratios:
        return
    moved = [name for name, ratio in ratios.items() if not 1 / _CHANGED < ratio < _CHANGED]
    moved.sort(key=lambda name: -abs(np.log(ratios[name])))
    pins = log.final_settings.get("tuner.pinned")
    pinned = f" Pinned: {', '.join(pins)}." if pins else ""
    if moved:
        most = ", ".join(f"{name} ×{ratios[name]:.2g}" for name in moved[:3])
        yield Finding("Gains", f"{len(moved)} changed", f"Most of all {most}.{pinned}")
    elif log.setting("tuner.method") == "fixed":
        yield Finding("Gains", "not tuned", "The tuner was off.")
    else:
        yield Finding("Gains", "unchanged", f"Every saved gain is within a tenth of its start.{pinned}")


def _forces(log: FlightLog) -> Iterator[Finding]:
    if (mass := condition.weighed_mass(log)) is None:
        return
    rows = condition.settled_rows(log)
    ended_badly = log.crashed or log.failure
    start, end = log.elapsed[rows][[0, -1]]
    when = f" Measured from {start:.0f} to {end:.0f} s, before the fault." if ended_badly else ""
    told = condition.announced_mass(log)
    if abs(mass - told) < _SAME_MASS * told:
        meaning = f"Close to the {1e3 * told:.0f} g that the controller was told."
    else:
        more, cause = ("more", "a load, or weak") if mass > told else ("less", "it is light, or has strong")
        meaning = f"{1e3 * abs(mass - told):.0f} g {more} than the controller was told: {cause} motors."
    yield Finding("Estimated mass", f"{1e3 * mass:.1f} g", meaning + when)

    strongest = np.percentile(
        side_force(log.steps)[rows if ended_badly else log.tracking | log.hovering], _STRONGEST
    )
    answered = " and cancelled" if over_radio(log) else ""
    meaning = f"A side force of up to {strongest:.2f} m/s² was estimated{answered}."
    yield Finding("Wind" if ended_badly else "Wind at the end", wind_text(log.steps[rows]), meaning + when)


def _loop(log: FlightLog) -> Iterator[Finding]:
    if (update := condition.final_update(log)) is None:
        return
    if not missing(update[UPDATE.span("delay", "motor_lag")]):
        cause = "These two cap the gains." if over_radio(log) else "The lag caps the gains."
        if not condition.loop_is_measured(log, update):
            cause = "Both are the profile's guess, not measured."
        meaning = f"And {1e3 * update[UPDATE.motor_lag]:.0f} ms of motor lag. {cause}"
        yield Finding("Loop delay", f"{1e3 * update[UPDATE.delay]:.0f} ms", meaning)
    peaks = update[UPDATE.peak_sensitivity]
    if not missing(peaks):
        worst = int(np.nanargmax(peaks))
        state = _margin_text(peaks[worst], log.setting("tuner.max_sensitivity"))
        meaning = f"The tightest loop, {LOOPS[worst]}, {state}."
        yield Finding("Peak sensitivity", sensitivity_text(peaks[worst]), meaning)


def _margin_text(peak: float, limit: float) -> str:
    if peak >= UNSTABLE:
        return "is unstable on the last gains flown, by the tuner's model"
    if peak > PAST_THE_LIMIT * limit:
        return f"is past the limit of {limit:g}, and may ring"
    if peak > _AT_THE_LIMIT * limit:
        return f"is at the limit of {limit:g}: more gain would cost stability"
    return f"is inside the limit of {limit:g}"


def _sensing(log: FlightLog) -> Iterator[Finding]:
    if log.truth is None or not log.tracking.any():
        return
    meaning = (
        f"On {sensing_text(log.provenance.sensing)}. Hardware would show an error of "
        f"{length_text(rms(log.estimated_error[log.tracking]))} for the true "
        f"{length_text(rms(log.error[log.tracking]))}."
    )
    yield Finding("Position estimate", f"{length_text(rms(log.estimate_error[log.tracking]))} off", meaning)
