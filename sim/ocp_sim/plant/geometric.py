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
from ocp_sim.plant.builds import firmware_build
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
_GRAVITY = 9.81 * _UP  # m/s²
_BUILD = ("arm", "motor_thrust", "motor_torque")  # Constants of the firmware's build, and not parameters.
_LEAST_COUNTS = 1000  # Under a lower thrust setpoint, Lee stops the motors.
_LEAST_FORCE = 0.01  # N: under a lower thrust, Lee clears its integrals.
_MOST_TORQUE = 32000  # Counts: Mellinger's limit on each axis.


def _limited(value: Any, limit: Any) -> Any:
    return ca.fmin(ca.fmax(value, -limit), limit)


def _unit(vector: Any, otherwise: Any) -> Any:
    return ca.if_else(ca.sumsqr(vector) > 0, vector / ca.norm_2(vector), otherwise)


def _xyz(parameters: Any, prefix: str) -> Any:
    return ca.vertcat(*(getattr(parameters, prefix + axis) for axis in "xyz"))


def _xy_z(parameters: Any, prefix: str) -> Any:
    return ca.vertcat(*(getattr(parameters, f"{prefix}_{axes}") for axes in ("xy", "xy", "z")))


def _rotation(attitude: Any) -> Any:
    return ca.horzcat(*(to_world(attitude, axis) for axis in ca.horzsplit(ca.DM.eye(3))))


def _desired_rotation(setpoint: Any, force: Any, estimate: Any) -> Any:
    """Return R_d: with z along `force` for a full state, and else from the Euler angles."""
    yaw = ca.if_else(setpoint.free_heading, heading(estimate.quaternion_xyzw), setpoint.heading)
    ahead = ca.vertcat(ca.cos(yaw), ca.sin(yaw), 0)
    left = ca.vertcat(-ca.sin(yaw), ca.cos(yaw), 0)

    z_axis = _unit(force, _UP)
    y_axis = _unit(ca.cross(z_axis, ahead), left)
    along_force = ca.horzcat(ca.cross(y_axis, z_axis), y_axis, z_axis)

    roll, pitch = ca.vertsplit(setpoint.tilt)
    nose = ca.cos(pitch) * ahead - ca.sin(pitch) * _UP
    pitched_up = ca.sin(pitch) * ahead + ca.cos(pitch) * _UP
    left_wing = ca.cos(roll) * left + ca.sin(roll) * pitched_up
    from_angles = ca.horzcat(nose, left_wing, ca.cross(nose, left_wing))
    return ca.if_else(setpoint.full_state, along_force, from_angles)


def _twice_error(rotation: Any, desired: Any) -> Any:
    """(R_dᵀR − RᵀR_d)^∨, which is twice the error on SO(3)."""
    turn = desired.T @ rotation
    return ca.vertcat(turn[2, 1] - turn[1, 2], turn[0, 2] - turn[2, 0], turn[1, 0] - turn[0, 1])


