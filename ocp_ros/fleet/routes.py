"""From what a user gives as a formation's path to the route of its centre."""

from __future__ import annotations

import math

import numpy as np

from ocp_ros.fleet.roster import Roster
from ocp_ros.fleet.schedule import Route
from ocp_ros.fleet.tasks import Formation
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission import thrust
from ocp_ros.quadrotor.trajectories.path import Path
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory, is_built_in
from ocp_ros.settings import InputError, Setting
from ocp_ros.settings.files import user_path

MOST_POINTS = 20_000  # A route travels to every vehicle as text, and so many make 1.5 MB.
_SPEED = Setting("the speed", 0.5, "", "m/s", 0.05, 1.5)
_DURATION = Setting("the duration", 1.0, "", "s", 0.001, 86_400)
_SAMPLE_PERIOD = 0.02  # s: a lap of 4 s is then followed to 0.2 mm.
_CLOSED = 0.01  # m between the ends of a path that can be looped.
_QUICK_BYTES = 50_000  # A larger file would stall the controllers while it is read.


def plan_route(task: Formation, roster: Roster, here: Array, flying: bool) -> tuple[Route, str | None]:
    """Return the route and any note on how it was changed, or raise InputError. With no path, stay `here`."""
    speed = _SPEED.check(task.speed)
    duration = None if task.duration is None else _DURATION.check(task.duration)
    if task.path is None:
        return Route(np.zeros(1), here[None], duration or 0.0), None
    if isinstance(task.path, Path):
        times = task.path.times - task.path.times[0]
        positions = task.path.positions
    elif isinstance(task.path, str):
        times, positions = _named(task.path, roster, duration is not None, flying)
    else:
        raise InputError(f"the path must be a name, a file or a Path, not {task.path!r}")
    if len(times) > MOST_POINTS:
        raise InputError(f"the path has {len(times):,} points, and a formation's limit is {MOST_POINTS:,}")
    note = None
    top_speed = (np.linalg.norm(np.diff(positions, axis=0), axis=1) / np.diff(times)).max(initial=0.0)
    if top_speed > speed:
        times = times * top_speed / speed
        note = f"Slowed the formation's path to {times[-1]:.3g} s, for a top speed of {speed:g} m/s."
    if duration and duration > times[-1] and math.dist(positions[0], positions[-1]) > _CLOSED:
        raise InputError(
            f"the path takes {times[-1]:.3g} s, and cannot loop since it ends away from its start"
        )
    return Route(times, positions, duration or float(times[-1])), note


def check_fit(route: Route, offsets: Array, roster: Roster) -> None:
    """Raise InputError if a shape that is carried along a route comes too near to the fence."""
    low = route.positions.min(axis=0) + offsets.min(axis=0)
    high = route.positions.max(axis=0) + offsets.max(axis=0)
    if overreach := roster.fence.overreach(low, high, roster.fence.hover_point):
        raise InputError(f"the formation {overreach}")


def _named(name: str, roster: Roster, loop: bool, flying: bool) -> tuple[Array, Array]:
    """Return the timed points of a built-in trajectory or a file, about the middle of the fence."""
    file = user_path(name)
    if flying and not is_built_in(name) and file.is_file() and file.stat().st_size > _QUICK_BYTES:
        raise InputError(f"{name} is over {_QUICK_BYTES // 1000} kB, so it must be given before the take-off")
    config = roster.config.replace({"trajectory.name": name})
    weakest = min(map(thrust.expected_thrust_to_weight, roster.configs.values()))
    trajectory = Trajectory.from_config(config, weakest, loop)
    path = trajectory.path
    times = np.linspace(0.0, path.duration, min(math.ceil(path.duration / _SAMPLE_PERIOD) + 1, MOST_POINTS))
    positions = path.points_at(times)[:, :3]
    if trajectory.origin != "world":
        positions = (
            positions + roster.fence.hover_point - (trajectory.demand.low + trajectory.demand.high) / 2
        )
    return times, positions
