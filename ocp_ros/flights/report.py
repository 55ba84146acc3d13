"""The HTML report of one flight."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from ocp_ros.flights import condition
from ocp_ros.flights.acceptance import decide, is_tuning_flight
from ocp_ros.flights.advice import advise
from ocp_ros.flights.chart import ALARM, PALETTE, Chart, Stretch
from ocp_ros.flights.estimates import GAIN_COLOURS, value_text
from ocp_ros.flights.findings import findings
from ocp_ros.flights.laps import path_flown
from ocp_ros.flights.log import FlightLog
from ocp_ros.flights.page import Html, advice_list, banner, cards, document, figure, grid, key, table, tag
from ocp_ros.flights.plots import TIME, event_colour, flight_charts
from ocp_ros.flights.provenance import sensing_text, where_text
from ocp_ros.flights.tuner_states import share_of, tuner_states
from ocp_ros.flights.verdict import verdict
from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.records import RECORD, Activity

MOST_EVENTS = 500  # Rows of the table: a browser lays out more only slowly.
# The tuner's states in a pilot's words, with their colours. Any other is a pause that something forced.
_STATES = {
    Activity.WAITING: ("waiting", "#d5d9e0"),
    Activity.LEARNING: ("learning", PALETTE[0]),
    Activity.CONVERGED: ("settled", PALETTE[2]),
    Activity.SLOW_RATE_LOOP: ("limited by the vehicle's rate loop", "#7fcdb8"),
    Activity.FIXED: ("off", "#9aa3b0"),
    Activity.PAUSED: ("paused by the user", PALETTE[6]),
    Activity.UNEXCITED: ("too little motion", PALETTE[5]),
    Activity.SATURATED: ("thrust at its limit", PALETTE[4]),
    Activity.TILT_LIMITED: ("tilt at its limit", "#f2c879"),
    Activity.OVERRULED: ("gains were reset", PALETTE[3]),
    Activity.IDENTIFYING: ("measuring the loop", PALETTE[7]),
    Activity.STALE: ("states late", ALARM),
    Activity.STARVED: ("short of processor time", ALARM),
}


def flight_report(log: FlightLog) -> str:
    """Return a page that says whether tracking got better, and why."""
    result = verdict(log)
    charts = flight_charts(log)
    settings = ((name, value_text(value)) for name, value in log.settings.items())
    return document(
        log.name,
        banner(_identity(log), result.headline, result.detail, result.tone),
        cards(findings(log)),
        advice_list(advise(log)),
        *_section("Tracking", charts, "lap_error", "path_top", "path_side"),
        *_timeline(log, charts),
        *_section("What it learned of the vehicle", charts, "mass", "wind", "delay", "margins", "confidence"),
        *_section("Limits and sensing", charts, "thrust", "oscillation", "timing", "battery", "estimate"),
        tag("h2", "This flight"),
        table((), ((name, text) for name, text in _logbook(log).items() if text)),
        *event_table(log, "Events"),
        tag("details", tag("summary", "All settings"), table(("Setting", "At the start"), settings)),
    )


def event_table(log: FlightLog, title: str) -> list[Html]:
    """Return a heading and a table of the flight's events, or nothing if it has none."""
    events = log.events
    if not events:
        return []
    if len(events) > MOST_EVENTS:
        title = f"{title}: the first and last {MOST_EVENTS // 2} of {len(events)}"
        events = events[: MOST_EVENTS // 2] + events[-MOST_EVENTS // 2 :]
    times = log.elapsed_at([event.time for event in events])
    rows = (
        (
            f"{time:.1f}",
            tag("span", event.source, style=f"color:{event_colour(event) or 'inherit'}"),
            event.message,
        )
        for time, event in zip(times, events, strict=True)
    )
    return [tag("h2", title), table(("Time (s)", "From", "What happened"), rows)]


def _identity(log: FlightLog) -> str:
    provenance = log.provenance
    words = (
        where_text(provenance.where),
        provenance.label,
        f"sensing: {sensing_text(provenance.sensing)}",
        "tuning flight" if is_tuning_flight(log) else Path(log.setting("trajectory.name")).name,
        f"tuner {log.setting('tuner.method')}",
        f"{log.elapsed[-1] if len(log.steps) else 0:.0f} s",
        log.name,
    )
    return " · ".join(words)


def _logbook(log: FlightLog) -> dict[str, str]:
    provenance = log.provenance
    decision = decide(log)
    margin = condition.thrust_margin(log)
    sag = condition.battery_sag(log)
    return {
        "Note": log.setting("logbook.note"),
        "Airframe": " · ".join(filter(None, (provenance.airframe, provenance.address, provenance.serial))),
        "Profile": provenance.vehicle,
        "Controller": f"{provenance.controller}, with estimator.method={log.setting('estimator.method')}",
        "Announced payload": f"{1e3 * log.setting('nominal.payload'):g} g",
        "Path as flown": str(path_flown(log) or ""),
        "Thrust margin": f"{margin:.2f} times the thrust that hovers" if margin else "",
        "Battery sag": f"{sag:.2f} V" if sag else "",
        "Pinned gains": ", ".join(log.final_settings.get("tuner.pinned", ())),
        "Gains": f"{'Accepted' if decision.accepted else 'Not accepted'}. {decision.reason}",
        "Software": f"ocp_ros {log.facts['software']}" if "software" in log.facts else "",
    }


def _section(title: str, charts: Mapping[str, Chart], *names: str) -> list[Html]:
    present = [charts[name] for name in names if name in charts]
    return [tag("h2", title), grid(present)] if present else []


def _timeline(log: FlightLog, charts: Mapping[str, Chart]) -> list[Html]:
    figures = [figure(charts["error"], 6)] if "error" in charts else []  # It may never have lifted off.
    figures += _tuner_strip(log)
    if "gains" in charts:  # A vehicle may have none to tune.
        figures += [figure(charts["gains"], 4), _gain_table(log)]
    if not figures:
        return []
    against = "the best estimate of the position" if log.truth is None else "the simulator's true position"
    note = (
        f"Errors are measured on {against}. Grey bands are off the trajectory, and triangles are events. "
        "Drag across a time plot to zoom all of them, and double-click to go back."
    )
    return [tag("h2", "What the tuner did"), tag("p", note, css="quiet"), tag("div", *figures, css="grid6")]


def _tuner_strip(log: FlightLog) -> Iterator[Html]:
    states = tuner_states(log)
    if not states or log.elapsed[-1] <= 0:
        return
    looks = {
        state: _STATES.get(state, (state.name.lower().replace("_", " "), ALARM)) for _, _, state in states
    }
    stretches = [Stretch(start, end, state.sentence, looks[state][1]) for start, end, state in states]
    keys = [key(f"{word} {share_of(states, state):.0%}", colour) for state, (word, colour) in looks.items()]
    yield figure(Chart("The tuner's state", TIME, " ", (), stretches=stretches), 6, keys)


def _gain_table(log: FlightLog) -> Html:
    start = by_name(log.steps[0, RECORD.log_gains])
    saved = decide(log).gains
    rows = (
        (
            key(name, GAIN_COLOURS[name], "dashed" if name.endswith("_z") else ""),
            value_text(start[name]),
            value_text(saved[name]),
            f"×{saved[name] / start[name]:.2f}",
        )
        for name in log.acting_gains
    )
    return table(("Gain", "Start", "Saved", "Change"), rows, "span2")
