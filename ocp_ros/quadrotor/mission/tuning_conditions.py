"""Whether laps were flown in the same wind and with the same load, so that their errors can be compared."""

from __future__ import annotations

from typing import Any

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.records import RECORD
from ocp_ros.quadrotor.signals import GRAVITY

_OTHER_WIND = 0.5  # m/s² of side force: a Crazyflie in 1.3 m/s more wind.
_OTHER_LOAD = 0.1  # Of the estimated mass: twice what that estimate is good to.


def mass_ratio(steps: Array) -> Any:
    """Return the mass that the estimated hover thrust holds up, over the nominal one: (g − b_z) / (s g).

    A hover cannot tell the thrust scale s from the vertical bias b_z, but it does determine this.
    Weak motors and a downdraught count as mass.
    """
    scale = steps[..., RECORD.thrust_scale]
    lift = steps[..., RECORD.bias][..., 2]
    return (GRAVITY - lift) / (GRAVITY * np.where(scale > 0, scale, np.nan))


def same_conditions(first: Array, second: Array) -> bool:
    """Compare the estimated wind and mass in two laps' records.

    The wind at a lap's start shows a fan that has just switched.
    """
    first_wind = first[:, RECORD.bias][:, :2]
    second_wind = second[:, RECORD.bias][:, :2]
    on_average = np.linalg.norm(first_wind.mean(axis=0) - second_wind.mean(axis=0))
    at_the_start = np.linalg.norm(first_wind[0] - second_wind[0])
    other_wind = max(on_average, at_the_start) > _OTHER_WIND
    other_load = abs(np.median(mass_ratio(second)) / np.median(mass_ratio(first)) - 1) > _OTHER_LOAD
    return not (other_wind or other_load)
