"""Shapes a path of any length as it is flown, a few seconds at a time."""

from __future__ import annotations

import math
from collections.abc import Callable

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories import smoother
from ocp_ros.quadrotor.trajectories.envelope import Envelope
from ocp_ros.quadrotor.trajectories.guide import Guide
from ocp_ros.quadrotor.trajectories.shaping import HORIZON, KNOT_SPACING, as_spline, shape
from ocp_ros.quadrotor.trajectories.spline import HEADING, POSITION

_LONGEST_GAP = 0.25  # s: after a longer jump of the clock, the last plan says nothing about the vehicle.


class LookAhead:
    """Keeps its `guide` on the flyable path nearest to the one that is asked for.

    Each plan is flown for `stretch` seconds and sees `HORIZON` beyond that. The next starts from it,
    within the limits that `envelope()` then gives, so the plans follow what is learned about the vehicle.
    """

    def __init__(self, envelope: Callable[[], Envelope], stretch: float) -> None:
        self.guide = Guide()
        self._envelope = envelope
        self._stretch = stretch
        pieces = math.ceil((stretch + HORIZON) / KNOT_SPACING)
        self._sample_times = smoother.sample_times(pieces, KNOT_SPACING)
        self._points_at: Callable[[Array], Array]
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
        self.guide.play(as_spline(shape(samples, self._envelope(), start=start)))
        self._time = time
        self._planned_at = time
