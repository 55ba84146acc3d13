"""Points to pass through, and the curve that passes through them."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories.envelope import Envelope
from ocp_ros.quadrotor.trajectories.path import checked_times, checked_values
from ocp_ros.quadrotor.trajectories.spline import ACCELERATION, HEADING, POSITION, VELOCITY, XYZ, Spline
from ocp_ros.settings import InputError

SPARSE = 0.25  # s: points further apart are goals to stop at if they end a path, and nearer ones are samples.
RUN_UP = 0.4  # s of standing at each end of a path, in which shaping rounds its start and its stop.
SHORTEST_INTERVAL = 1e-6  # s between two points: keeps the curve's coefficients finite.

_SAME = 1e-3  # m or rad: files round their numbers to about this.
_OVERSHOOT = 0.01  # m or rad by which the curve may swing beyond two neighbouring points, on each axis.
_MONOTONE_SLOPE = 3.0  # A cubic does not overshoot while its end slopes are within this times the chord's.
_AVERAGING = 0.1  # s over which accelerations are averaged, so that rounded coordinates do not count.
_LEAST_AVERAGES = 9  # So that a very short move has some too.
_MOST_AVERAGES = 100_000  # Bounds the memory for a path that lasts for hours.


class Waypoints:
    """Positions to be at, at rising times, with the headings, velocities and accelerations that are known.

    `times` and `headings` have shape (n,), and the others (n, 3), in SI units and the world frame.
    """

    def __init__(
        self,
        times: ArrayLike,
        positions: ArrayLike,
        headings: ArrayLike | None = None,
        velocities: ArrayLike | None = None,
        accelerations: ArrayLike | None = None,
    ) -> None:
        self.times = checked_times("the waypoints' times", times)
        if np.diff(self.times).min(initial=math.inf) < SHORTEST_INTERVAL:
            raise InputError(f"the waypoints' times must be at least {SHORTEST_INTERVAL:g} s apart")
        count = len(self.times)
        self.points = np.zeros((count, 4))  # x, y, z and heading.
        self.points[:, XYZ] = checked_values("the waypoints' positions", positions, (count, 3))
        if headings is not None:
            self.points[:, HEADING] = np.unwrap(checked_values("the waypoints' headings", headings, (count,)))
        self.velocities: Array | None = None
        self.accelerations: Array | None = None
        if velocities is not None:
            self.velocities = checked_values("the waypoints' velocities", velocities, (count, 3))
        if velocities is not None and accelerations is not None:
            self.accelerations = checked_values("the waypoints' accelerations", accelerations, (count, 3))

    def after(self, time: float, jet: Array) -> Waypoints:
        """Return these points after one more, which is `jet` at `time`."""
        points = np.vstack([jet[POSITION], self.points])
        velocities = None if self.velocities is None else np.vstack([jet[VELOCITY, XYZ], self.velocities])
        accelerations = None
        if self.accelerations is not None:
            accelerations = np.vstack([jet[ACCELERATION, XYZ], self.accelerations])
        times = np.append(time, self.times)
        return Waypoints(times, points[:, XYZ], points[:, HEADING], velocities, accelerations)

    def curve(self, loop: bool = False) -> Spline:
        """Return a curve with a continuous velocity through two or more points, timed from the first.

        Where no velocities are given, it flows through the points as far as it can without overshooting
        them. With `loop`, it also flows from the last point into the first, if they are the same.
        """
        durations = np.diff(self.times)
        rates = _flowing_rates(durations, self.points, loop and same_point(self.points[0], self.points[-1]))
        orders = [self.points, rates]
        if self.velocities is not None:
            rates[:, XYZ] = self.velocities
        if self.accelerations is not None:
            orders.append(np.column_stack([self.accelerations, np.zeros(len(self.times))]))
        return Spline.through(np.stack(orders, axis=1), durations)


def same_point(first: Array, second: Array) -> bool:
    """Return whether two of (x, y, z, heading) are the same but for rounding and whole turns."""
    gap = second - first
    gap[HEADING] = math.remainder(gap[HEADING], math.tau)
    return bool(np.abs(gap).max() <= _SAME)


def _flowing_rates(durations: Array, points: Array, periodic: bool) -> Array:
    """Return each point's rate of change: a parabola's through its neighbours, unless that overshoots."""
    chords = np.diff(points, axis=0) / durations[:, None]
    # The chord and the duration on each side of each point.
    outer = [-1, 0] if periodic else [0, -1]
    before = np.vstack([chords[outer[0]], chords])
    after = np.vstack([chords, chords[outer[1]]])
    time_before = np.append(durations[outer[0]], durations)[:, None]
    time_after = np.append(durations, durations[outer[1]])[:, None]
    rates = (before * time_after + after * time_before) / (time_before + time_after)
    if not periodic:
        for end, next_to_it in ((0, 1), (-1, -2)):
            parabola = 2 * chords[end] - rates[next_to_it]
            rates[end] = 0.0 if durations[end] > SPARSE else parabola

    # Hyman's limit keeps each axis monotone between points. It stops that axis wherever it turns back.
    most = _MONOTONE_SLOPE * np.minimum(np.abs(before), np.abs(after)) * (before * after > 0)
    monotone = np.sign(after) * np.clip(rates * np.sign(after), 0, most)
    pauses = (np.abs(np.diff(points, axis=0)).max(axis=1) == 0)[:, None]
    while True:
        offending = _overshoots(durations, points, rates) | pauses
        limited = np.zeros(points.shape, bool)
        limited[:-1] |= offending
        limited[1:] |= offending
        if periodic:
            limited[0] = limited[-1] = limited[0] | limited[-1]
        if (rates[limited] == monotone[limited]).all():
            return rates
        rates[limited] = monotone[limited]


def _overshoots(durations: Array, points: Array, rates: Array) -> Array:
    """Return whether each cubic [piece, axis] leaves the span of its two points."""
    step = np.diff(points, axis=0)
    # In its own unit time s, a piece moves by linear s + quadratic s² + cubic s³.
    linear = durations[:, None] * rates[:-1]
    cubic = linear + durations[:, None] * rates[1:] - 2 * step
    quadratic = step - linear - cubic
    # Its extremes are the roots of its slope, in the form that also holds as `cubic` goes to zero.
    root = np.sqrt(np.maximum(quadratic**2 - 3 * cubic * linear, 0))
    pivot = -(quadratic + np.copysign(root, quadratic))
    with np.errstate(divide="ignore", invalid="ignore"):
        extremes = np.clip(np.nan_to_num([pivot / (3 * cubic), linear / pivot]), 0, 1)
    moved = extremes * (linear + extremes * (quadratic + extremes * cubic))
    return np.abs(moved - step / 2).max(axis=0) > np.abs(step) / 2 + _OVERSHOOT


def timed(points: Array, speed: float, envelope: Envelope, loop: bool) -> Waypoints:
    """Return rows of (x, y, z, heading) with times that keep to `speed` and to gentle accelerations.

    With `loop` they lead back to the first point, and otherwise they begin and end with a pause.
    """
    gentle = envelope.gentle
    points = np.column_stack([points[:, XYZ], np.unwrap(points[:, HEADING])])
    points = points[np.append(True, np.abs(np.diff(points, axis=0)).max(axis=1) > SHORTEST_INTERVAL * speed)]
    if len(points) < 2:
        raise InputError("a path needs at least two different points")
    if loop and not same_point(points[0], points[-1]):
        points = np.vstack([points, points[0]])
        points[:, HEADING] = np.unwrap(points[:, HEADING])
    travelling = _travel_times(points[:, XYZ], speed, gentle.spare, loop)
    turning = np.abs(np.diff(points[:, HEADING])) / gentle.turn_rate
    times = np.append(0.0, np.cumsum(np.maximum(travelling, turning)))

    # The curve is not the straight lines that were timed, so slow the whole of it to fit.
    curve = Waypoints(times, points[:, XYZ], points[:, HEADING]).curve(loop)
    grid, interval = np.linspace(0, curve.duration, _average_count(curve.duration), retstep=True)
    rates = np.diff(curve.points_at(grid), axis=0) / interval
    accelerations = np.diff(rates[:, XYZ], axis=0) / interval
    slowing = max(
        np.linalg.norm(rates[:, XYZ], axis=1).max() / speed,
        np.abs(rates[:, HEADING]).max() / gentle.turn_rate,
        math.sqrt(np.linalg.norm(accelerations, axis=1).max() / gentle.spare),
        1.0,
    )
    times *= slowing
    if not loop:
        times = np.concatenate([[-RUN_UP], times, [times[-1] + RUN_UP]])
        points = np.vstack([points[0], points, points[-1]])
    return Waypoints(times, points[:, XYZ], points[:, HEADING])


def _average_count(duration: float) -> int:
    return int(np.clip(duration / _AVERAGING, _LEAST_AVERAGES, _MOST_AVERAGES))


def _travel_times(positions: Array, speed: float, acceleration: float, periodic: bool) -> Array:
    """Return the time along each straight line, slowing for bends and, unless `periodic`, for the ends."""
    lines = np.diff(positions, axis=0)
    lengths = np.linalg.norm(lines, axis=1)
    directions = lines / np.maximum(lengths, _SAME**2)[:, None]
    # At each point but the last, the radius of a circle that bends as sharply as the lines do.
    bend = np.linalg.norm(directions - np.roll(directions, 1, axis=0), axis=1)
    radius = np.minimum(lengths, np.roll(lengths, 1)) / np.maximum(bend, _SAME**2)
    squared = np.minimum(speed**2, acceleration * np.append(radius, radius[0]))
    if not periodic:
        squared[[0, -1]] = 0.0
    # v² changes by at most 2 a s over a distance s, going forwards and going backwards.
    reach = 2 * acceleration * np.append(0.0, np.cumsum(lengths))
    squared = np.minimum.accumulate(squared - reach) + reach
    squared = np.minimum.accumulate((squared + reach)[::-1])[::-1] - reach
    at_points = np.sqrt(np.maximum(squared, 0))
    # Each line speeds up to a peak, cruises if that is `speed`, and slows down again.
    entering = at_points[:-1]
    leaving = at_points[1:]
    peak = np.minimum(speed, np.sqrt(acceleration * lengths + (entering**2 + leaving**2) / 2))
    ramps = (2 * peak**2 - entering**2 - leaving**2) / (2 * acceleration)
    return (2 * peak - entering - leaving) / acceleration + np.maximum(lengths - ramps, 0) / speed
