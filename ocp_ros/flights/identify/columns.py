"""Reading someone's own flight from a CSV file or from the micro-SD deck's log."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ocp_ros.flights.identify.plausible import FULL_SCALE, impossible_rows
from ocp_ros.flights.identify.trace import Trace
from ocp_ros.flights.identify.usd_log import is_usd_log, read_usd_log
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.settings import Config, InputError, Setting
from ocp_ros.settings.errors import suggestion
from ocp_ros.settings.tables import read_table

Column = tuple[str, float]  # A name in the file, and the factor that takes it to the signal's unit.

_MOTOR_CURVE = (0.006777, -0.026793, 0.065238, -0.024765)  # N from volts: Bitcraze's, for 2.1+ propellers.
_USUAL_VOLTS = 3.6  # V: a half-full cell under a hover's load.

# Each signal, with the names under which it is found unasked, besides its own.
SIGNALS: dict[str, tuple[str | Column, ...]] = {
    "time": ("t", "timestamp"),
    **{
        axis: (f"p{axis}", f"position_{axis}", f"stateEstimate.{axis}", (f"stateEstimateZ.{axis}", 0.001))
        for axis in "xyz"
    },
    "packed_quaternion": ("stateEstimateZ.quat",),
    **{f"q{axis}": (f"quaternion_{axis}", f"stateEstimate.q{axis}") for axis in "xyzw"},
    # The firmware logs degrees, and its pitch is left-handed.
    **{
        angle: tuple((f"{group}.{angle}", math.radians(sign)) for group in ("stateEstimate", "stabilizer"))
        for angle, sign in (("roll", 1), ("pitch", -1), ("yaw", 1))
    },
    "thrust": (),
    "thrust_n": ("thrust (N)", "thrust [N]"),
    **{f"m{number}": (f"motor_motor_m{number}", f"motor.m{number}") for number in range(1, 5)},
    "battery": ("pwr_pm_vbat", "pm.vbat", ("pm.vbatMV", 0.001)),
    **{f"f{axis}": ((f"imu_acc_{axis}", GRAVITY), (f"acc.{axis}", GRAVITY)) for axis in "xyz"},
    **{f"w{axis}": (f"body_rates_{axis}",) for axis in "xy"},
    **{f"w{axis}_command": (f"rate_command_{axis}",) for axis in "xy"},
}
# Each quantity, with the groups of signals that give it, best first.
_QUANTITIES = {
    "time": ("time",),
    "position": ("x y z",),
    "attitude": ("qx qy qz qw", "roll pitch yaw", "packed_quaternion"),
    "thrust": ("m1 m2 m3 m4", "thrust_n", "thrust"),
    "battery": ("battery",),
    "specific_force": ("fx fy fz",),
    "rates": ("wx wy wx_command wy_command",),
}
# The quantities without which nothing can be fitted, each with the firmware's variables for it.
_NEEDED = {
    "time": "",
    "position": "stateEstimate.x, y and z",
    "attitude": "stateEstimate.qx, qy, qz and qw",
    "thrust": "motor.m1 to m4, and pm.vbat",
}
_SPARSE = 0.5  # A signal that fewer of the rows have was logged more slowly than the rest.
_MOSTLY = 0.9  # Of the rows: where so many are impossible, it is their unit that is wrong.


def parse_mapping(words: Iterable[str]) -> dict[str, Column]:
    """Return the columns that words such as `time=Timestamp*0.001` give."""
    mapping = {}
    for word in words:
        signal, _, rest = (part.strip() for part in word.partition("="))
        name, _, factor = rest.partition("*")
        if not name:
            raise InputError(f"--column takes SIGNAL=NAME or SIGNAL=NAME*FACTOR, not {word!r}")
        if (signal := signal.lower()) not in SIGNALS:
            hint = suggestion(signal, SIGNALS) or f"; there are {', '.join(SIGNALS)}"
            raise InputError(f"--column: unknown signal {signal!r}{hint}")
        mapping[signal] = name.strip(), Setting(f"the factor of {signal}", 1.0, "").check(factor or 1)
    return mapping


def read_trace(path: str | Path, vehicle: Config, mapping: dict[str, Column] | None = None) -> Trace:
    """Return the flight in a CSV file or a micro-SD log. Its `notes` say what was left out."""
    read = _read_usd if is_usd_log(Path(path)) else _read_csv
    signals, values, notes = read(Path(path), mapping or {})
    _drop_sparse(values)
    thrust_signal = next(signal for signal in ("m1", "thrust_n", "thrust") if signal in signals)
    impossible = impossible_rows(values, thrust_signal, vehicle)
    for kind, rows in impossible.items():
        if rows.mean() > _MOSTLY:
            raise InputError(f"{path} has {kind} in {rows.mean():.0%} of its rows: check that column's unit")
        values["thrust"][rows] = np.nan
        notes.append(f"Left out {rows.sum():,} of {len(rows):,} rows, for {kind}.")

    thrust = values["thrust"]
    if thrust_signal == "m1":
        thrust = _motor_thrust(thrust / FULL_SCALE * values.get("battery", _USUAL_VOLTS))
    rates = values.get("rates")
    try:
        trace = Trace.resampled(
            str(path),
            values["time"][:, 0],
            _quaternions(path, values["attitude"]),
            position=values["position"],
            thrust=thrust if thrust_signal == "thrust" else thrust / vehicle["nominal.mass"],
            specific_force=values.get("specific_force"),
            rates=None if rates is None else rates[:, :2],
            rate_command=None if rates is None else rates[:, 2:],
        )
    except InputError as error:
        raise InputError(". ".join([str(error), " ".join(notes)]) if notes else str(error)) from None
    from_motors = thrust_signal == "m1"
    return replace(
        trace, from_motors=from_motors, sagging=from_motors and "battery" not in values, notes=notes
    )


Reading = tuple[list[str], dict[str, Array], list[str]]  # The signals, the columns by quantity, and notes.


def _read_csv(path: Path, mapping: dict[str, Column]) -> Reading:
    table = read_table(path)
    found = _recognised(table) | mapping
    of_firmware = any(name in table for name in ("stateEstimate.x", "stateEstimateZ.x"))
    if of_firmware and "time" not in mapping and found.get("time") == ("timestamp", 1.0):
        found["time"] = ("timestamp", 0.001)  # The firmware counts milliseconds.
    groups = _choose(path, found, mapping, is_usd=False)
    signals = [signal for group in groups.values() for signal in group]
    columns = table.columns([found[signal][0] for signal in signals], finite=False)
    columns *= [found[signal][1] for signal in signals]
    return signals, _by_quantity(columns, groups), []


def _read_usd(path: Path, mapping: dict[str, Column]) -> Reading:
    """Read the variables at the times of the thrust. Each of the log's events has its own."""
    log = read_usd_log(path)
    variables = {name.lower(): series for name, series in log.variables.items()}
    found = _recognised(
        {name for names in map(_columns_of, SIGNALS) for name, _ in names if name.lower() in variables}
    )
    for name, _ in mapping.values():
        if name.lower() not in variables:
            raise InputError(f"{path} has no variable {name!r}{suggestion(name, log.variables)}")
    found |= mapping | {"time": ("", 1.0)}
    groups = _choose(path, found, mapping, is_usd=True)
    signals = [signal for group in groups.values() for signal in group]
    time, _ = variables[found[groups["thrust"][0]][0].lower()]
    columns = [time]
    for signal in signals[1:]:
        name, factor = found[signal]
        own_time, values = variables[name.lower()]
        if own_time is not time:  # Held, since an angle or a packed quaternion cannot be interpolated.
            values = values[np.maximum(np.searchsorted(own_time, time, "right") - 1, 0)]
        columns.append(factor * values)
    notes = [] if log.whole else ["The log was cut short or is damaged, and was read as far as it goes."]
    return signals, _by_quantity(np.column_stack(columns), groups), notes


