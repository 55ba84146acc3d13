"""Settings as ROS parameters: their values and descriptors."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.parameter import Parameter

from ocp_ros.nodes.graph import parameter_value
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_ros.settings import Config, InputError, Setting


def parameter(name: str, value: Any) -> Parameter:
    """Return a checked setting's value as a parameter."""
    return Parameter(name, value=parameter_value(value))


def check_payloads(config: Config, changes: Mapping[str, Any]) -> None:
    """Refuse a payload that can only be meant in grams, as the command line and the panel take it."""
    for name, payload in changes.items():
        if not name.endswith(".payload"):
            continue
        lift = config["nominal.max_thrust"] / GRAVITY
        if payload > lift:
            raise InputError(
                f"{name} is in kilograms, and the motors lift only {lift:.3f} kg in all: "
                f"for {payload:g} g, write {payload / 1000:g}"
            )


def descriptor(setting: Setting) -> ParameterDescriptor:
    """Describe a setting to stock tools. Ranges have no step, which rqt_reconfigure would ignore."""
    unit = f" [{setting.unit}]" if setting.unit else ""
    result = ParameterDescriptor(description=setting.description + unit, read_only=not setting.live)
    if setting.choices:
        how_many = "Any of" if isinstance(setting.default, tuple) else "One of"
        result.additional_constraints = f"{how_many}: {', '.join(setting.choices)}"
    if math.isfinite(setting.low) and math.isfinite(setting.high):
        if type(setting.default) is float:
            limits = FloatingPointRange(from_value=float(setting.low), to_value=float(setting.high))
            result.floating_point_range = [limits]
        elif type(setting.default) is int and max(-setting.low, setting.high) < 2**31:  # rqt holds 32 bits.
            result.integer_range = [IntegerRange(from_value=int(setting.low), to_value=int(setting.high))]
    return result
