"""Turns a `Path` into a controller's reference, within the limits that the controller has learned."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.clock_check import ClockCheck
from ocp_ros.quadrotor.control.controller import Controller
from ocp_ros.quadrotor.estimation.thrust_curve import ThrustCurve
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import GRAVITY, Reference, State
from ocp_ros.quadrotor.trajectories.envelope import Envelope
from ocp_ros.quadrotor.trajectories.look_ahead import LookAhead
from ocp_ros.quadrotor.trajectories.path import LARGEST_VALUE, Path
from ocp_ros.quadrotor.trajectories.spline import ACCELERATION, HEADING, POSITION, SNAP, VELOCITY, XY, XYZ

_STRETCH = 3.0  # s between plans: soon enough to learn of a payload, and rare enough to cost little a step.
_THRUST_SHARE = 0.98  # Of the spare thrust. A path cannot be slowed here, so little is kept for feedback.
_LEAST_LIFT = 0.2 * GRAVITY  # m/s²: the least that the cascade asks for.
_LEAST_UPRIGHT = 0.5  # Cosine of the largest tilt that a plan starts from.


class PathFollower:
    """Plans ahead along the path that it is given. A new one starts from the last, or from the vehicle."""

    def __init__(self, controller: Controller, clocks: ClockCheck) -> None:
        self._controller = controller
        self._clocks = clocks
        self._look_ahead = LookAhead(self._envelope, _STRETCH)
        self._path: Path | None = None

    def reference(self, state: State, path: Path) -> Reference:
        """Return the reference for the state's time. It is one object, which the next call changes."""
        look_ahead = self._look_ahead
        time = float(state.time)
        if look_ahead.continues_to(time):
            look_ahead.advance_to(time)
            if path is not self._path:
                self._change_to(path, time)
        else:
            start = _jet_of(state)
            if start is not None:  # Otherwise the controller refuses the state too.
                self._begin(path, time, start)
        reference = look_ahead.guide.reference
        reference.asked = path.position_at(time)
        return reference

    def _change_to(self, path: Path, time: float) -> None:
        if self._path is not None and path.same_as(self._path):
            self._path = path
        else:
            self._begin(path, time, self._look_ahead.guide.jet_with_snap())

    def _begin(self, path: Path, time: float, start: Array) -> None:
        self._path = path
        self._clocks.new_path(path, time)
        self._look_ahead.follow(path.points_at, time, start)

    def _envelope(self) -> Envelope:
        controller = self._controller
        config = controller.config
        most_thrust = config["nominal.max_thrust"] / config["nominal.mass"]
        record = RECORD.split(controller.record)
        curve = ThrustCurve(record.thrust_bend, hover=GRAVITY / record.thrust_scale)
        # Before the first step there is only the profile's scale.
        scale = record.steady_thrust_scale or record.thrust_scale
        thrust_to_weight = float(scale * curve.thrust(most_thrust)) / GRAVITY
        envelope = replace(
            Envelope.of(
                thrust_to_weight, config["nominal.max_body_rate"], _THRUST_SHARE, config["safety.max_tilt"]
            ),
            jerk=config["nominal.max_body_rate"] * GRAVITY * thrust_to_weight,  # Leaves it to `body_rate`.
            drop=GRAVITY - _LEAST_LIFT,
            drag=float(record.drag),
        )
        return envelope.behind(controller.loop)


def _jet_of(state: State) -> Array | None:
    """Return the vehicle's motion as a jet with snap, in level flight, or None for an unusable state."""
    numbers = np.concatenate([state.position, state.velocity, state.quaternion_xyzw])
    length = math.hypot(*state.quaternion_xyzw)
    if not (math.isfinite(state.time) and np.abs(numbers).max() < LARGEST_VALUE and length > 0):
        return None
    x, y, z, w = np.asarray(state.quaternion_xyzw) / length
    thrust_axis_xy = 2 * np.array([x * z + w * y, y * z - w * x])
    upright = max(1 - 2 * (x * x + y * y), _LEAST_UPRIGHT)
    jet = np.zeros((SNAP + 1, 4))
    jet[POSITION, XYZ] = state.position
    jet[POSITION, HEADING] = 2 * math.atan2(z, w)
    jet[VELOCITY, XYZ] = state.velocity
    jet[ACCELERATION, XY] = GRAVITY * thrust_axis_xy / upright
    return jet
