"""Single pieces that lead smoothly from one motion to another."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories.envelope import Demand, Envelope
from ocp_ros.quadrotor.trajectories.spline import HEADING, POSITION, VELOCITY, XYZ, Spline, coasting

CRUISE_SPEED = 1.5  # m/s: the most between two points.
_SHORTEST = 0.5  # s
_STRETCHES = 1.15 ** np.arange(20)
_SAME = np.array([[1e-3], [5e-3], [0.05], [0.5]])  # Jets this close need no join: files round their numbers.
_PEAK_SLOPE = 1.875  # Of the smooth step in speed that `coasting` makes.


def coincide(first: Array, second: Array) -> bool:
    """Return whether two jets are the same but for rounding and whole turns."""
    return bool((np.abs(_nearest_turn(second, first) - first) <= _SAME).all())


def _nearest_turn(jet: Array, other: Array) -> Array:
    turned = jet.copy()
    turned[POSITION, HEADING] -= math.tau * round((jet - other)[POSITION, HEADING] / math.tau)
    return turned


def join(start: Array, end: Array, envelope: Envelope) -> Spline:
    """Return a quick piece within `envelope` between two jets, turning the short way round.

    Between two points at rest it is a straight line. Where no duration fits, it is the nearest miss.
    """
    end = _nearest_turn(end, start)
    resting = np.array([start, end])
    resting[:, VELOCITY:] = 0
    unit = Demand(Spline.through(resting, [1.0]))
    duration = max(envelope.strain(unit).time_scale, unit.top_speed / CRUISE_SPEED, _SHORTEST)
    return _first_that_fits(
        (Spline.through([start, end], [time]) for time in duration * _STRETCHES), envelope
    )


def _first_that_fits(pieces: Iterable[Spline], envelope: Envelope) -> Spline:
    tried = []
    for piece in pieces:
        if (strain := envelope.strain(Demand(piece)).time_scale) <= 1.02:
            return piece
        tried.append((strain, piece))
    least = min(strain for strain, _ in tried)
    return next(piece for strain, piece in tried if strain <= 1.05 * least)


def ramp_duration(speed: float, envelope: Envelope) -> float:
    """Return the time in which `speed` is gained or lost smoothly."""
    return max(_PEAK_SLOPE * speed / envelope.spare, 1.5 * _SHORTEST)


def brake(start: Array, envelope: Envelope, low: Array, high: Array) -> Spline:
    """Return the quickest smooth stop within `envelope`, then a way back into a box if it stops outside."""
    tried = (Spline.through([start, coasting(start, 0.0, time)], [time]) for time in _SHORTEST * _STRETCHES)
    stop = _first_that_fits(tried, envelope)
    inside = stop.end.copy()
    inside[POSITION, XYZ] = np.clip(inside[POSITION, XYZ], low, high)
    return stop if coincide(stop.end, inside) else stop.then(join(stop.end, inside, envelope.gentle))


def closed(path: Spline, envelope: Envelope) -> Spline:
    """Return `path` as a loop, joined from its end back to its start unless they meet."""
    if coincide(path.end, path.start):
        return path
    at_rest = np.abs([path.start[VELOCITY:], path.end[VELOCITY:]]).max() < 0.1
    return path.then(join(path.end, path.start, envelope.gentle if at_rest else envelope))
