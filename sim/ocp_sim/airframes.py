"""The true airframe of a profile that leaves some or all of it out."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from ocp_ros.settings import Config
from ocp_sim.plant.firmware import FULL_SCALE, THRUST_LIMIT

# A vehicle within this factor of the default's mass is taken for a Crazyflie, and keeps its airframe.
_CRAZYFLIE_MASSES = 2.0
# Arms grow as this power of the mass: from a Crazyflie's 46 mm to 15 cm at 0.5 kg and 27 cm at 2 kg.
_ARM_GROWTH = 0.45
_DEFAULT_RATE_GAIN = 150.0  # 1/s: what the default rate PID gives on the default airframe.
# 1/s, for the default airframe's authority in roll. A faster loop saturates the motors on the figure-8.
_RATE_GAIN_PER_AUTHORITY = 500.0


def complete_airframe(config: Config, stated: Collection[str]) -> Config:
    """Return `config` with the values that follow from those that a profile has `stated`."""
    for section, derive in (
        ("plant", _as_believed),
        ("plant", _scaled_body),
        ("nominal", _attainable_rate_gain),
        ("plant", _scaled_rate_loop),
    ):
        derived = {f"{section}.{name}": value for name, value in derive(config, stated).items()}
        config = config.replace(
            {
                name: np.clip(value, config.settings[name].low, config.settings[name].high).tolist()
                for name, value in derived.items()
                if name not in stated
            }
        )
    return config


def _as_believed(config: Config, stated: Collection[str]) -> dict[str, Any]:
    """Return the true values for which the profile states a nominal one: that one is taken for true."""
    nominal = config.section("nominal")
    same = ("mass", "payload", "thrust_scale", "motor_lag", "delay")
    values = {name: nominal[name] for name in same if f"nominal.{name}" in stated}
    if "nominal.drag" in stated:
        values["drag"] = [nominal["drag"] * nominal["mass"]] * 3
    if "nominal.max_thrust" in stated:
        values["motor_thrust"] = nominal["max_thrust"] / 4 * FULL_SCALE / THRUST_LIMIT
    return values


def _scaled_body(config: Config, stated: Collection[str]) -> dict[str, Any]:
    """Return the default airframe, grown or shrunk to the vehicle's mass."""
    if _is_crazyflie(config):
        return {}
    mass = _ratio(config, "mass")
    size = _ratio(config, "arm") if "plant.arm" in stated else mass**_ARM_GROWTH
    factors = {"arm": size, "motor_torque": size, "inertia": mass * size**2}
    if "nominal.drag" not in stated:
        factors["drag"] = mass
    return {name: factor * _default(config, name) for name, factor in factors.items()}


def _attainable_rate_gain(config: Config, stated: Collection[str]) -> dict[str, Any]:
    """Return a rate loop no faster than the motors can drive, as whoever built the vehicle would set it."""
    if _is_crazyflie(config) or "plant.rate_pid" in stated:
        return {}
    return {"rate_gain": min(config["nominal.rate_gain"], _RATE_GAIN_PER_AUTHORITY * _roll_authority(config))}


def _scaled_rate_loop(config: Config, stated: Collection[str]) -> dict[str, Any]:
    """Return rate PIDs that give the rate loop which the controller is told of, and a Crazyflie's yaw."""
    if _is_crazyflie(config):
        return {}
    yaw_inertia = _ratio(config, "inertia")[2]
    yaw_authority = _ratio(config, "motor_thrust") * _ratio(config, "motor_torque") / yaw_inertia
    proportional = _default(config, "rate_pid")[0] * config["nominal.rate_gain"] / _DEFAULT_RATE_GAIN
    shape = np.array([1, config["nominal.rate_integral"], config["nominal.rate_damping"]])
    return {
        "rate_pid": proportional / _roll_authority(config) * shape,
        "yaw_rate_pid": _default(config, "yaw_rate_pid") / yaw_authority,
    }


def _roll_authority(config: Config) -> float:
    """Return the largest angular acceleration in roll, over that of the default airframe."""
    return float(_ratio(config, "motor_thrust") * _ratio(config, "arm") / _ratio(config, "inertia")[0])


def _is_crazyflie(config: Config) -> bool:
    return bool(1 / _CRAZYFLIE_MASSES <= _ratio(config, "mass") <= _CRAZYFLIE_MASSES)


def _default(config: Config, name: str) -> Any:
    return np.array(config.settings[f"plant.{name}"].default)


def _ratio(config: Config, name: str) -> Any:
    return np.array(config[f"plant.{name}"]) / _default(config, name)
