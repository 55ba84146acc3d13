"""Which packets carry a command to the vehicle."""

from __future__ import annotations

import math

from ocp_ros.quadrotor.mission.thrust import most_thrust
from ocp_ros.quadrotor.signals import Command
from ocp_ros.vehicles.crazyflie import modes
from ocp_ros.vehicles.crazyflie.connection import Connection
from ocp_ros.vehicles.crazyflie.conversions import Setpoint, to_percent, to_setpoint

_MANUAL_PACKET = 10  # The first protocol that has it. Older firmware reads it as "motors off".
_REPEAT = 0.1  # s between writes that nobody waits for.


class Steering:
    """Thrust, roll and pitch rates and a heading, to the firmware's PID controller. Only `prepare` waits."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._commander = connection.link.cf.commander
        self._max_thrust = most_thrust(connection.config)
        self._levelled = -math.inf  # When the angle modes were last asked for, in this flight.

    def prepare(self) -> None:
        """Set the firmware's modes for a flight, or raise LinkError."""
        self._connection.modes.set(modes.RATES)
        self._levelled = -math.inf

    def unlock(self) -> None:
        """Send zero thrust, without which the firmware ignores any other."""
        self._commander.send_setpoint(*Setpoint())

    def stop(self) -> None:
        """Stop the motors. Unlike zero thrust, this packet means the same in every mode."""
        self._commander.send_stop_setpoint()

    @property
    def fault(self) -> str:
        """Why the flight should end, if it should."""
        return ""

    def conclude(self, well: bool) -> None:
        """Take how the flight ended, once it has."""

    def close(self) -> None:
        """Undo what `Connection.close` will not, or raise LinkError. The motors have stopped."""

    def send(self, command: Command, now: float) -> None:
        """Send a command whose thrust is positive."""
        if self._levelled > -math.inf:  # Rates would now be read as angles.
            self.level(command, now, for_good=True)
        elif setpoint := to_setpoint(command, self._max_thrust):
            self._commander.send_setpoint(*setpoint)

    def level(self, command: Command, now: float, for_good: bool) -> None:
        """Send a command's thrust, and have the vehicle hold the command's tilt by itself, or else level.

        Older firmware levels only by a change of mode, which cannot safely be undone over a failing link.
        So that waits until the flight is given up `for_good`, and until then the vehicle holds its attitude.
        """
        tilt = (0.0, 0.0) if command.tilt is None else tuple(command.tilt)
        setpoint = to_setpoint(command, self._max_thrust, tilt)
        if not setpoint:
            return
        if self._connection.link.identity.protocol >= _MANUAL_PACKET:
            self._commander.send_setpoint_manual(
                setpoint.roll, setpoint.pitch, 0.0, to_percent(setpoint), rate=False
            )
            return
        if for_good and now - self._levelled > _REPEAT:
            self._levelled = now
            for name, value in modes.LEVEL.items():
                self._connection.parameters.post(name, value)
        if not for_good:  # They would still be read as rates.
            setpoint = setpoint._replace(roll=0.0, pitch=0.0)
        self._commander.send_setpoint(*setpoint)
