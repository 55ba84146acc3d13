"""The box that the vehicle must stay in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import Config

MARGIN = 0.2  # m that a reference keeps from the walls, the ceiling and the floor, for tracking errors.
_AXES = "xyz"
_ROUNDING = 1e-6  # m


class Room(NamedTuple):
    """The part of a shared fence in which one vehicle's trajectories are planned."""

    low: Array
    high: Array
    centre: Array | None = None  # The x and y of the hover point, if that is not above the take-off point.

    def shifted(self, jump: Array) -> Room:
        """Return the room, moved."""
        return Room(
            self.low + jump, self.high + jump, None if self.centre is None else self.centre + jump[:2]
        )


class Fence:
    """`safety.space`, for a vehicle that takes off from `home`.

    The middle of its floor is `base`: the take-off point, unless several vehicles share one fence.
    Three boxes lie one inside another:

    - `low` to `high` is the fence itself. To leave it is a fault.
    - `reach_low` to `reach_high` is where a reference may go.
    - `inner_low` to `inner_high` is where trajectories are planned. It is smaller only if a `room` is given.
    """

    def __init__(
        self,
        config: Config,
        home: Sequence[float] | Array = (0.0, 0.0, 0.0),
        base: Sequence[float] | Array | None = None,
        room: Room | None = None,
    ) -> None:
        self._config = config
        self._room = room
        self.size = config["safety.space"]
        width, depth, height = self.size
        self.home = np.array(home, dtype=float)
        self.base = self.home if base is None else np.array(base, dtype=float)
        self.low = self.base - (width / 2, depth / 2, 0.0)
        self.high = self.low + self.size
        self.reach_low = self.low + MARGIN
        self.reach_high = self.high - MARGIN
        self.inner_low = self.reach_low if room is None else np.maximum(self.reach_low, room.low)
        self.inner_high = self.reach_high if room is None else np.minimum(self.reach_high, room.high)
        asked = config["flight.height"]
        headroom = height - (self.home[2] - self.base[2])
        self.hover_height = asked if asked <= headroom - 2 * MARGIN else min(asked, headroom / 2)
        self.hover_point = self.home + np.array([0.0, 0.0, self.hover_height])
        if room and room.centre is not None:
            self.hover_point[:2] = room.centre
        self._bounds = (*self.low.tolist(), *self.high.tolist())

    def holds(self, x: float, y: float, z: float, slack: float = 0.0) -> bool:
        """Return whether a point is inside, or within `slack` m of it. The floor is no limit."""
        west, south, _, east, north, top = self._bounds
        return west - slack <= x <= east + slack and south - slack <= y <= north + slack and z <= top + slack

    def leaving_speed(self, position: Sequence[float], velocity: Sequence[float]) -> float:
        """Return how fast a point outside is getting further from the fence, in m/s."""
        outside = position - np.clip(position, [*self.low[:2], -math.inf], self.high)
        return float(outside @ velocity / max(np.linalg.norm(outside), _ROUNDING))

    def shifted(self, jump: Array) -> Fence:
        """Return the same place, in the coordinates of an estimate that has jumped."""
        room = self._room.shifted(jump) if self._room else None
        return Fence(self._config, self.home + jump, self.base + jump, room)

    def with_room(self, room: Room) -> Fence:
        """Return the same fence, with trajectories planned in `room`."""
        return Fence(self._config, self.home, self.base, room)

    def place(self, heading: float) -> tuple[Array, float, Array, Array]:
        """Return the arguments of `Trajectory.placed`, for a vehicle that took off with this heading."""
        return self.hover_point, heading, self.inner_low, self.inner_high

    def objection(self, trajectory: Trajectory) -> str | None:
        """Return why a trajectory about the hover point does not fit, and what to do, if it does not."""
        reach = np.array([-trajectory.demand.low, trajectory.demand.high])
        room = np.array([self.hover_point - self.inner_low, self.inner_high - self.hover_point])
        side, axis = np.unravel_index(np.argmax(reach - room), reach.shape)
        excess = reach[side, axis] - room[side, axis]
        if excess <= _ROUNDING:
            return None
        too_low = (side, axis) == (0, 2) and reach[:, 2].sum() <= room[:, 2].sum()
        advice = "raise flight.height" if too_low else "enlarge safety.space"
        shrink = math.floor(100 * (room / np.maximum(reach, 1e-9))[reach > room].min()) / 100
        if trajectory.origin == "world":
            advice = "move the vehicle or enlarge safety.space"
        elif trajectory.name == "goto":
            advice += " or choose a nearer trajectory.goal"
        elif shrink > 0:
            advice += f" or multiply trajectory.size by {shrink:g}"
        return f"{trajectory.name} {self._too_far(excess, int(side), int(axis))}: {advice}"

    def overreach(self, low: Array, high: Array, start: Array) -> str | None:
        """Return how a move that spans `low` to `high` leaves the reference's box, if it does.

        A move may `start` outside that box, as one does just after lift-off, if it goes no further out.
        """
        below = np.minimum(self.reach_low, start - MARGIN / 4) - low
        above = high - np.maximum(self.reach_high, start + MARGIN / 4)
        excess = np.array([below, above])
        side, axis = np.unravel_index(np.argmax(excess), excess.shape)
        if excess[side, axis] <= _ROUNDING:
            return None
        return self._too_far(excess[side, axis], int(side), int(axis))

    def _too_far(self, excess: float, side: int, axis: int) -> str:
        size = " x ".join(f"{length:g}" for length in self.size)
        direction = "-+"[side] + _AXES[axis]
        space = f"a space of {size} m with {MARGIN:g} m to spare"
        return f"goes {excess:.2f} m too far along {direction} for {space}"
