"""Single pieces that lead smoothly from one motion to another."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories.envelope import Demand, Envelope
from ocp_ros.quadrotor.trajectories.spline import HEADING, POSITION, VELOCITY, XYZ, Spline, coasting

CRUISE_SPEED = 1.5  # m/s: the most between two points, which is brisk for a room.

_SHORTEST_JOIN = 0.5  # s: several times a vehicle's delay and lag.
_SHORTEST_RAMP = 0.75  # s, in which a path's clock starts or stops.
_STRETCHES = 1.15 ** np.arange(20)  # Multiples of a join's first duration that are tried, up to 14.
_FITS = 1.02  # A time scale that counts as fitting, since sampling finds it only to about 2%.
_NEARLY_BEST = 1.05  # Where no duration fits, the shortest whose strain is within this of the least is taken.
_PEAK_SLOPE = 1.875  # Of the smooth step in speed that `coasting` makes.
_STANDING = 0.1  # In SI units: a file's end whose derivatives are all smaller is at rest.
# Jets this close in position (m), velocity, acceleration and jerk need no join: files round their numbers.
_SAME = np.array([[1e-3], [5e-3], [0.05], [0.5]])


def coincide(first: Array, second: Array) -> bool:
    """Return whether two jets are the same but for rounding and whole turns."""
    return bool((np.abs(_nearest_turn(second, first) - first) <= _SAME).all())


def join(start: Array, end: Array, envelope: Envelope) -> Spline:
    """Return a quick piece within `envelope` between two jets, turning the short way round.

    Between two points at rest it is a straight line. Where no duration fits, it is the nearest miss.
    """
    end = _nearest_turn(end, start)
    resting = np.array([start, end])
    resting[:, VELOCITY:] = 0
    in_one_second = Demand(Spline.through(resting, [1.0]))
    quickest = max(
        envelope.strain(in_one_second).time_scale, in_one_second.top_speed / CRUISE_SPEED, _SHORTEST_JOIN
    )
    pieces = (Spline.through([start, end], [duration]) for duration in quickest * _STRETCHES)
    return _first_that_fits(pieces, envelope)


def ramp_duration(speed: float, envelope: Envelope) -> float:
    """Return the time in which `speed` is gained or lost smoothly."""
    return max(_PEAK_SLOPE * speed / envelope.spare, _SHORTEST_RAMP)


def brake(start: Array, envelope: Envelope, low: Array, high: Array) -> Spline:
    """Return the quickest smooth stop within `envelope`, then a way back into a box if it stops outside."""
    pieces = (
        Spline.through([start, coasting(start, 0.0, duration)], [duration])
        for duration in _SHORTEST_JOIN * _STRETCHES
    )
    stop = _first_that_fits(pieces, envelope)
    inside = stop.end.copy()
    inside[POSITION, XYZ] = np.clip(inside[POSITION, XYZ], low, high)
    if coincide(stop.end, inside):
        return stop
    return stop.then(join(stop.end, inside, envelope.gentle))


def closed(path: Spline, envelope: Envelope) -> Spline:
    """Return `path` as a loop, joined from its end back to its start unless they meet."""
    if coincide(path.end, path.start):
        return path
    standing = np.abs([path.start[VELOCITY:], path.end[VELOCITY:]]).max() < _STANDING
    return path.then(join(path.end, path.start, envelope.gentle if standing else envelope))


def _nearest_turn(jet: Array, other: Array) -> Array:
    """Return `jet` with whole turns added, so that its heading is nearest to the other's."""
    turned = jet.copy()
    turned[POSITION, HEADING] -= math.tau * round((jet - other)[POSITION, HEADING] / math.tau)
    return turned


def _first_that_fits(pieces: Iterable[Spline], envelope: Envelope) -> Spline:
    tried = []
    for piece in pieces:
        strain = envelope.strain(Demand(piece)).time_scale
        if strain <= _FITS:
            return piece
        tried.append((strain, piece))
    least = min(strain for strain, _ in tried)
    return next(piece for strain, piece in tried if strain <= _NEARLY_BEST * least)
