"""The failsafes that rest on a trusted estimate, the battery's, and their escalation."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ocp_ros.quadrotor.mission.faults import Fault, Response
from ocp_ros.quadrotor.mission.motion import Motion
from ocp_ros.quadrotor.mission.phase import Phase
from ocp_ros.quadrotor.mission.status import Status
from ocp_ros.settings import Config

_GROUND_TILT = math.radians(35)  # Beyond this a standing vehicle's propellers meet the floor.
_BATTERY_PATIENCE = 1.0  # s: the voltage dips at every burst of thrust.

# Signs that "brake and land" is not working.
_RECOVERY_ERROR = 0.7  # m beside a reference that was started at the vehicle, or above it while it brakes.
_RECOVERY_SIDE = 0.5  # m beyond the fence's side: half of what is promised.
_RECOVERY_TOP = 0.1  # m beyond its top: a third.
_LEVELLING_TIME = 1.0  # s, after which the tilt should be under its limit again.
_RECOVERY_TIME = 20.0  # s, with more for a high fence at the rate of
_RECOVERY_SINK = 0.2  # m/s.
# Signs that a descent is not working either.
_DESCENT_BRAKING_TIME = 2.0  # s, after which the vehicle should not be leaving any more.
_DESCENT_SLACK = 0.7  # m beyond the fence.
_LEAVING = 0.5  # m/s


class Failsafes:
    """The checks of a flight. `battery_v` is the latest voltage, if one is known."""

    def __init__(self, config: Config, status: Status) -> None:
        self._status = status
        self.battery_v: float | None = None
        self._battery_good = math.inf  # When the voltage was last high enough.
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Take the live limits."""
        self._least_upright = math.cos(config["safety.max_tilt"])
        self._most_error = config["safety.max_error"]
        self._least_battery_v = config["safety.min_battery"]

    def check_motion(self, motion: Motion, target: Sequence[float]) -> Fault | None:
        """Return the gravest fault that a trusted estimate shows."""
        status = self._status
        if status.touching and motion.tilt > _GROUND_TILT:
            return Fault(
                "tilt", f"The vehicle tipped over, to {math.degrees(motion.tilt):.0f}°.", Response.CUT
            )
        if status.response is Response.DESCEND:
            return self._check_descent(motion)
        if status.response is Response.RECOVER:
            return self._check_recovery(motion, target)
        if motion.upright < self._least_upright:
            return Fault("tilt", f"The vehicle tilted by {math.degrees(motion.tilt):.0f}°.", Response.RECOVER)
        x, y, z = motion.position
        if not status.fence.holds(x, y, z):
            message = f"The vehicle left the fence, at ({x:.2f}, {y:.2f}, {z:.2f}) m."
            return Fault("fence", message, Response.RECOVER)
        error = math.dist(motion.position, target)
        # In a landing the reference goes on below the floor.
        if error > self._most_error and status.phase is not Phase.LANDING:
            return Fault("error", f"The vehicle was {error:.2f} m from its target.", Response.RECOVER)
        return None

    def check_battery(self, battery_v: float) -> Fault | None:
        """Take a voltage, and return the fault if it has been low for too long. Zero and NaN mean none."""
        time = self._status.time
        self.battery_v = battery_v if battery_v > 0 else None
        low = 0 < battery_v < self._least_battery_v
        self._battery_good = min(self._battery_good, time) if low else time
        if time - self._battery_good > _BATTERY_PATIENCE:
            return Fault("battery", f"The battery is low, at {battery_v:.2f} V.", Response.LAND)
        return None

    def _check_recovery(self, motion: Motion, target: Sequence[float]) -> Fault | None:
        status = self._status
        fence = status.fence
        x, y, z = motion.position
        spent = status.time - status.responded_at
        above = 0.0 if status.phase is Phase.LANDING else max(z - target[2], 0.0)
        failing = (
            math.hypot(x - target[0], y - target[1], above) > _RECOVERY_ERROR
            or not fence.holds(x, y, z + _RECOVERY_SIDE - _RECOVERY_TOP, _RECOVERY_SIDE)
            or (spent > _LEVELLING_TIME and motion.upright < self._least_upright)
            or spent > _RECOVERY_TIME + fence.size[2] / _RECOVERY_SINK
        )
        return Fault("escalation", "Braking did not work.", Response.DESCEND) if failing else None

    def _check_descent(self, motion: Motion) -> Fault | None:
        status = self._status
        x, y, z = motion.position
        if status.time - status.responded_at < _DESCENT_BRAKING_TIME or status.fence.holds(
            x, y, z, _DESCENT_SLACK
        ):
            return None
        if status.fence.leaving_speed(motion.position, motion.velocity) < _LEAVING:
            return None
        return Fault("escalation", "The vehicle is still leaving the fence.", Response.CUT)
