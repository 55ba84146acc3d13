"""What a profile says about thrust, in the units of a command: m/s² of the nominal mass."""

from __future__ import annotations

import math

from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.settings import Config

LEAST_THRUST_TO_WEIGHT = 1.08  # Enough to hover, and little more.
GOOD_THRUST_TO_WEIGHT = 1.2


def most_thrust(config: Config) -> float:
    """Return the largest command."""
    return config["nominal.max_thrust"] / config["nominal.mass"]


def expected_hover(config: Config) -> float:
    """Return the command that should hold the vehicle and its announced payload."""
    return GRAVITY * (1 + config["nominal.payload"] / config["nominal.mass"]) / config["nominal.thrust_scale"]


def expected_thrust_to_weight(config: Config) -> float:
    """Return the ratio of the largest thrust to the weight, with the announced payload."""
    return most_thrust(config) / expected_hover(config)


def expected_lag(config: Config) -> float:
    """Return the time from a command to the state that shows its thrust, in s."""
    return config["nominal.delay"] + config["nominal.motor_lag"]


def lighten(config: Config, thrust_to_weight: float, wanted: float = LEAST_THRUST_TO_WEIGHT) -> str:
    """Return "remove 6 g": the mass to take off for a ratio of `wanted`."""
    liftable = config["nominal.max_thrust"] * config["nominal.thrust_scale"] / GRAVITY
    return f"remove {math.ceil(1000 * liftable * (1 / thrust_to_weight - 1 / wanted))} g"
