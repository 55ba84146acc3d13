"""What goes into and comes out of the controller.

SI units. World z is up; body x is forward, y left and z up.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any

import numpy as np

from ocp_ros.settings import InputError

GRAVITY = 9.81

Vector = Any  # Any sequence of numbers: a tuple, a list or a NumPy array.
_ZERO = (0.0, 0.0, 0.0)


@dataclass(slots=True)
class State:
    """The vehicle's estimate of itself at `time`. Velocity is in the world frame."""

    time: float
    position: Vector
    velocity: Vector = _ZERO
    quaternion_xyzw: Vector = (0.0, 0.0, 0.0, 1.0)
    body_rates: Vector = _ZERO
    specific_force: Vector | None = None  # The accelerometer, body frame, m/s²: (0, 0, 9.81) at rest.


@dataclass(slots=True)
class Pose:
    """What motion capture saw. `time` is when it arrived, on the states' clock."""

    time: float
    position: Vector
    quaternion_xyzw: Vector | None = None  # None for a single marker.


@dataclass(slots=True)
class Reference:
    """Where the vehicle should be at its state's time, in the world frame."""

    position: Vector
    velocity: Vector = _ZERO
    acceleration: Vector = _ZERO
    jerk: Vector = _ZERO
    heading: float = 0.0
    heading_rate: float = 0.0
    snap: Vector | None = None  # m/s⁴. Without it, the change of the jerk is used.
    asked: Vector | None = None  # Where look-ahead has moved `position` from. Errors are measured from here.


def check_shapes(*signals: State | Pose | Reference) -> None:
    """Raise InputError for the first vector of the wrong shape."""
    for signal in signals:
        for field in fields(signal):
            value = getattr(signal, field.name)
            left_out = value is None and field.default is None
            if left_out or not str(field.type).startswith("Vector"):
                continue
            wanted = (4,) if field.name == "quaternion_xyzw" else (3,)
            if np.shape(value) != wanted:
                name = f"{type(signal).__name__}.{field.name}"
                raise InputError(f"{name} has shape {np.shape(value)}, not {wanted}")


@dataclass(slots=True)
class Command:
    """What the vehicle should do. Each vehicle uses the fields that it can."""

    thrust: float  # m/s²: force over the profile's nominal mass. Exactly zero stops the motors.
    body_rates: Vector = _ZERO  # rad/s
    heading: float = 0.0  # rad: the z-y-x Euler yaw to hold, for a vehicle with its own heading loop.
    rate_gains: Vector = (0.0, 0.0)  # 1/s: Kʷ for xy and z, for a vehicle that closes equation 5.20.
    stamp: float = 0.0  # The time of the state that this answers.
    onboard: Vector = None  # For the firmware's own position loop, laid out as `records.SETPOINT`.
    # rad: roll and pitch for the vehicle's own attitude loop, while the host cannot see the attitude.
    tilt: Vector | None = None


@dataclass(frozen=True, slots=True)
class Forecast:
    """The disturbance expected at each of `times`, which rise and are on the states' clock."""

    times: Vector
    accelerations: Vector  # One row for each time: force over the vehicle's mass, m/s², world frame.


class Mode(IntEnum):
    """How much of the controller may adapt."""

    GROUNDED = 0  # Nothing: the floor's force would mislead the integrator and the estimator.
    AIRBORNE = 1  # The integrator and the estimators.
    LEARNING = 2  # The gains too.


@dataclass(frozen=True, slots=True)
class Event:
    """Something that the user should hear about, with its reason in plain words."""

    time: float
    source: str  # "flight", "guard", "tuner", "link" or "user"
    kind: str  # One word for programs, such as "rollback".
    message: str
