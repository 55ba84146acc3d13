"""A flight's result as numbers: what every command's `--json` prints."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ocp_ros.flights.acceptance import decide, is_tuning_flight
from ocp_ros.flights.laps import complete_laps, path_flown, rms
from ocp_ros.flights.log import FlightLog
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.tuning_result import TuningResult, last_tuning
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import Mode


def summarise(log: FlightLog) -> dict[str, Any]:
    """Return a flight's result. Errors cover the time on the trajectory, and are NaN if there was none.

    `rms_error_m` is measured on the true position where that is known. `estimated_rms_error_m` is what the
    same flight would have printed on hardware.
    """
    tracking = log.tracking
    error = log.error[tracking]
    decision = decide(log)
    path = path_flown(log)
    summary = {
        "crashed": bool(log.crashed),
        "failure": log.failure,
        "rms_error_m": rms(error),
        "max_error_m": float(error.max()) if len(error) else math.nan,
        "lap_rms_error_m": [lap.rms_error for lap in complete_laps(log)],
        "error_measured_on": "estimate" if log.truth is None else "truth",
        "estimated_rms_error_m": rms(log.estimated_error[tracking]),
        "position_estimate_error_m": math.nan if log.truth is None else rms(log.estimate_error[tracking]),
        "hover_rms_error_m": rms(log.error[log.hovering]),
        "tracked_s": float(np.diff(log.elapsed)[tracking[:-1]].sum()),
        "airborne_s": airborne_seconds(log),
        "path": str(path) if path else None,
        "unrecorded_fraction": log.unrecorded_fraction,
        "saturated_fraction": saturated_fraction(log),
        "gains": decision.gains,
        "accepted": decision.accepted,
        "reason": decision.reason,
    }
    if is_tuning_flight(log):
        summary |= tuning_figures(log, decision.tuning)
    facts = {
        name: value for name, value in log.facts.items() if name not in ("started", "simulated", "emulated")
    }
    provenance = log.provenance
    origin = {
        "airframe": provenance.label,
        "controller": provenance.controller,
        "where": provenance.where,
        "sensing": provenance.sensing or None,
    }
    return summary | _timing(log) | facts | origin


def tuning_figures(log: FlightLog, result: TuningResult | None) -> dict[str, Any]:
    """Return the errors before and after a tuning, by the estimate and, in simulation, by the truth."""
    figures: dict[str, Any] = {
        "outcome": result.outcome.value if result else None,
        "before_rms_error_m": result.before if result else None,
        "after_rms_error_m": result.after if result else None,
        "improvement": result.improvement.ratio if result else None,
        "improvement_interval": [result.improvement.low, result.improvement.high] if result else None,
        "conditions_changed": bool(result and not result.alike),
        "starting_gains_lowered": bool(result and result.lowered),
    }
    rows = last_tuning(log.steps)
    for name, phase in (("before", Phase.BEFORE), ("after", Phase.AFTER)):
        errors = log.error[rows][log.steps[rows, RECORD.phase] == phase]
        figures[f"true_{name}_rms_error_m"] = rms(errors) if result and log.truth is not None else None
    return figures


def saturated_fraction(log: FlightLog) -> float:
    """Return the share of steps with the thrust at a limit: on the trajectory, or else in the air."""
    flown = log.tracking if log.tracking.any() else log.steps[:, RECORD.mode] != Mode.GROUNDED
    return float(log.steps[flown, RECORD.saturated].mean()) if flown.any() else 0.0


def airborne_seconds(log: FlightLog) -> float:
    """Return the time from the start of the take-off until the motors were off."""
    times = log.elapsed[log.motors_on]
    return float(times[-1] - times[0]) if len(times) else 0.0


def _timing(log: FlightLog) -> dict[str, float]:
    """Return the loop's rate and latency, for a flight in real time."""
    latency = log.steps[:, RECORD.latency]
    if not (latency > 0).any() or log.elapsed[-1] <= 0:
        return {}
    return {
        "rate_hz": float((len(latency) - 1) / log.elapsed[-1]),
        "latency_p99_ms": 1e3 * float(np.percentile(latency[latency > 0], 99)),
    }
