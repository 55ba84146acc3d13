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
    SNAP,
    VELOCITY,
    XYZ,
    Spline,
    at_rest,
    coasting,
    hermite,
)

# A jet, row after row.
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
# Looked up once, since `advance` runs at up to 1 kHz.
_HEADING = JET.heading
_HEADING_RATE = JET.heading_rate

_STILL = 1e-4  # In SI units: a jet whose derivatives are all smaller is at rest.


@functools.cache
def _kernel() -> Kernel:
    time = ca.SX.sym("time")  # Since the clock's present ramp began.
    ramp = ca.SX.sym("ramp", POWERS.size)
    piece = ca.SX.sym("piece", POWERS.size, 4)
    begins = ca.SX.sym("begins")  # The clock at the piece's start.
    origin = ca.SX.sym("origin", 4)

    def polynomial(coefficients: ca.SX, x: ca.SX) -> ca.SX:
        return functools.reduce(lambda total, row: total * x + row.T, reversed(ca.vertsplit(coefficients)), 0)

    def derivatives(value: ca.SX) -> list[ca.SX]:
        orders = [value]
        for _ in range(SNAP):
            orders.append(ca.jacobian(orders[-1], time))
        return orders

    clock = polynomial(ramp, time)
    *jet, snap = derivatives(origin + polynomial(piece, clock - begins))
    inputs = {"time": time, "ramp": ramp, "begins": begins, "piece": piece, "origin": origin}
    outputs = {"clock": ca.vertcat(*derivatives(clock)[:SNAP]), "jet": ca.vertcat(*jet), "snap": snap}
    return Kernel("guide", inputs, outputs)


def _stand(dt: float) -> None:
    """Leave the reference as it is."""


class Guide:
    """Holds one `Reference`, which `advance` moves along the path that is playing."""

    def __init__(self) -> None:
        self._kernel = _kernel().copy()
        self._run = self._kernel.run
        self.buffer = self._kernel["jet"]
        self.jet = self.buffer.reshape(4, 4)  # The reference as a jet. Copy it to keep it.
        self.snap = self._kernel["snap"]
        position, velocity, acceleration, jerk = self.jet[:, XYZ]
        self.reference = Reference(position, velocity, acceleration, jerk, snap=self.snap[XYZ])
        self._piece = self._kernel["piece"].T
        # Memory views give and take plain floats, several times faster than arrays.
        self._time: Any = self._kernel["time"].data
        self._clock: Any = self._kernel["clock"].data
        self._begins: Any = self._kernel["begins"].data
        self._origin: Any = self._kernel["origin"].data
        self._values: Any = self.buffer.data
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
        return bool(np.abs(self.jet[VELOCITY:]).max() < _STILL)

    def jet_with_snap(self) -> Array:
        """Return a copy of the jet, with the snap as a fifth row."""
        return np.vstack([self.jet, self.snap])

    def ahead(self, seconds: Array) -> Array:
        """Return the (x, y, z, heading) that will be asked for at some times from now."""
        path = self._path
        if path is None:
            return self.jet[POSITION] + seconds[:, None] * self.jet[VELOCITY]
        times = self._time[0] + seconds
        on_ramp = np.minimum(times, self._ramp_ends)
        clock = np.polynomial.polynomial.polyval(on_ramp, self._kernel["ramp"])
        if self.ramping:
            clock += (times - on_ramp) * self._after_ramp[1]
        laps = np.floor(clock / path.duration) if self._loop else np.zeros_like(clock)
        in_lap = clock - laps * path.duration
        points = path.points_at(in_lap)
        if path.asked is not None:
            points[:, XYZ] = [path.asked.position_at(time) for time in in_lap.tolist()]
        points[:, XYZ] += self._kernel["origin"][XYZ]
        points[:, HEADING] += self._first_heading + laps * self._turn
        return points

    def hold(self, point: ArrayLike) -> None:
        """Stand at (x, y, z, heading) from now on."""
        self.jet[:] = at_rest(point)
        self.snap[:] = 0.0
        self.yield_to(_stand)
        self.advance(0.0)

    def yield_to(self, mover: Callable[[float], None]) -> None:
        """Stop playing, and let `mover(dt)` change `jet` and `snap` from now on."""
        self._path: Spline | None = None
        self._mover = mover
        self._ramp_ends = math.inf
        self.reference.asked = None

    def play(self, path: Spline, origin: Vector = 0.0, *, loop: bool = False, rate: float = 1.0) -> None:
        """Start `path`, moved by `origin`. Unless it loops, its last velocity goes on after its end."""
        self._path = path
        self._loop = loop
        self._kernel["origin"][:] = origin
        self._first_heading = self._origin[HEADING]
        self._turn = path.turn if loop else 0.0
        self._piece_ends = -math.inf
        self.reference.asked = None
        self._tick_steadily(0.0, rate)
        self.advance(0.0)

    def ramp(self, rate: float, duration: float) -> None:
        """Bring the path's clock smoothly to `rate`: 0 stops on the path, and 1 is full speed."""
        now = self._kernel["clock"][:, None]
        end = coasting(now, rate, duration)
        self._kernel["ramp"][:] = hermite(now, end, duration)[0]
        self._time[0] = 0.0
        self._ramp_ends = duration
        self._after_ramp = (end[POSITION, 0], rate)

    def advance(self, dt: float) -> None:
        """Move the reference on by `dt` seconds."""
        path = self._path
        reference = self.reference
        if path is None:
            self._mover(dt)
        else:
            self._time[0] += dt
            overrun = self._time[0] - self._ramp_ends
            if overrun >= 0:
                clock, rate = self._after_ramp
                self._tick_steadily(clock + rate * overrun, rate)
            self._run()
            clock = self._clock[POSITION]
            if not self._begins[0] <= clock < self._piece_ends:
                self._load(path, clock)
                self._run()
            if path.asked is not None:
                x, y, z = path.asked.position_at(clock - self._lap_begins)
                reference.asked = (x + self._origin[0], y + self._origin[1], z + self._origin[2])
        reference.heading = self._values[_HEADING]
        reference.heading_rate = self._values[_HEADING_RATE]

    def _tick_steadily(self, clock: float, rate: float) -> None:
        ramp = self._kernel["ramp"]
        ramp[:] = 0.0
        ramp[:2] = (clock, rate)
        self._time[0] = 0.0
        self._ramp_ends = math.inf

    def _load(self, path: Spline, clock: float) -> None:
        """Give the kernel the piece that holds `clock`."""
        laps = math.floor(clock / path.duration) if self._loop else 0
        self._lap_begins = laps * path.duration
        self._origin[HEADING] = self._first_heading + laps * self._turn
        if self._loop or clock < path.duration:
            knots: Any = path.knots.data
            index = bisect_right(knots, clock - self._lap_begins, 1, len(knots) - 1) - 1
            self._piece[:] = path.coefficients[index]
            self._begins[0] = self._lap_begins + knots[index]
            self._piece_ends = self._lap_begins + knots[index + 1]
        else:
            self._piece[:] = 0.0
            self._piece[:, : VELOCITY + 1] = path.end[: VELOCITY + 1].T
            self._begins[0] = path.duration
            self._piece_ends = math.inf
