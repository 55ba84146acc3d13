"""Watches the fleet in flight for vehicles that close in, and keeps the record of their separation."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ocp_ros.fleet.group import Group
from ocp_ros.fleet.keep_out import KeepOut
from ocp_ros.fleet.local_member import LocalMember
from ocp_ros.fleet.member import Member
from ocp_ros.fleet.prediction import Column, braking_paths
from ocp_ros.kernels.layout import Array

_ALL_CLEAR_AFTER = 0.5  # s without an alarm before held vehicles go on: time for a sidestep to end.
_LONGEST_HOLD = 10.0  # s for which vehicles in good order are held for one another.


class Conflict(NamedTuple):
    """`member` must brake for `other`."""

    member: Member
    other: Member


def find_conflicts(members: Sequence[Member], keep_out: KeepOut, now: float) -> list[Conflict]:
    """Return the pairs that would enter each other's keep-out even if they braked now.

    Vehicles that fly in step, or turn inside rooms of their own, would stop apart, so they raise no alarm.
    """
    flying = [member for member in members if member.flying and math.isfinite(member.fix.time)]
    if not flying:
        return []
    paths = braking_paths(flying, now)
    conflicts = []
    scaled = paths / keep_out.axes
    longest_stop = np.linalg.norm(scaled[:, -1] - scaled[:, 0], axis=1).max()
    near = cKDTree(scaled[:, 0]).query_pairs(1 + 2 * longest_stop, output_type="ndarray")
    nearest = np.linalg.norm(scaled[near[:, 0]] - scaled[near[:, 1]], axis=-1).min(axis=1)
    for first, second in near[nearest < 1]:
        conflicts += [Conflict(flying[first], flying[second]), Conflict(flying[second], flying[first])]
    for hazard in members:
        if hazard.hazard:
            nearest = Column.of(hazard, now).distance(paths, keep_out).min(axis=1)
            conflicts += [Conflict(flying[index], hazard) for index in np.flatnonzero(nearest < 1)]
    return conflicts


class Monitor:
    """Brakes the vehicles that are in conflict, or all if they fly in step, until the way is clear."""

    def __init__(self, group: Group) -> None:
        self.brakes = 0  # Times that vehicles in good order closed in on each other.
        self._group = group
        self._hazards: set[str] = set()  # Those that the user has been told of.
        self._alarm_began = -math.inf
        self._last_alarm = -math.inf

    def step(self) -> bool:
        """Return whether the whole group is held, so that its task must wait."""
        group = self._group
        held = group.avoidance.held
        members = list(group.members.values())
        conflicts = find_conflicts(members, group.roster.keep_out, group.now)
        hazards = [member for member in members if member.hazard]
        self._announce(hazards)
        if not held:
            self._alarm_began = group.now
        stuck = group.now - self._alarm_began > _LONGEST_HOLD  # Holding has not parted them, so plans must.
        if hazards or (conflicts and not stuck):
            self._last_alarm = group.now
        if group.now - self._last_alarm > _ALL_CLEAR_AFTER:
            held.clear()
            return False
        fresh = [each for each in conflicts if each.member.name not in held and each.member.can_give_way]
        if fresh and not held and not hazards:
            self.brakes += 1
        for member, other in fresh:
            if member.name not in held:
                distance = math.dist(member.fix.position, other.fix.position)
                message = f"Braking {member.name}, which is {distance:.2f} m from {other.name}."
                group.tell("separation", message)
                self._hold(member, message)
        if group.in_step:
            group.planners.assign(None)
            for member in members:
                if member.can_give_way and member.name not in held:
                    self._hold(member, "Braking with the others, until the way is clear.")
        group.avoidance.step(members, group.now)
        return group.in_step

    def _hold(self, member: Member, message: str) -> None:
        if isinstance(member, LocalMember):
            member.tell("separation", message)
        self._group.avoidance.hold(member)

    def _announce(self, hazards: Sequence[Member]) -> None:
        for member in hazards:
            if member.name not in self._hazards:
                why = member.failure or ("It is landing." if member.seen.landing else "It is not heard.")
                self._group.tell("hazard", f"Keeping clear of {member.name}. {why}")
        self._hazards = {member.name for member in hazards}


class SeparationRecord:
    """The distance between the centres of the nearest two vehicles, over time."""

    def __init__(self) -> None:
        self.least = math.inf  # m
        self._nearest_pair: list[str] = []
        self._times = array("d")
        self._distances = array("d")

    def add(self, time: float, names: Sequence[str], positions: Array) -> None:
        """Note where the vehicles are."""
        if len(names) < 2:
            return
        distances, neighbours = cKDTree(positions).query(positions, k=2)
        index = int(distances[:, 1].argmin())
        distance = float(distances[index, 1])
        self._times.append(time)
        self._distances.append(distance)
        if distance < self.least:
            self.least = distance
            self._nearest_pair = [names[each] for each in sorted(neighbours[index])]

    def as_data(self) -> dict[str, Any]:
        """Return the record as plain lists."""
        return {
            "times": self._times.tolist(),
            "distances": self._distances.tolist(),
            "nearest_pair": self._nearest_pair,
        }
