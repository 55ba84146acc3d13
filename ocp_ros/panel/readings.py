"""The panel's words and figures, from what was last heard. Nothing old passes for the present."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ocp_ros.flights.estimates import apparent_mass, length_text, missing, sensitivity_text, wind_text
from ocp_ros.flights.laps import rms
from ocp_ros.nodes import messages, topics
from ocp_ros.panel.connection import Connection
from ocp_ros.panel.history import SAMPLE
from ocp_ros.quadrotor.records import LOOPS, RECORD, UPDATE, Activity
from ocp_ros.settings.catalog.controller import GAIN_NAMES, INNER_GAIN_NAMES

_TROUBLE = (
    Activity.SATURATED,
    Activity.TILT_LIMITED,
    Activity.STARVED,
    Activity.OSCILLATING,
    Activity.STALE,
    Activity.JUMPED,
    Activity.DIVERGING,
)

# For the phases whose names say too little.
_PHASES = {
    "entry": "Joining the trajectory",
    "exit": "Leaving the trajectory",
    "stream": "Following a streamed reference",
    "before": "Tuning flight: measuring the starting gains",
    "tuning": "Tuning flight: tuning",
    "after": "Tuning flight: measuring the result",
}


class Reading(NamedTuple):
    """A figure or a sentence, a smaller line under it, and a tone of `style.Text`."""

    text: str = "–"
    detail: str = ""
    tone: str = ""


def flight_state(link: Connection) -> Reading:
    """Say what the flight is doing, or for how long nothing has been heard."""
    if link.fresh(topics.STATUS) and link.status.level != messages.OK:
        return Reading(link.status.message, tone="bad")
    if math.isinf(age := link.age(topics.STEPS)):
        return Reading(f"Waiting for a controller in {link.namespace}", tone="caution")
    if not link.fresh(topics.STEPS):
        return Reading(f"Stale: no data for {age:.0f} s", tone="bad")
    phase = _PHASES.get(link.status.values.get("phase", ""), link.status.message)
    if link.fresh(topics.VEHICLE) and link.vehicle.level != messages.OK:
        return Reading(f"{phase}. {link.vehicle.message}", tone="caution")
    return Reading(phase, tone="good")


def tuner_state(link: Connection) -> Reading:
    """Say what the tuner is doing, and why."""
    if not link.fresh(topics.STEPS):
        return Reading("The tuner's state is unknown.", tone="stale")
    if link.parameters.values.get("controller.compare"):
        return Reading(
            "Comparing: the starting gains are flying, and the tuned ones are kept.", tone="caution"
        )
    if link.update is None or not link.fresh(topics.TUNING):
        return Reading("The tuner is silent: the gains stay as they are.", tone="bad")
    activity = Activity(int(link.update[UPDATE.activity]))
    return Reading(activity.sentence, tone="caution" if activity in _TROUBLE else "")


def figures(link: Connection) -> dict[str, Reading]:
    """Return the row of figures, by title."""
    groups = ((topics.STEPS, _flight(link)), (topics.TUNING, _loop(link)), (topics.VEHICLE, _vehicle(link)))
    return {
        title: reading if link.fresh(topic) else reading._replace(tone="stale")
        for topic, group in groups
        for title, reading in group.items()
    }


def acting_gains(values: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the gains that do something on this vehicle, from its parameters."""
    tunable: tuple[str, ...] = values.get("nominal.tunable", ())
    inner = INNER_GAIN_NAMES if tunable and values.get("onboard.controller", "none") == "none" else ()
    return tuple(name for name in GAIN_NAMES if name in (*tunable, *inner))


def _flight(link: Connection) -> dict[str, Reading]:
    result = dict.fromkeys(("Error now", "Last lap", "Mass", "Wind"), Reading())
    history = link.history
    values = link.parameters.values
    if (step := history.latest) is None:
        return result
    if step[RECORD.thrust]:
        saturated = ("thrust saturated", "caution") if step[RECORD.saturated] else ("RMS over 1 s", "")
        result["Error now"] = Reading(length_text(rms(history.recent(1.0)[:, SAMPLE.error])), *saturated)
    if history.first_lap:
        (number, first) = history.first_lap
        (_, last) = history.laps[-1]
        result["Last lap"] = Reading(
            length_text(last), f"lap {number}: {length_text(first)}", "good" if last < 0.9 * first else ""
        )
    if history.forecast_seen:
        horizontal, vertical = step[RECORD.confidence]
        result["Forecast trust"] = Reading(f"{horizontal:.0%}", f"vertical {vertical:.0%}")
    if values.get("estimator.method") == "none":
        result["Mass"] = result["Wind"] = Reading(detail="no estimator")
    elif "nominal.mass" in values and step[RECORD.mode]:
        mass = apparent_mass(step, values)
        told = values["nominal.mass"] + values["nominal.payload"]
        result["Mass"] = Reading(f"{1e3 * mass:.1f} g", f"told {1e3 * told:.0f} g")
        x, y, _ = step[RECORD.bias]
        result["Wind"] = Reading(wind_text(step), f"towards {math.degrees(math.atan2(y, x)) % 360:.0f}°")
    return result


def _loop(link: Connection) -> dict[str, Reading]:
    result = dict.fromkeys(("Delay", "Peak sensitivity"), Reading())
    if link.update is None:
        return result
    update = UPDATE.split(link.update)
    result["Delay"] = Reading(f"{1e3 * update.delay:.0f} ms", f"motors {1e3 * update.motor_lag:.0f} ms")
    if not missing(peaks := update.peak_sensitivity):
        limit = link.parameters.values.get("tuner.max_sensitivity", math.inf)
        worst = int(np.argmax(peaks))
        tone = "bad" if peaks[worst] > 1.1 * limit else ""
        detail = f"{LOOPS[worst]}; limit {limit:g}" if math.isfinite(limit) else LOOPS[worst]
        result["Peak sensitivity"] = Reading(sensitivity_text(peaks[worst]), detail, tone)
    return result


def _vehicle(link: Connection) -> dict[str, Reading]:
    result = dict.fromkeys(("Loop", "Link", "Battery"), Reading())
    known = {name: v for name, v in link.vehicle.values.items() if isinstance(v, float) and math.isfinite(v)}
    if link.fresh(topics.STEPS) and (rate := link.history.rate()):
        missed = known.get("missed_fraction", 0.0)
        result["Loop"] = Reading(f"{rate:.0f} Hz", f"{missed:.1%} missed", "caution" if missed > 0.01 else "")
        loss = max(0.0, 1 - rate / link.parameters.values.get("nominal.rate", rate))
        detail = f"p99 {known['latency_p99_ms']:.1f} ms" if "latency_p99_ms" in known else ""
        result["Link"] = Reading(f"{loss:.0%} lost", detail, "caution" if loss > 0.05 else "")
    if "battery_v" in known:
        least = link.parameters.values.get("safety.min_battery", 0.0)
        tone = "bad" if known["battery_v"] < least + 0.15 else ""
        result["Battery"] = Reading(
            f"{known['battery_v']:.2f} V", f"lands at {least:g} V" if least else "", tone
        )
    return result
