"""From a goal to a plan for the reference, or to the reason why the goal cannot be flown."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission.fence import Fence
from ocp_ros.quadrotor.mission.goals import FlyPath, GoTo, TakeOff
from ocp_ros.quadrotor.trajectories import joins
from ocp_ros.quadrotor.trajectories.envelope import Demand, Envelope
from ocp_ros.quadrotor.trajectories.spline import HEADING, POSITION, XYZ, Spline, at_rest
from ocp_ros.quadrotor.trajectories.trajectory import is_built_in
from ocp_ros.settings import Config, InputError

_LONGEST = 86_400.0  # s: a day, as for `flight.duration`.
_SHORTEST = 1e-3  # s: a move of no time has no polynomial.
_MOST_LAPS = 1e6  # More than any battery lasts.
_FARTHEST = 1e6  # m or rad: more would overflow a polynomial before the fence could refuse it.


@dataclass(frozen=True)
class PathPlan:
    """A path in world coordinates, and how to get on to it."""

    stop: Spline | None  # Brings a moving reference to rest first.
    path: Spline
    top_speed: float  # m/s
    laps: float  # Infinite for a loop.


def check_duration(duration: float | None) -> None:
    """Raise InputError unless `duration` is None or a usable number of seconds."""
    if duration is not None:
        _check_number("the duration", duration, _SHORTEST, _LONGEST)


def check_height(height: float) -> None:
    """Raise InputError unless `height` is a usable number of metres."""
    _check_number("the height", height, 0, _FARTHEST)


def path_settings(goal: FlyPath, config: Config) -> Config:
    """Return the settings that read a goal's path scaled and in its own coordinates, or raise InputError."""
    _check_number("the number of laps", goal.laps, 0, _MOST_LAPS)
    if goal.laps % 1:
        raise InputError(f"the number of laps is {goal.laps:g}, which is not a whole number")
    settings = config.replace(
        {"trajectory.time_scale": goal.time_scale, "trajectory.size": goal.size, "trajectory.origin": "hover"}
    )
    if isinstance(goal.path, str) and is_built_in(goal.path):
        return settings.replace({"trajectory.period": config["trajectory.period"] * goal.time_scale})
    return settings


def check_take_off(goal: TakeOff, home: Array, fence: Fence, envelope: Envelope) -> None:
    """Raise InputError unless a vehicle that stands at `home` can climb as asked."""
    check_height(goal.height)
    plan_move(
        GoTo((0.0, 0.0, goal.height), None, goal.duration, True), at_rest([*home, 0.0]), fence, envelope
    )


def plan_move(goal: GoTo, start: Array, fence: Fence, envelope: Envelope) -> Spline:
    """Return the move from the jet `start` to rest at a goal, or raise InputError."""
    check_duration(goal.duration)
    end = at_rest(_destination(goal, start[POSITION]))
    _check_inside("the goal", end[POSITION, XYZ], end[POSITION, XYZ], fence.hover_point, fence)
    if goal.duration is None:
        move = _gentle_move(start, end, envelope.gentle)
    else:
        move = Spline.through([start, end], [goal.duration])
    demand = Demand(move)
    strain = envelope.strain(demand)
    if goal.duration is not None and strain.time_scale > 1:
        enough = math.ceil(10 * _gentle_move(start, end, envelope).duration) / 10
        raise InputError(f"in {goal.duration:g} s the move needs {strain.reason}; {enough:g} s would do")
    _check_inside("the way to the goal", demand.low, demand.high, start[POSITION, XYZ], fence)
    return move


def plan_path(goal: FlyPath, path: Spline, start: Array, fence: Fence, envelope: Envelope) -> PathPlan:
    """Return the plan for a goal's `path`, which is scaled and closed as need be, or raise InputError."""
    stop = None
    if not joins.coincide(start, at_rest(start[POSITION])):
        stop = joins.brake(start, envelope, fence.reach_low, fence.reach_high)
    here = (stop.end if stop else start)[POSITION]
    if goal.reverse:
        path = path.reversed()
    if goal.relative:
        path = path.shifted(here - path.start[POSITION])
    demand = Demand(path)
    _check_inside("the path", demand.low, demand.high, here[XYZ], fence)
    return PathPlan(stop, path, demand.top_speed, goal.laps or math.inf)


def _destination(goal: GoTo, here: Array) -> Array:
    """Return (x, y, z, heading). An absolute heading is reached the short way round."""
    try:
        position = np.array(goal.position, dtype=float)
    except (TypeError, ValueError):
        position = np.empty(0)
    if position.shape != (3,) or not np.abs(position).max() < _FARTHEST:
        raise InputError(f"the position must be three finite numbers, not {goal.position!r}")
    turn = 0.0
    if goal.heading is not None:
        _check_number("the heading", goal.heading, -_FARTHEST, _FARTHEST)
        turn = goal.heading if goal.relative else math.remainder(goal.heading - here[HEADING], math.tau)
    return np.array([*(here[XYZ] + position if goal.relative else position), here[HEADING] + turn])


def _gentle_move(start: Array, end: Array, envelope: Envelope) -> Spline:
    """Return a quick move within `envelope` that turns all the way, even by more than half a turn."""
    resting = Spline.through([at_rest(start[POSITION]), end], [1.0])
    duration = max(
        joins.join(start, end, envelope).duration, Demand(resting).turn_rate.max() / envelope.turn_rate
    )
    return Spline.through([start, end], [duration])


def _check_inside(what: str, low: Array, high: Array, start: Array, fence: Fence) -> None:
    if overreach := fence.overreach(low, high, start):
        raise InputError(f"{what} {overreach}")


def _check_number(what: str, value: object, least: float, most: float) -> None:
    if not (isinstance(value, numbers.Real) and least <= float(value) <= most):
        raise InputError(f"{what} must be a number from {least:g} to {most:g}, not {value!r}")
