"""The firmware's setpoint decoders: ports 3 and 7.

Angles are in degrees and pitch is inverted (positive is nose up), as in the firmware. A full-state
setpoint keeps the signs that it was sent with.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ocp_sim.emulator.packing import unpack_quaternion
from ocp_sim.emulator.parameters import Parameter
from ocp_sim.plant.firmware import THRUST_LIMIT

PARAMETERS = (
    *(Parameter(f"flightmode.{name}", "B", 0) for name in ("althold", "poshold", "posSet")),
    Parameter("flightmode.yawMode", "B", 2),
    Parameter("flightmode.stabModeRoll", "B", 1),
    Parameter("flightmode.stabModePitch", "B", 1),
    Parameter("flightmode.stabModeYaw", "B", 0),
)
_FULL_STATE = 6  # Types of the generic setpoint.
_MANUAL = 11
_FIRST_WITH_MANUAL = 10  # Protocol.
_LEAST_THRUST = 1000  # Counts: the legacy decoder takes less for zero.
_ZERO = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Setpoint:
    """What the controller is asked for. The default stops the motors."""

    thrust: float = 0.0  # counts
    angles: Sequence[float | None] = (0.0, 0.0, None)  # Roll, pitch, yaw; None where the rate is meant.
    rates: Sequence[float] = _ZERO  # deg/s
    position: Sequence[float] | None = None  # Given in a full-state setpoint only, with the fields below.
    velocity: Sequence[float] = _ZERO
    acceleration: Sequence[float] = _ZERO
    quaternion_xyzw: Sequence[float] = (0.0, 0.0, 0.0, 1.0)
    levelled: bool = False  # The supervisor has switched off x and y, and kept z.


class Commander:
    """Holds the latest setpoint, and when it came."""

    def __init__(self, parameters: Mapping[str, float], protocol: int) -> None:
        self.setpoint = Setpoint()
        self.received: int | None = None  # ms; None while the idle high-level commander supplies zeros.
        self._parameters = parameters
        self._protocol = protocol
        self._thrust_locked = True

    def legacy(self, data: bytes, now: int) -> None:
        """Decode roll, pitch, yaw and thrust by the `flightmode` parameters."""
        roll, pitch, yaw, thrust = struct.unpack_from("<fffH", data)
        self._thrust_locked &= thrust != 0
        mode = {name: self._parameters[f"flightmode.{name}"] for name in ("althold", "poshold", "posSet")}
        if self._thrust_locked or any(mode.values()):  # The assisted modes are not emulated.
            thrust = 0
        by_angle = [self._parameters[f"flightmode.stabMode{axis}"] for axis in ("Roll", "Pitch", "Yaw")]
        values = list(zip((roll, pitch, yaw if by_angle[2] else -yaw), by_angle, strict=True))
        self.received = now
        self.setpoint = Setpoint(
            thrust=0 if thrust < _LEAST_THRUST else min(thrust, THRUST_LIMIT),
            angles=[value if angle else None for value, angle in values],
            rates=[0.0 if angle else value for value, angle in values],
        )

    def generic(self, channel: int, data: bytes, now: int) -> None:
        """Decode a typed setpoint. A type that is not known, or not emulated, stops the motors."""
        self.setpoint = Setpoint()
        self.received = None if channel == 1 else now  # Channel 1 hands over to the high-level commander.
        if channel == 0 and data[0] == _MANUAL and self._protocol >= _FIRST_WITH_MANUAL:
            roll, pitch, yaw_rate, thrust, by_rate = struct.unpack_from("<fffHB", data, 1)
            self.setpoint = Setpoint(
                thrust,
                angles=(None, None, None) if by_rate else (roll, pitch, None),
                rates=(roll, pitch, yaw_rate) if by_rate else (0.0, 0.0, yaw_rate),
            )
        elif channel == 0 and data[0] == _FULL_STATE:
            *motion, quaternion, roll_rate, pitch_rate, yaw_rate = struct.unpack_from("<9hI3h", data, 1)
            metres = [value / 1000 for value in motion]
            self.setpoint = Setpoint(
                rates=[math.degrees(rate / 1000) for rate in (roll_rate, pitch_rate, yaw_rate)],
                position=metres[:3],
                velocity=metres[3:6],
                acceleration=metres[6:],
                quaternion_xyzw=unpack_quaternion(quaternion),
            )
