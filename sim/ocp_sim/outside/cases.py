"""Six flights that between them ask for accuracy, strength, look-ahead and the rejection of gusts."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.quadrotor.trajectories.shapes import sine_loop
from ocp_ros.quadrotor.trajectories.spline import XYZ

PERIOD = 0.01  # s between states and between commands, as over a Crazyflie's radio.
DURATION = 30.0  # s
SCORED_FROM = 16.0  # s: by then a controller that learns has had three laps at full speed.
START = np.array([0.0, 0.0, 2.0])  # m: high enough that no floor is met.

_TIMES = np.arange(round((DURATION + 2) / PERIOD)) * PERIOD  # They go on, so that the end is not foreseen.
_RAMP = 4.0  # s in which a lap speeds up from rest.
_ZIGZAG_BEGINS = 2.0  # s
_ZIGZAG_LEG = (1.0, 1.5)  # s
_ZIGZAG_REACH = np.array([0.8, 0.8, 0.4])  # m from the start.
_WIND = np.array([0.0, 3.0, 0.0])  # m/s
_WIND_TOGGLE = 6.0  # s that it is off, and then on.
_GUSTS = np.array([1.0, 1.0, 0.5])  # m/s RMS
_GUST_TIME = 1.0  # s of correlation.


@dataclass(frozen=True)
class Case:
    """One flight. It is a figure-8 if it has a `lap`, and otherwise a zigzag or a hover."""

    title: str
    lap: float | None = None  # s
    zigzag: bool = False
    mass_ratio: float = 1.0  # The true mass over the one that the controller is told.
    windy: bool = False

    def path(self, seed: int) -> Path:
        """Return what is asked for."""
        if self.lap is not None:
            share = np.minimum(_TIMES / _RAMP, 1)
            clock = _RAMP * share**4 * (2.5 - 3 * share + share**2) + np.maximum(_TIMES - _RAMP, 0)
            return Path(_TIMES, START + sine_loop("figure8", self.lap).points_at(clock % self.lap)[:, XYZ])
        if not self.zigzag:
            return Path([0.0], [START])
        random = np.random.default_rng([seed, 1])
        legs = math.ceil(_TIMES[-1] / _ZIGZAG_LEG[0])
        times = _ZIGZAG_BEGINS + np.append(0, np.cumsum(random.uniform(*_ZIGZAG_LEG, legs)))
        corners = _ZIGZAG_REACH * random.uniform(-1, 1, (legs, 3))
        return Path(times, np.vstack([START, START + corners]))

    def wind(self, seed: int) -> Array:
        """Return the wind in each period, in m/s."""
        gusts = np.zeros((len(_TIMES), 3))
        if not self.windy:
            return gusts
        kept = math.exp(-PERIOD / _GUST_TIME)
        pushes = math.sqrt(1 - kept**2) * _GUSTS * np.random.default_rng([seed, 2]).normal(size=gusts.shape)
        for step in range(1, len(gusts)):
            gusts[step] = kept * gusts[step - 1] + pushes[step]
        return gusts + (_TIMES // _WIND_TOGGLE % 2)[:, None] * _WIND


CASES = {
    "figure8": Case("4 s figure-8", lap=4.0),
    "payload": Case("35% more mass", lap=6.0, mass_ratio=1.35),  # With it, 4 s would need too much thrust.
    "wind": Case("Wind steps and gusts", lap=4.0, windy=True),
    "fast": Case("3 s lap", lap=3.0),
    "zigzag": Case("Zigzag", zigzag=True),
    "hover": Case("Hover in that wind", windy=True),
}
