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

_UP = ca.DM([0, 0, 1])
_MID_CHARGE_V = 3.7
_LEAST_UPRIGHT = 0.5  # Meeting the floor with more than 60° of tilt is a crash.
_STRING_FREQUENCY = 120.0  # rad/s: a taut string is a spring, as stiff as a tick of 2 ms can integrate.
_STRING_DAMPING = 0.7  # Of critical, so that a load hardly bounces as its string comes taut.
_LOAD_DRAG = 0.1  # 1/s: a small dense weight, whose swing takes 20 s to fall to a third.


def quadrotor(body: Any, motors: Any, wind: Any, frame: Any, dt: float) -> SimpleNamespace:
    """Advance `body` by `dt`, with each of four `motors` asked for a share of its full thrust.

    m dv/dt = R (ΣFᵢ e_z − D Rᵀ(v − wind)) − m g e_z,    J dω/dt = Σ (rᵢ − c) × Fᵢ e_z + yaw torques − ω × Jω,
    where a fixed payload moves the centre of mass to c and adds to J. One on a string pulls at its knot.
    """
    rotors = _spin_up(body.rotors, motors * (1 - body.crashed), frame, dt)
    shares = (body.rotors**2 + rotors**2) / 2
    drained, battery_v = _battery(body.drained, ca.sum1(shares) / 4, frame, dt)
    fade = 1 + frame.thrust_fade * (battery_v - _MID_CHARGE_V)
    # The floor's cushion falls off with the square of the height, as in Cheeseman and Bennett's model.
    cushion = 1 + frame.ground_effect / (1 + (body.position[2] / frame.arm) ** 2)
    forces = shares * frame.motor_strengths * (frame.motor_thrust * frame.thrust_scale * fade * cushion)
    thrust = ca.sum1(forces) * _UP

    pull, load_position, load_velocity = _hanging_load(body, wind, frame, dt)
    fixed_payload = ca.if_else(frame.string > 0, 0, frame.payload)
    offset = frame.payload_offset
    share = fixed_payload / (frame.mass + fixed_payload)
    parallel_axis = ca.sumsqr(offset) * ca.DM.eye(3) - offset @ offset.T
    inertia = ca.diag(frame.inertia) + frame.mass * share * parallel_axis
    levers = ca.vertcat(frame.arm / 2**0.5, frame.arm / 2**0.5, frame.motor_torque)
    torque = levers * (MOTOR_SIGNS @ forces) - ca.cross(share * offset, thrust) + ca.cross(offset, pull)
    spin = ca.inv(inertia) @ (torque - ca.cross(body.body_rates, inertia @ body.body_rates))

    halfway = turned(body.quaternion_xyzw, body.body_rates * dt / 2)
    force, wind_force = _with_drag(halfway, thrust + pull, body.velocity, wind, frame)
    acceleration = (force + frame.external_force) / (frame.mass + fixed_payload) - GRAVITY * _UP
    free = SimpleNamespace(
        position=body.position + dt * (body.velocity + acceleration * dt / 2),
        velocity=body.velocity + dt * acceleration,
        quaternion_xyzw=turned(body.quaternion_xyzw, dt * (body.body_rates + spin * dt / 2)),
        body_rates=body.body_rates + dt * spin,
    )
    met = _meet_floor(body, free, frame, dt)
    centre_height = frame.flawed * share * offset[2]
    sensed = _at_sensors(
        SimpleNamespace(**met),
        (1 - met["grounded"]) * spin,
        marker_height=frame.marker_height - centre_height,
        imu_height=frame.imu_height - centre_height,
    )
    return SimpleNamespace(
        **met,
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
    thrust = action[0] * frame.thrust_scale * _UP
    force, wind_force = _with_drag(body.quaternion_xyzw, thrust, body.velocity, wind, frame)
    acceleration = (force + frame.external_force) / (frame.mass + frame.payload) - GRAVITY * _UP
    free = SimpleNamespace(
        position=body.position + dt * body.velocity,
        velocity=body.velocity + dt * acceleration,
        quaternion_xyzw=turned(body.quaternion_xyzw, dt * body.body_rates),
        body_rates=body.body_rates + dt * action[1:],
    )
    _, battery_v = _battery(0, 0, frame, dt)
    met = _meet_floor(body, free, frame, dt)
    return SimpleNamespace(
        **met,
        **_at_sensors(SimpleNamespace(**met), action[1:], marker_height=0, imu_height=0),
        rotors=body.rotors,
        drained=0,
        battery_v=battery_v,
        wind_force=wind_force,
    )


def _at_sensors(body: Any, spin: Any, marker_height: Any, imu_height: Any) -> dict[str, Any]:
    """Return the motion of the markers and of the IMU, which sit at these heights over the centre of mass."""
    attitude = body.quaternion_xyzw
    marker = marker_height * _UP
    imu = imu_height * _UP
    around_centre = ca.cross(spin, imu) + ca.cross(body.body_rates, ca.cross(body.body_rates, imu))
    return {
        "marker_position": body.position + to_world(attitude, marker) - marker,
        "marker_velocity": body.velocity + to_world(attitude, ca.cross(body.body_rates, marker)),
        "imu_acceleration": body.acceleration + to_world(attitude, around_centre),
    }


def _spin_up(rotors: Any, motors: Any, frame: Any, dt: float) -> Any:
    """Return the rotors' speeds a tick later. A motor drives its rotor up, but only the air slows it down."""
    wanted = ca.sqrt(motors * (1 + frame.thrust_curve * (motors - 1)))
    lag_down = ca.fmax(frame.motor_lag, 1e-9) / (1 - frame.lag_asymmetry / 2)
    lag_up = lag_down * (1 - frame.lag_asymmetry)
    kept = ca.if_else(wanted > rotors, ca.exp(-dt / lag_up), ca.exp(-dt / lag_down))
    return wanted + (rotors - wanted) * kept


def _hanging_load(body: Any, wind: Any, frame: Any, dt: float) -> tuple[Any, Any, Any]:
    """Return the string's pull on the vehicle, in the body frame, and the load's next position and velocity.

    The string is tied at `payload_offset`. It pulls only while it is taut, and the load can lie on the floor.
    """
    attitude = body.quaternion_xyzw
    knot = body.position + to_world(attitude, frame.payload_offset)
    knot_velocity = body.velocity + to_world(attitude, ca.cross(body.body_rates, frame.payload_offset))
    distance = ca.fmax(ca.norm_2(body.load_position - knot), 1e-9)
    along = (body.load_position - knot) / distance
    stretch = distance - frame.string
    stretch_rate = ca.dot(body.load_velocity - knot_velocity, along)
    closing = _STRING_FREQUENCY * (_STRING_FREQUENCY * stretch + 2 * _STRING_DAMPING * stretch_rate)
    taut = ca.logic_and(frame.string > 0, stretch > 0)
    tension_per_kg = taut * ca.fmax(closing, 0) * frame.mass / (frame.mass + frame.payload)

    acceleration = _LOAD_DRAG * (wind - body.load_velocity) - tension_per_kg * along - GRAVITY * _UP
    velocity = body.load_velocity + dt * acceleration
    position = body.load_position + dt * (body.load_velocity + velocity) / 2
    lying = position[2] <= 0
    return (
        to_body(attitude, frame.payload * tension_per_kg * along),
        ca.if_else(lying, body.load_position * (1 - _UP), position),
        ca.if_else(lying, 0, velocity),
    )


def _with_drag(attitude: Any, thrust: Any, velocity: Any, wind: Any, frame: Any) -> tuple[Any, Any]:
    """Return body-frame `thrust` plus the drag, and the wind's own force, both in the world frame."""
    drag = frame.drag + frame.panel * (1 - _UP)
    force = to_world(attitude, thrust + drag * to_body(attitude, wind - velocity))
    wind_force = to_world(attitude, drag * to_body(attitude, wind))
    return force, wind_force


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
