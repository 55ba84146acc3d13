"""What goes into the integrity kernel, and what comes out."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor.loop import Loop


class Footing(IntEnum):
    """What the floor may be doing to the vehicle, which no model of flight explains."""

    STANDING = 0  # It has not been seen to lift off.
    LEAVING = 1  # It has, but may still skid or bounce.
    FLYING = 2
    LANDING = 3  # It may meet the ground at any moment.
    NEAR_FLOOR = 4  # It may be on the ground already.


def in_free_flight(footing: Any) -> Any:
    """Return whether the floor is doing nothing to the vehicle, for a number or an expression."""
    return (footing >= Footing.FLYING) * (footing <= Footing.LANDING)


class Positioning(IntEnum):
    """What the estimate rests on, which decides how closely it can be judged."""

    REPORTS = 0  # The vehicle's own filter.
    MARKER = 1  # Poses without an orientation. The heading is found in flight, and may change at once.
    BODY = 2  # Poses with one.


class Aid(IntEnum):
    """What corrects the reckoning."""

    NONE = 0
    REPORTS = 1  # The vehicle's own estimate.
    ESTIMATE = 2


class RateSource(IntEnum):
    """What the attitude is carried on, from the best to the last resort."""

    GYRO = 0
    REPORTED_ATTITUDE = 1
    COMMANDS = 2


# One step. A measurement that is missing is NaN.
READING = Layout(
    dt=1,
    age=1,  # s from the state's stamp to its arrival.
    position=3,  # This field and the next two are the estimate, which is on trial.
    velocity=3,
    quaternion_xyzw=4,
    reported_position=3,  # This field and the next four are the vehicle's `State`.
    reported_velocity=3,
    reported_quaternion_xyzw=4,
    gyro=3,
    specific_force=3,
    thrust=1,  # This field and the next are the command that led to this step.
    rate_command=3,
    thrust_known=1,  # 0 where an onboard law sets the thrust, and `thrust` is only reckoned from the reports.
    hover=1,  # This field and the next two are what has been learned of the vehicle.
    drag=1,
    thrust_bend=1,
    footing=1,
    positioning=1,
    jumped=1,  # 1 where the estimator started again somewhere else.
    pose_position=3,  # Motion capture's latest.
)

# What is believed. It changes only at a verdict.
TRUST = Layout(
    aid=1,
    accelerometer=1,
    rate_source=1,
    hover=1,  # This field and the next two stand in for a reading's, once there is no aid.
    drag=1,
    thrust_bend=1,
    follows_rates=1,  # 0 under an onboard law, whose rates are only a feed-forward.
    most_thrust=1,
    loop=len(Loop._fields),
)

# The vehicle's motion by dead reckoning.
RECKONED = Layout(
    position=3,
    velocity=3,
    quaternion_xyzw=4,
    push=3,  # m/s², world frame: all that is not thrust or gravity, such as wind, drag or the floor.
    reported_lean=2,  # rad, towards x and y: the error of the reported tilt, which a wind makes large.
    felt_hover=1,  # The hover thrust by the accelerometer, in free flight.
)

# Each residual over its limit, so that 1 is an alarm.
ALARMS = Layout(
    frozen=1,  # The reports repeat themselves.
    gyro=1,  # The gyro against both the reported attitude and the commands.
    late=1,  # The gyro follows the commands with a long delay.
    force=1,  # The accelerometer against the thrust.
    tilt=1,  # The estimate's attitude against the gyro.
    heading=1,
    felt=1,  # The estimate's velocity against the accelerometer,
    modelled=1,  # and against the commands.
    step=1,  # The reported velocity's last change against the forces.
    kink=1,  # The same as `felt`, for a sudden change of the velocity.
    creep=1,  # The change of the accelerometer's vertical offset that the estimate asks for.
    slip=1,  # The estimate's position against its velocity,
    reported_slip=1,  # and the reports' against theirs.
)

# Evidence of which side is wrong when two disagree. It goes on after a verdict.
EVIDENCE = Layout(
    gyro=1,  # This field and the next are as their alarms.
    force=1,
    late=1,  # As its alarm, but by the accelerometer too.
    all_frozen=1,  # 1 while the whole state repeats itself.
    attitude_jumped=1,  # 1 once the reported attitude has turned at a stroke, which clears the gyro.
    gyro_attitude=1,  # rad: the recent disagreement of each two sources of the body rates.
    gyro_commands=1,
    attitude_commands=1,
    felt=1,  # m/s: the reported velocity against each of the two witnesses,
    modelled=1,
    witnesses=1,  # and those against each other.
    report_error=1,  # m: the vehicle's own position against the estimate.
    jolt=1,  # m/s²: a sudden push from below.
)
