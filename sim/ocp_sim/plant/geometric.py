"""The firmware's Lee and Mellinger controllers, with their quirks, as release 2026.08 behaves.

Parameters have the firmware's names and units, and signs are right-handed. The tuner's model of these laws
shares nothing with this file, on purpose: a mistake in shared code would cancel itself in simulation.
"""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import casadi as ca

from ocp_ros.kernels.layout import Layout
from ocp_sim.plant import body
from ocp_sim.plant.attitude import heading, to_world
from ocp_sim.plant.firmware import FULL_SCALE, Firmware, cap, mix

SETPOINT = Layout(
    full_state=1,  # 1: follow the position, velocity and acceleration. 0: hold the tilt, on `thrust`.
    position=3,
    velocity=3,
    acceleration=3,
    thrust=1,  # counts
    tilt=2,  # Roll and pitch, rad.
    heading=1,
    body_rates=3,
    free_heading=1,  # 1: the heading is wherever the vehicle points.
    levelled=1,  # 1: setpoints have stopped, and the supervisor has switched off x and y.
)

_UP = ca.DM([0, 0, 1])
_WEIGHT = 9.81 * _UP
_BUILD = ("arm", "motor_thrust", "motor_torque")  # Constants of the firmware's build, and not parameters.


def _limited(value: Any, limit: Any) -> Any:
    return ca.fmin(ca.fmax(value, -limit), limit)


def _unit(vector: Any, otherwise: Any) -> Any:
    return ca.if_else(ca.sumsqr(vector) > 0, vector / ca.norm_2(vector), otherwise)


def _xyz(parameters: Any, prefix: str) -> Any:
    return ca.vertcat(*(getattr(parameters, prefix + axis) for axis in "xyz"))


def _xy_z(parameters: Any, prefix: str) -> Any:
    return ca.vertcat(*(getattr(parameters, f"{prefix}_{axes}") for axes in ("xy", "xy", "z")))


def _axes(attitude: Any) -> Any:
    return ca.horzcat(*(to_world(attitude, axis) for axis in ca.horzsplit(ca.DM.eye(3))))


def _wanted_axes(setpoint: Any, force: Any, estimate: Any) -> Any:
    """Return the desired rotation: z along `force` for a full state, and else from the Euler angles."""
    yaw = ca.if_else(setpoint.free_heading, heading(estimate.quaternion_xyzw), setpoint.heading)
    ahead, aside = ca.vertcat(ca.cos(yaw), ca.sin(yaw), 0), ca.vertcat(-ca.sin(yaw), ca.cos(yaw), 0)
    z = _unit(force, _UP)
    y = _unit(ca.cross(z, ahead), aside)
    roll, pitch = ca.vertsplit(setpoint.tilt)
    nose, top = ca.cos(pitch) * ahead - ca.sin(pitch) * _UP, ca.sin(pitch) * ahead + ca.cos(pitch) * _UP
    wing = ca.cos(roll) * aside + ca.sin(roll) * top
    return ca.if_else(
        setpoint.full_state, ca.horzcat(ca.cross(y, z), y, z), ca.horzcat(nose, wing, ca.cross(nose, wing))
    )


def _twice_error(axes: Any, wanted: Any) -> Any:
    """(R_dᵀR − RᵀR_d)^∨, which is twice the error on SO(3)."""
    turn = wanted.T @ axes
    return ca.vertcat(turn[2, 1] - turn[1, 2], turn[0, 2] - turn[2, 0], turn[1, 0] - turn[0, 1])


def _lee(estimate: Any, setpoint: Any, memory: Any, p: Any, dt: float) -> tuple[Any, Any]:
    """Neither integral has a limit, roll and pitch rates are ignored, and levelling changes nothing."""
    axes, rates = _axes(estimate.quaternion_xyzw), estimate.body_rates
    behind = _limited(setpoint.position - estimate.position, p.Kpos_P_limit)
    slower = _limited(setpoint.velocity - estimate.velocity, p.Kpos_D_limit)
    integral = memory.integral + setpoint.full_state * dt * behind
    force = setpoint.acceleration + _WEIGHT
    force += _xyz(p, "Kpos_P") * behind + _xyz(p, "Kpos_D") * slower + _xyz(p, "Kpos_I") * integral
    thrust = ca.if_else(
        setpoint.full_state,
        p.mass * ca.dot(force, axes[:, 2]),
        setpoint.thrust / FULL_SCALE * 4 * p.motor_thrust,
    )
    wanted = _wanted_axes(setpoint, (thrust > 0) * force, estimate)
    error = _twice_error(axes, wanted) / 2
    running = ca.logic_or(setpoint.full_state, setpoint.thrust >= 1000)
    keeping = ca.if_else(setpoint.full_state, thrust >= 0.01, running)
    turn_integral = keeping * memory.turn_integral + running * dt * error

    wanted_rates = axes.T @ wanted[:, 2] * setpoint.body_rates[2] * wanted[2, 2]
    torque = ca.cross(rates, _xyz(p, "J_") * rates) - _xyz(p, "KI_") * turn_integral
    torque -= _xyz(p, "KR_") * error + _xyz(p, "Kw_") * (rates - wanted_rates)
    levers = ca.vertcat(p.arm / 2**0.5, p.arm / 2**0.5, p.motor_torque)
    forces = ca.fmax(thrust + body.MOTOR_SIGNS.T @ (torque / levers), 0) / 4
    motors = running * cap(forces / p.motor_thrust * FULL_SCALE)
    return motors, SimpleNamespace(integral=keeping * integral, turn_integral=turn_integral)


