"""A flight as one row of a table."""

from __future__ import annotations

from ocp_ros.flights.logbook.index import Entry

HEADER = ("Flight", "Airframe", "Where", "Sensing", "Payload", "Weighed", "Error", "Gains", "Note")


def row_of(entry: Entry) -> tuple[str, ...]:
    """Return the cells under `HEADER`. The error is that of the accepted gains, or else the flight's."""
    error = entry["final_rms_error_m"] or entry["rms_error_m"]
    return (
        entry["name"],
        entry["label"],
        entry["where"],
        entry["sensing"] or "",
        f"{entry['payload_g']:g} g",
        f"{entry['weighed_mass_g']:.1f} g" if entry["weighed_mass_g"] else "",
        f"{1e3 * error:.1f} mm" if error else "",
        status_of(entry),
        entry["note"] or "",
    )


def status_of(entry: Entry) -> str:
    """Say in a word what became of a flight and its gains."""
    if entry["crashed"]:
        return "crashed"
    if entry["failure"]:
        return "failed"
    if entry["tuned"]:
        return "accepted"
    return "unchanged" if entry["accepted"] else "rejected"
