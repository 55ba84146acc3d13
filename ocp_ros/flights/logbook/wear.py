"""Whether an airframe is wearing, from what its flights measured."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from ocp_ros.flights.logbook.index import Entry

LEAST_FLIGHTS = 3  # Two differ by chance as often as not.
_MOST_AVERAGED = 5  # Flights at each end of the history: enough to outvote two odd ones.


@dataclass(frozen=True)
class Gauge:
    """One thing that rises as an airframe wears."""

    name: str
    read: Callable[[Entry], float | None]
    unit: str
    limit: float  # The share by which it must have risen: about three times its scatter between flights.
    remedy: str


def _hover_thrust(entry: Entry) -> float | None:
    """Return the thrust that hovered over the announced weight, in %. An announced load leaves it alone."""
    return entry["hover_command_g"] and 100 * entry["hover_command_g"] / entry["announced_mass_g"]


def _motor_lag(entry: Entry) -> float | None:
    return entry["motor_lag_s"] and 1e3 * entry["motor_lag_s"]


def _battery_sag(entry: Entry) -> float | None:
    """Return the sag in mV for each gram of announced mass, since a load draws current too."""
    return entry["battery_sag_v"] and 1e3 * entry["battery_sag_v"] / entry["announced_mass_g"]


GAUGES = (
    Gauge(
        "The thrust that it needs to hover",
        _hover_thrust,
        "% of its announced weight",
        0.06,
        "unless it carries a load that was not announced, change its propellers or motors",
    ),
    Gauge("Its motor lag", _motor_lag, " ms", 0.15, "look for hair on the shafts, and for worn motors"),
    Gauge(
        "Its battery's sag", _battery_sag, " mV a gram", 0.25, "change the battery, or check its connector"
    ),
)


def signs_of_wear(entries: Sequence[Entry]) -> list[str]:
    """Return a sentence for each gauge that has risen over one airframe's flights, oldest first."""
    sentences = []
    for gauge in GAUGES:
        values = [value for entry in entries if not entry["crashed"] and (value := gauge.read(entry))]
        if ends := _rise(values, gauge.limit):
            first, last = ends
            sentences.append(
                f"{gauge.name} rose from {first:.3g} to {last:.3g}{gauge.unit} "
                f"over {len(values)} flights: {gauge.remedy}."
            )
    return sentences


def _rise(values: Sequence[float], limit: float) -> tuple[float, float] | None:
    """Return the first and the last level, if it rose by `limit` and no single flight made it so."""
    if len(values) < LEAST_FLIGHTS:
        return None
    count = min(len(values) // 3, _MOST_AVERAGED)
    first = median(values[:count])
    last = median(values[-count:])
    lasting = min(values[-max(count, 2) :]) > first * (1 + limit / 3)
    return (first, last) if first > 0 and lasting and last > first * (1 + limit) else None
