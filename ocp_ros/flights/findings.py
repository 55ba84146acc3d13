"""What a flight shows, in plain words: whether tracking got better, and what changed meanwhile."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ocp_ros.flights.estimates import (
    UNSTABLE,
    apparent_mass,
    length_text,
    missing,
    sensitivity_text,
    side_force,
    wind_text,
)
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import best_calm_lap, best_gains, complete_laps, named_gains, rms
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission import compare_laps
from ocp_ros.quadrotor.records import LOOPS, RECORD, UPDATE

SETTLED_SECONDS = 4.0


@dataclass(frozen=True)
class Verdict:
    """A flight in one sentence."""

    tone: Literal["good", "neutral", "bad"]
    headline: str
    detail: str


@dataclass(frozen=True)
class Finding:
    """One thing that the flight measured, and what it means."""

    subject: str
    value: str
    meaning: str


def verdict(log: FlightLog) -> Verdict:
    """Compare the last laps with the first, or a tuning flight's after with its before.

    A change of under a tenth is no change.
    """
    errors = comparable_errors(log)
    overall = f"RMS error on the trajectory: {length_text(rms(log.error[log.tracking]))}."
    if log.crashed or log.failure:
        reason = f"{log.failure[0].upper()}{log.failure[1:].rstrip('.')}. " if log.failure else ""
        headline = "The vehicle crashed" if log.crashed else "The flight ended early"
        return Verdict("bad", headline, f"{reason}{overall if log.tracking.any() else ''}".strip())
    if not log.tracking.any():
        return Verdict("neutral", "No trajectory was flown", "Errors are measured after the entry ramp.")
    if tuning := compare_laps(log.steps):
        first, last = tuning.before, tuning.after
        outcome = "The tuned gains are saved." if tuning.better else "The starting gains are kept."
        detail = f"{length_text(first)} before tuning, {length_text(last)} after it. {outcome}"
    elif len(errors) > 1:
        count = min(len(errors) // 3, 3) or 1
        first, last = errors[0], rms(np.array(errors[-count:]))
        ending = "in the last" if count == 1 else f"over the last {count}"
        detail = f"{length_text(first)} in the first lap, {length_text(last)} {ending}. {overall}"
        if len(errors) < len(complete_laps(log)):
            detail += " Only the laps of the first trajectory are compared."
    else:
        return Verdict("neutral", "Too short to compare laps", overall)
    if first > 1.1 * last > 0:
        return Verdict("good", f"Tracking got {first / last:.1f}× better", detail)
    if last > 1.1 * first + 0.002 and first > 0:
        return Verdict("bad", f"Tracking got {last / first:.1f}× worse", detail)
    return Verdict("neutral", "Tracking held steady", detail)


def comparable_errors(log: FlightLog) -> list[float]:
    """Return the errors of the laps that went on from the first, or that came later and were as fast."""
    laps = complete_laps(log)
    speeds = [rms(np.linalg.norm(log.steps[lap.rows, RECORD.target_velocity], axis=1)) for lap in laps]
    return [
        lap.rms_error
        for lap, speed in zip(laps, speeds, strict=True)
        if np.isclose(speed, speeds[0], rtol=0.05) or log.tracking[laps[0].rows.start : lap.rows.stop].all()
    ]


def over_radio(log: FlightLog) -> bool:
    """Say whether our cascade flew. A firmware's controller has no radio in its loop, and no feed-forward."""
    return bool(log.setting("onboard.controller") == "none")


def settled(log: FlightLog) -> Array:
    """Return the steps whose estimates are the flight's final word. There are none if it hardly flew.

    They are the last seconds on the trajectory or, since a crash misleads the estimator, the best calm lap.
    """
    if log.crashed:
        return log.steps[lap.rows if (lap := best_calm_lap(log)) else slice(0)]
    rows = np.flatnonzero(log.tracking)
    return log.steps[rows[log.elapsed[rows] >= log.elapsed[rows[-1:]] - SETTLED_SECONDS]]


