"""What can go wrong in flight, and the response to each."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ocp_ros.quadrotor.mission.faults import Fault, Response
from ocp_ros.quadrotor.mission.motion import Motion
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.status import Status
from ocp_ros.settings import Config

_GROUND_TILT = math.radians(35)
_BATTERY_PATIENCE = 1.0  # s: the voltage dips at every burst of thrust.
_MOST_JUMPS = 3
_MOST_ACCELERATION = 10.0  # m/s²: what may have happened unseen in a gap.


class Failsafes:
    """The checks of a flight."""

    def __init__(self, config: Config, status: Status) -> None:
        self._status = status
        self.battery_v: float | None = None
        self._mocap_lost = False
        self.reset()
        self.configure(config)

    def reset(self) -> None:
        self._jumps = 0
        self._battery_good = math.inf

    def configure(self, config: Config) -> None:
        """Take the live limits."""
        self._config, self._least_upright = config, math.cos(config["safety.max_tilt"])
        self._most_error, self._most_jump = config["safety.max_error"], config["safety.max_jump"]

    def sensing_problem(self) -> str | None:
        return (
            "motion capture does not see the vehicle: check its markers and its name"
            if self._mocap_lost
            else None
        )

    def check_motion(self, motion: Motion, target: Sequence[float]) -> Fault | None:
        """Return the gravest fault that one state shows."""
        if motion.upright < 0 or (self._status.touching and motion.tilt > _GROUND_TILT):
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
        x, y, z = motion.position
        if not self._status.fence.holds(x, y, z):
            return Fault(
                "fence", f"The vehicle left the fence, at ({x:.2f}, {y:.2f}, {z:.2f}) m.", Response.RECOVER
            )
        error = math.dist(motion.position, target)
        if error > self._most_error and self._status.phase is not Phase.LANDING:
            return Fault("error", f"The vehicle was {error:.2f} m from its target.", Response.RECOVER)
        return None

    def check_vehicle(self, battery_v: float | None, mocap_age: float | None) -> Fault | None:
        """Return the gravest fault in what the vehicle reports of itself."""
        time = self._status.time
        if battery_v is not None:
            self.battery_v = battery_v if battery_v > 0 else None
        if mocap_age is not None:
            self._mocap_lost = mocap_age > self._config["safety.timeout"]
            if self._mocap_lost:
                return Fault("mocap", f"Motion capture was lost for {mocap_age:.1f} s.", Response.DESCEND)
        if battery_v is None:
            return None
        low = 0 < battery_v < self._config["safety.min_battery"]  # Zero and NaN mean "not measured".
        self._battery_good = min(self._battery_good, time) if low else time
        if time - self._battery_good > _BATTERY_PATIENCE:
            return Fault("battery", f"The battery is low, at {battery_v:.2f} V.", Response.LAND)
        return None
