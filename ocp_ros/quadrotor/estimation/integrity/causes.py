"""What to tell the user about a sensor that cannot be trusted: the likely cause, and its remedy."""

from __future__ import annotations

import math
from types import SimpleNamespace

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.estimation.integrity.layouts import READING, RECKONED, Positioning

GYRO = (
    "The gyro disagrees with both the attitude and the commands: "
    "restart the vehicle while it stands still, and check the signs and units of its body rates."
)
ACCELEROMETER = (
    "The accelerometer disagrees with both the position and the commands: "
    "restart the vehicle while it stands still, and check the signs and units of its specific force."
)
LATE = (
    "The vehicle answers its commands over 0.1 s late: "
    "check the radio and this computer's load, and that the states are stamped when they are measured."
)
_DISTINCT_SPEED = 0.15  # m/s: a smaller change of the velocity has no direction to speak of.
_STANDS = 0.35  # An estimate that shows under this share of the motion is standing still.
_LATELY = 6  # Steps: no alarm comes sooner after its fault.
_OTHER_SCALE = 1.4  # A factor between the two that is no mere error of the reckoning.
_OTHER_HEADING = math.radians(35)  # Likewise, an angle.


def stands_still(with_poses: bool) -> str:
    """Return the message for a position that does not follow the vehicle."""
    return f"The position stands still while the vehicle moves: check that {_system_works(with_poses)}."


def of_estimate(alarms: SimpleNamespace, readings: Array, reckoned: Array) -> str:
    """Return the likely cause of `ALARMS`, from the `readings` since the fault and the reckoned motion."""
    with_poses = readings[-1, READING.positioning] != Positioning.REPORTS
    system = _system_works(with_poses)
    stands = stands_still(with_poses)
    if alarms.frozen >= 1 or _has_stopped(readings, with_poses, reckoned):
        return stands
    if alarms.step >= 1:
        return f"The reported velocity jumped with no force to explain it: check that {system}."
    if alarms.late >= 1:
        return LATE

    velocities = readings[np.isfinite(readings[:, READING.velocity]).all(axis=1), READING.velocity]
    if len(velocities) and max(alarms.tilt, alarms.heading) < 1:
        truly = reckoned[RECKONED.velocity]
        if np.linalg.norm(velocities[-1]) < _STANDS * np.linalg.norm(truly):
            return stands
        if pattern := _pattern(velocities[-1] - velocities[0], truly - velocities[0]):
            return pattern
    if max(alarms.tilt, alarms.heading) >= 1:
        remedy = (
            "give the body an uneven pattern of markers, and check its axes" if with_poses else "restart it"
        )
        return f"The vehicle's estimated attitude turned in a way that the gyro did not feel: {remedy}."
    if max(alarms.slip, alarms.reported_slip) >= 1:
        return f"The position drifts away from what the velocity says: check that {system}."
    return f"The estimated motion disagrees with the forces on the vehicle: check that {system}."


def _has_stopped(readings: Array, with_poses: bool, reckoned: Array) -> bool:
    """Return whether the measured position lately shows next to none of the reckoned speed."""
    latest = READING.split(readings[-_LATELY:].T)
    positions = latest.pose_position if with_poses else latest.reported_position
    speed = np.linalg.norm(reckoned[RECKONED.velocity])
    travel = np.linalg.norm(positions[:, -1] - positions[:, 0])
    return bool(speed > _DISTINCT_SPEED and travel < _STANDS / 2 * speed * latest.dt[1:].sum())


def _system_works(with_poses: bool) -> str:
    if with_poses:
        return "motion capture follows this vehicle's body and no other"
    return "the positioning deck has a clear view"


def _pattern(seen: Array, truly: Array) -> str | None:
    """Name a wrong scale or heading, if that explains how two changes of the velocity differ."""
    if min(np.linalg.norm(seen), np.linalg.norm(truly)) < _DISTINCT_SPEED:
        return None
    scale = float(np.linalg.norm(seen) / np.linalg.norm(truly))
    same_size = 1 / _OTHER_SCALE < scale < _OTHER_SCALE
    if not same_size and seen @ truly > math.cos(_OTHER_HEADING / 2) * scale * (truly @ truly):
        return f"The position moves about {scale:.2g} times as far as the vehicle does: check its units."
    turn = abs(math.remainder(math.atan2(seen[1], seen[0]) - math.atan2(truly[1], truly[0]), math.tau))
    sideways = min(np.linalg.norm(seen[:2]), np.linalg.norm(truly[:2])) > _DISTINCT_SPEED
    if same_size and sideways and turn > _OTHER_HEADING:
        return (
            f"The vehicle moves about {round(math.degrees(turn), -1):.0f}° away from where it is steered, "
            "so its heading or the position's axes are wrong: "
            "start it with its nose along +x, and check the axes."
        )
    return None
