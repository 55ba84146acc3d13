"""The constants that are compiled into the firmware. They describe the hardware that it was built for.

A vehicle's true values may differ, and nothing tells the firmware. Source: Bitcraze's firmware 2026.08,
platform_defaults_cf2.h and platform_defaults_cf21bl.h.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple


class Build(NamedTuple):
    """Fields are named as the onboard laws' parameters are."""

    motor_thrust: float  # N: what the firmware believes that a motor gives at full scale.
    motor_torque: float  # m: yaw torque per thrust.
    arm: float  # m
    mass: float  # kg: the default of `ctrlLee.mass` and `ctrlMel.mass`.


RELEASED = Build(motor_thrust=0.12, motor_torque=0.007, arm=0.046, mass=0.029)
UPGRADE_KIT = Build(motor_thrust=0.18, motor_torque=0.0052, arm=0.046, mass=0.0325)
BRUSHLESS = Build(motor_thrust=0.2, motor_torque=0.0057, arm=0.05, mass=0.0393)

# The released binary sets the voltage at which 2.1+ propellers would give the force asked. By Bitcraze's two
# curves of thrust against voltage, the upgrade kit gives this many times as much there, at a hover of 39 g.
_KIT_ON_RELEASED = 1.74


def firmware_build(config: Mapping[str, Any]) -> Build:
    """Return the build that the vehicle runs."""
    if config["crazyflie.brushless"]:
        return BRUSHLESS
    return UPGRADE_KIT if _has_kit(config) and config["plant.firmware"] != "released" else RELEASED


def thrust_factor(config: Mapping[str, Any]) -> float:
    """Return the thrust of a command on this build, over its thrust on the build that fits the motors."""
    if _has_kit(config) and firmware_build(config) is RELEASED:
        return _KIT_ON_RELEASED * RELEASED.motor_thrust / UPGRADE_KIT.motor_thrust
    return 1.0


def _has_kit(config: Mapping[str, Any]) -> bool:
    return bool(config["plant.motor_thrust"] > (RELEASED.motor_thrust + UPGRADE_KIT.motor_thrust) / 2)
