"""What a vehicle must offer to be flown. The simulator and the Crazyflie are two such back ends."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from ocp_ros.quadrotor.mission import Check
from ocp_ros.quadrotor.signals import Command, Pose, State
from ocp_ros.settings import Config

Measurement = State | Pose
Deliver = Callable[[Measurement], None]
Cancelled = Callable[[], bool]  # Says whether the take-off has been called off meanwhile.


class VehicleStatus(NamedTuple):
    """What a vehicle knows of its own condition. An empty text means that all is well."""

    obstacle: str = ""  # Why it cannot take off now, as a clause: "it is on its charger: unplug the cable".
    fault: str = ""  # A sentence that says why a flight must descend.
    stopped: str = ""  # A sentence that says why the motors no longer obey, since it was last armed.
    crashed: bool = False  # Whether the vehicle itself has noticed a crash.
    airborne: bool = False  # Whether it is known to be off the ground, whatever its motors do.
    battery_v: float | None = None


class Backend(Protocol):
    """One vehicle, in SI units with z up. A subclass may leave out the methods that have a default.

    An `ArmingGate` makes every call. `check` and `arm` may wait, on a thread of their own.
    The rest must return at once.
    """

    is_real: bool  # Whether a crash would break something. Interlocks apply if so.

    def start(self, deliver: Deliver) -> None:
        """From now on, pass each state and each motion-capture pose to `deliver`, from any thread."""

    def check(self, config: Config, cancelled: Cancelled) -> list[Check]:
        """Return the preflight checks that only this kind of vehicle needs."""

    def arm(self, cancelled: Cancelled) -> None:
        """Return once thrust would turn the motors, or raise VehicleError."""

    def send(self, command: Command) -> None:
        """Fly a command. Its thrust is zero while an armed vehicle waits on the ground."""

    def level(self, command: Command, for_good: bool) -> None:
        """Give a command's thrust, and hold its `tilt`, or else level, by the vehicle's own sensors.

        This is called when no state is arriving, or when the attitude in them cannot be trusted.
        With `for_good`, the flight has been given up, and no `send` needs to work before the next `arm`.
        """

    def stop(self) -> None:
        """Stop the motors now, and disarm."""

    def status(self) -> VehicleStatus:
        """Return the vehicle's condition. This is called every period."""

    def figures(self) -> dict[str, Any]:
        """Return more to show to the user, by name, such as the link's loss."""
        return {}

    def maintain(self) -> None:
        """Do what must be done every period, such as repeating a packet that may have been lost."""
        return

    def emergency_stop(self) -> None:
        """Stop the motors in the surest way that there is, even if the vehicle must then be restarted."""
        self.stop()

    def conclude(self, well: bool) -> None:
        """Take note of how a flight ended, once it has."""
        return

    def close(self) -> None:
        """Leave the vehicle as it was found, and disconnect. The motors have been stopped."""
        return
