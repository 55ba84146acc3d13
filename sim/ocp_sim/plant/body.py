"""One tick of the airframe: motors, battery, rigid body and floor, as CasADi expressions.

World z is up; body x is forward, y left and z up. The position is the centre of mass's.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import casadi as ca

from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_sim.plant.attitude import levelled, to_body, to_world, turned, upright

BODY = Layout(
    position=3,
    velocity=3,
    quaternion_xyzw=4,
    body_rates=3,
    acceleration=3,  # m/s², world frame, without gravity.
    rotors=4,  # Speed over full speed, so that its square is thrust over full thrust.
    drained=1,  # Share of a full charge.
    battery_v=1,
    wind_force=3,  # N, world frame: what the air would exert on the vehicle at rest.
    grounded=1,
    crashed=1,
)
MOTION = BODY.span("position", "body_rates")  # Laid out as an estimate is.

# Each field is the `plant.*` setting of the same name.
AIRFRAME = Layout(
    mass=1,
    inertia=3,
    arm=1,
    motor_thrust=1,
    motor_torque=1,
    motor_lag=1,
    thrust_scale=1,
    drag=3,
    panel=1,
    payload=1,
    payload_offset=3,
    battery=1,
    endurance=1,
    battery_reserve=1,
    battery_sag=1,
    thrust_fade=1,
    crash_speed=1,
)

# The sign of the roll, pitch and yaw torque of motors 1 to 4: front right, then clockwise from above.
MOTOR_SIGNS = ca.DM([[-1, -1, 1, 1], [-1, 1, 1, -1], [-1, 1, -1, 1]])

_UP = ca.DM([0, 0, 1])
_MID_CHARGE_V = 3.7
_LEAST_UPRIGHT = 0.5  # Meeting the floor with more than 60° of tilt is a crash.


def quadrotor(body: Any, motors: Any, wind: Any, frame: Any, dt: float) -> SimpleNamespace:
    """Advance `body` by `dt`, with each of four `motors` asked for a share of its full thrust.

    m dv/dt = R (ΣFᵢ e_z − D Rᵀ(v − wind)) − m g e_z,    J dω/dt = Σ (rᵢ − c) × Fᵢ e_z + yaw torques − ω × Jω,
    where the payload moves the centre of mass to c and adds to J.
    """
    wanted = ca.sqrt(motors) * (1 - body.crashed)
    rotors = wanted + (body.rotors - wanted) * ca.exp(-dt / ca.fmax(frame.motor_lag, 1e-9))
    shares = (body.rotors**2 + rotors**2) / 2
    drained, battery_v = _battery(body.drained, ca.sum1(shares) / 4, frame, dt)
    fade = 1 + frame.thrust_fade * (battery_v - _MID_CHARGE_V)
    forces = shares * frame.motor_thrust * frame.thrust_scale * fade
    thrust = ca.sum1(forces) * _UP

    offset, share = frame.payload_offset, frame.payload / (frame.mass + frame.payload)
    parallel_axis = ca.sumsqr(offset) * ca.DM.eye(3) - offset @ offset.T
    inertia = ca.diag(frame.inertia) + frame.mass * share * parallel_axis
    levers = ca.vertcat(frame.arm / 2**0.5, frame.arm / 2**0.5, frame.motor_torque)
    torque = levers * (MOTOR_SIGNS @ forces) - ca.cross(share * offset, thrust)
    spin = ca.inv(inertia) @ (torque - ca.cross(body.body_rates, inertia @ body.body_rates))

    halfway = turned(body.quaternion_xyzw, body.body_rates * dt / 2)
    acceleration, wind_force = _acceleration(halfway, thrust, body.velocity, wind, frame)
    free = SimpleNamespace(
        position=body.position + dt * (body.velocity + acceleration * dt / 2),
        velocity=body.velocity + dt * acceleration,
        quaternion_xyzw=turned(body.quaternion_xyzw, dt * (body.body_rates + spin * dt / 2)),
        body_rates=body.body_rates + dt * spin,
    )
    met = _meet_floor(body, free, frame, dt)
    return SimpleNamespace(**met, rotors=rotors, drained=drained, battery_v=battery_v, wind_force=wind_force)


def ideal(body: Any, action: Any, wind: Any, frame: Any, dt: float) -> SimpleNamespace:
    """Advance `body` by the thesis's equation 5.18, with drag. `action` is thrust (N), then τ (rad/s²)."""
    action = action * (1 - body.crashed)
    thrust = action[0] * frame.thrust_scale * _UP
    acceleration, wind_force = _acceleration(body.quaternion_xyzw, thrust, body.velocity, wind, frame)
    free = SimpleNamespace(
        position=body.position + dt * body.velocity,
        velocity=body.velocity + dt * acceleration,
        quaternion_xyzw=turned(body.quaternion_xyzw, dt * body.body_rates),
        body_rates=body.body_rates + dt * action[1:],
    )
    _, battery_v = _battery(0, 0, frame, dt)
    met = _meet_floor(body, free, frame, dt)
    return SimpleNamespace(**met, rotors=body.rotors, drained=0, battery_v=battery_v, wind_force=wind_force)


def _acceleration(attitude: Any, thrust: Any, velocity: Any, wind: Any, frame: Any) -> tuple[Any, Any]:
    """Return the acceleration and the wind's force, in the world frame. `thrust` is in the body frame."""
    drag = frame.drag + frame.panel * (1 - _UP)
    force = to_world(attitude, thrust + drag * to_body(attitude, wind - velocity))
    wind_force = to_world(attitude, drag * to_body(attitude, wind))
    return force / (frame.mass + frame.payload) - GRAVITY * _UP, wind_force


def _battery(drained: Any, load: Any, frame: Any, dt: float) -> tuple[Any, Any]:
    """Return the charge drained and the voltage, with `load` as a share of full thrust.

    Power goes as thrust to the 3/2 (momentum theory). A lithium cell falls steadily from 4.2 V, then steeply.
    """
    hover = frame.mass * GRAVITY / (4 * frame.motor_thrust)
    power = load * ca.sqrt(load)
    drained = drained + dt * power / (hover**1.5 * frame.endurance)
    charge = ca.fmax(frame.battery - drained, ca.fmin(frame.battery, frame.battery_reserve))
    resting = 3.5 + 0.7 * charge - 5 * ca.fmax(0.1 - charge, 0)
    return drained, resting - frame.battery_sag * power


def _meet_floor(body: Any, free: Any, frame: Any, dt: float) -> dict[str, Any]:
    """Return the motion with the floor at z = 0, which stops the vehicle dead and sets it on its feet."""
    grounded = ca.logic_and(free.position[2] <= 0, free.velocity[2] <= 0)
    too_fast = ca.norm_2(body.velocity) > frame.crash_speed
    hit = ca.logic_and(grounded, ca.logic_or(too_fast, upright(body.quaternion_xyzw) < _LEAST_UPRIGHT))
    crashed = ca.logic_or(body.crashed, hit)
    resting = ca.if_else(crashed, body.quaternion_xyzw, levelled(body.quaternion_xyzw))
    velocity = ca.if_else(grounded, 0, free.velocity)
    return {
        "position": ca.if_else(grounded, body.position * (1 - _UP), free.position),
        "velocity": velocity,
        "quaternion_xyzw": ca.if_else(grounded, resting, free.quaternion_xyzw),
        "body_rates": ca.if_else(grounded, 0, free.body_rates),
        "acceleration": (velocity - body.velocity) / dt,
        "grounded": grounded,
        "crashed": crashed,
    }
