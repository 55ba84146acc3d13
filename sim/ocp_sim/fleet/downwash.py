"""The push of each vehicle's wake on those below it.

A wake is taken as a round turbulent jet. It carries the thrust as its flux of momentum, in a Gaussian
profile that widens in proportion to the distance. A vehicle in it is pushed down by the share of that flux
which meets its rotors. A Crazyflie 0.3 m under another so loses about 30% of its weight, and 18% at 0.6 m.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from scipy.spatial import cKDTree

from ocp_ros.kernels.layout import Array
from ocp_sim.plant.plant import Plant

_SPREADING = 0.085  # m of a round jet's width in momentum for each m of distance.
_REACH = 6.0  # Arms, sideways: further out the push is under 1% of the thrust, at any depth in a room.
_APPROACH = 0.15  # m more, that two vehicles can close between two calls at 20 Hz.


def share_of_thrust(beside: Array, below: Array, upper_arm: Array, lower_arm: Array) -> Array:
    """Return the push on a vehicle that is so many m beside and below another, over that one's thrust."""
    jet_width = upper_arm + _SPREADING * np.maximum(below, 0.0)
    squared_widths = jet_width**2 + lower_arm**2
    begun = np.clip(below / upper_arm, 0.0, 1.0)  # The rotors' separate jets merge within an arm's length.
    return begun * lower_arm**2 / squared_widths * np.exp(-(beside**2) / squared_widths)


class Downwash:
    """Couples the plants of one room. It takes over their `push`."""

    def __init__(self, plants: Iterable[Plant]) -> None:
        self._plants = list(plants)
        self._arms = np.array([plant.vehicle.config["plant.arm"] for plant in self._plants])
        self._pushing = False

    def apply(self) -> bool:
        """Push each plant as the others stand now. Returns whether any is near enough to be pushed soon."""
        positions = np.array([plant.position for plant in self._plants])
        reach = _REACH * self._arms.max() + _APPROACH
        pairs = cKDTree(positions[:, :2]).query_pairs(reach, output_type="ndarray")
        upper, lower = np.concatenate([pairs, pairs[:, ::-1]]).T
        offsets = positions[upper] - positions[lower]
        near = bool((offsets[:, 2] > self._arms[upper]).any())
        if near or self._pushing:
            beside = np.linalg.norm(offsets[:, :2], axis=1)
            shares = share_of_thrust(beside, offsets[:, 2], self._arms[upper], self._arms[lower])
            thrusts = np.array([_thrust(plant) for plant in self._plants])
            pushes = near * np.bincount(lower, shares * thrusts[upper], len(self._plants))
            for plant, push in zip(self._plants, pushes, strict=True):
                plant.push((0.0, 0.0, -push))
        self._pushing = near
        return near


def _thrust(plant: Plant) -> float:
    """Return the rotors' force in N, from the specific force along the body's z."""
    if plant.grounded:
        return 0.0
    config = plant.vehicle.config
    return max(float(plant.vehicle.specific_force[2]), 0.0) * (config["plant.mass"] + config["plant.payload"])