def _lee(estimate: Any, setpoint: Any, memory: Any, parameters: Any, dt: float) -> tuple[Any, Any]:
    """Neither integral has a limit, roll and pitch rates are ignored, and levelling changes nothing."""
    rotation = _rotation(estimate.quaternion_xyzw)
    rates = estimate.body_rates
    position_error = _limited(setpoint.position - estimate.position, parameters.Kpos_P_limit)
    velocity_error = _limited(setpoint.velocity - estimate.velocity, parameters.Kpos_D_limit)
    integral = memory.integral + setpoint.full_state * dt * position_error
    acceleration = setpoint.acceleration + _GRAVITY
    acceleration += _xyz(parameters, "Kpos_P") * position_error
    acceleration += _xyz(parameters, "Kpos_D") * velocity_error
    acceleration += _xyz(parameters, "Kpos_I") * integral
    thrust = ca.if_else(
        setpoint.full_state,
        parameters.mass * ca.dot(acceleration, rotation[:, 2]),
        setpoint.thrust / FULL_SCALE * 4 * parameters.motor_thrust,
    )

    desired = _desired_rotation(setpoint, (thrust > 0) * acceleration, estimate)
    attitude_error = _twice_error(rotation, desired) / 2
    running = ca.logic_or(setpoint.full_state, setpoint.thrust >= _LEAST_COUNTS)
    keeps_integrals = ca.if_else(setpoint.full_state, thrust >= _LEAST_FORCE, running)
    turn_integral = keeps_integrals * memory.turn_integral + running * dt * attitude_error
    desired_rates = rotation.T @ desired[:, 2] * setpoint.body_rates[2] * desired[2, 2]
    torque = ca.cross(rates, _xyz(parameters, "J_") * rates)
    torque -= _xyz(parameters, "KI_") * turn_integral
    torque -= _xyz(parameters, "KR_") * attitude_error
    torque -= _xyz(parameters, "Kw_") * (rates - desired_rates)

    levers = ca.vertcat(parameters.arm / 2**0.5, parameters.arm / 2**0.5, parameters.motor_torque)
    forces = ca.fmax(thrust + body.MOTOR_SIGNS.T @ (torque / levers), 0) / 4
    motors = running * cap(forces / parameters.motor_thrust * FULL_SCALE)
    return motors, SimpleNamespace(integral=keeps_integrals * integral, turn_integral=turn_integral)


def _mellinger(estimate: Any, setpoint: Any, memory: Any, parameters: Any, dt: float) -> tuple[Any, Any]:
    """The attitude error lacks its half, and the position's integral runs even in attitude mode."""
    rotation = _rotation(estimate.quaternion_xyzw)
    position_error = setpoint.position - estimate.position
    velocity_error = setpoint.velocity - estimate.velocity
    integral = _limited(memory.integral + dt * position_error, _xy_z(parameters, "i_range"))
    force = parameters.mass * _GRAVITY
    force += _xy_z(parameters, "kp") * position_error
    force += _xy_z(parameters, "kd") * velocity_error
    force += _xy_z(parameters, "ki") * integral
    force = ca.if_else(setpoint.levelled, force * _UP, force + parameters.mass * setpoint.acceleration)
    own_thrust = parameters.massThrust * ca.dot(force, rotation[:, 2])
    thrust = ca.if_else(setpoint.full_state, own_thrust, setpoint.thrust)

    attitude_error = _twice_error(rotation, _desired_rotation(setpoint, force, estimate))
    turn_integral = _limited(memory.turn_integral - dt * attitude_error, _xy_z(parameters, "i_range_m"))
    rate_error = setpoint.body_rates - estimate.body_rates
    torque = _xy_z(parameters, "kw") * rate_error
    torque -= _xy_z(parameters, "kR") * attitude_error
    torque += _xy_z(parameters, "ki_m") * turn_integral
    torque += parameters.kd_omega_rp * (1 - _UP) * (rate_error - memory.rate_error) / dt

    running = thrust > 0
    motors = running * cap(mix(thrust, _limited(torque, _MOST_TORQUE)))
    return motors, SimpleNamespace(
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
        return {**stock, **firmware_build(config)._asdict()}

    parameters = Layout(**dict.fromkeys([*stock, "mass", *_BUILD], 1))
    return Firmware(name, SETPOINT, memory, parameters, defaults, tick)


def settable(law: Firmware) -> list[str]:
    """Return the names of a law's run-time parameters."""
    return [name for name in law.parameters.sizes if name not in _BUILD]


LEE = _law("lee", _LEE_STOCK, Layout(integral=3, turn_integral=3), _lee)
MELLINGER = _law("mellinger", _MELLINGER_STOCK, Layout(integral=3, turn_integral=3, rate_error=3), _mellinger)
LAWS = {law.name: law for law in (LEE, MELLINGER)}
