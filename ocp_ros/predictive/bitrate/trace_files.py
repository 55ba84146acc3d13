"""Reading traces: Sabre's JSON, Mahimahi's packet times, and tables of time and throughput."""

from __future__ import annotations

import logging
import re
from pathlib import Path

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.predictive.bitrate.trace import DEFAULT_LATENCY, Trace
from ocp_ros.predictive.bitrate.video import numbers, parse_json
from ocp_ros.settings.errors import InputError, about
from ocp_ros.settings.files import read_lines
from ocp_ros.settings.tables import Table, read_table

UNITS = {"bps": 1.0, "kbps": 1e3, "mbps": 1e6, "gbps": 1e9}  # In bit/s.
MAX_BYTES = 100_000_000  # Mahimahi's form of 20 minutes at 100 Mbit/s takes 75 MB.
_PACKET_BITS = 1500 * 8  # What one line of Mahimahi's delivers.
_PLAUSIBLE = 10.0  # A trace worth playing has a mean within this factor of the ladder's ends.

_TIME = re.compile(r"t\b|t_|time|sec|elapsed|s$|ms$")
_DURATION = re.compile(r"duration|interval")
_THROUGHPUT = re.compile(r"throughput|bandwidth|rate|capacity|goodput|speed|tput|bw|[kmg]?(bps|bit)")
_LATENCY = re.compile(r"latency|rtt|delay")
_BIT_RATE = re.compile(r"(?<![a-z])(k|m|g|kilo|mega|giga|)(?:bps|b/s|bits?)|([kmg])bps")
_BYTE_RATE = re.compile(r"(?i:byte)|(?<![A-Za-z])[kKMG]?i?(B/s|Bps)")
_TIME_UNITS = {"ms": 1e-3, "msec": 1e-3, "millis": 1e-3, "milliseconds": 1e-3, "us": 1e-6, "µs": 1e-6}
_TIME_UNITS |= {"ns": 1e-9, "min": 60.0, "minutes": 60.0}


def read_trace(
    path: str | Path, latency: float = DEFAULT_LATENCY, unit: str | None = None, bitrates: Array | None = None
) -> Trace:
    """Return the trace in a file of any of the three forms. `latency` serves where the file has none.

    A table's throughput is in the unit that its header names, or else in `unit`, a key of UNITS. With
    neither, it is in the only unit that puts its mean near a video's `bitrates`, or else is refused.
    """
    lines = read_lines(path, MAX_BYTES)
    content = [line.strip() for line in lines if line.strip() and not line.lstrip().startswith("#")]
    if not content:
        raise InputError(f"{path}: the trace is empty")
    if content[0][0] in "[{" or Path(path).suffix.lower() == ".json":
        with about(path):
            return _sabre(lines, latency)
    if all(line.removeprefix("-").isdecimal() for line in content):
        with about(path):
            return _mahimahi(content, latency)
    table = read_table(path, MAX_BYTES, names=("time", "throughput"))
    return _tabulated(table, lines, latency, unit, bitrates)


def _sabre(lines: list[str], latency: float) -> Trace:
    periods = parse_json(lines)
    if not isinstance(periods, list):
        raise InputError("not a trace: it must be a list of periods, with duration_ms and bandwidth_kbps")
    for number, period in enumerate(periods, 1):
        for key in ("duration_ms", "bandwidth_kbps"):
            if not isinstance(period, dict) or key not in period:
                raise InputError(f"not a trace: period {number} has no {key}")
    return Trace(
        numbers([period["duration_ms"] for period in periods], "duration_ms") / 1000,
        numbers([period["bandwidth_kbps"] for period in periods], "bandwidth_kbps") * 1000,
        numbers([period.get("latency_ms", 1000 * latency) for period in periods], "latency_ms") / 1000,
    )