def _mellinger(estimate: Any, setpoint: Any, memory: Any, p: Any, dt: float) -> tuple[Any, Any]:
    """The attitude error lacks its half, and the position's integral runs even in attitude mode."""
    axes = _axes(estimate.quaternion_xyzw)
    behind, slower = setpoint.position - estimate.position, setpoint.velocity - estimate.velocity
    integral = _limited(memory.integral + dt * behind, _xy_z(p, "i_range"))
    force = p.mass * _WEIGHT + _xy_z(p, "kp") * behind + _xy_z(p, "kd") * slower + _xy_z(p, "ki") * integral
    force = ca.if_else(setpoint.levelled, force * _UP, force + p.mass * setpoint.acceleration)
    thrust = ca.if_else(setpoint.full_state, p.massThrust * ca.dot(force, axes[:, 2]), setpoint.thrust)

    error = _twice_error(axes, _wanted_axes(setpoint, force, estimate))
    turn_integral = _limited(memory.turn_integral - dt * error, _xy_z(p, "i_range_m"))
    rate_error = setpoint.body_rates - estimate.body_rates
    torque = _xy_z(p, "kw") * rate_error - _xy_z(p, "kR") * error + _xy_z(p, "ki_m") * turn_integral
    torque += p.kd_omega_rp * (1 - _UP) * (rate_error - memory.rate_error) / dt
    running = thrust > 0
    return running * cap(mix(thrust, _limited(torque, 32000))), SimpleNamespace(
        integral=running * integral, turn_integral=running * turn_integral, rate_error=rate_error
    )


def _each(prefix: str, suffixes: Any, *values: float) -> dict[str, float]:
    return {prefix + suffix: value for suffix, value in zip(suffixes, values, strict=True)}


_PAIR = ("_xy", "_z")
_LEE_STOCK = {
    **_each("Kpos_P", ("x", "y", "z", "_limit"), 7, 7, 7, 100),
    **_each("Kpos_D", ("x", "y", "z", "_limit"), 4, 4, 4, 100),
    **_each("Kpos_I", ("x", "y", "z", "_limit"), 0, 0, 0, 2),  # Nothing reads this limit.
    **_each("KR_", "xyz", 0.007, 0.007, 0.008),
    **_each("Kw_", "xyz", 0.00115, 0.00115, 0.002),
    **_each("KI_", "xyz", 0.03, 0.03, 0.03),
    **_each("J_", "xyz", 16.57171e-6, 16.655602e-6, 29.261652e-6),
}
_MELLINGER_STOCK = {
    **_each("kp", _PAIR, 0.4, 1.25),
    **_each("kd", _PAIR, 0.2, 0.4),
    **_each("ki", _PAIR, 0.05, 0.05),
    **_each("i_range", _PAIR, 2, 0.4),
    **_each("kR", _PAIR, 70000, 60000),
    **_each("kw", _PAIR, 20000, 12000),
    **_each("ki_m", _PAIR, 0, 500),
    **_each("i_range_m", _PAIR, 1, 1500),
    "kd_omega_rp": 200,
    "massThrust": 132000,
}


def _law(name: str, stock: Mapping[str, float], memory: Layout, tick: Any) -> Firmware:
    def defaults(config: Mapping[str, Any]) -> dict[str, float]:
        upgraded = config["plant.motor_thrust"] > 0.15
        mass = 0.0393 if config["crazyflie.brushless"] else 0.0325 if upgraded else 0.029
        return {**stock, "mass": mass} | {key: config[f"plant.{key}"] for key in _BUILD}

    parameters = Layout(**dict.fromkeys([*stock, "mass", *_BUILD], 1))
    return Firmware(name, SETPOINT, memory, parameters, defaults, tick)


def settable(law: Firmware) -> list[str]:
    """Return the names of a law's run-time parameters."""
    return [name for name in law.parameters.sizes if name not in _BUILD]


LEE = _law("lee", _LEE_STOCK, Layout(integral=3, turn_integral=3), _lee)
MELLINGER = _law("mellinger", _MELLINGER_STOCK, Layout(integral=3, turn_integral=3, rate_error=3), _mellinger)
LAWS = {law.name: law for law in (LEE, MELLINGER)}
