"""A flight on an even grid of times, as the fits need it, from a recording or from anyone's CSV file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.spatial.transform import Rotation

from ocp_ros.flights.log import FlightLog
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.settings import InputError

LEAST_FLIGHT = 2.0  # s in free flight: four of the blocks that the errors are worked out from.
_FASTEST = 1e-4  # s between rows: any less, and the time is not in seconds.
_SLOWEST = 0.051  # s between rows: a motor's lag hides between slower ones.
_GAP = 0.06  # s: the state is not interpolated across more than this, plus two rows.
_LARGEST_NUMBER = 1e9  # In any of the signals' units: beyond it a number is broken, and its square overflows.
_UNIT_LENGTH = 0.1  # A quaternion whose length is further from 1 is no attitude.
_CLEAR = 0.15  # m above the floor, out of its effect.
ACCELEROMETER_LAG = 0.0075  # s: the firmware's second-order filter at 30 Hz.
_IDLE = 0.05  # Of the highest thrust: with less, the vehicle is on the floor.
_EDGE = 0.25  # s left out on each side of a gap or of the ground, where the filters would reach into it.


@dataclass(frozen=True)
class Trace:
    """Rows `dt` apart. A command is timed at the middle of the period for which it was held."""

    dt: float
    position: Array  # m
    axes: Array  # [row, world axis, body axis]
    thrust: Array  # m/s²: the commanded force over the profile's mass.
    usable: Any  # Whether the row is in free flight, away from gaps.
    specific_force: Array | None = None  # m/s², from an accelerometer, in the body frame.
    rates: Array | None = None  # rad/s, roll and pitch,
    rate_command: Array | None = None  # and what was asked of them.
    from_motors: bool = False  # Whether the thrust comes from motor commands, logged on board.
    sagging: bool = False  # Whether those lack the battery's voltage, which falls as they rise.
    notes: Sequence[str] = ()  # What was left out of the log, in sentences.

    @classmethod
    def resampled(
        cls,
        name: str,
        time: Array,
        quaternion_xyzw: Array,
        accelerometer_lag: float = 0.0,
        **signals: Array | None,
    ) -> Trace:
        """Return the trace of rows at any times. Those that are not finite or not in order are left out."""
        given = {key: values.reshape(len(time), -1) for key, values in signals.items() if values is not None}
        good = np.isfinite(time) & (np.abs(np.linalg.norm(quaternion_xyzw, axis=1) - 1) < _UNIT_LENGTH)
        for values in given.values():
            good &= (np.abs(values) < _LARGEST_NUMBER).all(axis=1)
        rows = np.flatnonzero(good)
        steps = np.diff(time[rows])
        if not (steps > 0).any():
            raise InputError(f"{name} has no run of rows with a time, a position, an attitude and a thrust")
        dt = float(np.median(steps[steps > 0]))
        if not _FASTEST < dt < _SLOWEST:
            raise InputError(
                f"{name} has rows {dt:g} s apart, not 0.0001 to 0.05: "
                "if its time is in milliseconds, give --column time=NAME*0.001"
            )
        jumps = np.abs(steps) > _GAP + 2 * dt
        elapsed = np.concatenate([[0.0], np.cumsum(np.where(jumps, _GAP + 3 * dt, steps))])
        ordered = np.diff(np.maximum.accumulate(elapsed), prepend=-1) > 0
        rows = rows[ordered]
        elapsed = elapsed[ordered]
        grid = np.arange(0, elapsed[-1], dt)

        def onto_grid(values: Array, shift: float = 0.0) -> Array:
            return np.column_stack([np.interp(grid, elapsed + shift, column) for column in values.T])

        shifts = {"thrust": dt / 2, "rate_command": dt / 2, "specific_force": -accelerometer_lag}
        even = {key: onto_grid(values[rows], shifts.get(key, 0.0)) for key, values in given.items()}
        axes = onto_grid(Rotation.from_quat(quaternion_xyzw[rows]).as_matrix().reshape(-1, 9))
        thrust = even["thrust"][:, 0]
        height = even["position"][:, 2]
        resting = thrust < _IDLE * np.percentile(thrust, 95)
        floor = np.median(height[resting]) if resting.any() else -np.inf
        covered = np.diff(elapsed)[np.searchsorted(elapsed, grid, "right") - 1] <= _GAP + 2 * dt
        free = covered & (thrust > 0) & ~resting & (np.abs(height - floor) > _CLEAR)
        usable = minimum_filter1d(free, 2 * round(_EDGE / dt) + 1, mode="constant", cval=False)
        if usable.sum() * dt < LEAST_FLIGHT:
            raise InputError(
                f"{name} has {usable.sum() * dt:.1f} s of free flight; {LEAST_FLIGHT:g} s are needed"
            )
        return cls(
            dt,
            position=even["position"],
            axes=axes.reshape(-1, 3, 3),
            thrust=thrust,
            usable=usable,
            specific_force=even.get("specific_force"),
            rates=even.get("rates"),
            rate_command=even.get("rate_command"),
        )

    @classmethod
    def from_flight(cls, log: FlightLog) -> Trace:
        """Return the trace of what the controller saw and commanded. A simulator's truth is not used."""
        steps = log.steps
        specific_force = steps[:, RECORD.specific_force]
        has_accelerometer = np.nan_to_num(specific_force).any(axis=1).mean() > 0.5 if len(steps) else False
        return cls.resampled(
            log.name,
            steps[:, RECORD.time],
            steps[:, RECORD.quaternion_xyzw],
            position=steps[:, RECORD.position],
            thrust=steps[:, RECORD.thrust],
            specific_force=specific_force if has_accelerometer else None,
            accelerometer_lag=ACCELEROMETER_LAG,
            rates=steps[:, RECORD.body_rates][:, :2],
            rate_command=steps[:, RECORD.rate_command][:, :2],
        )