def _choose(path: Path, found: Container[str], mapping: Container[str], is_usd: bool) -> dict[str, list[str]]:
    """Return the signals that give each quantity. What the user has named goes first."""
    groups = {}
    for quantity, spellings in _QUANTITIES.items():
        options = [spelling.split() for spelling in spellings]
        named = [group for group in options if any(signal in mapping for signal in group)]
        whole = [group for group in named or options if all(signal in found for signal in group)]
        if whole:
            groups[quantity] = whole[0]
        elif is_usd and quantity in _NEEDED and not named:
            raise InputError(f"{path} has no {quantity}: add {_NEEDED[quantity]} to the card's config.txt")
        elif named or quantity in _NEEDED:
            what = quantity.replace("_", " ")
            wanted = " or ".join(map(", ".join, named or options))
            raise InputError(f"{path} has no {what}: name the columns for {wanted} with --column SIGNAL=NAME")
    return groups


def _by_quantity(columns: Array, groups: dict[str, list[str]]) -> dict[str, Array]:
    edges = np.cumsum([len(group) for group in groups.values()])[:-1]
    return dict(zip(groups, np.split(columns, edges, axis=1), strict=True))


def _columns_of(signal: str) -> Sequence[Column]:
    return [(column, 1.0) if isinstance(column, str) else column for column in (signal, *SIGNALS[signal])]


