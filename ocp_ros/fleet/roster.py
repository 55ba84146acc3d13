"""The vehicles of a fleet, their settings, and their one fence."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ocp_ros.fleet.keep_out import ROUNDING, KeepOut, nearest_on_floor
from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.mission.fence import MARGIN, Fence
from ocp_ros.settings import Config, InputError

MOST_VEHICLES = 200  # Plans are checked for every pair, which takes about a second for so many.
_SHARED = ("fleet.", "trajectory.", "flight.", "safety.space")  # Settings that plans for the group rest on.


class Roster:
    """Where each vehicle stands, and its settings, by name. It refuses a fleet that cannot be safe.

    The middle of the fence's floor, `fence_base`, is midway between the outermost vehicles.
    """

    def __init__(self, homes: Mapping[str, ArrayLike], configs: Mapping[str, Config] | Config) -> None:
        if not 1 <= len(homes) <= MOST_VEHICLES:
            raise InputError(f"a fleet has from 1 to {MOST_VEHICLES} vehicles, not {len(homes)}")
        self.names = list(homes)
        self.homes = {name: checked_point(f"the place of {name}", home) for name, home in homes.items()}
        self.configs = {name: configs if isinstance(configs, Config) else configs[name] for name in homes}
        self.config = self.configs[self.names[0]]  # For the settings that all share.
        check_shared(self.configs)
        self.keep_out = KeepOut.of(self.config)
        places = np.array(list(self.homes.values()))
        middle = (places.min(axis=0) + places.max(axis=0)) / 2
        self.fence_base = (float(middle[0]), float(middle[1]), float(places[:, 2].min()))
        self.fence = Fence(self.config, self.fence_base)
        self.check_places(self.names, places, self.keep_out.radius)

    def check_places(self, names: Sequence[str], places: Array, least_distance: float) -> None:
        """Raise InputError for vehicles that stand too near to each other, or to the fence."""
        distance, first, second = nearest_on_floor(places)
        if distance < least_distance * (1 - ROUNDING):
            raise InputError(
                f"{names[first]} and {names[second]} stand {distance:.2f} m apart, and need "
                f"{least_distance:.2f} m: move one, and check that all positions are in one frame"
            )
        reach = np.abs(places - self.fence_base)[:, :2]
        excess = reach - (self.fence.reach_high - self.fence_base)[:2]
        if excess.max() > ROUNDING:
            width, depth = (math.ceil(20 * (half + MARGIN)) / 10 for half in reach.max(axis=0))
            raise InputError(
                f"{names[int(excess.max(axis=1).argmax())]} stands outside the fence, or within {MARGIN:g} m "
                f"of it: the vehicles need a --space of at least {width:g} x {depth:g} m"
            )


def check_shared(configs: Mapping[str, Config]) -> None:
    """Raise InputError if vehicles differ in a setting that all must share."""
    (first_name, first), *others = configs.items()
    shared = [setting for setting in first if setting.startswith(_SHARED)]
    for name, config in others:
        for setting in shared:
            if config[setting] != first[setting]:
                raise InputError(
                    f"{setting} is {first[setting]} for {first_name} but {config[setting]} for {name}, "
                    "and a fleet shares it"
                )


def checked_point(what: str, point: object) -> Array:
    """Return x, y and z as an array, or raise InputError."""
    try:
        array = np.array(point, dtype=float)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.shape != (3,) or not np.isfinite(array).all():
        raise InputError(f"{what} must be three finite numbers, not {point!r}")
    return array
