"""Every unit and sign between this package (SI; x forward, y left, z up) and the firmware.

Nothing else turns a command or a state into degrees, counts, millimetres or the firmware's inverted pitch.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import IntFlag
from typing import Any, NamedTuple

from cflib.utils.encoding import decompress_quaternion

from ocp_ros.quadrotor.laws.firmware import MAX_COUNTS
from ocp_ros.quadrotor.records import SETPOINT
from ocp_ros.quadrotor.signals import GRAVITY, Command, State

MIN_COUNTS = 1_000  # Below this the firmware stops the motors and resets its controller.
_MANUAL_ZERO = 10_001  # The counts that the manual packet gives for 0%.
_GYRO_RANGE = 34.9  # rad/s: 2000 deg/s.
_MOTION = SETPOINT.span("position", "acceleration")
POSITION_RANGE = 32.767  # m: a logged position wraps beyond this.

# 26 bytes, which is exactly one log block.
TELEMETRY = (
    *(f"stateEstimateZ.{name}" for name in ("x", "y", "z", "vx", "vy", "vz", "quat")),
    *(f"stateEstimateZ.rate{axis}" for axis in ("Roll", "Pitch", "Yaw")),
    "supervisor.info",
    "pm.vbatMV",
)
ACCELEROMETER = ("acc.x", "acc.y", "acc.z")  # In g, along the body's axes.


class Status(IntFlag):
    """The bits of `supervisor.info` that are read."""

    ARMED = 2
    AUTO_ARM = 4
    CAN_FLY = 8
    FLYING = 16
    TUMBLED = 32
    LOCKED = 64
    CRASHED = 128
    DECK_FAULT = 2048


class Telemetry(NamedTuple):
    """One packet of the log block."""

    state: State
    status: Status
    battery_v: float


class Setpoint(NamedTuple):
    """The arguments of cflib's `send_setpoint`: deg/s (deg in angle mode), deg, and counts."""

    roll: float = 0.0
    pitch: float = 0.0
    yaw: float = 0.0
    thrust: int = 0


def to_telemetry(time: float, values: Sequence[int]) -> Telemetry:
    """Convert the values of `TELEMETRY`. The firmware logs the pitch rate negated, and all else plainly."""
    x, y, z, vx, vy, vz, quaternion, roll_rate, pitch_rate, yaw_rate, status, millivolts = values
    state = State(
        time=time,
        position=(x / 1000, y / 1000, z / 1000),
        velocity=(vx / 1000, vy / 1000, vz / 1000),
        quaternion_xyzw=decompress_quaternion(quaternion).tolist(),
        body_rates=(roll_rate / 1000, -pitch_rate / 1000, yaw_rate / 1000),
    )
    return Telemetry(state, Status(status), millivolts / 1000)


def to_specific_force(values: Sequence[float]) -> tuple[float, float, float]:
    """Convert the values of `ACCELEROMETER` to m/s²."""
    x, y, z = values
    return GRAVITY * x, GRAVITY * y, GRAVITY * z


def to_setpoint(command: Command, max_thrust: float, tilt: Sequence[float] = ()) -> Setpoint | None:
    """Return a command as roll and pitch rates (or `tilt`), heading and thrust; None if it is not finite.

    `max_thrust` is in the command's unit, m/s². cflib negates the pitch to suit the firmware, so it is not
    negated here. The firmware negates a yaw rate, but not a heading.
    """
    roll_rate, pitch_rate, *_ = tilt or command.body_rates
    if not math.isfinite(command.thrust + roll_rate + pitch_rate + command.heading):
        return None
    if command.thrust <= 0:
        return Setpoint()
    return Setpoint(
        roll=math.degrees(_limit(roll_rate)),
        pitch=math.degrees(_limit(pitch_rate)),
        yaw=math.degrees(math.remainder(command.heading, math.tau)),
        thrust=max(round(MAX_COUNTS * min(command.thrust / max_thrust, 1.0)), MIN_COUNTS),
    )


def to_full_state(command: Command) -> tuple[Any, ...] | None:
    """Return the arguments of cflib's `send_full_state_setpoint`; None if they are not finite.

    Its rates are in rad/s, whatever its documentation says. It cuts each number to whole thousandths, in
    16 bits, so half a thousandth is added to make that a rounding.
    """
    values = [*command.onboard[_MOTION].tolist(), *command.body_rates]
    if not math.isfinite(sum(values) + command.heading):
        return None
    values = [math.copysign(min(abs(value) + 0.0005, POSITION_RANGE), value) for value in values]
    heading = (0.0, 0.0, math.sin(command.heading / 2), math.cos(command.heading / 2))
    return values[0:3], values[3:6], values[6:9], heading, *values[9:]


def to_percent(setpoint: Setpoint) -> float:
    """Return a thrust as cflib's `send_setpoint_manual` takes it, where 0% is not off but 10001 counts."""
    return 100 * max(setpoint.thrust - _MANUAL_ZERO, 0) / (MAX_COUNTS - _MANUAL_ZERO)


def _limit(rate: float) -> float:
    """Keep a rate inside the gyro's range, and so inside a 32-bit float's."""
    return min(max(rate, -_GYRO_RANGE), _GYRO_RANGE)
