"""One tick of the airframe: a rigid body in the air and on the floor, as CasADi expressions.

World z is up; body x is forward, y left and z up. The position is the centre of mass's.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import casadi as ca

from ocp_ros.kernels.layout import Layout
from ocp_ros.quadrotor.signals import GRAVITY
from ocp_sim.plant import hanging_load, motors
from ocp_sim.plant.attitude import UP, to_body, to_world, turned, upright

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
    load_position=3,  # Of a payload on a string, in the world frame.
    load_velocity=3,
    marker_position=3,  # Of the point that positioning follows. It is `position` while the vehicle is level.
    marker_velocity=3,
    imu_acceleration=3,  # As `acceleration`, where the IMU sits.
)
MOTION = BODY.span("position", "body_rates")  # Laid out as an estimate is.

# Each field is the `plant.*` value of the same name, as `individual` returns it.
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
    thrust_curve=1,
    motor_strengths=4,
    lag_asymmetry=1,
    ground_effect=1,
    string=1,
    flawed=1,
    marker_height=1,
    imu_height=1,
)

# The sign of the roll, pitch and yaw torque of motors 1 to 4: front right, then clockwise from above.
MOTOR_SIGNS = ca.DM([[-1, -1, 1, 1], [-1, 1, 1, -1], [-1, 1, -1, 1]])

_ROCKING_RATE = 10.0  # rad/s: a vehicle that lands on one leg falls onto the others in some 40 ms.
_LEAST_UPRIGHT = 0.5  # Meeting the floor with more than 60° of tilt is a crash.


def quadrotor(body: Any, commands: Any, wind: Any, frame: Any, dt: float) -> SimpleNamespace:
    """Advance `body` by `dt`, with four `commands` that are shares of a motor's full thrust.

    m dv/dt = R (ΣFᵢ e_z − D Rᵀ(v − wind)) − m g e_z,    J dω/dt = Σ (rᵢ − c) × Fᵢ e_z + yaw torques − ω × Jω,
    where a fixed payload moves the centre of mass to c and adds to J. One on a string pulls at its knot.
    """
    rotors = motors.spin_up(body.rotors, commands * (1 - body.crashed), frame, dt)
    shares = (body.rotors**2 + rotors**2) / 2
    drained, battery_v = motors.drain(body.drained, ca.sum1(shares) / 4, frame, dt)
    forces = motors.forces(shares, battery_v, body.position[2], frame)
    thrust = ca.sum1(forces) * UP

    pull, load_position, load_velocity = hanging_load.swing(body, wind, frame, dt)
    fixed_payload = ca.if_else(frame.string > 0, 0, frame.payload)
    share = fixed_payload / (frame.mass + fixed_payload)
    spin = _angular_acceleration(body.body_rates, forces, pull, share, frame)

    halfway = turned(body.quaternion_xyzw, body.body_rates * dt / 2)
    force, wind_force = _with_drag(halfway, thrust + pull, body.velocity, wind, frame)
    acceleration = (force + frame.external_force) / (frame.mass + fixed_payload) - GRAVITY * UP
    free = SimpleNamespace(
        position=body.position + dt * (body.velocity + acceleration * dt / 2),
        velocity=body.velocity + dt * acceleration,
        quaternion_xyzw=turned(body.quaternion_xyzw, dt * (body.body_rates + spin * dt / 2)),
        body_rates=body.body_rates + dt * spin,
    )
    moved = _meet_floor(body, free, frame, dt)
    centre_height = frame.flawed * share * frame.payload_offset[2]
    sensed = _at_sensors(
        moved,
        (1 - moved.grounded) * spin,
        marker_height=frame.marker_height - centre_height,
        imu_height=frame.imu_height - centre_height,
    )
    return SimpleNamespace(
        **vars(moved),
        **sensed,
        rotors=rotors,
        drained=drained,
        battery_v=battery_v,
        wind_force=wind_force,
        load_position=load_position,
        load_velocity=load_velocity,
    )


def ideal(body: Any, action: Any, wind: Any, frame: Any, dt: float) -> SimpleNamespace:
    """Advance `body` by the thesis's equation 5.18, with drag. `action` is thrust (N), then τ (rad/s²)."""
    action = action * (1 - body.crashed)
    thrust = action[0] * frame.thrust_scale * UP
    force, wind_force = _with_drag(body.quaternion_xyzw, thrust, body.velocity, wind, frame)
    acceleration = (force + frame.external_force) / (frame.mass + frame.payload) - GRAVITY * UP
    free = SimpleNamespace(
        position=body.position + dt * body.velocity,
        velocity=body.velocity + dt * acceleration,
        quaternion_xyzw=turned(body.quaternion_xyzw, dt * body.body_rates),
        body_rates=body.body_rates + dt * action[1:],
    )
    moved = _meet_floor(body, free, frame, dt)
    return SimpleNamespace(
        **vars(moved),
        **_at_sensors(moved, action[1:], marker_height=0, imu_height=0),
        rotors=body.rotors,
        drained=0,
        battery_v=motors.resting_voltage(frame.battery),
        wind_force=wind_force,
    )


