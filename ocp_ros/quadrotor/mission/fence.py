"""The box that the vehicle must stay in."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ocp_ros.quadrotor.trajectories.trajectory import Trajectory
from ocp_ros.settings import Config

MARGIN = 0.2  # m that a reference keeps from the walls, the ceiling and the floor.
_AXES = "xyz"


class Fence:
    """`safety.space`, standing on the take-off point `base`, with the hover point above that."""

    def __init__(self, config: Config, base: Sequence[float] = (0.0, 0.0, 0.0)) -> None:
        width, depth, height = self.size = config["safety.space"]
        self.base = np.array(base, dtype=float)
        self.low = self.base - (width / 2, depth / 2, 0.0)
        self.high = self.low + self.size
        self.inner_low, self.inner_high = self.low + MARGIN, self.high - MARGIN
        asked = config["flight.height"]
        self.hover_height = asked if asked <= height - 2 * MARGIN else min(asked, height / 2)
        self.hover_point = self.base + np.array([0.0, 0.0, self.hover_height])

    def objection(self, trajectory: Trajectory) -> str | None:
        """Return why a trajectory about the hover point does not fit, and what to do, if it does not."""
        reach = np.array([-trajectory.demand.low, trajectory.demand.high])
        room = np.array([self.hover_point - self.inner_low, self.inner_high - self.hover_point])
        side, axis = np.unravel_index(np.argmax(reach - room), reach.shape)
        if (excess := reach[side, axis] - room[side, axis]) <= 1e-6:
            return None
        advice = "raise flight.height" if (side, axis) == (0, 2) else "enlarge safety.space"
        shrink = math.floor(100 * (room / np.maximum(reach, 1e-9))[reach > room].min()) / 100
        if trajectory.name == "goto":
            advice += " or choose a nearer trajectory.goal"
        elif shrink > 0:
            advice += f" or multiply trajectory.size by {shrink:g}"
        return (
            f"{trajectory.name} goes {excess:.2f} m too far along {'-+'[side]}{_AXES[axis]} for a space of "
            f"{' x '.join(f'{length:g}' for length in self.size)} m with {MARGIN:g} m to spare: {advice}"
        )
