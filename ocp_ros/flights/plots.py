"""The charts of a flight, and of several flights side by side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ocp_ros.flights.chart import ALARM, GREY, PALETTE, TARGET, Chart, Mark, Series, Stretch
from ocp_ros.flights.condition import announced_mass, estimated_mass
from ocp_ros.flights.estimates import CONFIDENCES, GAIN_COLOURS, missing
from ocp_ros.flights.laps import complete_laps
from ocp_ros.flights.log import BATTERY, FlightLog
from ocp_ros.flights.metrics import saturated_fraction
from ocp_ros.flights.thinning import BUCKETS, extremes, path_rows
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.records import LOOPS, RECORD, UPDATE
from ocp_ros.quadrotor.signals import Event, Mode
from ocp_ros.settings.catalog.controller import GAIN_NAMES

TIME = "time (s)"
MOST_MARKS = 150  # Of events on a time axis: more would hide the lines.
_FINE = 10_000  # Buckets of the error and the thrust, which people zoom into: 0.4 s each in 70 minutes.
_MOST_BARS = 60  # Of laps: more would be thinner than a few pixels, and are drawn as a line.
_MOST_SHOWN_PEAK = 3  # Times the limit on the peak sensitivity: an unstable loop would flatten the rest.
_LEAST_ERROR = 0.1  # mm: the floor of the logarithmic axis, below what any positioning resolves.
_PATH_GAP = 0.5  # s between two points of a path, beyond which they are not joined.
_TUNING_LAPS = {
    Phase.BEFORE: ("On the starting gains.", "#fff"),
    Phase.TUNING: ("While the gains moved.", "#e3f1fa"),
    Phase.AFTER: ("On the tuned gains.", "#fff"),
}


def event_colour(event: Event) -> str | None:
    """Return the colour of an event's mark on the time axis. A routine one has none."""
    if event.source == "guard" or event.kind in ("failsafe", "cut", "disk"):
        return ALARM
    return PALETTE[6] if event.source == "user" else None


def flight_charts(log: FlightLog) -> dict[str, Chart]:
    """Return the charts for which a flight has data, by a name fit for a file."""
    if len(log.steps) < 2:
        return {}
    charts = {
        "path_top": _path(log, "Path from above", 0, 1),
        "path_side": _path(log, "Path from the side", 0, 2),
        "lap_error": _own_lap_errors(log),
        "error": _over_time(
            log, "Distance from the target", "error (mm)", [_error(log, "error", _FINE)], log_y=True
        ),
        "gains": _gains(log),
        **_estimates(log),
        **_identified(log),
        **_confidence(log),
        **_health(log),
        **_sensing(log),
    }
    return _with_data(charts)


def comparison_charts(logs: dict[str, FlightLog]) -> dict[str, Chart]:
    """Return charts of several flights by label. Time counts from each one's start on the trajectory."""
    logs = {label: log for label, log in logs.items() if len(log.steps) > 1}
    errors = []
    marks = []
    for index, (label, log) in enumerate(logs.items()):
        colour = PALETTE[index % len(PALETTE)]
        start = log.elapsed[np.argmax(log.tracking)]
        series = _error(log, label)
        shown = (start <= series.x) & (series.x <= log.elapsed[_shown(log)].max(initial=0))
        errors.append(replace(series, x=series.x[shown] - start, y=series.y[shown]))
        marks += [Mark(mark.at - start, f"{label}: {mark.label}", colour) for mark in _marks(log)]
    x_label = "time on the trajectory (s)"
    charts = {
        "lap_error": _lap_errors(logs),
        "error": Chart("Distance from the target", x_label, "error (mm)", errors, log_y=True, x_marks=marks),
        **{f"path_{i}": _path(log, label, 0, 1) for i, (label, log) in enumerate(logs.items(), 1)},
    }
    return _with_data(charts)


def _with_data(charts: dict[str, Chart]) -> dict[str, Chart]:
    return {
        name: chart for name, chart in charts.items() if any(np.isfinite(s.y).any() for s in chart.series)
    }


def _shown(log: FlightLog) -> Any:
    """Return which steps have a path and an error worth drawing."""
    lifted = log.steps[:, RECORD.mode].any()
    return log.tracking if log.tracking.any() else (log.steps[:, RECORD.thrust] > 0) & lifted


