"""Follows references from another program: single points, or trajectories of several.

The newest message is the target of a `Governor`, which keeps the reference smooth and inside the fence. A
trajectory is first shaped by look-ahead, and once it has ended its last point counts as a single one.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.signals import Reference
from ocp_ros.quadrotor.trajectories.envelope import Envelope
from ocp_ros.quadrotor.trajectories.governor import Governor
from ocp_ros.quadrotor.trajectories.guide import JET, Guide
from ocp_ros.quadrotor.trajectories.look_ahead import LookAhead
from ocp_ros.quadrotor.trajectories.path import LARGEST_VALUE
from ocp_ros.quadrotor.trajectories.spline import ACCELERATION, POSITION, VELOCITY, XYZ, Spline
from ocp_ros.quadrotor.trajectories.waypoints import SPARSE, Waypoints
from ocp_ros.settings import InputError

HOLD_AFTER = 0.3  # s without a message, after which the last position is held.
MAX_POINTS = 10_000  # In one message. So many take a few milliseconds to plan.

_STREAMED = ("position", "velocity", "acceleration", "jerk", "heading", "heading_rate")
_SHORTEST_DIFFERENCE = 0.004  # s between messages, below which their change of acceleration is mostly noise.
_STRETCH = 0.5  # s between plans. It is short because a planner sends its next message sooner still.
_ON_THE_PATH = 0.05  # m: a reference this near goes on smoothly, and a further one is brought there gently.
_STEEPEST_PLAN = 0.7  # rad: a corner takes 90% of it, which is the 35° that the governor allows on one axis.
_ANOTHER_CLOCK = 3600.0  # s: a trajectory stamped further from now was left at zero, or is on another clock.


class Stream:
    """Moves a guide's reference after the messages, from wherever it is."""

    def __init__(self, guide: Guide) -> None:
        self._guide = guide
        self._governor = Governor(guide)
        self._look_ahead = LookAhead(self._shaping_envelope, _STRETCH)
        self._low = np.full(3, -math.inf)
        self._high = np.full(3, math.inf)
        self._envelope: Envelope | None = None
        self._curve: Spline | None = None  # The trajectory that is being flown.
        self._curve_time = 0.0  # s from its first point.
        self._planned = False
        self._stamp = math.inf  # Of the last single point.
        self._silence = math.inf

    def limit(self, low: Array, high: Array, envelope: Envelope) -> None:
        """Set the box that the reference stays in, and the vehicle's limits."""
        self._low = low
        self._high = high
        self._envelope = envelope
        self._governor.limit(low, high, envelope)

    @property
    def live(self) -> bool:
        """Whether messages are still coming, or a trajectory is still being flown."""
        return self._silence < HOLD_AFTER

    def receive(self, reference: Reference | Waypoints, time: float, now: float) -> bool:
        """Take a message stamped `time`, when the guide is at `now`, and return whether it was usable.

        A `time` far from `now` is on another clock, or was left at zero, and counts as `now`. The times of
        waypoints count from `time`. Raises InputError for too many of them.
        """
        if isinstance(reference, Waypoints):
            stamped = time != 0 and abs(time - now) < _ANOTHER_CLOCK
            return self._receive_waypoints(reference, now - time if stamped else 0.0)
        message = JET.pack(**{name: getattr(reference, name) for name in _STREAMED})
        if not np.abs(message).max() < LARGEST_VALUE:
            return False
        if not abs(time - now) < HOLD_AFTER:
            time = now
        interval = time - self._stamp
        if not message[JET.jerk].any() and _SHORTEST_DIFFERENCE < interval < HOLD_AFTER:  # Few give a jerk.
            last_acceleration = self._governor.target[ACCELERATION, XYZ]
            message[JET.jerk] = (message[JET.acceleration] - last_acceleration) / interval
        self._aim_at_point(message.reshape(4, 4), age=now - time)
        self._stamp = time
        return True

    def advance(self, dt: float) -> None:
        """Move the reference on by `dt` seconds."""
        if self._curve is not None and self._curve_time > self._curve.duration:
            self._aim_at_point(self._curve.end[: VELOCITY + 1], age=self._curve_time - self._curve.duration)
        if self._curve is not None:
            self._advance_along(self._curve, dt)
            return
        self._silence += dt
        if not self.live:
            self._governor.target[VELOCITY:] = 0
        self._governor.advance(dt)

    def _aim_at_point(self, jet: Array, age: float) -> None:
        self._governor.aim(jet, age)
        self._guide.reference.asked = None
        self._curve = None
        self._silence = 0.0

    def _receive_waypoints(self, waypoints: Waypoints, elapsed: float) -> bool:
        """Take a trajectory whose times began `elapsed` seconds ago."""
        if len(waypoints.times) > MAX_POINTS:
            raise InputError(f"it has {len(waypoints.times):,} points; the limit is {MAX_POINTS:,}")
        if waypoints.times[0] - elapsed > SPARSE:  # There is time to get to its first point.
            waypoints = waypoints.after(elapsed, self._guide.jet)
        self._stamp = math.inf
        if waypoints.times[-1] <= elapsed or len(waypoints.times) == 1:
            self._aim_at_point(waypoints.points[-1:], age=0.0)
            return True
        self._curve = waypoints.curve()
        self._curve_time = elapsed - waypoints.times[0]
        self._planned = False
        self._silence = 0.0
        return True

    def _advance_along(self, curve: Spline, dt: float) -> None:
        look_ahead = self._look_ahead
        if not (self._planned and look_ahead.continues_to(self._curve_time)):
            here = self._guide.jet_with_snap()
            there = self._inside(np.array([self._curve_time]))[0]
            near = math.dist(here[POSITION, XYZ], there[XYZ]) < _ON_THE_PATH
            look_ahead.follow(self._inside, self._curve_time, here if near else None)
            self._planned = True
        look_ahead.advance_to(self._curve_time)
        self._governor.aim(look_ahead.guide.jet_with_snap(), age=0.0)
        self._governor.advance(dt)
        self._curve_time += dt
        self._guide.reference.asked = curve.points_at(np.array([self._curve_time]))[0, XYZ]

    def _inside(self, times: Array) -> Array:
        """Return the trajectory's points, held at the walls of the box."""
        assert self._curve is not None
        points = self._curve.points_at(times)
        points[:, XYZ] = np.clip(points[:, XYZ], self._low, self._high)
        return points

    def _shaping_envelope(self) -> Envelope:
        """Return limits at which corners need about as much tilt as the governor allows."""
        assert self._envelope is not None, "`limit` comes before the first step"
        reduced = self._envelope.reduced
        return replace(reduced, tilt=min(reduced.tilt, _STEEPEST_PLAN))