def final_update(log: FlightLog) -> Array | None:
    """Return the tuner's last word on the trajectory, or else its last."""
    if not len(log.updates):
        return None
    end = log.elapsed[log.tracking][-1] if log.tracking.any() else np.inf
    before = np.flatnonzero(log.elapsed_at(log.updates[:, UPDATE.time]) <= end)
    return log.updates[before[-1] if len(before) else -1]


def gain_ratios(log: FlightLog) -> dict[str, float]:
    """Return each tunable gain that the flight saved, over its starting value."""
    if not len(log.steps):
        return {}
    start, saved = named_gains(log.steps[0, RECORD.log_gains]), best_gains(log)
    return {name: saved[name] / start[name] for name in log.setting("nominal.tunable")}


def findings(log: FlightLog) -> list[Finding]:
    """Return what was learned: gains, mass, wind, delay and margins."""
    return [*_gains(log), *_forces(log), *_loop(log)]


def _gains(log: FlightLog) -> Iterator[Finding]:
    if not (ratios := gain_ratios(log)):
        return
    moved = [name for name, ratio in ratios.items() if not 1 / 1.1 < ratio < 1.1]
    moved.sort(key=lambda name: -abs(np.log(ratios[name])))
    if moved:
        most = ", ".join(f"{name} ×{ratios[name]:.2g}" for name in moved[:3])
        yield Finding("Gains", f"{len(moved)} of {len(ratios)} changed", f"Most of all {most}.")
    elif log.setting("tuner.method") == "fixed":
        yield Finding("Gains", "held fixed", "The tuner was off.")
    else:
        yield Finding("Gains", "unchanged", "Every saved gain is within a tenth of its start.")


def _forces(log: FlightLog) -> Iterator[Finding]:
    if log.setting("estimator.method") == "none" or not len(steps := settled(log)):
        return
    nominal = log.setting("nominal.mass")
    told, mass = nominal + log.setting("nominal.payload"), float(np.median(apparent_mass(steps, nominal)))
    if abs(mass - told) < 0.05 * told:
        meaning = f"Close to the {1e3 * told:.0f} g that the controller was told."
    else:
        more = "more" if mass > told else "less"
        adapted = " It adapted its thrust." if over_radio(log) else ""
        meaning = f"{1e3 * abs(mass - told):.0f} g {more} than the controller was told.{adapted}"
    yield Finding("Estimated mass", f"{1e3 * mass:.1f} g", meaning)
    forces = side_force(steps) if log.crashed else side_force(log.steps)[log.tracking]
    strongest = float(np.percentile(forces, 98))
    answered = " and cancelled" if over_radio(log) else ""
    meaning = f"A side force of up to {strongest:.2f} m/s² was estimated{answered}."
    yield Finding("Wind at the end", wind_text(steps), meaning)


def _loop(log: FlightLog) -> Iterator[Finding]:
    if (update := final_update(log)) is None:
        return
    if not missing(update[UPDATE.span("delay", "motor_lag")]):
        meaning = f"And {1e3 * update[UPDATE.motor_lag]:.0f} ms of motor lag. "
        measured = np.ptp(log.updates[:, UPDATE.delay]) > 0 or update[UPDATE.delay] != log.setting(
            "nominal.delay"
        )
        cause = "These two cap the gains." if over_radio(log) else "The lag caps the gains."
        meaning += cause if measured else "Both are the profile's guess, not measured."
        yield Finding("Loop delay", f"{1e3 * update[UPDATE.delay]:.0f} ms", meaning)
    if not missing(peaks := update[UPDATE.peak_sensitivity]):
        worst, limit = int(np.nanargmax(peaks)), log.setting("tuner.max_sensitivity")
        if peaks[worst] >= UNSTABLE:
            state = "is unstable on the last gains flown, by the tuner's model"
        elif peaks[worst] > 1.1 * limit:
            state = f"is past the limit of {limit:g}, and may ring"
        elif peaks[worst] > 0.95 * limit:
            state = f"is at the limit of {limit:g}: more gain would cost stability"
        else:
            state = f"is inside the limit of {limit:g}"
        yield Finding(
            "Peak sensitivity", sensitivity_text(peaks[worst]), f"The tightest loop, {LOOPS[worst]}, {state}."
        )