def _path(log: FlightLog, title: str, across: int, up: int) -> Chart:
    shown = np.flatnonzero(_shown(log))
    rows = shown[path_rows(log.elapsed[shown])]
    gaps = np.flatnonzero(np.diff(log.elapsed[rows]) > _PATH_GAP) + 1
    flown, target, time = (
        np.insert(values[rows], gaps, np.nan, axis=0) for values in (log.position, log.target, log.elapsed)
    )
    series = [
        Series("target", target[:, across], target[:, up], "guide", TARGET),
        Series("flown", flown[:, across], flown[:, up], shade=time),
    ]
    return Chart(title, f"{'xyz'[across]} (m)", f"{'xyz'[up]} (m)", series, equal=True, shade_label=TIME)


def _lap_errors(logs: dict[str, FlightLog]) -> Chart:
    series = []
    for label, log in logs.items():
        errors = np.array([1e3 * lap.rms_error for lap in complete_laps(log)])
        series.append(Series(label, np.arange(1, len(errors) + 1), errors, "points"))
    return Chart("Error per lap", "lap", "RMS error (mm)", series, log_y=len(logs) > 1)


def _own_lap_errors(log: FlightLog) -> Chart:
    """Return one flight's laps as bars, and a tuning flight's with its three parts behind them."""
    chart = _lap_errors({"RMS error": log})
    laps = complete_laps(log)
    if len(laps) > _MOST_BARS:
        return chart
    phases = [int(log.steps[lap.rows.start, RECORD.phase]) for lap in laps]
    stretches = [
        Stretch(number - 0.5, number + 0.5, *_TUNING_LAPS[Phase(phase)])
        for number, phase in enumerate(phases, 1)
        if phase in _TUNING_LAPS
    ]
    caption = "Before, while tuning (shaded), and after." if stretches else ""
    return replace(
        chart, series=[replace(chart.series[0], style="bars")], stretches=stretches, caption=caption
    )


def _error(log: FlightLog, label: str, buckets: int = BUCKETS) -> Series:
    error = np.where(_shown(log), np.maximum(1e3 * log.error, _LEAST_ERROR), np.nan)
    return Series(label, *extremes(log.elapsed, error, buckets))


def _gains(log: FlightLog) -> Chart:
    series = []
    for name in log.acting_gains:
        values = log.steps[:, RECORD.log_gains][:, GAIN_NAMES.index(name)]
        style: Any = "dashed" if name.endswith("_z") else "line"
        series.append(
            Series(name, *extremes(log.elapsed, np.exp(values - values[0])), style, GAIN_COLOURS[name])
        )
    return _over_time(log, "Gains", "times the starting value", series, log_y=True)


def _estimates(log: FlightLog) -> dict[str, Chart]:
    if log.setting("estimator.method") == "none":
        return {}
    told = Mark(1e3 * announced_mass(log), "as told")
    masses = [_airborne(log, "mass", 1e3 * estimated_mass(log, log.steps))]
    forces = [_airborne(log, axis, log.steps[:, RECORD.bias][:, index]) for index, axis in enumerate("xy")]
    return {
        "mass": _over_time(
            log, "Estimated mass", "mass (g)", masses, y_marks=[told], caption="Weak motors count as mass."
        ),
        "wind": _over_time(
            log, "Wind", "side force (m/s²)", forces, caption="A tilted attitude estimate counts as wind."
        ),
    }


def _identified(log: FlightLog) -> dict[str, Chart]:
    time = log.elapsed_at(log.updates[:, UPDATE.time])
    order = np.argsort(time, kind="stable")
    time = time[order]
    update = UPDATE.split(log.updates[order].T)

    def lines(named: dict[str, Array]) -> list[Series]:
        return [
            Series(name, *extremes(time, values)) for name, values in named.items() if not missing(values)
        ]

    delays = {"delay": update.delay, "motor lag": update.motor_lag, "velocity lag": update.velocity_lag}
    peaks = dict(
        zip(LOOPS, np.where(update.peak_sensitivity > 0, update.peak_sensitivity, np.nan), strict=True)
    )
    limit = log.setting("tuner.max_sensitivity")
    return {
        "delay": _over_time(
            log, "Delay and lag", "time (ms)", lines({k: 1e3 * v for k, v in delays.items()})
        ),
        "margins": _over_time(
            log,
            "Stability margins",
            "peak sensitivity",
            lines({name: np.minimum(values, _MOST_SHOWN_PEAK * limit) for name, values in peaks.items()}),
            y_marks=[Mark(limit, "limit", ALARM)],
            caption="How much each loop amplifies its worst disturbance. Lower is safer.",
        ),
    }


