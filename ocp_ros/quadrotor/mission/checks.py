"""The checks before a take-off that hold for any vehicle. Each failure says what to do."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.motion import body_axes
from ocp_ros.quadrotor.signals import State
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import Config, InputError

_MOST_TILT = math.radians(10)
_MOST_WANDER, _MOST_SPEED, _MOST_RATE = 0.1, 0.25, 0.5  # m, m/s and rad/s, for a vehicle that stands still.
_FARTHEST = 1e4  # m


class Check(NamedTuple):
    """One check's outcome."""

    name: str
    ok: bool
    message: str


def check_vehicle(config: Config, states: Sequence[State], battery_v: float | None = None) -> list[Check]:
    """Return the checks of the estimate, the attitude, the battery and the thrust."""
    checks = [check_estimate(states)]
    if checks[0].ok:
        checks.append(check_level(states[-1]))
    if battery_v is not None:
        checks.append(check_battery(config, battery_v))
    return [*checks, check_thrust(config)]


def check_estimate(states: Sequence[State]) -> Check:
    """Check that the states are those of a vehicle at rest."""
    if not states:
        return Check(
            "estimate", False, "no fresh, finite state has arrived: check the link and the positioning"
        )
    position, velocity, attitude, rates = (
        np.array([getattr(state, name) for state in states], dtype=float)
        for name in ("position", "velocity", "quaternion_xyzw", "body_rates")
    )
    unit = np.abs(np.linalg.norm(attitude, axis=1) - 1).max() < 0.1
    if not (unit and np.abs([position, velocity, rates]).max() < _FARTHEST):
        return Check("estimate", False, "the state estimate is not plausible: reset the estimator")
    wander = np.ptp(position, axis=0).max()
    speed, rate = (np.linalg.norm(values.mean(axis=0)) for values in (velocity, rates))
    if wander > _MOST_WANDER or speed > _MOST_SPEED or rate > _MOST_RATE:
        return Check(
            "estimate",
            False,
            f"the estimate moved {wander:.2f} m, at {speed:.2f} m/s and {rate:.1f} rad/s: "
            "put the vehicle down, or check its positioning",
        )
    return Check("estimate", True, "at rest at ({:.2f}, {:.2f}, {:.2f}) m".format(*position[-1]))


def check_level(state: State) -> Check:
    """Check that the vehicle stands level."""
    tilt = math.acos(np.clip(body_axes(state.quaternion_xyzw)[2, 2], -1, 1))
    message = f"tilted by {math.degrees(tilt):.0f}°"
    if tilt > _MOST_TILT:
        limit = f"over {math.degrees(_MOST_TILT):.0f}°"
        return Check("level", False, f"{message}, {limit}: stand the vehicle upright on a level floor")
    return Check("level", True, message)


def check_battery(config: Config, battery_v: float) -> Check:
    """Check the voltage at rest."""
    least = config["safety.take_off_battery"]
    if battery_v >= least:
        return Check("battery", True, f"{battery_v:.2f} V")
    return Check(
        "battery", False, f"the battery has {battery_v:.2f} V, under {least:g} V: charge or change it"
    )


def check_thrust(config: Config) -> Check:
    """Check the thrust against the weight with the announced payload."""
    ratio = thrust.expected_thrust_to_weight(config)
    message = f"the thrust is {ratio:.2f} times the weight"
    if ratio < thrust.LEAST_THRUST_TO_WEIGHT:
        limit = f"under {thrust.LEAST_THRUST_TO_WEIGHT:g}"
        return Check("thrust", False, f"{message}, {limit}: {thrust.lighten(config, ratio)}")
    if ratio < thrust.GOOD_THRUST_TO_WEIGHT:
        advice = thrust.lighten(config, ratio, thrust.GOOD_THRUST_TO_WEIGHT)
        message += f", enough for slow flight only: {advice} to do more"
    return Check("thrust", True, message)


def check_trajectory(config: Config) -> Check:
    """Check that the trajectory can be read, can be flown, and stays inside the fence."""
    try:
        trajectory, notes = plan(config, thrust.expected_thrust_to_weight(config))
    except InputError as error:
        return Check("trajectory", False, str(error))
    return Check("trajectory", True, " ".join([f"{trajectory.name} is inside the fence.", *notes]))


def plan(config: Config, thrust_to_weight: float, fence: Fence | None = None) -> tuple[Trajectory, list[str]]:
    """Return the trajectory of `config` and what to tell the user about it, or raise InputError."""
    trajectory = Trajectory.from_config(config, thrust_to_weight)
    fence = fence or Fence(config)
    if objection := fence.objection(trajectory):
        raise InputError(objection)
    notes = [trajectory.note, trajectory.fitted(thrust_to_weight)[1]]
    if fence.hover_height != config["flight.height"]:
        notes.append(f"Lowered the hover point to {fence.hover_height:g} m, to fit the space.")
    return trajectory, [note for note in notes if note]
