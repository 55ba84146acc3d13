"""What a control law is given, in flight and in the tuner's model. Every value is a CasADi expression.

Forces and thrusts are per unit mass (m/s²). Errors are actual minus desired, in the world frame.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, TypeVar

import casadi as ca

from ocp_ros.kernels.filters import Filters
from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor.estimation.forces import Forces
from ocp_ros.quadrotor.estimation.thrust_curve import ThrustCurve
from ocp_ros.quadrotor.loop import Loop
from ocp_ros.quadrotor.policy import FeedForward, Gains
from ocp_ros.quadrotor.signals import GRAVITY

View = TypeVar("View")


def read(view: type[View], layout: Layout, vector: Any) -> View:
    """Return the dataclass `view`, filled with the fields of the same names in `vector`."""
    names = [field.name for field in fields(view)]  # type: ignore[arg-type]
    return view(**{name: vector[getattr(layout, name)] for name in names})


@dataclass(frozen=True)
class Sample:
    """The state and the reference at one time, named as in `RECORD`."""

    time: ca.SX
    position: ca.SX
    velocity: ca.SX
    quaternion_xyzw: ca.SX
    body_rates: ca.SX
    target_position: ca.SX
    target_velocity: ca.SX
    target_acceleration: ca.SX
    target_jerk: ca.SX
    target_snap: ca.SX
    target_heading: ca.SX
    target_heading_rate: ca.SX
    mode: ca.SX


@dataclass(frozen=True)
class LawSetup:
    """The values that a law needs and that change only now and then, named as in `SETUP`."""

    most_thrust: ca.SX  # m/s², over the nominal mass.
    most_rate: ca.SX  # rad/s
    most_slope: ca.SX  # The tangent of the largest tilt.
    forecast: ca.SX  # The disturbance's next half second, laid out as `WINDOW`.
    constants: ca.SX  # Laid out as `CONSTANTS`.
    attitude_integral: ca.SX  # 1/s: the firmware's attitude I over P gain, in xy and z.
    mass_ratio: ca.SX  # The firmware's mass over the nominal one.


@dataclass(frozen=True)
class StepContext:
    """One control step in flight, after the estimators have run."""

    filters: Filters  # The step's length, and the law's memory between steps.
    sample: Sample  # The best estimate; or for a law that runs on board, what the vehicle itself believes.
    rotation: ca.SX  # From the body frame to the world's.
    heading_offset: ca.SX  # rad: the heading that the vehicle believes, less the sample's.
    airborne: ca.SX  # 1 or 0.
    period: ca.SX  # s between states, as measured.
    setup: LawSetup
    loop: Loop  # As the tuner has identified it.
    forces: Forces
    strain: ca.SX  # From 0 to 1, as the thrust stays at its limit.
    estimating: bool  # Whether a force estimator runs.
    log_gains: ca.SX
    gains: Gains
    probe_strength: ca.SX  # From 0 to 1, as the tuner asks. Zero on the floor, and if the tuner has died.
    forecast_confidence: ca.SX  # Likewise; horizontal and vertical.


@dataclass(frozen=True)
class RecordedStep(Sample):
    """A step that was flown, as the tuner reads it. `RECORD` describes each field."""

    thrust: ca.SX
    rate_command: ca.SX
    log_gains: ca.SX
    integral: ca.SX
    position_error: ca.SX
    velocity_error: ca.SX
    feed_force: ca.SX
    feed_thrust: ca.SX
    feed_rates: ca.SX
    thrust_scale: ca.SX
    steady_thrust_scale: ca.SX
    bias: ca.SX
    cascade_speed: ca.SX
    error_power: ca.SX
    saturated: ca.SX
    thrust_bend: ca.SX
    force: ca.SX
    rate_error: ca.SX
    spin_error: ca.SX
    feedback: ca.SX
    feedback_slope: ca.SX
    drag: ca.SX
    forecast_force: ca.SX
    forecast_rate: ca.SX
    confidence: ca.SX
    mass_ratio: ca.SX
    attitude_integral: ca.SX
    turn_integral: ca.SX
    lead: ca.SX
    probe: ca.SX

    @property
    def thrust_curve(self) -> ThrustCurve:
        """The curve as it was known at this step."""
        return ThrustCurve(self.thrust_bend, hover=GRAVITY / self.thrust_scale)


@dataclass(frozen=True)
class ModelState:
    """The part of the tuner's model state that a law feeds back."""

    integral: ca.SX
    position_error: ca.SX
    velocity_error: ca.SX
    turn: ca.SX  # rad: a small rotation away from the recorded attitude, in the world frame.
    body_rates: ca.SX


@dataclass(frozen=True)
class ModelContext:
    """One step of the tuner's model, which is linearised about a recorded step."""

    filters: Filters
    record: RecordedStep
    recorded_rotation: ca.SX
    state: ModelState
    quaternion_xyzw: ca.SX  # The recorded attitude, turned by `state.turn`.
    log_gains: ca.SX
    gains: Gains
    feed_forward: FeedForward
    loop: Loop
    thrust_gain: ca.SX  # The true thrust scale over the one that the controller divides by.
    most_thrust: ca.SX  # m/s², over the nominal mass.
    most_slope: ca.SX  # The tangent of the largest tilt.
    ideal: ca.SX  # 1 for a vehicle that closes the thesis's own rate loop.
    estimating: ca.SX  # 1 if a force estimator runs.
    constants: ca.SX  # Laid out as `CONSTANTS`.