def _confidence(log: FlightLog) -> dict[str, Chart]:
    if missing(log.steps[:, RECORD.forecast_force]):
        return {}
    columns = zip(CONFIDENCES, log.steps[:, RECORD.confidence].T, strict=True)
    series = [_airborne(log, name, values) for name, values in columns]
    limits = [Mark(0, ""), Mark(1, "trusted in full")]
    return {"confidence": _over_time(log, "Confidence in the forecast", "confidence", series, y_marks=limits)}


def _health(log: FlightLog) -> dict[str, Chart]:
    step = RECORD.split(log.steps.T)
    most = log.setting("nominal.max_thrust") / log.setting("nominal.mass")
    thrust = [Series("thrust", *extremes(log.elapsed, 100 * step.thrust / most, _FINE))]
    if step.saturated.any():
        held = np.where(step.saturated > 0, 100 * step.thrust / most, np.nan)
        thrust.append(Series("saturated", *extremes(log.elapsed, held), colour=ALARM))
    timing = [Series("between states", *extremes(log.elapsed, 1e3 * log.intervals))]
    if not missing(step.latency):
        timing.append(Series("state to command", *extremes(log.elapsed, 1e3 * step.latency)))
    return {
        "thrust": _over_time(
            log,
            "Thrust and saturation",
            "thrust (% of the most)",
            thrust,
            y_marks=[Mark(100, "limit", ALARM), Mark(0, "")],
            caption=f"Saturated {saturated_fraction(log):.0%} of the time.",
        ),
        "oscillation": _over_time(
            log,
            "Oscillation",
            "level",
            [Series("oscillation", *extremes(log.elapsed, step.oscillation))],
            y_marks=[Mark(1, "the guard acts", ALARM)],
        ),
        "timing": _over_time(log, "Loop timing", "time (ms)", timing, y_marks=[Mark(0, "")]),
    }


def _sensing(log: FlightLog) -> dict[str, Chart]:
    """Return the battery, and how far the position estimates are from the truth or else from each other."""
    readings = log.battery[np.argsort(log.elapsed_at(log.battery[:, BATTERY.time]), kind="stable")]
    volts = Series(
        "battery", *extremes(log.elapsed_at(readings[:, BATTERY.time]), readings[:, BATTERY.volts])
    )
    reported = 1e3 * np.linalg.norm(log.steps[:, RECORD.reported_position] - log.position, axis=1)
    title = "The vehicle's own position against the best estimate"
    series = [_airborne(log, "the vehicle's own", reported, GREY)] if not missing(reported) else []
    if log.truth is not None:
        title = "Error of the position estimates"
        series.append(_airborne(log, "best estimate", 1e3 * log.estimate_error))
    return {
        "battery": _over_time(log, "Battery", "voltage (V)", [volts]),
        "estimate": _over_time(log, title, "distance (mm)", series, y_marks=[Mark(0, "")]),
    }


def _airborne(log: FlightLog, label: str, values: Array, colour: str | None = None) -> Series:
    in_the_air = np.where(log.steps[:, RECORD.mode] != Mode.GROUNDED, values, np.nan)
    return Series(label, *extremes(log.elapsed, in_the_air), colour=colour)


def _over_time(log: FlightLog, title: str, y_label: str, series: Sequence[Series], **options: Any) -> Chart:
    return Chart(title, TIME, y_label, series, x_marks=_marks(log), shaded=_off_trajectory(log), **options)


def _marks(log: FlightLog) -> list[Mark]:
    marked = [(event, colour) for event in log.events if (colour := event_colour(event))]
    marked = marked[:: len(marked) // MOST_MARKS + 1]
    times = log.elapsed_at([event.time for event, _ in marked])
    return [
        Mark(float(time), event.message, colour) for time, (event, colour) in zip(times, marked, strict=True)
    ]


def _off_trajectory(log: FlightLog) -> list[tuple[float, float]]:
    edges = np.flatnonzero(np.diff(~log.tracking, prepend=False, append=False)).clip(max=len(log.steps) - 1)
    return [(start, end) for start, end in log.elapsed[edges].reshape(-1, 2).tolist()]