def _mahimahi(lines: list[str], latency: float) -> Trace:
    """Each line is the millisecond at which one packet may pass. The last is when the trace repeats."""
    stamps = numbers(lines, "the packets' times")
    if (stamps < 0).any():
        raise InputError(f"packet {np.argmax(stamps < 0) + 1} has a negative time")
    if (np.diff(stamps) < 0).any():
        raise InputError(
            f"time goes back at packet {np.argmax(np.diff(stamps) < 0) + 2}: one column is read as "
            "Mahimahi's packet times, and throughputs need a column of times beside them"
        )
    if not stamps[-1]:
        raise InputError("the trace lasts no time")
    stamps[stamps == 0] = stamps[-1]  # In a trace that repeats, these are one instant.
    ends, packets = np.unique(stamps, return_counts=True)
    durations = np.diff(ends, prepend=0) / 1000
    return Trace(durations, packets * _PACKET_BITS / durations, latency)


def _tabulated(
    table: Table, lines: list[str], latency: float, unit: str | None, bitrates: Array | None
) -> Trace:
    """A row holds from its time until the next row's, and the last for as long as the one before it."""
    rate_name = _column(table, _THROUGHPUT)
    time_name = _column(table, _TIME) or _column(table, _DURATION)
    latency_name = _column(table, _LATENCY)
    if not (rate_name and time_name):
        raise InputError(
            f"{table.path}: not a trace: it needs columns such as time_s and throughput_kbps, "
            f"and has {', '.join(list(table)[:8])}"
        )
    times, rates = table.columns([time_name, rate_name]).T
    times = times * _seconds(time_name)
    if (rates < 0).any():
        raise InputError(f"{table.path}, line {table.line(int(np.argmax(rates < 0)))}: negative throughput")
    durations = times if _DURATION.match(time_name) else _durations(table, times)
    latencies = table.columns([latency_name])[:, 0] * _seconds(latency_name) if latency_name else latency

    with about(table.path):
        if any(_BYTE_RATE.search(line) for line in lines[: table.line(0) - 1]):
            raise InputError("its throughput is in bytes: give it in bits a second, as throughput_kbps")
        if named := _BIT_RATE.search(rate_name):
            unit = f"{(named[1] or named[2] or '')[:1]}bps"
        if unit is None:
            mean = Trace(durations, rates * UNITS["mbps"]).mean_throughput / UNITS["mbps"]
            unit = _plausible_unit(mean, bitrates)
            logging.getLogger("ocp_ros").warning(
                "%s names no unit of throughput: read as %s.", table.path, unit
            )
        return Trace(durations, rates * UNITS[unit], latencies)


def _column(table: Table, pattern: re.Pattern[str]) -> str | None:
    names = [name for name in table if pattern.match(name)]
    if len(names) > 1:
        raise InputError(f"{table.path}: both {names[0]} and {names[1]} could be meant: remove or rename one")
    return names[0] if names else None


def _seconds(name: str) -> float:
    """Return the seconds in the unit that ends a column's name. With none, times are in seconds."""
    return _TIME_UNITS.get(re.findall(r"[a-zµ]+", name)[-1], 1.0)


def _durations(table: Table, times: Array) -> Array:
    if len(times) == 1:
        return np.ones(1)  # A constant throughput, for which any length is the same.
    steps = np.diff(times)
    if (steps < 0).any():
        raise InputError(f"{table.path}, line {table.line(int(np.argmax(steps < 0)) + 1)}: time goes back")
    return np.append(steps, steps[-1])


def _plausible_unit(mean: float, bitrates: Array | None) -> str:
    if bitrates is not None:
        low = bitrates[0] / _PLAUSIBLE
        high = bitrates[-1] * _PLAUSIBLE
        units = [unit for unit, factor in UNITS.items() if low <= mean * factor <= high]
        if len(units) == 1:
            return units[0]
    raise InputError(
        f"the unit of its throughput, whose mean is {mean:.4g}, is not clear: "
        "name the column throughput_kbps or throughput_mbps, or give --unit"
    )
