"""What can go wrong in flight, and the response to each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.motion import Motion
from ocp_ros.settings import Config

_GROUND_TILT = math.radians(35)
_BATTERY_PATIENCE = 1.0  # s: the voltage dips at every burst of thrust.
_MOST_JUMPS = 3
_MOST_ACCELERATION = 10.0  # m/s²: what may have happened unseen in a gap.


class Response(IntEnum):
    """From the mildest to the last resort. A fault only ever raises the response."""

    NONE = 0
    LAND = 1  # Leave the trajectory smoothly, and land.
    RECOVER = 2  # Drop the reference, brake from where the vehicle is, and land inside the fence.
    DESCEND = 3  # Descend blind.
    CUT = 4

    @property
    def sentence(self) -> str:
        return ("", "Landing.", "Braking and landing.", "Descending blind.", "The motors are cut.")[self]


class Fault(NamedTuple):
    """What went wrong, as a word for programs and a sentence for people."""

    kind: str
    message: str
    response: Response


class Failsafes:
    """The checks of one flight."""

    def __init__(self, config: Config, fence: Fence) -> None:
        self._jumps, self._battery_good = 0, math.inf
        self.move(fence)
        self.configure(config)

    def move(self, fence: Fence) -> None:
        """Take another fence."""
        self._low, self._high = fence.low.tolist(), fence.high.tolist()

    def configure(self, config: Config) -> None:
        """Take the live limits."""
        self._config, self._least_upright = config, math.cos(config["safety.max_tilt"])
        self._most_error, self._most_jump = config["safety.max_error"], config["safety.max_jump"]

    def check_motion(self, motion: Motion, target: Sequence[float], grounded: bool) -> Fault | None:
        """Return the gravest fault that one state shows."""
        if motion.upright < 0 or (grounded and motion.tilt > _GROUND_TILT):
            return Fault(
                "tilt", f"The vehicle turned over, to {math.degrees(motion.tilt):.0f}°.", Response.CUT
            )
        jump = math.hypot(*motion.surprise)
        if jump > self._most_jump and jump > self._most_jump + _MOST_ACCELERATION * motion.dt**2 / 4:
            self._jumps += 1
            response = Response.DESCEND if self._jumps > _MOST_JUMPS else Response.RECOVER
            return Fault("jump", f"The position estimate jumped by {jump:.2f} m.", response)
        if motion.upright < self._least_upright:
            return Fault("tilt", f"The vehicle tilted by {math.degrees(motion.tilt):.0f}°.", Response.RECOVER)
        (x, y, z), (x0, y0, _), (x1, y1, z1) = motion.position, self._low, self._high
        if not (x0 <= x <= x1 and y0 <= y <= y1 and z <= z1):
            return Fault(
                "fence", f"The vehicle left the fence, at ({x:.2f}, {y:.2f}, {z:.2f}) m.", Response.RECOVER
            )
        if (error := math.dist(motion.position, target)) > self._most_error:
            return Fault("error", f"The vehicle was {error:.2f} m from its target.", Response.RECOVER)
        return None

    def check_vehicle(self, time: float, battery_v: float | None, mocap_age: float | None) -> Fault | None:
        """Return the gravest fault in what the vehicle reports of itself."""
        if mocap_age is not None and mocap_age > self._config["safety.timeout"]:
            return Fault("mocap", f"Motion capture was lost for {mocap_age:.1f} s.", Response.DESCEND)
        if battery_v is None:
            return None
        low = 0 < battery_v < self._config["safety.min_battery"]  # Zero and NaN mean "not measured".
        self._battery_good = min(self._battery_good, time) if low else time
        if time - self._battery_good > _BATTERY_PATIENCE:
            return Fault("battery", f"The battery is low, at {battery_v:.2f} V.", Response.LAND)
        return None
