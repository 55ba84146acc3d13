"""What to do next, where a flight's data supports it, and a flight's result for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ocp_ros.flights.estimates import apparent_mass, length_text
from ocp_ros.flights.findings import comparable_errors, final_update, over_radio, settled
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.metrics import best_gains, rms, saturated_fraction
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.records import RECORD, UPDATE, Activity
from ocp_ros.settings.catalog.controller import GAINS
from ocp_ros.settings.catalog.tuner import UNGUARDED


def advise(log: FlightLog) -> list[str]:
    """Return sentences of the form "what was seen: what to do", the most urgent first."""
    if len(log.steps) < 2:
        return []
    return [*_stability(log), *_thrust(log), *_link(log), *_learning(log)]


def _stability(log: FlightLog) -> Iterator[str]:
    rang = (log.steps[:, RECORD.oscillation] >= 1).any()
    rollbacks = sum(event.kind == "rollback" for event in log.events)
    method = log.setting("tuner.method")
    if (log.crashed or log.failure or rang) and _began_unstable(log):
        yield "The starting gains are too high for this vehicle's delay and lag: lower controller.gain_scale."
    elif method in UNGUARDED and (rang or (log.crashed and _past_limit(log, log.updates, 1.1))):
        yield f"The vehicle lost its margin under {method}, which has no guard: use tuner.method=guarded."
    elif rollbacks > 1:
        yield (
            f"The guard rolled the gains back {rollbacks} times: lower tuner.max_sensitivity, "
            "and check for a loose payload or a noisy state estimate."
        )
    elif rang and method == "fixed":
        yield "The vehicle oscillated on fixed gains: lower controller.gain_scale, or let the tuner run."


def _began_unstable(log: FlightLog) -> bool:
    return _past_limit(log, log.updates[:1], 3)


def _past_limit(log: FlightLog, updates: Array, times: float) -> bool:
    return bool((updates[:, UPDATE.peak_sensitivity] > times * log.setting("tuner.max_sensitivity")).any())


def _thrust(log: FlightLog) -> Iterator[str]:
    if (saturated := saturated_fraction(log)) > 0.05 and not _began_unstable(log):
        yield f"Thrust saturated {saturated:.0%} of the time: slow the trajectory or lighten the load."
    if log.setting("estimator.method") != "none" and not log.crashed and len(steps := settled(log)):
        nominal = log.setting("nominal.mass")
        extra = float(np.median(apparent_mass(steps, nominal))) - nominal
        if extra - log.setting("nominal.payload") > 0.15 * nominal:
            yield (
                f"The vehicle flew as if it carried {1e3 * extra:.0f} g: announce that with --payload, so "
                "that take-off and trajectory allow for it. If it carries nothing, check its motors."
            )


def _link(log: FlightLog) -> Iterator[str]:
    gaps = log.intervals[log.tracking & np.isfinite(log.intervals)]
    if (
        len(gaps)
        and gaps.sum() > 1
        and (lost := 1 - len(gaps) / gaps.sum() / log.setting("nominal.rate")) > 0.05
    ):
        yield (
            f"{lost:.0%} of the states never arrived, with gaps of up to {1e3 * gaps.max():.0f} ms: "
            "move the radio closer, change its channel, or free the processor."
        )
    if (missed := log.facts.get("missed_fraction") or 0) > 0.01:
        yield f"{missed:.1%} of the states got no command in time: close other programs, or lower the rate."
    if over_radio(log) and (update := final_update(log)) is not None and update[UPDATE.delay] > 0.035:
        yield (
            f"The loop's delay is {1e3 * update[UPDATE.delay]:.0f} ms, which caps the gains: "
            "give the vehicle a radio of its own, on a quiet channel."
        )
    misplaced = rms(np.linalg.norm(log.position - log.steps[:, RECORD.position], axis=1)[log.tracking])
    if misplaced > max(0.7 * rms(log.error[log.tracking]), 0.005):
        yield (
            f"The position estimate is itself {length_text(misplaced)} off, which is most of the error: "
            "better positioning will help more than other gains."
        )


def _learning(log: FlightLog) -> Iterator[str]:
    if log.setting("tuner.method") == "fixed" or log.crashed or not log.tracking.any():
        return
    activity = log.updates[:, UPDATE.activity]
    errors = comparable_errors(log)
    if not len(activity):
        yield "The tuner never answered, so no gain was learned: check that its node is running."
    elif np.mean(activity == Activity.UNEXCITED) > 0.4:
        yield "The flight was too gentle to learn from: fly a figure-8, or a faster one."
    elif len(errors) > 2 and errors[-1] < 0.8 * min(errors[:-1]) and Activity.CONVERGED not in activity:
        yield "The error was still falling in the last lap: fly for longer, or again from the saved gains."
    gains = best_gains(log)
    for setting in GAINS:
        name = setting.name.removeprefix("gains.")
        if name in log.setting("nominal.tunable") and gains[name] < 1.01 * setting.low:
            yield f"{name} ended at its lower bound: look for vibration or noise in the state estimate."


def describe(summary: Mapping[str, Any]) -> str:
    """Return `summarise`'s result as a few lines for a terminal."""
    lines = []
    if summary["crashed"] or summary["failure"]:
        outcome = "Crashed" if summary["crashed"] else "Ended early"
        lines.append(f"{outcome}: {summary['failure']}" if summary["failure"] else f"{outcome}.")
    lines.append(f"RMS error   {length_text(summary['rms_error_m'])} over {summary['tracked_s']:.0f} s")
    if laps := [length_text(error) for error in summary["lap_rms_error_m"]]:
        lines.append(f"By lap      {', '.join(laps if len(laps) <= 10 else [*laps[:5], '...', *laps[-4:]])}")
    if "rate_hz" in summary and "latency_p99_ms" in summary:
        missed = f", {summary['missed_fraction']:.2%} missed" if "missed_fraction" in summary else ""
        lines.append(
            f"Loop        {summary['rate_hz']:.0f} Hz, {summary['latency_p99_ms']:.2f} ms at p99{missed}"
        )
    if "report" in summary:
        lines.append(f"Report      {summary['report']}")
    return "\n".join(lines)
