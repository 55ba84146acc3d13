"""Settings as ROS parameters: their values and descriptors."""

from __future__ import annotations

import math
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.parameter import Parameter

from ocp_ros.nodes.graph import parameter_value
from ocp_ros.settings import Setting


def parameter(name: str, value: Any) -> Parameter:
    """Return a checked setting's value as a parameter."""
    return Parameter(name, value=parameter_value(value))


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
        elif type(setting.default) is int:
            result.integer_range = [IntegerRange(from_value=int(setting.low), to_value=int(setting.high))]
    return result
