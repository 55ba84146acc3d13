"""What the firmware's own loops take for an error while the floor holds the vehicle.

Its filter rests a few centimetres, a tenth of a metre a second and a degree or two from the truth.
Stiff gains answer that with full torque, which the floor refuses. That takes the thrust from two motors, and
a loaded vehicle never lifts off. So for the thrust ramp, the setpoint is moved to where the filter rests.
"""

from __future__ import annotations

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission.motion import body_axes
from ocp_ros.quadrotor.records import RECORD, SETPOINT
from ocp_ros.quadrotor.signals import GRAVITY

_RESTING_TIME = 0.3  # s of the ramp in which no vehicle flies yet.


class StandingError:
    """The reported state less the setpoint, sideways, as the mean over the start of one ramp."""

    def __init__(self, start: float) -> None:
        self._start = start
        self._count = 0
        self._mean = np.zeros((3, 2))  # Rows: the position, the velocity, and the slope of the thrust's axis.

    def allow_for(self, setpoint: Array, record: Array) -> None:
        """Move a `SETPOINT` by the error, which is measured from the step's `record`."""
        position = setpoint[SETPOINT.position]
        velocity = setpoint[SETPOINT.velocity]
        acceleration = setpoint[SETPOINT.acceleration]
        if record[RECORD.time] - self._start < _RESTING_TIME:
            axis = body_axes(record[RECORD.reported_quaternion_xyzw])[2]
            position_error = record[RECORD.reported_position] - position
            velocity_error = record[RECORD.reported_velocity] - velocity
            error = np.array([position_error, velocity_error, axis / axis[2]])[:, :2]
            self._count += 1
            self._mean += (error - self._mean) / self._count
        position_error, velocity_error, slope = self._mean
        position[:2] += position_error
        velocity[:2] += velocity_error
        acceleration[:2] += slope * (GRAVITY + acceleration[2])
