"""From settings to one particular vehicle: what `plant.sensing` implies, and the flaws that a seed draws."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_sim.plant.builds import thrust_factor
from ocp_sim.plant.chance import generator
from ocp_sim.settings import FILTERED, FLAWS, REALISTIC


def individual(config: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """Return the settings as they act, with the drawn values added under `plant.` names of their own."""
    values = dict(config)
    filtered = values["plant.sensing"] in FILTERED
    values["plant.filtered"] = filtered
    if filtered:
        values["plant.quantised"] = True
    if values["plant.sensing"] == "realistic":
        values |= {name: values[name] or typical for name, typical in REALISTIC.items()}
    values["plant.flawed"] = filtered if values["plant.flaws"] == "auto" else values["plant.flaws"] == "all"
    if not values["plant.flawed"]:
        values |= dict.fromkeys(FLAWS, 0.0)

    ranks = generator(seed, "motors").permutation(np.linspace(-1, 1, 4))
    accelerometer, gyro = generator(seed, "imu").standard_normal((2, 3))
    return values | {
        "plant.motor_strengths": thrust_factor(values) * (1 + values["plant.motor_spread"] * ranks),
        "plant.accelerometer_bias": values["plant.accelerometer_offset"] * accelerometer,
        "plant.gyro_bias": values["plant.gyro_offset"] * gyro,
        "plant.tilt_bias": values["plant.attitude_bias"] * _horizontal(seed, "bias"),
        "plant.marker_rotation": values["plant.marker_tilt"] * _horizontal(seed, "markers"),
    }


def after_change(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings as they are from `plant.change_time` on, with no change left to come."""
    return {
        **config,
        "plant.delay": config["plant.delay"] + config["plant.added_delay"],
        "plant.motor_lag": config["plant.motor_lag"] * (1 + config["plant.added_lag"]),
        "plant.change_time": 0.0,
    }


def _horizontal(seed: int, purpose: str) -> Array:
    """Return a horizontal unit vector in a seeded direction."""
    direction = generator(seed, purpose).uniform(0, 2 * math.pi)
    return np.array([math.cos(direction), math.sin(direction), 0])
