"""The firmware's PID controller: angle loops, where a setpoint asks for them, around the rate loops."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import casadi as ca

from ocp_ros.kernels.layout import Layout
from ocp_sim.emulator.commander import Setpoint
from ocp_sim.emulator.control_law import ControlLaw
from ocp_sim.emulator.model import Model
from ocp_sim.emulator.parameters import Parameter
from ocp_sim.plant.attitude import heading, to_body
from ocp_sim.plant.firmware import DEGREES, RATE_PID, Firmware, pid, wrapped

_AXES = ("roll", "pitch", "yaw")
_TILT_PID = (6.0, 3.0, 0.0)  # The firmware's defaults, from degrees to deg/s.
_TILT_INTEGRAL_LIMIT = 20  # deg·s
_RIGHT_HANDED = ca.DM([1, -1])  # The firmware's pitch is positive nose up, and its rate loop reads −gyro.y.


def _tick(estimate: Any, setpoint: Any, memory: Any, parameters: Any, dt: float) -> tuple[Any, Any]:
    up = to_body(estimate.quaternion_xyzw, ca.DM([0, 0, 1]))
    tilt = DEGREES * ca.vertcat(ca.atan2(up[1], up[2]), ca.asin(ca.fmin(ca.fmax(up[0], -1), 1)))
    error = setpoint.by_angle[:2] * (setpoint.angles[:2] - tilt)
    levelling, integral = pid(_TILT_PID, error, 0, memory.tilt_integral, _TILT_INTEGRAL_LIMIT, dt)
    rates = ca.if_else(setpoint.by_angle[:2], levelling, setpoint.rates[:2])
    # A yaw rate is never a rate command: it moves the heading that the yaw angle loop holds.
    yaw = ca.if_else(setpoint.by_angle[2], setpoint.angles[2], wrapped(memory.yaw + setpoint.rates[2] * dt))
    inner = SimpleNamespace(
        thrust=setpoint.thrust, body_rates=_RIGHT_HANDED * rates / DEGREES, heading=yaw / DEGREES
    )
    motors, rate_loop = RATE_PID.tick(
        estimate, inner, RATE_PID.memory.split(memory.rate_loop), parameters, dt
    )
    running = setpoint.thrust > 0
    return motors, SimpleNamespace(
        tilt_integral=running * integral,
        yaw=ca.if_else(running, yaw, DEGREES * heading(estimate.quaternion_xyzw)),
        rate_loop=RATE_PID.memory.join(**vars(rate_loop)),
    )


def _parameters(config: Mapping[str, Any], model: Model) -> list[Parameter]:
    defaults = RATE_PID.defaults(config)
    return [
        Parameter(f"pid_rate.{axis}_k{term}", "f", value, persistent=True)
        for term in "pid"
        for axis, value in zip(_AXES, defaults[f"rate_{term}"], strict=True)
    ]


def _from_table(table: Mapping[str, float]) -> dict[str, Any]:
    gains = {f"rate_{term}": [table[f"pid_rate.{axis}_k{term}"] for axis in _AXES] for term in "pid"}
    return {**gains, "counts_per_thrust": 1}


def _from_setpoint(setpoint: Setpoint) -> dict[str, Any]:
    """A full-state setpoint has no thrust, and so stops the motors: the position loops are not emulated."""
    return {
        "thrust": setpoint.thrust,
        "angles": [angle or 0.0 for angle in setpoint.angles],
        "by_angle": [angle is not None for angle in setpoint.angles],
        "rates": setpoint.rates,
    }


_LAW = Firmware(
    "pid",
    setpoint=Layout(thrust=1, angles=3, by_angle=3, rates=3),
    memory=Layout(tilt_integral=2, yaw=1, rate_loop=RATE_PID.memory.size),
    parameters=RATE_PID.parameters,
    defaults=RATE_PID.defaults,
    tick=_tick,
)
PID = ControlLaw(1, _LAW, _parameters, _from_table, _from_setpoint)
