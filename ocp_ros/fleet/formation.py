"""Flies a formation: takes up its shape, has the planners carry it along, and closes ranks after a loss."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ocp_ros.fleet import shapes
from ocp_ros.fleet.group import Group, Script
from ocp_ros.fleet.moves import assign, leg_duration
from ocp_ros.fleet.routes import check_fit, plan_route
from ocp_ros.fleet.schedule import Schedule
from ocp_ros.fleet.tasks import ChangeShape, Formation
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission.goals import Outcome, Progress

_LEAD = 1.2  # s from a new schedule to its first motion: it must reach every planner, which eases into it.
_SETTLING = 1.0  # s after a schedule's end, in which the planners ease out of it.
_INSIDE = 1e-3  # m kept from the fence's reach by a shape that is pushed inside it.


class FormationFlight:
    """Checks the shape and its route against the fence, or raises InputError."""

    def __init__(self, group: Group, task: Formation) -> None:
        self._group = group
        self._shape: Any = task.shape
        self._spacing = task.spacing
        offsets = self._places(task.shape, task.spacing, len(group.available))
        self._route, self._note = plan_route(task, group.roster, self._centre(offsets), bool(group.flying))
        check_fit(self._route, offsets, group.roster)
        self._route_time = 0.0  # s of the route that have been flown.
        self._count = 0  # Of the vehicles that last took up the shape.
        self._asked: Progress | None = None  # A change of shape that has not begun,
        self._changing = Progress(Outcome.SUCCEEDED)  # and the latest one that has.

    def change_shape(self, task: ChangeShape) -> Progress:
        """Take up another shape as soon as any change under way is over, or raise InputError."""
        offsets = self._places(task.shape, task.spacing, len(self._group.flying or self._group.available))
        check_fit(self._route, offsets, self._group.roster)
        self._shape = task.shape
        self._spacing = task.spacing
        if self._asked:
            self._asked.end(Outcome.PREEMPTED, "Another shape was asked for.")
        self._asked = Progress()
        return self._asked

    def fly(self) -> Script:
        """Take off if need be, and fly to the end of the route."""
        group = self._group
        if self._note:
            group.tell("slowed", self._note)
        try:
            yield from group.take_off(group.flying or group.available, group.roster.fence.hover_height)
            while group.flying and (
                self._asked or not self._count or self._route_time < self._route.duration
            ):
                yield from group.persist(self._fly_on)
        finally:
            for progress in (self._asked, self._changing):
                if progress:
                    progress.end(Outcome.PREEMPTED, "The formation has ended.")

    def _fly_on(self) -> Script:
        """Take up the shape with whoever is flying, and go on from where the route was left."""
        group = self._group
        members = group.flying
        if not members:
            return
        if len(members) < self._count:
            group.tell("formation", f"Closing ranks, with {len(members)} of {self._count} vehicles.")
        self._count = len(members)
        self._begin_change()
        centre = self._route.at(np.array([self._route_time]))[0]
        here = np.array([member.place for member in members]) - centre
        offsets = assign(here, self._places(self._shape, self._spacing, len(members)))
        names = [member.name for member in members]
        yield from group.move(dict(zip(names, centre + offsets, strict=True)))

        config = group.roster.config
        schedule = Schedule(
            issued=group.now,
            names=names,
            edges=shapes.neighbours(offsets),
            route=self._route,
            start=group.now + _LEAD,
            route_start=self._route_time,
            old_offsets=offsets,
            offsets=offsets,
            change_start=group.now - _SETTLING,
            change_duration=_SETTLING,
            horizon=config["fleet.horizon"],
            radius=config["fleet.radius"],
        )
        group.planners.assign(schedule)
        while group.now < schedule.end + _SETTLING:
            self._route_time = min(float(schedule.route_time(group.now)), self._route.duration)
            if group.now >= schedule.change_start + schedule.change_duration:
                self._changing.end(Outcome.SUCCEEDED, "Changed shape.")
                if self._asked:
                    if (changed := self._changed(schedule)) is None:
                        return  # The new shape is taken up from a halt, a few vehicles at a time.
                    schedule = changed
                    self._begin_change()
                    group.planners.assign(schedule)
            group.planners.step(group.now)
            yield
        self._route_time = self._route.duration
        yield from group.halt()

    def _begin_change(self) -> None:
        if self._asked:
            self._changing.end(Outcome.PREEMPTED, "Another shape was asked for.")
            self._changing = self._asked
            self._asked = None

    def _changed(self, schedule: Schedule) -> Schedule | None:
        """Return the schedule in which all change places at once, or None if they would come too near."""
        group = self._group
        offsets = assign(schedule.offsets, self._places(self._shape, self._spacing, len(schedule.names)))
        if group.roster.keep_out.conflicts(schedule.offsets, offsets).any():
            return None
        furthest = np.linalg.norm(offsets - schedule.offsets, axis=1).max()
        weakest = min(group.members[name].seen.thrust_to_weight for name in schedule.names)
        return replace(
            schedule,
            issued=group.now,
            edges=shapes.neighbours(offsets),
            old_offsets=schedule.offsets,
            offsets=offsets,
            change_start=group.now + _LEAD,
            change_duration=leg_duration(furthest, weakest),
        )

    def _places(self, shape: Any, spacing: float, count: int) -> Array:
        return shapes.places(shape, count, spacing, self._group.roster.keep_out)

    def _centre(self, offsets: Array) -> Array:
        """Return the point nearest to the vehicles about which the shape fits, if it fits at all."""
        group = self._group
        fence = group.roster.fence
        middle = np.mean([member.place for member in group.flying or group.available], axis=0)
        if not group.flying:
            middle[2] = fence.hover_point[2]
        low = fence.reach_low - offsets.min(axis=0) + _INSIDE
        high = fence.reach_high - offsets.max(axis=0) - _INSIDE
        return np.where(low <= high, np.clip(middle - offsets.mean(axis=0), low, high), (low + high) / 2)