def _angular_acceleration(rates: Any, forces: Any, pull: Any, payload_share: Any, frame: Any) -> Any:
    """Return dω/dt. `payload_share` is the part of the whole mass that is fixed at `payload_offset`."""
    offset = frame.payload_offset
    parallel_axis = ca.sumsqr(offset) * ca.DM.eye(3) - offset @ offset.T
    inertia = ca.diag(frame.inertia) + frame.mass * payload_share * parallel_axis
    levers = ca.vertcat(frame.arm / 2**0.5, frame.arm / 2**0.5, frame.motor_torque)
    torque = levers * (MOTOR_SIGNS @ forces) - ca.cross(payload_share * offset, ca.sum1(forces) * UP)
    torque += ca.cross(offset, pull)
    return ca.inv(inertia) @ (torque - ca.cross(rates, inertia @ rates))


def _at_sensors(body: Any, spin: Any, marker_height: Any, imu_height: Any) -> dict[str, Any]:
    """Return the motion of the markers and of the IMU, which sit at these heights over the centre of mass."""
    attitude = body.quaternion_xyzw
    marker = marker_height * UP
    imu = imu_height * UP
    around_centre = ca.cross(spin, imu) + ca.cross(body.body_rates, ca.cross(body.body_rates, imu))
    return {
        "marker_position": body.position + to_world(attitude, marker) - marker,
        "marker_velocity": body.velocity + to_world(attitude, ca.cross(body.body_rates, marker)),
        "imu_acceleration": body.acceleration + to_world(attitude, around_centre),
    }


def _with_drag(attitude: Any, thrust: Any, velocity: Any, wind: Any, frame: Any) -> tuple[Any, Any]:
    """Return body-frame `thrust` plus the drag, and the wind's own force, both in the world frame."""
    drag = frame.drag + frame.panel * (1 - UP)
    force = to_world(attitude, thrust + drag * to_body(attitude, wind - velocity))
    wind_force = to_world(attitude, drag * to_body(attitude, wind))
    return force, wind_force


def _meet_floor(body: Any, free: Any, frame: Any, dt: float) -> SimpleNamespace:
    """Return the motion with the floor at z = 0, which stops the vehicle dead and rocks it level."""
    grounded = ca.logic_and(free.position[2] <= 0, free.velocity[2] <= 0)
    too_fast = ca.norm_2(body.velocity) > frame.crash_speed
    hit = ca.logic_and(grounded, ca.logic_or(too_fast, upright(body.quaternion_xyzw) < _LEAST_UPRIGHT))
    crashed = ca.logic_or(body.crashed, hit)
    to_level = ca.cross(UP, to_body(body.quaternion_xyzw, UP))
    rocking = (1 - crashed) * to_level / ca.fmax(dt, ca.norm_2(to_level) / _ROCKING_RATE)
    resting = turned(body.quaternion_xyzw, dt * rocking)
    velocity = ca.if_else(grounded, 0, free.velocity)
    return SimpleNamespace(
        position=ca.if_else(grounded, body.position * (1 - UP), free.position),
        velocity=velocity,
        quaternion_xyzw=ca.if_else(grounded, resting, free.quaternion_xyzw),
        body_rates=ca.if_else(grounded, rocking, free.body_rates),
        acceleration=(velocity - body.velocity) / dt,
        grounded=grounded,
        crashed=crashed,
    )
