"""Checks a task against the fleet as it stands, and returns the script that flies it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ocp_ros.fleet import tasks
from ocp_ros.fleet.group import Group, Script
from ocp_ros.fleet.keep_out import MEASURED, PLANNED, nearest_on_floor
from ocp_ros.fleet.roster import checked_point
from ocp_ros.fleet.stations import can_take_off_together
from ocp_ros.kernels.layout import Array
from ocp_ros.settings import InputError, Setting
from ocp_ros.settings.errors import suggestion

_HEIGHT = Setting("the height", 1.0, "", "m", 0.2, 100)


def check_all_can_fly(group: Group, may_fly: Callable[[Sequence[str]], bool]) -> None:
    """Raise InputError unless every vehicle can be in the air at once."""
    names = [member.name for member in group.available]
    if not may_fly(names):
        raise InputError(f"{len(names)} vehicles may not fly at once: see fleet.at_once")
    places = np.array([member.place for member in group.available])
    if len(group.flying) < len(names) and not can_take_off_together(places, group.roster.keep_out):
        distance, first, second = nearest_on_floor(places)
        raise InputError(
            f"{names[first]} and {names[second]} are {distance:.2f} m apart, and need "
            f"{group.roster.keep_out.gap:.2f} m to take off together"
        )


def take_off(group: Group, task: tasks.TakeOff) -> Script:
    """In the air, that is a change of height."""
    height = group.roster.fence.hover_height if task.height is None else _HEIGHT.check(task.height)
    members = group.available
    floors = [member.home[2] if member.flying else member.place[2] for member in members]
    _check_ends(
        group,
        {each.name: np.append(each.place[:2], z + height) for each, z in zip(members, floors, strict=True)},
    )

    def level() -> Script:
        yield from group.move(
            {each.name: np.append(each.place[:2], each.home[2] + height) for each in members}
        )

    def script() -> Script:
        yield from group.take_off(members, height)
        yield from group.persist(level)

    return script()


def go_to(group: Group, task: tasks.GoTo) -> Script:
    """An offset counts from where the references are now."""
    if not group.flying:
        raise InputError("the vehicles are on the ground: take off first")
    if (task.offset is None) == (task.positions is None):
        raise InputError("a move needs either an `offset` for all, or `positions` by name")
    if task.positions is None:
        offset = checked_point("the offset", task.offset)
        ends = {member.name: member.place + offset for member in group.flying}
    else:
        ends = _named_ends(group, task.positions)
    _check_ends(group, {member.name: member.place for member in group.flying} | ends)
    group.legs_to(ends)
    return group.persist(lambda: group.move(ends))


def _named_ends(group: Group, positions: Mapping[str, Array]) -> dict[str, Array]:
    if not isinstance(positions, Mapping):
        raise InputError("`positions` must give a position for each of some vehicles' names")
    for name in positions:
        if name not in group.members:
            raise InputError(f"the fleet has no vehicle {name!r}{suggestion(str(name), group.members)}")
        if not group.members[name].flying:
            raise InputError(f"{name} is not flying")
    return {name: checked_point(f"the position of {name}", point) for name, point in positions.items()}


def _check_ends(group: Group, ends: Mapping[str, Array]) -> None:
    """Raise InputError for places outside the fence, or with one inside another's keep-out."""
    fence = group.roster.fence
    keep_out = group.roster.keep_out
    for name, end in ends.items():
        if overreach := fence.overreach(end, end, fence.hover_point):
            raise InputError(f"{name} {overreach}")
    names = list(ends)
    points = np.array(list(ends.values()))
    distances = keep_out.distance(points[:, None] - points[None])
    np.fill_diagonal(distances, np.inf)
    first, second = np.unravel_index(distances.argmin(), distances.shape)
    if distances[first, second] < MEASURED * PLANNED:
        beside = np.linalg.norm(points[first, :2] - points[second, :2])
        above = abs(points[first, 2] - points[second, 2])
        raise InputError(
            f"{names[first]} and {names[second]} would end {beside:.2f} m beside and {above:.2f} m above one "
            f"another, and need {keep_out.gap:.2f} m beside or {PLANNED * keep_out.height:.2f} m above"
        )
