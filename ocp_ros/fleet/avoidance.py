"""Holds the vehicles that have been braked, and moves each out of the way of whatever comes near it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ocp_ros.fleet.keep_out import PLANNED, KeepOut
from ocp_ros.fleet.member import Member
from ocp_ros.fleet.prediction import REACTION, TIMES, Column, braking_paths
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission.fence import Fence

_SPEED = 0.9  # m/s at which a streamed reference closes on a far point,
_SPEED_UP_TIME = 0.45  # and the s that it takes to get to that speed.
_STOPPED = 0.2  # m/s: the brake has done its work, to within a centimetre.
_LOWEST = 0.4  # m above the floor: clear of vehicles that lie on it, and of ground effect.
_CLEAR = (1 + PLANNED) / 2  # Keep-outs: midway between what raises an alarm and what plans keep.
_NEIGHBOURHOOD = 3.0  # m: a vehicle that is further away cannot be met within `TIMES`.
_COST_OF_MOVING = 0.02  # For each metre: enough to choose the shortest of the safe moves.
_HEADINGS = np.arange(8) * math.tau / 8  # rad: a sidestep then loses under 8% to its direction.
_SIDEWAYS = [(0.0, 0.0), *((d * math.cos(h), d * math.sin(h)) for d in (0.25, 0.9) for h in _HEADINGS)]  # m
_UPWARDS = (0.0, 0.4, 0.9)  # m. A failing vehicle comes down, so no move goes that way.
_SIDESTEPS = np.array([(x, y, z) for z, (x, y) in itertools.product(_UPWARDS, _SIDEWAYS)])


class Avoidance:
    """`held` maps each braked vehicle's name to the point that it is heading for, or None while it stays."""

    def __init__(self, keep_out: KeepOut, fence: Fence) -> None:
        self.held: dict[str, Array | None] = {}
        self._keep_out = keep_out
        self._low = np.array([*fence.reach_low[:2], min(fence.low[2] + _LOWEST, fence.reach_high[2])])
        self._high = fence.reach_high

    def hold(self, member: Member) -> None:
        """Brake a vehicle, unless it is held already."""
        if member.name not in self.held:
            self.held[member.name] = None
            member.brake()

    def step(self, members: Sequence[Member], now: float) -> None:
        """Have each held vehicle stay or step aside. The most threatened chooses first."""
        flying = [member for member in members if member.flying and math.isfinite(member.fix.time)]
        held = [index for index, member in enumerate(flying) if member.name in self.held]
        if not held:
            return
        columns = [Column.of(member, now) for member in members if member.hazard]
        braking = braking_paths(flying, now)
        paths = braking.copy()
        for index in held:
            if (point := self.held[flying[index].name]) is not None:
                paths[index] = _sidestep_paths(braking[index], point[None])[0]
        risks = {index: self._risks(paths[index][None], index, paths, columns)[0] for index in held}
        for index in sorted(held, key=risks.__getitem__, reverse=True):
            member = flying[index]
            # A sidestep slows down more gently than the brake, so only a hazard may cut the brake short.
            is_braking = self.held[member.name] is None and np.linalg.norm(member.fix.velocity) > _STOPPED
            if risks[index] > 0 and (columns or not is_braking):
                rest = braking[index, -1]
                points = np.clip(rest + _SIDESTEPS, self._low, self._high)
                choices = _sidestep_paths(braking[index], points)
                costs = self._risks(choices, index, paths, columns)
                best = (costs + _COST_OF_MOVING * np.linalg.norm(points - rest, axis=1)).argmin()
                if best or self.held[member.name] is not None:  # The first choice is to stay.
                    self.held[member.name] = points[best]
                    paths[index] = choices[best]
            if (point := self.held[member.name]) is not None:
                member.steer(point)

    def _risks(self, choices: Array, index: int, paths: Array, columns: Sequence[Column]) -> Array:
        """Return, for each path that one vehicle may take, the squares of its intrusions, summed."""
        near = np.linalg.norm(paths[:, 0] - paths[index, 0], axis=1) < _NEIGHBOURHOOD
        near[index] = False
        distances = self._keep_out.distance(choices[:, None] - paths[near])
        risks = (np.maximum(_CLEAR - distances, 0.0) ** 2).sum(axis=(1, 2))
        for column in columns:
            # A column is a bound, most of which is empty, whereas a flying neighbour is really there.
            intrusion = np.maximum(_CLEAR - column.distance(choices, self._keep_out), 0.0)
            risks += (np.tanh(intrusion) ** 2).sum(axis=1) / 4
        return risks


def _sidestep_paths(braking: Array, points: Array) -> Array:
    """Return the paths to each of `points`, of a vehicle that would otherwise brake along `braking`."""
    moves = points - braking[-1]
    lengths = np.maximum(np.linalg.norm(moves, axis=1, keepdims=True), 1e-9)
    reach = _SPEED * np.maximum(TIMES - REACTION - _SPEED_UP_TIME / 2, 0.0)
    return braking + np.minimum(reach / lengths, 1.0)[..., None] * moves[:, None]
