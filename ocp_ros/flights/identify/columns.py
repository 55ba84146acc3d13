"""Reading someone's own flight from a CSV file: NanoBench's, cfclient's, ours, or any by a mapping."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ocp_ros.flights.identify.trace import Trace
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.settings import Config, InputError, Setting
from ocp_ros.settings.errors import suggestion
from ocp_ros.settings.tables import Table, read_table

Column = tuple[str, float]  # A name in the file, and the factor that takes it to the signal's unit.

_FULL_SCALE = 65535
_MOTOR_CURVE = (0.006777, -0.026793, 0.065238, -0.024765)  # N from volts: Bitcraze's, for 2.1+ propellers.
_USUAL_VOLTS = 3.6  # Under load.

# Each signal, with the names under which it is found unasked, besides its own.
SIGNALS: dict[str, tuple[str | Column, ...]] = {
    "time": ("t", "timestamp"),
    **{axis: (f"p{axis}", f"position_{axis}", f"stateEstimate.{axis}") for axis in "xyz"},
    **{f"q{axis}": (f"quaternion_{axis}", f"stateEstimate.q{axis}") for axis in "xyzw"},
    # The firmware logs degrees, and its pitch is left-handed.
    **{
        angle: tuple((f"{group}.{angle}", math.radians(sign)) for group in ("stateEstimate", "stabilizer"))
        for angle, sign in (("roll", 1), ("pitch", -1), ("yaw", 1))
    },
    "thrust": (),
    "thrust_n": ("thrust (N)", "thrust [N]"),
    **{f"m{number}": (f"motor_motor_m{number}", f"motor.m{number}") for number in range(1, 5)},
    "battery": ("pwr_pm_vbat", "pm.vbat"),
    **{f"f{axis}": ((f"imu_acc_{axis}", GRAVITY), (f"acc.{axis}", GRAVITY)) for axis in "xyz"},
    **{f"w{axis}": (f"body_rates_{axis}",) for axis in "xy"},
    **{f"w{axis}_command": (f"rate_command_{axis}",) for axis in "xy"},
}
# Each quantity, with the groups of signals that give it, best first.
_QUANTITIES = {
    "time": ("time",),
    "position": ("x y z",),
    "attitude": ("qx qy qz qw", "roll pitch yaw"),
    "thrust": ("m1 m2 m3 m4", "thrust_n", "thrust"),
    "battery": ("battery",),
    "specific_force": ("fx fy fz",),
    "rates": ("wx wy wx_command wy_command",),
}
_NEEDED = ("time", "position", "attitude", "thrust")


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
    """Return the flight in a CSV file."""
    signals, values = _read(path, mapping or {})
    for key in ("specific_force", "rates", "battery"):  # These are often logged more slowly, or not at all.
        if key in values and (known := np.isfinite(values[key].sum(axis=1))).mean() < 0.5:
            sparse, rows = values.pop(key), np.arange(len(known))
            if key == "battery" and known.any():
                values[key] = np.interp(rows, rows[known], sparse[known, 0])[:, None]
    thrust, from_motors = values["thrust"], "m1" in signals
    if from_motors:
        thrust = _motor_thrust(thrust / _FULL_SCALE * values.get("battery", _USUAL_VOLTS))
    rates = values.get("rates")
    return Trace.resampled(
        str(path),
        values["time"][:, 0],
        _quaternions(path, values["attitude"]),
        from_motors,
        position=values["position"],
        thrust=thrust if "thrust" in signals else thrust / vehicle["nominal.mass"],
        specific_force=values.get("specific_force"),
        rates=None if rates is None else rates[:, :2],
        rate_command=None if rates is None else rates[:, 2:],
    )


def _read(path: str | Path, mapping: dict[str, Column]) -> tuple[list[str], dict[str, Array]]:
    """Return the signals that were chosen, and the columns of each quantity that the file has."""
    table = read_table(path)
    found = _recognised(table) | mapping
    groups = {}
    for quantity, spellings in _QUANTITIES.items():
        options = [spelling.split() for spelling in spellings]
        named = [group for group in options if mapping.keys() & set(group)]  # What the user names goes first.
        if whole := [group for group in named or options if found.keys() >= set(group)]:
            groups[quantity] = whole[0]
        elif named or quantity in _NEEDED:
            what, wanted = quantity.replace("_", " "), " or ".join(map(", ".join, named or options))
            raise InputError(f"{path} has no {what}: name the columns for {wanted} with --column SIGNAL=NAME")
    signals = [signal for group in groups.values() for signal in group]
    names, factors = zip(*(found[signal] for signal in signals), strict=True)
    columns = table.columns(names, finite=False)
    columns *= factors
    edges = np.cumsum([len(group) for group in groups.values()])[:-1]
    return signals, dict(zip(groups, np.split(columns, edges, axis=1), strict=True))


def _recognised(table: Table) -> dict[str, Column]:
    found = {}
    for signal, others in SIGNALS.items():
        for column in reversed((signal, *others)):
            name, factor = (column, 1.0) if isinstance(column, str) else column
            if name in table:
                found[signal] = name, factor
    if "stateEstimate.x" in table and found.get("time") == ("timestamp", 1.0):
        found["time"] = "timestamp", 0.001  # The firmware's, in ms.
    return found


def _motor_thrust(volts: Array) -> Array:
    """Return the four motors' steady thrust, in N."""
    return np.maximum(np.polyval(_MOTOR_CURVE, volts), 0).sum(axis=1)


def _quaternions(path: str | Path, attitude: Array) -> Array:
    if attitude.shape[1] == 4:
        return attitude
    known = np.isfinite(attitude.sum(axis=1))
    if known.any() and np.percentile(np.abs(attitude[known, :2]), 99) > math.pi / 2:
        raise InputError(
            f"{path}: roll and pitch look like degrees; give --column roll=NAME*0.017453, and so on"
        )
    return Rotation.from_euler("xyz", np.nan_to_num(attitude)).as_quat() * known[:, None]