def _recognised(names: Container[str]) -> dict[str, Column]:
    """Return each signal's first column among `names`."""
    return {
        signal: column for signal in SIGNALS for column in reversed(_columns_of(signal)) if column[0] in names
    }


def _drop_sparse(values: dict[str, Array]) -> None:
    """Remove optional signals that most rows lack. The battery's is slow enough to be filled in instead."""
    for quantity in values.keys() - _NEEDED.keys():
        known = np.isfinite(values[quantity].sum(axis=1))
        if known.mean() < _SPARSE:
            sparse = values.pop(quantity)
            if quantity == "battery" and known.any():
                rows = np.arange(len(known))
                values[quantity] = np.interp(rows, rows[known], sparse[known, 0])[:, None]


def _motor_thrust(volts: Array) -> Array:
    """Return the four motors' steady thrust, in N."""
    return np.maximum(np.polyval(_MOTOR_CURVE, volts), 0).sum(axis=1)


def _quaternions(path: str | Path, attitude: Array) -> Array:
    if attitude.shape[1] == 4:
        return attitude
    if attitude.shape[1] == 1:
        return _unpacked(attitude[:, 0])
    known = np.isfinite(attitude.sum(axis=1))
    if known.any() and np.percentile(np.abs(attitude[known, :2]), 99) > math.pi / 2:
        raise InputError(
            f"{path}: roll and pitch look like degrees; give --column roll=NAME*0.017453, and so on"
        )
    return Rotation.from_euler("xyz", np.nan_to_num(attitude)).as_quat() * known[:, None]


def _unpacked(packed: Array) -> Array:
    """Return the quaternions that the firmware has packed into 32 bits each.

    The top two bits say which part is the largest. The other three follow in order, each as a sign and nine
    bits of magnitude out of 1/√2.
    """
    known = (packed >= 0) & (packed < 2**32)
    bits = np.where(known, packed, 0).astype(np.int64)
    fields = (bits[:, None] >> (20, 10, 0)) & 0x3FF
    smaller = np.where(fields >> 9, -1, 1) * (fields & 0x1FF) / 0x1FF / math.sqrt(2)
    is_largest = np.arange(4) == (bits >> 30)[:, None]
    quaternions = np.empty(is_largest.shape)
    quaternions[~is_largest] = smaller.ravel()
    quaternions[is_largest] = np.sqrt(np.maximum(1 - np.sum(smaller**2, axis=1), 0))
    return quaternions * known[:, None]
