"""Whether a flight ended in a crash, as far as a ground station can tell."""

from __future__ import annotations

from ocp_ros.quadrotor.signals import State
from ocp_ros.vehicles.crazyflie.conversions import Status

_DROP = 0.3  # m: a fall from here meets the floor at over 2 m/s.


class Fall:
    """A crash is a tumble that the firmware reports, or motors that stopped with the vehicle last seen aloft.

    So a vehicle whose link never came back counts as crashed: if it heard nothing either, it fell.
    """

    def __init__(self) -> None:
        # Set it when a flight ends in a touchdown. Then the height does not count: the vehicle may stand
        # on a table, or its estimate may have drifted.
        self.landed = False
        self._height = self._floor = 0.0
        self._flying = self._flown = self._stopped_aloft = False

    def observe(self, state: State) -> None:
        """Take a state from a time at which the firmware let the motors run."""
        self._height = state.position[2]

    def motors_started(self) -> None:
        self._floor, self._flying, self._flown = self._height, True, True

    def motors_stopped(self) -> None:
        if self._flying:
            self._flying, self._stopped_aloft = False, self._height - self._floor > _DROP

    def forget(self) -> None:
        """Begin anew, before another flight."""
        self._flown, self._stopped_aloft, self.landed = self._flying, False, False

    def crashed(self, status: Status) -> bool:
        """Say whether the latest flight crashed. The firmware's flag may be left from someone else's."""
        return (self._stopped_aloft and not self.landed) or (self._flown and Status.CRASHED in status)
