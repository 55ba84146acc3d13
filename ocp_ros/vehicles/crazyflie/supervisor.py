"""Requests to the firmware's supervisor. Any may be lost, so each is repeated until the status shows it."""

from __future__ import annotations

from ocp_ros.vehicles.crazyflie.connection import Connection
from ocp_ros.vehicles.crazyflie.conversions import Status

_SAFE_DISARM = 9  # Below this protocol, disarming within 2 s of the last thrust locks the vehicle.


class Supervisor:
    """Arming, the emergency stop and its watchdog. Nothing here waits."""

    def __init__(self, connection: Connection) -> None:
        # Whether the firmware's watchdog gets keep-alives. Once begun they never end: even a restarted
        # vehicle hears one before we hear of its restart, and would lock if that were the last.
        self.watched = False
        self._requests = connection.link.cf.supervisor
        self._feed = connection.feed
        self._protocol = connection.link.identity.protocol
        self._emergency = False

    def emergency_stop(self) -> None:
        """Have the motors stopped, and locked until a restart."""
        self._emergency = True
        self._requests.send_emergency_stop()

    def repeat(self) -> None:
        """Send a keep-alive, and insist on an emergency stop. Call it several times a second."""
        if self._emergency:
            self._emergency = Status.LOCKED not in self._feed.status
            self._requests.send_emergency_stop()
        if self.watched:
            self._requests.send_emergency_stop_watchdog()

    def arm(self) -> None:
        """Take the next step towards being armed."""
        if Status.CRASHED in self._feed.status:
            self._requests.send_crash_recovery_request()
        elif Status.ARMED not in self._feed.status:
            self._requests.send_arming_request(True)

    def disarm(self) -> None:
        """Disarm a brushless vehicle, which idles its propellers even at zero thrust, once that is safe."""
        status = self._feed.status
        safe = self._protocol >= _SAFE_DISARM or Status.FLYING not in status
        if Status.ARMED in status and Status.AUTO_ARM not in status and safe:
            self._requests.send_arming_request(False)
