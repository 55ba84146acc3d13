"""Plays paths as the controller's reference.

The reference is path(s(t)). The clock s runs at rate 1, or ramps smoothly to or from rest, so a vehicle
enters and leaves a path along the path itself, with a continuous jerk.
"""

from __future__ import annotations

import functools
import math
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.kernel import Kernel
from ocp_ros.kernels.layout import Array, Layout
from ocp_ros.quadrotor.signals import Reference, Vector
from ocp_ros.quadrotor.trajectories.spline import (
    HEADING,
    POSITION,
    POWERS,
    VELOCITY,
    XYZ,
    Spline,
    at_rest,
    coasting,
    hermite,
)

JET = Layout(
    position=3,
    heading=1,
    velocity=3,
    heading_rate=1,
    acceleration=3,
    turn_acceleration=1,
    jerk=3,
    turn_jerk=1,
)
_HEADING, _HEADING_RATE = JET.heading, JET.heading_rate


@functools.cache
def _kernel() -> Kernel:
    time, begins = ca.SX.sym("time"), ca.SX.sym("begins")
    ramp, piece = ca.SX.sym("ramp", POWERS.size), ca.SX.sym("piece", 4, POWERS.size)

    def polynomial(coefficients: ca.SX, x: ca.SX) -> ca.SX:
        return functools.reduce(lambda total, c: total * x + c, reversed(ca.horzsplit(coefficients)))

    def jet(value: ca.SX) -> ca.SX:
        orders = [value]
        for _ in range(3):
            orders.append(ca.jacobian(orders[-1], time))
        return ca.vertcat(*orders)

    clock = polynomial(ramp.T, time)
    inputs = {"time": time, "ramp": ramp, "begins": begins, "piece": piece}
    return Kernel("guide", inputs, {"clock": jet(clock), "jet": jet(polynomial(piece, clock - begins))})


class Guide:
    """Holds one `Reference`, which `advance` moves along the path that is playing."""

    def __init__(self) -> None:
        self._kernel = _kernel().copy()
        self._run = self._kernel.run
        self.buffer = self._kernel["jet"]
        self.jet = self.buffer.reshape(4, 4)  # The reference as a jet. Copy it to keep it.
        position, velocity, acceleration, jerk = self.jet[:, XYZ]
        self.reference = Reference(position, velocity, acceleration, jerk)
        views: list[Any] = [self._kernel[key].data for key in ("time", "clock", "jet")]
        self._time, self._clock, self._values = views  # They give plain floats, and quickly.
        self.hold(0.0)

    @property
    def path_time(self) -> float:
        """How far along the path the reference is, in the path's seconds, over all its laps."""
        return self._clock[POSITION]

    @property
    def ramping(self) -> bool:
        return self._ramp_ends < math.inf

    @property
    def playing(self) -> bool:
        return self._path is not None

    @property
    def resting(self) -> bool:
        """Whether the reference is standing at this instant."""
        return bool(np.abs(self.jet[VELOCITY:]).max() < 1e-4)

    def hold(self, point: ArrayLike) -> None:
        """Stand at (x, y, z, heading) from now on."""
        self.jet[:] = at_rest(point)
        self.yield_to(lambda dt: None)
        self.advance(0.0)

    def yield_to(self, mover: Callable[[float], None]) -> None:
        """Stop playing, and let `mover(dt)` change `jet` from now on."""
        self._path: Spline | None = None
        self._mover, self._ramp_ends = mover, math.inf

    def play(self, path: Spline, origin: Vector = 0.0, *, loop: bool = False, rate: float = 1.0) -> None:
        """Start `path`, moved by `origin`. Unless it loops, its last velocity goes on after its end."""
        self._path, self._origin, self._loop = path, origin, loop
        self._turn = math.tau * round((path.end - path.start)[POSITION, HEADING] / math.tau)
        self._piece_begins = self._piece_ends = math.inf
        self._tick_steadily(0.0, rate)
        self.advance(0.0)

    def ramp(self, rate: float, duration: float) -> None:
        """Bring the path's clock smoothly to `rate`: 0 stops on the path, and 1 is full speed."""
        now = self._kernel["clock"][:, None]
        end = coasting(now, rate, duration)
        self._kernel["ramp"][:] = hermite(now, end, duration)[0]
        self._time[0], self._ramp_ends, self._after_ramp = 0.0, duration, (end[POSITION, 0], rate)

    def advance(self, dt: float) -> None:
        """Move the reference on by `dt` seconds."""
        if self._path is None:
            self._mover(dt)
        else:
            time = self._time[0] = self._time[0] + dt
            if time >= self._ramp_ends:
                clock, rate = self._after_ramp
                self._tick_steadily(clock + rate * (time - self._ramp_ends), rate)
            self._run()
            if not self._piece_begins <= self._clock[POSITION] < self._piece_ends:
                self._load(self._path, self._clock[POSITION])
                self._run()
        reference, values = self.reference, self._values
        reference.heading, reference.heading_rate = values[_HEADING], values[_HEADING_RATE]

    def _tick_steadily(self, clock: float, rate: float) -> None:
        ramp = self._kernel["ramp"]
        ramp[:], ramp[:2] = 0.0, (clock, rate)
        self._time[0], self._ramp_ends = 0.0, math.inf

    def _load(self, path: Spline, clock: float) -> None:
        """Give the kernel the piece that holds `clock`."""
        laps = math.floor(clock / path.duration) if self._loop else 0
        lap_begins = laps * path.duration
        piece: Array = self._kernel["piece"]
        if self._loop or clock < path.duration:
            index = bisect_right(path.knots, clock - lap_begins, 1, len(path.durations)) - 1
            begins, ends = path.knots[index], path.knots[index + 1]
            piece[:] = path.coefficients[index]
        else:
            begins, ends = path.duration, math.inf
            piece[:], piece[:, :2] = 0.0, path.end[: VELOCITY + 1].T
        piece[:, 0] += self._origin
        piece[HEADING, 0] += laps * self._turn
        self._piece_begins, self._piece_ends = lap_begins + begins, lap_begins + ends
        self._kernel["begins"][0] = self._piece_begins
