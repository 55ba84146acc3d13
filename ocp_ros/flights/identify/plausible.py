"""Finding the rows of a log that no flight can have given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.ndimage import binary_propagation, median_filter

from ocp_ros.kernels.layout import Array
from ocp_ros.settings import Config

FULL_SCALE = 65535  # Motor counts.
# Times the profile's most thrust. Beyond it, an acceleration is a blow or a broken number, even if the
# profile is that of a weaker vehicle.
_MOST_THRUST = 4.0
_BATTERY = (0.5, 1.5)  # Times the log's usual voltage: a cell spans only 3.0 to 4.2 V.
_SPIKE = 0.1  # m off the median of its neighbours: no vehicle gets there and back between rows.
_NEIGHBOURS = 7  # Rows: their median outvotes a spike that lasts three.
_STRAIGHT = 1e-3  # Of its slope: a signal that bends by less from row to row was drawn with a ruler.


def impossible_rows(values: Mapping[str, Array], thrust_signal: str, vehicle: Config) -> dict[str, Any]:
    """Return, for each kind of impossible value, which rows have it. `values` has the columns by quantity."""
    most_newtons = _MOST_THRUST * vehicle["nominal.max_thrust"]
    most_acceleration = most_newtons / vehicle["nominal.mass"]
    thrust = values["thrust"]
    found = {}
    if thrust_signal == "m1":
        outside = ((thrust < 0) | (thrust > FULL_SCALE)).any(axis=1)
        found[f"motor counts outside 0 to {FULL_SCALE}"] = _with_lead_in(outside, thrust)
    else:
        most = most_newtons if thrust_signal == "thrust_n" else most_acceleration
        found[f"a thrust of over {_MOST_THRUST:g} times the profile's most"] = np.abs(thrust[:, 0]) > most
    if "specific_force" in values:
        force = values["specific_force"]
        too_large = np.linalg.norm(force, axis=1) > most_acceleration
        found[f"an acceleration of over {most_acceleration:.0f} m/s²"] = _with_lead_in(too_large, force)
    if "battery" in values and np.isfinite(volts := values["battery"][:, 0]).any():
        low, high = np.multiply(_BATTERY, np.nanmedian(volts))
        found["a voltage far from the battery's"] = (volts <= low) | (volts > high)
    found["a position that jumps away and back"] = _spikes(values["position"])
    return {kind: rows for kind, rows in found.items() if rows.any()}


def _with_lead_in(impossible: Any, signal: Array) -> Any:
    """Add the straight lines that lead to impossible rows: a logger extrapolated a signal that it lost."""
    if len(signal) < 3 or not impossible.any():
        return impossible
    with np.errstate(invalid="ignore"):
        bend = np.abs(np.diff(signal, 2, axis=0)).sum(axis=1)
        slope = np.abs(np.diff(signal, axis=0)).sum(axis=1)[1:]
    straight = np.pad(bend < _STRAIGHT * slope, 1)
    return binary_propagation(impossible, mask=straight | impossible)


def _spikes(position: Array) -> Any:
    spikes = np.zeros(len(position), bool)
    rows = np.flatnonzero(np.isfinite(position).all(axis=1))
    for axis in position[rows].T:
        if len(rows):
            usual_step = np.percentile(np.abs(np.diff(axis, prepend=axis[0])), 95)
            off = np.abs(axis - median_filter(axis, _NEIGHBOURS, mode="nearest"))
            spikes[rows] |= off > _SPIKE + _NEIGHBOURS * usual_step
    return spikes
