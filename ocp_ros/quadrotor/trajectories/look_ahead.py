"""Shapes a path of any length as it is flown, a few seconds at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories import smoother
from ocp_ros.quadrotor.trajectories.envelope import Envelope
from ocp_ros.quadrotor.trajectories.guide import Guide
from ocp_ros.quadrotor.trajectories.shaping import HORIZON, KNOT_SPACING, as_spline, shape
from ocp_ros.quadrotor.trajectories.spline import HEADING, POSITION, XYZ

_LONGEST_GAP = 0.25  # s: after a longer jump of the clock, the last plan says nothing about the vehicle.
_FAR = 0.4  # m: a plan that misses the path by more is making a move of its own, and not cutting a corner.
_USUALLY_OFF = 0.006  # m: between corners, which is most of the time, a plan is nearer than this to the path.
_DOUBTFUL_THRUST = 0.9  # m/s²: saturated motors make the largest thrust seem up to 5% less than it is.
_TILT_GRACE = 0.03  # rad: most of what `Envelope.of` keeps back of `safety.max_tilt`.
_SPARSELY = slice(None, None, smoother.SAMPLES_PER_PIECE)


class _Shares(NamedTuple):
    """How much of each of a vehicle's limits a plan may use."""

    spare: float
    tilt: float
    drop: float
    body_rate: float
    bandwidth: float

    def of(self, utmost: Envelope) -> Envelope:
        return replace(
            utmost, **{name: share * getattr(utmost, name) for name, share in self._asdict().items()}
        )


# On zigzags, plans that use more are tracked worse by more than they gain. At low thrust in particular, the
# motors cannot also turn the vehicle quickly.
_AT_CORNERS = _Shares(spare=0.8, tilt=0.9, drop=0.5, body_rate=0.75, bandwidth=1.0)
# A path that is too fast throughout keeps a plan at its limits, with no quiet stretch to recover in.
_OUTPACED = _Shares(spare=0.75, tilt=0.9, drop=0.8, body_rate=0.55, bandwidth=0.6)
# After a jump, speed and drag are high and precision is moot. The low bandwidth keeps the plan from swinging.
_IN_A_CHASE = _Shares(spare=0.5, tilt=0.45, drop=0.375, body_rate=0.3, bandwidth=0.4)


class LookAhead:
    """Keeps its `guide` on the flyable path nearest to the one that is asked for.

    Each plan is flown for `stretch` seconds and sees `HORIZON` beyond that. The next starts from it,
    within the limits that `envelope()` then gives, so the plans follow what is learned about the vehicle.
    Only a path that is smooth and flyable as it is may use all of that envelope. Whatever has to be reshaped
    keeps a reserve for feedback.
    """

    def __init__(self, envelope: Callable[[], Envelope], stretch: float) -> None:
        self.guide = Guide()
        self._envelope = envelope
        self._stretch = stretch
        pieces = math.ceil((stretch + HORIZON) / KNOT_SPACING)
        self._sample_times = smoother.sample_times(pieces, KNOT_SPACING)
        self._points_at: Callable[[Array], Array]
        self._points: Array | None = None  # The control points of the plan that is being flown.
        self._time = math.nan
        self._planned_at = math.nan

    def follow(self, points_at: Callable[[Array], Array], time: float, start: Array | None) -> None:
        """Begin a path at `time`. `points_at(times)` gives its rows of (x, y, z, heading).

        The reference leaves from the jet `start`, whose fifth row is snap, or else from the path itself.
        """
        self._points_at = points_at
        self._plan(time, start)

    def continues_to(self, time: float) -> bool:
        """Return whether `time` is near enough to the last one for the present plan to go on."""
        return abs(time - self._time) < _LONGEST_GAP

    def advance_to(self, time: float) -> None:
        """Move the reference to `time`, which must be one that it `continues_to`."""
        self.guide.advance(time - self._time)
        self._time = time
        if time - self._planned_at > self._stretch:
            self._plan(time, self.guide.jet_with_snap())

    def _plan(self, time: float, start: Array | None) -> None:
        samples = self._points_at(time + self._sample_times)
        if start is not None:  # Turn the short way to the path's heading.
            turns = round((start[POSITION, HEADING] - samples[0, HEADING]) / math.tau)
            samples[:, HEADING] += math.tau * turns
        taken_over = None
        if start is not None and self._points is not None:
            taken_over = self._points[max(int(self.guide.path_time / KNOT_SPACING), 0) :]
        utmost = self._envelope()
        outer = replace(utmost, spare=utmost.spare + _DOUBTFUL_THRUST, tilt=utmost.tilt + _TILT_GRACE)
        points = shape(samples, _AT_CORNERS.of(utmost), start=start, outer=outer, taken_over=taken_over)
        plan = as_spline(points)
        misses = (plan.points_at(self._sample_times[_SPARSELY]) - samples[_SPARSELY])[:, XYZ]
        calmer = _calmer_shares(np.abs(misses).max(axis=1))
        if calmer:
            points = shape(samples, calmer.of(utmost), start=start, taken_over=taken_over)
            plan = as_spline(points)
        self.guide.play(plan)
        self._points = points
        self._time = time
        self._planned_at = time


def _calmer_shares(misses: Array) -> _Shares | None:
    """Return the shares to plan again with, if a plan misses the path by more than cutting corners does."""
    if misses.max() > _FAR:
        return _IN_A_CHASE
    return _OUTPACED if np.median(misses) > _USUALLY_OFF else None
