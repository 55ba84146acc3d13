"""The nearest path that a vehicle can fly.

A quadcopter is differentially flat: its thrust vector per unit mass is f = p̈ + drag × ṗ + g, so thrust, tilt
and body rates are all limits on the derivatives of the path p. They are written here as convex cones for
`smoother`, which makes this model-predictive control of the flat outputs.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.quadrotor.trajectories import smoother
from ocp_ros.quadrotor.trajectories.envelope import Envelope
from ocp_ros.quadrotor.trajectories.smoother import DEGREE, Leeway, Limits
from ocp_ros.quadrotor.trajectories.spline import (
    ACCELERATION,
    HEADING,
    POSITION,
    POWERS,
    SNAP,
    VELOCITY,
    XY,
    XYZ,
    Spline,
    Z,
)

KNOT_SPACING = 0.04  # s: ten knots to a period at the bandwidth.
HORIZON = 1.5  # s: what is asked this far ahead changes the present by about a thousandth.

_HEADING_BANDWIDTH = 8.0  # rad/s: rotors give far less torque in yaw than in tilt.
_TURN_ACCELERATION = 15.0  # rad/s²: takes about a tenth of a Crazyflie's motor range.
_RESPONSE_TIME = 0.1  # s: turns a limit on jerk into one on acceleration, so that all limits weigh alike.
_STANDING = 0.01  # m/s or rad/s: a path that starts or ends slower than this does so at rest.
_SETTLED = 1e-6  # rad, or a derivative of it: no vehicle could show so small a change of heading.

_UP = np.array([0.0, 0.0, GRAVITY])


def shape(
    samples: Array,
    envelope: Envelope,
    spacing: float = KNOT_SPACING,
    start: Array | None = None,
    end: Array | None = None,
    outer: Envelope | None = None,
    taken_over: Array | None = None,
) -> Array:
    """Return the control points of the flyable path nearest to `samples` of (x, y, z, heading).

    The samples are at `smoother.sample_times`. `start` and `end` are jets with a fifth row for snap.
    Wherever the samples are smooth and within the `outer` envelope, they are kept although beyond `envelope`.
    `taken_over` is the rest of the control points of the path that `start` lies on.
    """

    def ends(axes: slice) -> list[Array | None]:
        return [None if jet is None else jet[:, axes] for jet in (start, end)]

    heading = slice(HEADING, HEADING + 1)
    path_start, path_end = ends(XYZ)
    leeway = Leeway(
        outer=None if outer is None else _path_limits(outer),
        taken_over=None if taken_over is None else taken_over[:, XYZ],
    )
    path = smoother.smooth(
        samples[:, XYZ],
        spacing,
        envelope.bandwidth,
        _path_limits(envelope),
        path_start,
        path_end,
        leeway,
    )
    turn_start, turn_end = ends(heading)
    if _is_steady(samples[:, HEADING], turn_start, turn_end):  # Most paths never turn.
        turn = np.full((len(path), 1), samples[0, HEADING])
    else:
        turn = smoother.smooth(
            samples[:, heading], spacing, _HEADING_BANDWIDTH, _turn_limits(envelope), turn_start, turn_end
        )
    return np.hstack([path, turn])


def _is_steady(headings: Array, *ends: Array | None) -> bool:
    """Return whether the heading never changes, and is at rest there at each end that is given."""
    at_rest = np.zeros((DEGREE, 1))
    at_rest[POSITION] = headings[0]
    settled = all(jet is None or np.abs(jet - at_rest).max() < _SETTLED for jet in ends)
    return settled and bool(np.ptp(headings) < _SETTLED)


def as_spline(points: Array, spacing: float = KNOT_SPACING) -> Spline:
    """Return the path that some control points describe."""
    coefficients = np.zeros((len(points) - DEGREE, 4, POWERS.size))
    coefficients[..., : DEGREE + 1] = smoother.polynomials(points, spacing)
    return Spline(np.full(len(coefficients), spacing), coefficients)


def shape_whole(path: Spline, envelope: Envelope, loop: bool) -> Spline:
    """Return the flyable path nearest to `path`, of the same duration.

    With `loop` it is one lap of an endless repetition. Otherwise an end that is at rest stays so.
    """
    pieces = max(math.ceil(path.duration / KNOT_SPACING), 2 * DEGREE)
    spacing = path.duration / pieces
    if loop:
        points = _shape_lap(path, envelope, pieces, spacing)
    else:
        samples = path.points_at(smoother.sample_times(pieces, spacing))
        points = shape(samples, envelope, spacing, _if_standing(path.start), _if_standing(path.end))
    return as_spline(points, spacing)


def _shape_lap(path: Spline, envelope: Envelope, pieces: int, spacing: float) -> Array:
    """Shape a lap with its neighbours on both sides, then fade the next lap into it so that it closes."""
    margin = math.ceil(HORIZON / spacing)
    faded = min(margin, pieces)
    times = smoother.sample_times(pieces + faded + 2 * margin, spacing) - margin * spacing
    laps, times_in_lap = np.divmod(times, path.duration)
    one_turn = np.array([0.0, 0.0, 0.0, path.turn])
    points = shape(path.points_at(times_in_lap) + laps[:, None] * one_turn, envelope, spacing)[margin:]
    lap = points[:pieces].copy()
    next_lap = points[pieces : pieces + faded] - one_turn
    lap[:faded] += np.cos(np.linspace(0, np.pi / 2, faded))[:, None] ** 4 * (next_lap - lap[:faded])
    return np.vstack([lap, lap[:DEGREE] + one_turn])


def _if_standing(jet: Array) -> Array | None:
    if np.abs(jet[VELOCITY]).max() > _STANDING:
        return None
    standing = np.zeros((DEGREE, 4))
    standing[POSITION] = jet[POSITION]
    return standing


def _affine(axes: int, constant: Array | float = 0.0, order: int | None = None) -> Array:
    """Return derivative `order` plus a constant, as rows of weights with the constant in the last column."""
    rows = np.zeros((axes, DEGREE * axes + 1))
    rows[:, -1] = constant
    if order is not None:
        rows[:, order * axes : (order + 1) * axes] = np.eye(axes)
    return rows


def _cones(axes: int, cones: list[tuple[Array, Array]]) -> Limits:
    """Return the limits |vector| ≤ bound, from pairs of rows that `_affine` made."""
    stacked = np.zeros((len(cones), 1 + axes, DEGREE * axes + 1))
    for rows, (vector, bound) in zip(stacked, cones, strict=True):
        rows[0] = bound
        rows[1 : 1 + len(vector)] = vector
    return Limits(stacked[..., :-1].reshape(len(cones), 1 + axes, DEGREE, axes), stacked[..., -1])


@functools.lru_cache(maxsize=4)
def _path_limits(envelope: Envelope) -> Limits:
    velocity, acceleration, jerk, snap = (_affine(3, order=order) for order in range(VELOCITY, SNAP + 1))
    one = _affine(3, 1.0)[Z]
    nothing = _affine(3)
    force = acceleration + envelope.drag * velocity + _affine(3, _UP)
    force_rate = jerk + envelope.drag * acceleration
    command = force + envelope.motor_lag * force_rate  # What lagging motors must be asked for.
    least_lift = (GRAVITY - envelope.drop) * one
    # The body turns at |ḟ across f| / |f|. Dividing by the lift f_z instead is convex, and on the safe side.
    return _cones(
        3,
        [
            (command, (GRAVITY + envelope.spare) * one),
            (force[XY] * math.cos(envelope.tilt), force[Z] * math.sin(envelope.tilt)),
            (nothing, force[Z] - least_lift),
            (nothing, command[Z] - least_lift),
            (_RESPONSE_TIME * jerk, _RESPONSE_TIME * envelope.jerk * one),
            (_RESPONSE_TIME * force_rate[XY], _RESPONSE_TIME * envelope.body_rate * force[Z]),
            (_RESPONSE_TIME**2 * snap[XY], _RESPONSE_TIME**2 * envelope.tilt_acceleration * force[Z]),
        ],
    )


@functools.lru_cache(maxsize=2)
def _turn_limits(envelope: Envelope) -> Limits:
    rate = _affine(1, order=VELOCITY)
    acceleration = _affine(1, order=ACCELERATION)
    one = _affine(1, 1.0)[0]
    return _cones(1, [(rate, envelope.turn_rate * one), (acceleration, _TURN_ACCELERATION * one)])
