"""Disturbances and forecasts as columns, from a CSV file or a flight, and the quadrotor that they act on."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from string import digits
from typing import Any

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.predictive.linear import LinearSystem
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import InputError, load_config
from ocp_ros.settings.errors import suggestion
from ocp_ros.settings.files import user_path
from ocp_ros.settings.tables import read_table

PREVIOUS_LAP = "previous_lap"
_LOOK_AHEAD = 0.4  # s: how far the previous lap's disturbance is read ahead, about the loop's response time.
_QUICKEST = 0.02  # s: no vehicle's delay and lag together are taken to be shorter.


class TableData:
    """A CSV file's columns. The default system is the default vehicle's."""

    disturbance = ""
    forecasts = ()

    def __init__(self, path: Path) -> None:
        self._table = read_table(path)
        self.settings: Mapping[str, Any] = load_config()

    def columns(self, text: str) -> Array:
        """Return the columns that a list such as `w0,w1` or `w*` names. Numbered ones come in their order."""
        names = []
        for name in _names(text):
            matches = [known for known in self._table if "*" in name and fnmatchcase(known, name)]
            if len({known.rstrip(digits) for known in matches}) == 1:
                matches.sort(key=lambda known: (len(known), known))
            names += [name] if name in self._table or not matches else matches
        return self._table.columns(names)


class FlightData:
    """A flight's recorded fields, while on the trajectory, and the disturbance of the lap before."""

    disturbance = "disturbance"

    def __init__(self, path: Path) -> None:
        from ocp_ros.flights.recording import read_flight

        log = read_flight(path)
        self.settings = {name: log.setting(name) for name in load_config()}
        self._steps = log.steps
        self._rows = log.tracking
        if not self._rows.any():
            raise InputError(f"{path} never reached its trajectory")
        offered = {"forecast_force": self.columns("forecast_force").any(), PREVIOUS_LAP: self._laps > 2}
        self.forecasts = tuple(name for name, there in offered.items() if there)

    @property
    def _laps(self) -> float:
        return float(np.ptp(self._field("lap")))

    def columns(self, text: str) -> Array:
        """Return the fields that a list such as `bias,drag` names."""
        return np.column_stack([self._field(name) for name in _names(text)])

    def _field(self, name: str) -> Array:
        if name in RECORD.sizes:
            return self._steps[self._rows, getattr(RECORD, name)]
        if name != PREVIOUS_LAP:
            raise InputError(
                f"a flight has no field {name!r}{suggestion(name, [*RECORD.sizes, PREVIOUS_LAP])}"
            )
        lap = self._field("lap")
        ahead = min(_LOOK_AHEAD * self.settings["nominal.rate"] * self._laps / len(lap), 0.5)
        past = [np.interp(lap - 1 + ahead, lap, axis, left=0) for axis in self._field(self.disturbance).T]
        return np.column_stack(past)


def read_data(path: str | Path) -> TableData | FlightData:
    """Return the columns of a flight (its folder or its MCAP file) or of a CSV file."""
    path = user_path(path)
    return FlightData(path) if path.is_dir() or path.suffix.lower() == ".mcap" else TableData(path)


def quadrotor_system(settings: Mapping[str, Any], columns: int, rate: float) -> LinearSystem:
    """Return position, velocity and acceleration on each axis, steered by jerk, at `rate` Hz.

    The cost is the squared position error, in m², plus as much weight on jerk as gives the regulator a time
    constant of twice the vehicle's delay and lag. Up to three disturbances are accelerations, one an axis.
    Six are what each step adds to position and to velocity.
    """
    if columns not in (1, 2, 3, 6):
        raise InputError(
            f"the quadrotor takes 1, 2, 3 or 6 disturbance columns, not {columns}: give --system"
        )
    dt = 1 / rate
    axes = np.eye(min(columns, 3))
    response = 2 * max(settings["nominal.delay"] + settings["nominal.motor_lag"], 2 * dt, _QUICKEST)
    entry = np.eye(3, 2) if columns == 6 else np.array([[dt**2 / 2], [dt], [0]])
    return LinearSystem(
        A=np.kron([[1, dt, dt**2 / 2], [0, 1, dt], [0, 0, 1]], axes),
        B=np.kron([[dt**3 / 6], [dt**2 / 2], [dt]], axes),
        Q=np.kron(np.diag([1, 0, 0]), axes),
        R=response**6,
        E=np.kron(entry, axes),
    )


def _names(text: str) -> list[str]:
    if not (names := [name for part in text.replace(";", ",").split(",") if (name := part.strip().lower())]):
        raise InputError(f"{text!r} names no column")
    return names
