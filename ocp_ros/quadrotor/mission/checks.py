"""The checks before a take-off that hold for any vehicle. Each failure says what to do."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.motion import body_axes
from ocp_ros.quadrotor.onboard.starting_gains import vet_starting_gains
from ocp_ros.quadrotor.signals import GRAVITY, State
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import Config, InputError

_MOST_TILT = math.radians(10)  # From a steeper slope the vehicle slides before it lifts.
# What the estimate of a standing vehicle may show: a few times the noise of a Lighthouse deck's.
_MOST_WANDER = 0.1  # m
_MOST_SPEED = 0.25  # m/s
_MOST_DRIFT = 0.09  # m/s, by the position and the velocity alike.
_MOST_RATE = 0.5  # rad/s
_MOST_FORCE_ERROR = 2.5  # m/s²: the steepest tilt that passes, and several times a sensor's offset.
_FARTHEST = 1e4  # m: no positioning system reaches further.


class Check(NamedTuple):
    """One check's outcome."""

    name: str
    ok: bool
    message: str


def check_vehicle(config: Config, states: Sequence[State], battery_v: float | None = None) -> list[Check]:
    """Return the checks of the estimate, the attitude, the battery, the thrust and the gains."""
    checks = [check_estimate(states)]
    if checks[0].ok:
        checks.append(check_level(states[-1]))
        if all(state.specific_force is not None for state in states):
            checks.append(check_accelerometer(states))
    if battery_v is not None:
        checks.append(check_battery(config, battery_v))
    gains = vet_starting_gains(config)
    return [*checks, check_thrust(config), Check("gains", gains.can_fly, gains.message)]


def check_estimate(states: Sequence[State]) -> Check:
    """Check that the states are those of a vehicle at rest."""
    if not states:
        return Check(
            "estimate", False, "no fresh, finite state has arrived: check the link and the positioning"
        )
    position = np.array([state.position for state in states], dtype=float)
    velocity = np.array([state.velocity for state in states], dtype=float)
    attitude = np.array([state.quaternion_xyzw for state in states], dtype=float)
    rates = np.array([state.body_rates for state in states], dtype=float)
    unit = np.abs(np.linalg.norm(attitude, axis=1) - 1).max() < 0.1
    if not (unit and np.abs([position, velocity, rates]).max() < _FARTHEST):
        return Check("estimate", False, "the state estimate is not plausible: reset the estimator")
    wander = np.ptp(position, axis=0).max()
    mean_velocity = velocity.mean(axis=0)
    speed = np.linalg.norm(mean_velocity)
    rate = np.linalg.norm(rates.mean(axis=0))
    # In flight, nothing could tell a drift that the position and the velocity share from true motion.
    duration = abs(states[-1].time - states[0].time)
    moved_along = (position[-1] - position[0]) @ mean_velocity > _MOST_DRIFT * duration * speed
    drifts = speed > _MOST_DRIFT and moved_along
    if wander > _MOST_WANDER or speed > _MOST_SPEED or rate > _MOST_RATE or drifts:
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


def check_accelerometer(states: Sequence[State]) -> Check:
    """Check that the accelerometer feels gravity where the attitude says it is. All zeros means none."""
    felt = np.array([state.specific_force for state in states], dtype=float).mean(axis=0)
    expected = GRAVITY * body_axes(states[-1].quaternion_xyzw)[:, 2]
    message = "the accelerometer reads ({:.1f}, {:.1f}, {:.1f}) m/s²".format(*felt)
    if felt.any() and not np.linalg.norm(felt - expected) < _MOST_FORCE_ERROR:
        advice = "check its units and axes, and those of the tracked body"
        return Check("accelerometer", False, f"{message}, which is not gravity at this attitude: {advice}")
    return Check("accelerometer", True, message)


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


def plan(config: Config, thrust_to_weight: float) -> tuple[Trajectory, list[str]]:
    """Return the trajectory of `config` and what to tell the user about it, or raise InputError.

    One in world coordinates is held against the fence only at take-off, when the vehicle's place is known.
    """
    fence = Fence(config)
    trajectory = Trajectory.from_config(config, thrust_to_weight).placed(*fence.place(0.0))
    if trajectory.origin != "world" and (objection := fence.objection(trajectory)):
        raise InputError(objection)
    notes = notes_on(trajectory, thrust_to_weight)
    if fence.hover_height != config["flight.height"]:
        notes.append(f"Lowered the hover point to {fence.hover_height:g} m, to fit the space.")
    return trajectory, notes


def notes_on(trajectory: Trajectory, thrust_to_weight: float) -> list[str]:
    """Return how a trajectory was changed, and will be slowed, so that the vehicle can fly it."""
    _, slowed = trajectory.fitted(thrust_to_weight)
    return [note for note in (trajectory.note, slowed) if note]
