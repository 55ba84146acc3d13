"""What a command means to an onboard controller."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.laws import LAWS
from ocp_ros.quadrotor.mission.descent import TILT_GAIN
from ocp_ros.quadrotor.mission.motion import body_axes
from ocp_ros.quadrotor.mission.thrust import expected_hover
from ocp_ros.quadrotor.records import SETPOINT
from ocp_ros.quadrotor.signals import GRAVITY, Command
from ocp_ros.settings import Config
from ocp_ros.vehicles.crazyflie.onboard.maps import ParameterMap

TUNING = SETPOINT.span("log_gains", "mass_ratio")


def parameters_for(setpoint: Array, config: Mapping[str, Any]) -> dict[str, float]:
    """Return the parameters that a `SETPOINT` is to be flown with."""
    return ParameterMap(config).to_firmware(SETPOINT.split(setpoint))


def first_parameters(config: Config) -> dict[str, float]:
    """Return the parameters to take off with."""
    law = LAWS[config["onboard.controller"]]
    start = law.starting_log_gains(config)
    trim = law.attitude_integral(np.exp(start), law.constants(config))
    first = SETPOINT.pack(
        log_gains=start, attitude_integral=trim, mass_ratio=expected_hover(config) / GRAVITY
    )
    return parameters_for(first, config)


def tilt_for(command: Command, attitude_xyzw: Sequence[float]) -> tuple[float, float]:
    """Return the roll and pitch, in rad, that a descent's rates turn towards. Neither law follows rates."""
    roll_rate, pitch_rate, _ = command.body_rates
    x, y, z = np.array([pitch_rate, -roll_rate, TILT_GAIN]) @ body_axes(attitude_xyzw)
    cos, sin = math.cos(command.heading), math.sin(command.heading)
    ahead, left = cos * x + sin * y, cos * y - sin * x
    return math.atan2(-left, math.hypot(ahead, z)), math.atan2(ahead, z)
