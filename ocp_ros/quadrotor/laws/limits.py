"""How far and how fast the tuner and the guard may move one law's gains."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.settings.catalog.controller import GAIN_NAMES


class PerTerm(NamedTuple):
    """One number for each of the five kinds of gain, in the order of `GAIN_NAMES`."""

    integral: float
    position: float
    velocity: float
    attitude: float
    rate: float


class PerLoop(NamedTuple):
    """One number for each of the four loops, in the order of `LOOPS`."""

    tilt: float = 0.0
    yaw: float = 0.0
    xy: float = 0.0
    z: float = 0.0


@dataclass(frozen=True)
class TuningLimits:
    """Each law's file gives the reason for its values."""

    # The largest change of each log gain in one step of the guarded tuner.
    largest_step: PerTerm
    # What the guard multiplies the gains by, when they oscillate and no others have flown well.
    back_off: PerTerm
    # What it tries first on the horizontal gains, if that differs.
    first_back_off: PerTerm | None = None
    # A loop whose starting gains exceed `tuner.max_sensitivity` may go on doing so, up to this factor,
    # as long as it gets no stiffer. Zero allows nothing.
    inherited_sensitivity: PerLoop = PerLoop()  # noqa: RUF009  (A named tuple is immutable.)
    # How many points of the Nyquist curve the margins sample.
    frequencies: int = 144
    # The weight on resisting disturbances that the flight has not shown.
    gust_weight: float = 1.0
    # After this many long gaps of the radio, the tuner keeps wider margins.
    tolerated_gaps: float = math.inf
    # The margins must hold for a rate loop this slow (1/s) and motors this slow (s), whatever was
    # measured. The measurement is of small motions, and a large one saturates the motors.
    saturated_rate_gain: float = math.inf
    saturated_motor_lag: float = 0.0
    # Gains by name, and what the tuner may raise each to. Linear margins know nothing of large jolts.
    highest_gains: tuple[tuple[str, float], ...] = ()

    def highest_log_gains(self) -> Array:
        """Return `highest_gains` for every gain, with infinity for those that have no such limit."""
        highest = dict(self.highest_gains)
        return np.log([highest.get(name, math.inf) for name in GAIN_NAMES])
