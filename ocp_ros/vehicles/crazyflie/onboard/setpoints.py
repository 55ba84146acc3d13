"""What a command means to an onboard controller."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ocp_ros.kernels.layout import Array
from ocp_ros.quadrotor.laws import law_for
from ocp_ros.quadrotor.mission.descent import TILT_GAIN
from ocp_ros.quadrotor.mission.motion import body_axes
from ocp_ros.quadrotor.mission.thrust import expected_hover
from ocp_ros.quadrotor.onboard.starting_gains import vet_starting_gains
from ocp_ros.quadrotor.records import SETPOINT
from ocp_ros.quadrotor.signals import GRAVITY, Command
from ocp_ros.settings import Config
from ocp_ros.vehicles.crazyflie.onboard.maps import ParameterMap

# The part of a setpoint that travels as parameters.
TUNING = SETPOINT.span("log_gains", "mass_ratio")


def parameters_for(setpoint: Array, config: Mapping[str, Any]) -> dict[str, float]:
    """Return the parameters that a `SETPOINT` is to be flown with."""
    return ParameterMap(config).to_firmware(SETPOINT.split(setpoint))


def first_parameters(config: Config) -> dict[str, float]:
    """Return the parameters to take off with."""
    law = law_for(config)
    log_gains = vet_starting_gains(config).log_gains
    first = SETPOINT.pack(
        log_gains=log_gains,
        attitude_integral=law.attitude_integral(np.exp(log_gains), law.constants(config)),
        mass_ratio=expected_hover(config) / GRAVITY,
    )
    return parameters_for(first, config)


def tilt_for(command: Command, attitude_xyzw: Sequence[float]) -> tuple[float, float]:
    """Return the roll and pitch, in rad, that a descent's command asks for. Neither law follows rates.

    A command without a tilt of its own gets the one that its rates turn towards.
    """
    if command.tilt is not None:
        roll, pitch = command.tilt
        return roll, pitch
    roll_rate, pitch_rate, _ = command.body_rates
    x, y, z = np.array([pitch_rate, -roll_rate, TILT_GAIN]) @ body_axes(attitude_xyzw)
    ahead = math.cos(command.heading) * x + math.sin(command.heading) * y
    left = math.cos(command.heading) * y - math.sin(command.heading) * x
    roll = math.atan2(-left, math.hypot(ahead, z))
    pitch = math.atan2(ahead, z)
    return roll, pitch
